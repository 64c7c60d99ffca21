#include "pipeline/scan.h"

#include <stdlib.h>
#include <strings.h>

static astra_input_kind kind_named(const char *unit) {
    if (strcasecmp(unit, "counts") == 0)
        return ASTRA_INPUT_COUNTS;
    if (strcasecmp(unit, "transmission") == 0)
        return ASTRA_INPUT_TRANSMISSION;
    if (strcasecmp(unit, "signal") == 0)
        return ASTRA_INPUT_SIGNAL;
    return strcasecmp(unit, "attenuation") == 0 ? ASTRA_INPUT_ATTENUATION : ASTRA_INPUT_AUTO;
}

static astra_status settle_input_kind(scan *opened, astra_error *error) {
    const scan_file *file = &opened->file;
    const frame_store *views = file->stacks[STACK_VIEWS].frames[0].store;
    astra_input_kind *kind = &opened->settings->input_kind;
    const bool has_flats = scan_has(opened, STACK_FLATS),
               are_whole = strstr(views->type, "int") && views->gain == 1;
    if (*kind == ASTRA_INPUT_AUTO) {
        const astra_input_kind labelled = kind_named(file->view_unit);
        *kind = has_flats || are_whole ? ASTRA_INPUT_COUNTS : labelled;
        opened->is_kind_assumed = are_whole && !has_flats && labelled != ASTRA_INPUT_COUNTS;
        if (labelled != ASTRA_INPUT_AUTO && labelled != *kind)
            WARN(opened->observer,
                 "%s is labelled \"%s\", but is taken as counts because %s; --input-kind overrides "
                 "that",
                 views->place, file->view_unit,
                 has_flats ? "there are flats" : "it holds integers");
    }
    REQUIRE_OF(views, *kind != ASTRA_INPUT_AUTO, error, "%s",
               "holds floats and there are no flats; say what they are with --input-kind counts, "
               "transmission, attenuation or signal");
    const bool has_pedestal = *kind == ASTRA_INPUT_SIGNAL && !isnan(scan_given_pedestal(opened));
    opened->pedestal = has_pedestal ? scan_given_pedestal(opened) : 0;
    if (*kind != ASTRA_INPUT_COUNTS && (has_flats || (opened->settings->darks && !has_pedestal)))
        WARN(opened->observer,
             "the flats and darks are ignored: only --input-kind counts uses them");
    return ASTRA_OK;
}

static astra_status settle_views(scan *opened, astra_error *error) {
    const astra_settings *s = opened->settings;
    if (rig_has_vectors(&opened->rig)) {
        if (s->angles || !isnan(s->angle_start) || !isnan(s->angle_step) || !isnan(s->angle_end) ||
            s->angle_unit != ASTRA_ANGLES_AUTO || s->reverse_rotation)
            WARN(opened->observer,
                 "the flags for angles and --reverse-rotation have no effect: the "
                 "vectors give the views");
        return ASTRA_OK;
    }
    settled_angles angles;
    const astra_status status = settle_angles(&opened->file, opened->settings, &angles, error);
    opened->rig.angles = angles.values;
    opened->is_angle_unit_assumed = angles.is_unit_assumed;
    memcpy(opened->angle_source, angles.source, sizeof angles.source);
    return status;
}

/* A --center-row that misses the detector is more often a slip than meant. So the volume does not
 * follow it, and is refused if no ray meets it. */
static void pin_volume_if_row_misses(const scan *opened) {
    astra_settings *s = opened->settings;
    if (s->setup.center_row < -1 || s->setup.center_row > (double)opened->file.rows)
        s->volume_center[2] = or_else(s->volume_center[2], 0);
}

