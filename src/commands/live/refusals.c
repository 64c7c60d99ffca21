/* The settings that cannot be kept while frames are still to come. */
#include "commands/live/builder.h"
#include "options/option.h"

#define NEEDS_WHOLE_SCAN                                                                           \
    "a live reconstruction cannot take --%s, which needs the whole scan; "                         \
    "leave it out, and reconstruct the saved scan with it"

astra_status live_check_settings(const astra_settings *s, astra_error *error) {
    TRY(settings_check(s, error));
    REQUIRE(!s->arrays, error, "a live scan has its own arrays, so leave them out of the settings");
    REQUIRE(method_of(s->algorithm) == &FBP_METHOD, error, NEEDS_WHOLE_SCAN, "algorithm");
    for (const astra_option *option = astra_settings_options(); option->name; ++option)
        REQUIRE(!option_has(option, NEEDS_FILES | CUTS_SLABS) || !option_is_set(option, s), error,
                "a live reconstruction cannot take --%s, which %s", option->name,
                option_has(option, NEEDS_FILES)
                    ? "is for files; leave it out"
                    : "would cut it into slabs; take less of the volume with --slices or --bin");
    REQUIRE(s->align < ASTRA_ALIGN_AXIS, error,
            "a live reconstruction cannot fit its geometry, which needs the whole scan; leave out "
            "--align, or give --alignment with the output of an earlier scan");
    REQUIRE(s->pad != ASTRA_AUTO, error,
            "a live reconstruction cannot take --pad auto, which needs the whole scan; give a "
            "number");
    REQUIRE(!s->auto_correct, error, NEEDS_WHOLE_SCAN, "auto-correct");
    REQUIRE(!s->eigenflats, error, NEEDS_WHOLE_SCAN, "eigenflats");
    REQUIRE(!may_remove_metal(s), error, NEEDS_WHOLE_SCAN, "metal");
    REQUIRE(!are_auto(s->beam_hardening), error,
            "a live reconstruction cannot take --beam-hardening auto, which needs the whole scan; "
            "give the values that astra-c info finds in an earlier scan");
    REQUIRE(!s->beam_drift || air_is_given(s), error,
            "a live reconstruction cannot look for the air, which needs the whole scan; give "
            "--air-columns with --beam-drift");
    REQUIRE(s->device.more_cards == 0, error, "a live reconstruction takes one GPU; name only one");
    return ASTRA_OK;
}

astra_status live_check_scan(const job_startup *start, astra_error *error) {
    const open_scan *scan = &start->scan;
    const correction_chain chain = calibration_chain(start->calibration, &start->request);
    for (int i = 0; correction_at(i); ++i)
        REQUIRE(correction_at(i)->works_by_view || !correction_runs(correction_at(i), &chain),
                error, NEEDS_WHOLE_SCAN, correction_at(i)->flag);
    REQUIRE(!scan->is_transposed, error,
            "--alignment %s is of frames that were transposed, which a live reconstruction cannot "
            "do; push them transposed, and give --no-transpose-frames",
            start->request.alignment);
    REQUIRE(acquisition_has_vectors(&scan->acquisition) || !isnan(scan->acquisition.setup.center),
            error,
            "a live reconstruction cannot look for the centre, which needs the whole scan; give "
            "--center, as astra-c info finds it in an earlier scan");
    REQUIRE(scan->kind != ASTRA_INPUT_COUNTS || scan_has(scan, STACK_FLATS), error,
            "a live reconstruction of counts needs flats, since taking white from the edges needs "
            "the whole scan; give some, or their level as --flats");
    REQUIRE(scan->kind != ASTRA_INPUT_SIGNAL || !isnan(scan_given_pedestal(scan)), error,
            "a live reconstruction cannot look for a signal's pedestal, which needs the whole "
            "scan; give it as --darks");
    return ASTRA_OK;
}
