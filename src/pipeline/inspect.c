#include "geometry/angles.h"
#include "pipeline/advice.h"
#include "pipeline/extension.h"

static void describe(const scan *opened, astra_scan_info *info) {
    const scan_file *file = &opened->file;
    const rig *stage = &opened->rig;
    info->layout = file->layout;
    memcpy(info->entry, file->entry.text, sizeof info->entry);
    info->views = scan_file_describe(file, STACK_VIEWS);
    info->flats = scan_file_describe(file, STACK_FLATS);
    info->darks = scan_file_describe(file, STACK_DARKS);
    info->rows = file->rows;
    info->columns = file->columns;
    info->used = (astra_shape){stage->rows, stage->views, stage->columns};
    info->flat_sets = scan_flat_sets(opened);
    memcpy(info->angle_source, opened->angle_source, sizeof info->angle_source);
    info->is_angle_unit_assumed = opened->is_angle_unit_assumed;
    info->orientation = opened->orientation;
    info->center_confidence = opened->center_confidence;
    info->applied = opened->cures;
    info->lowest_angle = INFINITY;
    info->highest_angle = -INFINITY;
    for (int64_t view = 0; stage->angles && view < stage->views; ++view) {
        info->lowest_angle = fmin(info->lowest_angle, stage->angles[view] / DEGREE);
        info->highest_angle = fmax(info->highest_angle, stage->angles[view] / DEGREE);
    }
}

/* Refuses what reconstruct would, and else adds the cure that its volume would need. */
static astra_status try_volume(scan *opened, const astra_geometry *geometry, astra_error *error) {
    box voxels;
    extension needed;
    TRY(box_settle(opened->settings, geometry, &voxels, error));
    TRY(box_check_seen(opened, geometry, &voxels, error));
    TRY(extension_needed(opened, geometry, &voxels, &needed, error));
    const bool is_widened = opened->pads_unasked && opened->settings->pad > 1 &&
                            opened->settings->algorithm != ASTRA_ALGORITHM_FBP;
    if (opened->settings->extend_volume != ASTRA_TOGGLE_OFF &&
        (is_widened || extension_adds_voxels(&needed) || extension_repeats_rows(&needed, geometry)))
        opened->cures |= cure_bit(ASTRA_CURE_EXTEND_VOLUME);
    return ASTRA_OK;
}

static astra_status examine(scan *opened, astra_error *error) {
    const astra_observer *observer = opened->observer;
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&opened->rig, true, &geometry, error)); /* refuses a bad one before reading */
    astra_geometry_destroy(geometry);
    if (opened->file.lack.status != ASTRA_OK) {
        WARN(observer, "%s", opened->file.lack.message);
        return ASTRA_OK;
    }
    const astra_range slices = opened->settings->slices;
    const int64_t rows = opened->rig.rows;
    TRY(scan_survey(opened, (astra_range){slices.first, min64(given_or(slices.end, rows), rows)},
                    observer_progress(observer), error));
    scan_warn_of_repairs(opened, opened->seen.repairs);
    TRY(rig_geometry(&opened->rig, true, &geometry, error));
    astra_error why;
    bool is_fine = false;
    astra_status status = answer_of(try_volume(opened, geometry, &why), &is_fine, error);
    if (status == ASTRA_OK && !is_fine)
        WARN(observer, "reconstruct would refuse these settings: %s", why.message);
    if (status == ASTRA_OK)
        status = advise_on_arc(opened, error);
    astra_geometry_destroy(geometry);
    return status;
}

astra_status astra_inspect(const char *path, const astra_settings *settings,
                           const astra_observer *observer, astra_scan_info *info,
                           astra_error *error) {
    REQUIRE_GIVEN(path, error);
    REQUIRE_GIVEN(info, error);
    *info = (astra_scan_info){.settings = settings ? *settings : astra_settings_defaults()};
    TRY(settings_check(&info->settings, error));
    scan opened;
    astra_status status = scan_open(&opened, path, &info->settings, observer, error);
    if (status == ASTRA_OK)
        status = examine(&opened, error);
    if (status == ASTRA_OK)
        describe(&opened, info);
    scan_close(&opened);
    return status;
}