static astra_status settle(scan *opened, astra_error *error) {
    astra_settings *settings = opened->settings;
    const astra_observer *observer = opened->observer;
    pin_volume_if_row_misses(opened);
    opened->pads_unasked = isnan(settings->pad);
    TRY(rig_settle(&opened->rig, &settings->setup, &opened->file, observer, error));
    opened->rig.views = opened->file.views;
    if (opened->file.is_center_settled)
        settings->setup.center = or_else(settings->setup.center, opened->rig.seed_center);
    TRY(scan_settle_framing(opened, error));
    TRY(scan_settle_means(opened, error));
    TRY(rig_check(&opened->rig, observer, error));
    TRY(settle_views(opened, error));
    if (opened->file.lack.status != ASTRA_OK)
        return ASTRA_OK;
    TRY(settle_input_kind(opened, error));
    TRY(scan_settle_corrections(opened, error));
    if (settings->shifts)
        TRY(scan_read_shifts(opened, error));
    TRY(scan_pick_views(opened, error));
    TRY(scan_take_translations(opened, error));
    return scan_open_mask(opened, error);
}

astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error) {
    *opened = (scan){.settings = settings, .observer = observer, .center_confidence = NAN};
    TRY(scan_file_open(&opened->file, path, settings, observer, error));
    return settle(opened, error);
}

astra_status scan_open_live(scan *opened, const astra_live_scan *given, astra_settings *settings,
                            const astra_observer *observer, astra_error *error) {
    *opened = (scan){.settings = settings, .observer = observer, .center_confidence = NAN};
    TRY(scan_file_open_live(&opened->file, given, settings, observer, error));
    return settle(opened, error);
}

void scan_close(scan *opened) {
    scan_file_close(&opened->file);
    volume_close(&opened->mask);
    rig_release(&opened->rig);
    free(opened->shifts);
    free(opened->means[STACK_FLATS]);
    free(opened->means[STACK_DARKS]);
    free(opened->seen.darkened);
    free(opened->gaps.floors);
    free(opened->beam_levels);
}

static int64_t pixels_in(const scan *from, scan_repairs repairs) {
    return repairs.rows * count_of(from->rig.across.kept);
}

astra_status scan_check_usable(const scan *from, scan_repairs repairs, astra_error *error) {
    const int64_t live_pixels = pixels_in(from, repairs) - repairs.made.dead_pixels;
    const astra_stack_info views = scan_file_describe(&from->file, STACK_VIEWS),
                           flats = scan_file_describe(&from->file, STACK_FLATS);
    REQUIRE(live_pixels > 0, error,
            "%s: %s shows no beam above the dark level in the rows that were read; check that the "
            "flats and darks are not swapped, and --input-kind",
            from->file.path,
            flats.frames > 0              ? flats.path
            : scan_has(from, STACK_FLATS) ? "the flat"
                                          : views.path);
    REQUIRE(repairs.made.bad_samples + repairs.made.starved_samples < live_pixels * from->rig.views,
            error,
            "%s: %s has no finite value above the dark level in the rows that were read; check the "
            "darks, and --input-kind",
            from->file.path, views.path);
    return ASTRA_OK;
}

#define HOW_REPAIRED                                                                               \
    " read; each was interpolated from its neighbours, or taken as air if none is near"

void scan_warn_of_repairs(const scan *from, scan_repairs repairs) {
    const int64_t pixels = pixels_in(from, repairs);
    if (repairs.made.dead_pixels > 0)
        WARN(from->observer,
             "dead pixels, whose flat shows next to no beam: %" PRId64 " of %" PRId64 HOW_REPAIRED
             "; if rings remain, %s",
             repairs.made.dead_pixels, pixels,
             from->settings->rings ? "crop them away with --rows or --columns"
                                   : "add --rings auto");
    if (repairs.made.bad_samples > 0)
        WARN(from->observer,
             "bad samples, which are not finite or cannot be a count: %" PRId64
             " of %" PRId64 HOW_REPAIRED "; if they are many, check the darks and the exposure",
             repairs.made.bad_samples, pixels * from->rig.views);
    if (repairs.made.starved_samples > 0)
        WARN(from->observer,
             "%" PRId64 " of %" PRId64 " rays counted nothing, and were given one count, so the "
             "densest parts read too low; a longer exposure or a harder beam would get through",
             repairs.made.starved_samples, pixels * from->rig.views);
}
