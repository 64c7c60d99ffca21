/* --zingers */
#include "prep/correction/correction.h"
#include "prep/stored/zingers_steps.h"

static astra_status remove_zingers(prep_workspace *workspace, float drop) {
    const int64_t batch = prep_workspace_rows(workspace, sizeof(float));
    astra_array *copy = NULL;
    TRY(prep_workspace_array(workspace, shape_of(batch, workspace->x.lines, workspace->x.columns),
                             NULL, &copy));
    for (int64_t first = 0; first < workspace->x.slices; first += batch) {
        const span out = prep_workspace_some_rows(workspace, first, batch);
        span in = copy->span;
        in.slices = out.slices;
        TRY(workspace->device->backend->copy(workspace->device, in, out, workspace->error));
        TRY(RUN_STEP(workspace, zinger, span_shape(out), {in, out, drop}));
    }
    return ASTRA_OK;
}

astra_status astra_remove_zingers(astra_array *sinogram, double threshold,
                                  const astra_progress *progress, astra_error *error) {
    REQUIRE(threshold > 0 && isfinite(threshold), error,
            "the zinger threshold is %g; it must be above 0, such as 0.1", threshold);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    return prep_workspace_close(&workspace, remove_zingers(&workspace, (float)log1p(threshold)));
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

static bool is_interlaced(const acquisition_geometry *views) {
    return views->angles && !angles_run_in_order(views->angles, views->views);
}

/* A zinger is told by the views next to it in angle, so these are sorted, and then put back. */
static astra_status remove_by_angle(const correction_chain *chain, astra_array *sinogram,
                                    astra_error *error) {
    const int64_t count = chain->acquisition.views;
    OWNED(free) sorted_view *sorted = NULL;
    OWNED(free) int64_t *order = NULL;
    OWNED(astra_array_destroy) astra_array *by_angle = NULL;
    TRY(angles_sort(chain->acquisition.angles, count, 2 * M_PI, &sorted, error));
    ALLOCATE(order, 2 * count, error);
    int64_t *places = order + count;
    const int64_t start = angles_after_widest_gap(sorted, count, 2 * M_PI);
    for (int64_t i = 0; i < count; ++i) {
        order[i] = sorted[(start + i) % count].view;
        places[order[i]] = i;
    }
    TRY(astra_array_create(chain->context, ASTRA_SINOGRAM, astra_array_shape(sinogram), &by_angle,
                           error));
    TRY(astra_reframe(sinogram, by_angle, &(astra_reframing){.views = order}, NULL, error));
    TRY(astra_remove_zingers(by_angle, chain->request->zinger_threshold, NULL, error));
    return astra_reframe(by_angle, sinogram, &(astra_reframing){.views = places}, NULL, error);
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    return is_interlaced(&chain->acquisition)
               ? remove_by_angle(chain, pass->out, error)
               : astra_remove_zingers(pass->out, chain->request->zinger_threshold, NULL, error);
}

static void report(const correction_chain *chain, astra_settings *settings) {
    settings->zingers = removes_zingers(chain);
    settings->zinger_threshold = settings->zingers ? chain->request->zinger_threshold : NAN;
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    return (correction_bytes){
        prep_workspace_bytes(in, 1) +
        (is_interlaced(&chain->acquisition) ? array_bytes(in) + table_bytes(in.lines, 0) : 0)};
}

const correction ZINGERS_CORRECTION = {
    "zingers", removes_zingers, apply, bytes, .left_out = FOR_CHECK, resolve, .report = report};
