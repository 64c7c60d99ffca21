/* --distortion */
#include "prep/correction/correction.h"
#include "prep/stored/distortion_steps.h"

_Static_assert((int)STEP_LENS_FACTORS == (int)MOST_LENS_FACTORS, "the step takes every factor");

static bool is_on(const correction_chain *chain) {
    return chain->request->distortion;
}

static lens_distortion lens_of(const open_scan *scan) {
    lens_distortion lens = scan->lens;
    if (scan->is_transposed) {
        lens.center_x = scan->lens.center_y;
        lens.center_y = scan->lens.center_x;
        lens.farthest_y = scan->lens.farthest_x;
    }
    return lens;
}

/* It reads beyond --rows, so that those are what the whole frames would give. */
static pixel_window source(const correction_chain *chain, pixel_window given) {
    if (!is_on(chain))
        return given;
    const astra_range all = {0, chain->acquisition.up.stored};
    const int64_t reach = (int64_t)lens_of(chain->scan).farthest_y + 1 + CUBIC_REACH;
    return (pixel_window){rows_widened(given.rows, reach, all), all, given.columns};
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const lens_distortion lens = lens_of(chain->scan);
    const framing across = chain->acquisition.across;
    const double size = (double)max64(across.stored, chain->acquisition.up.stored);
    undistort_step step = {pass->in->span,
                           pass->out->span,
                           pass->rows.first - pass->in_rows.first,
                           (float)((double)across.kept.first - lens.center_x),
                           (float)((double)pass->rows.first - lens.center_y),
                           (float)(1 / size)};
    for (int k = 0; k < MOST_LENS_FACTORS; ++k)
        step.factors[k] = (float)(lens.factors[k] * pow(size, k) - (k == 0));
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, pass->out, NULL, error));
    return prep_workspace_close(&workspace,
                                RUN_STEP(&workspace, undistort, span_shape(step.out), step));
}

const correction DISTORTION_CORRECTION = {
    "distortion",     is_on, apply, .works_by_view = true, .filters_rows = true, .source = source,
    .resamples = true};
