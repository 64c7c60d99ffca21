/* Levels that are subtracted: a signal's pedestal, the beam's change as the scan check measured it,
 * and with --beam-drift the air of each line. */
#include "prep/correction/correction.h"
#include "prep/stored/drift_steps.h"

static bool has_pedestal(const correction_chain *chain) {
    return chain->fitted->pedestal != 0;
}

static astra_status subtract_pedestal(correction_chain *chain, const correction_pass *pass,
                                      astra_error *error) {
    return astra_process_sino(ASTRA_OP_ADD_SCALAR, pass->out, NULL, NULL,
                              (float)-chain->fitted->pedestal, error);
}

const correction PEDESTAL_CORRECTION = {"input-kind", has_pedestal, subtract_pedestal,
                                        .works_by_view = true};

static bool has_beam_levels(const correction_chain *chain) {
    return chain->fitted->beam_levels;
}

static astra_status subtract_from_views(prep_workspace *workspace, const correction_chain *chain) {
    const int64_t views = workspace->x.lines;
    ALLOCATE(workspace->values, views, workspace->error);
    for (int64_t view = 0; view < views; ++view)
        workspace->values[view] =
            chain->fitted->beam_levels[chain->scan->file.stacks[STACK_VIEWS].frames[view].time];
    astra_array *levels = NULL;
    TRY(prep_workspace_array(workspace, shape_of(1, views, 1), workspace->values, &levels));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, workspace->sinogram, levels, NULL, -1,
                              workspace->error);
}

static astra_status subtract_beam_levels(correction_chain *chain, const correction_pass *pass,
                                         astra_error *error) {
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, pass->out, NULL, error));
    return prep_workspace_close(&workspace, subtract_from_views(&workspace, chain));
}

const correction BEAM_LEVELS_CORRECTION = {"beam-drift", has_beam_levels, subtract_beam_levels,
                                           .works_by_view = true};

static astra_status remove_drift(prep_workspace *workspace, astra_range air, astra_range more_air) {
    const span x = workspace->x;
    REQUIRE(min64(air.first, more_air.first) >= 0 && max64(air.end, more_air.end) <= x.columns &&
                (air.first < air.end || more_air.first < more_air.end),
            workspace->error, "the air must be some of the columns from 0 to %" PRId64,
            x.columns - 1);
    astra_array *levels = NULL;
    TRY(prep_workspace_array(workspace, shape_of(x.slices, x.lines, 1), NULL, &levels));
    TRY(RUN_STEP(workspace, air_level, shape_of(1, x.slices, x.lines),
                 {x, levels->span, {air, more_air}}));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, workspace->sinogram, levels, NULL, -1,
                              workspace->error);
}

astra_status astra_remove_drift(astra_array *sinogram, astra_range air, astra_range more_air,
                                const astra_progress *progress, astra_error *error) {
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    return prep_workspace_close(&workspace, remove_drift(&workspace, air, more_air));
}

static astra_status resolve_air(astra_settings *s, const astra_observer *observer,
                                astra_error *error) {
    warn_unused(observer, air_is_given(s) && !s->beam_drift, "--air-columns", "--beam-drift");
    return ASTRA_OK;
}

static bool names_air(const correction_chain *chain) {
    return chain->request->beam_drift && air_is_given(chain->request);
}

/* In stored columns. */
static astra_range named_air(const correction_chain *chain) {
    const astra_range air = chain->request->air_columns;
    return (astra_range){air.first, given_or(air.end, chain->acquisition.across.kept.end)};
}

static astra_status check_air(const correction_chain *chain, astra_error *error) {
    const astra_range air = named_air(chain), kept = chain->acquisition.across.kept;
    REQUIRE(!names_air(chain) ||
                (air.first >= kept.first && air.first < kept.end && air.end <= kept.end),
            error,
            "--air-columns must lie in the columns that are used, which are %" PRId64 ":%" PRId64,
            kept.first, kept.end);
    return ASTRA_OK;
}

static void report_air(const correction_chain *chain, astra_settings *settings) {
    settings->air_columns = names_air(chain) ? named_air(chain) : settings->air_columns;
}

static bool has_air(const correction_chain *chain) {
    return names_air(chain) ||
           count_of(chain->fitted->air[0]) + count_of(chain->fitted->air[1]) > 0;
}

static astra_status subtract_air(correction_chain *chain, const correction_pass *pass,
                                 astra_error *error) {
    const astra_range named = named_air(chain), *found = chain->fitted->air;
    const int64_t first = chain->acquisition.across.kept.first;
    return astra_remove_drift(
        pass->out,
        names_air(chain) ? (astra_range){named.first - first, named.end - first} : found[0],
        found[1], NULL, error);
}

static correction_bytes air_bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    return (correction_bytes){array_bytes(shape_of(in.slices, in.lines, 1))};
}

const correction AIR_LEVELS_CORRECTION = {
    "beam-drift",           has_air,   subtract_air, air_bytes, .works_by_view = true,
    .resolve = resolve_air, check_air, report_air};
