/* The settings that cannot be kept while frames are still to come. */
#include "live/builder.h"

static astra_status refuse_set(const astra_settings *s, const char *const *flags, const char *why,
                               astra_error *error) {
    for (; *flags; ++flags)
        REQUIRE(!option_is_set(astra_option_find(astra_settings_options(), *flags), s), error,
                "a live reconstruction cannot take --%s, which %s", *flags, why);
    return ASTRA_OK;
}

astra_status live_check_settings(const astra_settings *s, astra_error *error) {
    static const char *const OF_WHOLE_SCANS[] = {"algorithm", "rings", "zingers", NULL},
                             *const OF_FILES[] = {"entry",         "data",        "image-key",
                                                  "stored-order",  "scratch",     "dry-run",
                                                  "output-format", "output-type", "output-range",
                                                  "mask-circle",   "compression", "overwrite",
                                                  "parts",         "preview",     NULL},
                             *const OF_SLABS[] = {"memory-limit", "gpu-memory-limit", NULL};
    TRY(settings_check(s, error));
    TRY(refuse_set(s, OF_WHOLE_SCANS,
                   "needs the whole scan; leave it out, and reconstruct the saved scan with it",
                   error));
    TRY(refuse_set(s, OF_FILES, "is for files; leave it out", error));
    TRY(refuse_set(s, OF_SLABS,
                   "would cut it into slabs; take less of the volume with --slices or --bin",
                   error));
    REQUIRE(s->pad != ASTRA_AUTO, error,
            "a live reconstruction cannot take --pad auto, which needs the whole scan; give a "
            "number");
    REQUIRE(!s->beam_drift || s->air_columns.first > 0 || s->air_columns.end > 0, error,
            "a live reconstruction cannot look for the air, which needs the whole scan; give "
            "--air-columns with --beam-drift");
    REQUIRE(s->device.more_cards == 0, error,
            "a live reconstruction takes one card; name only one");
    return ASTRA_OK;
}

astra_status live_check_scan(const scan *opened, astra_error *error) {
    const astra_settings *s = opened->settings;
    REQUIRE(rig_has_vectors(&opened->rig) || !isnan(s->setup.center), error,
            "a live reconstruction cannot look for the centre, which needs the whole scan; give "
            "--center, as astra-c info finds it in an earlier scan");
    REQUIRE(s->input_kind != ASTRA_INPUT_COUNTS || scan_has(opened, STACK_FLATS), error,
            "a live reconstruction of counts needs flats, since taking white from the edges needs "
            "the whole scan; give some, or their level as --flats");
    REQUIRE(s->input_kind != ASTRA_INPUT_SIGNAL || !isnan(scan_given_pedestal(opened)), error,
            "a live reconstruction cannot look for a signal's pedestal, which needs the whole "
            "scan; give it as --darks");
    return ASTRA_OK;
}
