/* --zingers */
#include "prep/correction/correction.h"
#include "prep/stored/zingers_steps.h"

static astra_status remove_zingers(prep_workspace *workspace, double threshold, bool takes_spots) {
    const int64_t batch = prep_workspace_rows(workspace, sizeof(float));
    astra_array *copy = NULL;
    TRY(prep_workspace_array(workspace, shape_of(batch, workspace->x.lines, workspace->x.columns),
                             NULL, &copy));
    for (int64_t first = 0; first < workspace->x.slices; first += batch) {
        const span out = prep_workspace_some_rows(workspace, first, batch);
        span in = copy->span;
        in.slices = out.slices;
        TRY(workspace->device->backend->copy(workspace->device, in, out, workspace->error));
        TRY(RUN_STEP(workspace, zinger, span_shape(out),
                     {in, out, (float)log1p(threshold), takes_spots}));
    }
    return ASTRA_OK;
}

astra_status astra_remove_zingers(astra_array *sinogram, double threshold,
                                  const astra_progress *progress, astra_error *error) {
    REQUIRE(threshold > 0 && isfinite(threshold), error,
            "the zinger threshold is %g; it must be above 0, such as 0.1", threshold);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    return prep_workspace_close(&workspace, remove_zingers(&workspace, threshold, true));
}

/* --auto-correct may yet turn them on. */
static astra_status resolve(astra_settings *s, const astra_observer *observer, astra_error *error) {
    static const double USUAL_THRESHOLD = 0.1;
    const bool may_run = s->zingers || s->auto_correct;
    warn_unused(observer, !may_run && !isnan(s->zinger_threshold), "--zinger-threshold",
                "--zingers");
    s->zinger_threshold = may_run ? or_else(s->zinger_threshold, USUAL_THRESHOLD) : NAN;
    REQUIRE(!(s->zinger_threshold <= 0), error, "--zinger-threshold is %g; it must be above 0",
            s->zinger_threshold);
    return ASTRA_OK;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const acquisition_geometry *views = &chain->acquisition;
    const bool is_in_order = !views->angles || angles_run_in_order(views->angles, views->views);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, pass->out, NULL, error));
    return prep_workspace_close(
        &workspace, remove_zingers(&workspace, chain->request->zinger_threshold, is_in_order));
}

static void report(const correction_chain *chain, astra_settings *settings) {
    settings->zingers = removes_zingers(chain);
    settings->zinger_threshold = settings->zingers ? chain->request->zinger_threshold : NAN;
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    return (correction_bytes){prep_workspace_bytes(in, 1)};
}

const correction ZINGERS_CORRECTION = {
    "zingers", removes_zingers, apply, bytes, .left_out = FOR_CHECK, resolve, .report = report};
