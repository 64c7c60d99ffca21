#include "geometry/angles.h"
#include "pipeline/advice.h"
#include "pipeline/observer.h"

static astra_status describe(scan *opened, astra_context *context, astra_scan_info *info,
                             astra_error *error) {
    const scan_contents *contents = opened->contents;
    info->layout = "Data Exchange";
    info->views = contents->stacks[STACK_VIEWS];
    info->flats = contents->stacks[STACK_FLATS];
    info->darks = contents->stacks[STACK_DARKS];
    info->rows = contents->rows;
    info->columns = contents->columns;
    info->angle_source = opened->angle_source;
    info->lowest_angle = INFINITY;
    info->highest_angle = -INFINITY;
    for (int64_t view = 0; opened->rig.angles && view < opened->rig.views; ++view) {
        info->lowest_angle = fmin(info->lowest_angle, opened->rig.angles[view] / DEGREE);
        info->highest_angle = fmax(info->highest_angle, opened->rig.angles[view] / DEGREE);
    }
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&opened->rig, true, &geometry,
                     error)); /* refuses a bad one before any reading */
    astra_geometry_destroy(geometry);
    const astra_range slices = opened->settings->slices;
    const astra_range asked = {slices.first,
                               slices.end ? min64(slices.end, info->rows) : info->rows};
    TRY(scan_survey(opened, context, asked, opened->observer ? &opened->observer->progress : NULL,
                    error));
    scan_warn_of_repairs(opened, opened->sample_repairs);
    TRY(rig_geometry(&opened->rig, true, &geometry, error));
    box voxels;
    astra_weighting weighting;
    astra_error why;
    if (box_settle(opened->settings, geometry, &voxels, &why) != ASTRA_OK ||
        (opened->settings->algorithm == ASTRA_ALGORITHM_FBP &&
         astra_fbp_weighting(geometry, &weighting, &why) != ASTRA_OK))
        WARN(opened->observer, "reconstruct would refuse these settings: %s", why.message);
    const astra_status status = advise_on_arc(opened, geometry, error);
    astra_geometry_destroy(geometry);
    return status;
}

astra_status astra_inspect(const char *path, const astra_settings *settings,
                           const astra_observer *observer, astra_scan_info *info,
                           astra_error *error) {
    REQUIRE_GIVEN(path, error);
    REQUIRE_GIVEN(info, error);
    *info = (astra_scan_info){.settings = settings ? *settings : astra_settings_defaults()};
    TRY(options_check(astra_settings_options(), &info->settings, error));
    const astra_context_options cpu = {.device = ASTRA_DEVICE_CPU,
                                       .threads = (int)info->settings.threads};
    astra_context *context = NULL;
    TRY(astra_context_create(&cpu, &context, error));
    scan opened;
    astra_status status = scan_open(&opened, path, &info->settings, observer, error);
    if (status == ASTRA_OK)
        status = describe(&opened, context, info, error);
    scan_close(&opened);
    astra_context_destroy(context);
    return status;
}
