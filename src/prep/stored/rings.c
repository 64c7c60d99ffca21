/* The device measures the stripes, the host judges them, and the device removes them.
 *
 * A narrow stripe shows in its column's second difference, in each of some groups of views.
 * What the sample adds to that moves from group to group, or is smooth, and what a stripe adds
 * does not. Reweighted least squares then finds the offsets, expecting most to be small and a
 * few to be large. That is a short banded solve in double, and so is the host's. A column whose
 * error is a parabola in its value, as under a wrong dark level, is straightened first. */
#include "prep/correction/correction.h"
#include "prep/stored/response_steps.h"
#include "prep/stored/stripes.h"

#include <omp.h>
#include <stdlib.h>

typedef struct ring_job {
    prep_workspace *workspace;
    int threads;
    stripe_measures on_device;
    astra_array *measures;
    float *verdicts; /* up to two lines for each row, after the measures in the shop's values */
    double *work;    /* for each thread */
} ring_job;

static astra_status measure_stripes(const ring_job *job) {
    prep_workspace *workspace = job->workspace;
    const astra_shape pixels = {1, workspace->x.slices, workspace->x.columns};
    TRY(RUN_STEP(workspace, average, span_shape(job->on_device.means), job->on_device));
    TRY(RUN_STEP(workspace, curvature, pixels, job->on_device));
    TRY(RUN_STEP(workspace, erratic, pixels, job->on_device));
    return astra_array_download(job->measures, workspace->values, workspace->error);
}

static double *own_work(const ring_job *job) {
    return job->work + STRIPE_WORK * job->workspace->x.columns * omp_get_thread_num();
}

static astra_status inpaint_dead(const ring_job *job, bool *any) {
    prep_workspace *workspace = job->workspace;
    const int64_t rows = workspace->x.slices, columns = workspace->x.columns;
    bool found = false;
#pragma omp parallel for num_threads(job->threads) reduction(|| : found)
    for (int64_t row = 0; row < rows; ++row)
        if (heartbeat_goes_on(workspace->device->beat))
            found = stripes_find_dead(workspace->values + row * MEASURES * columns, columns,
                                      own_work(job), job->verdicts + row * 2 * columns) ||
                    found;
    TRY(heartbeat_check(workspace->device->beat, workspace->error));
    *any = found;
    if (!found)
        return ASTRA_OK;
    astra_array *live = NULL;
    TRY(prep_workspace_array(workspace, shape_of(rows, 2, columns), job->verdicts, &live));
    return RUN_STEP(workspace, inpaint, span_shape(workspace->x), {workspace->x, live->span});
}

static astra_status undo_responses(const ring_job *job) {
    prep_workspace *workspace = job->workspace;
    const span x = workspace->x;
    astra_array *responses = NULL;
    double any = 0;
    TRY(prep_workspace_array(workspace, shape_of(x.slices, RESPONSE_LINES, x.columns), NULL,
                             &responses));
    TRY(RUN_STEP(workspace, fit_response, shape_of(1, x.slices, x.columns),
                 {job->on_device.means, responses->span}));
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, responses, NULL, &any, workspace->error));
    if (any == 0)
        return ASTRA_OK;
    TRY(RUN_STEP(workspace, undo_response, span_shape(x), {x, responses->span}));
    return measure_stripes(job);
}

static astra_status subtract_offsets(const ring_job *job, bool only_wide) {
    prep_workspace *workspace = job->workspace;
    const int64_t rows = workspace->x.slices, columns = workspace->x.columns;
#pragma omp parallel for num_threads(job->threads)
    for (int64_t row = 0; row < rows; ++row)
        if (heartbeat_goes_on(workspace->device->beat))
            stripes_find_offsets(workspace->values + row * MEASURES * columns, columns, only_wide,
                                 own_work(job), job->verdicts + row * columns);
    TRY(heartbeat_check(workspace->device->beat, workspace->error));
    astra_array *offsets = NULL;
    TRY(prep_workspace_array(workspace, shape_of(rows, 1, columns), job->verdicts, &offsets));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, workspace->sinogram, offsets, NULL, -1,
                              workspace->error);
}

/* After Vo, Atwood and Drakopoulos, Optics Express 26 (2018) 28396. */
static astra_status take_sorted_medians(const ring_job *job, int window) {
    prep_workspace *workspace = job->workspace;
    const backend *calls = workspace->device->backend;
    const int64_t batch = prep_workspace_rows(workspace, sizeof(uint64_t)),
                  views = workspace->x.lines, columns = workspace->x.columns;
    TRY(calls->allocate(workspace->device, batch * views * columns * (int64_t)sizeof(uint64_t),
                        &workspace->memory, workspace->error));
    for (int64_t first = 0; first < workspace->x.slices; first += batch) {
        const span rows = prep_workspace_some_rows(workspace, first, batch);
        TRY(calls->sort_columns(workspace->device, rows, workspace->memory, workspace->error));
        const sorted_median_step step = {rows, workspace->memory, window / 2, job->measures->span};
        TRY(RUN_STEP(workspace, move_limit, shape_of(1, rows.slices, columns), step));
        TRY(RUN_STEP(workspace, sorted_median,
                     shape_of(rows.slices, ceil_div(columns, MEDIAN_RUN), views), step));
    }
    return ASTRA_OK;
}

static astra_status remove_rings(ring_job *job, astra_rings method, int window) {
    prep_workspace *workspace = job->workspace;
    const int64_t rows = workspace->x.slices, columns = workspace->x.columns;
    const astra_shape grouped = {rows, min64(workspace->x.lines, MOST_GROUPS), columns};
    astra_array *means = NULL, *changes = NULL;
    TRY(prep_workspace_array(workspace, grouped, NULL, &means));
    TRY(prep_workspace_array(workspace, grouped, NULL, &changes));
    TRY(prep_workspace_array(workspace, shape_of(rows, MEASURES, columns), NULL, &job->measures));
    job->on_device =
        (stripe_measures){workspace->x, means->span, changes->span, job->measures->span};
    ALLOCATE(workspace->values, rows * (MEASURES + 2) * columns, workspace->error);
    ALLOCATE(job->work, STRIPE_WORK * columns * job->threads, workspace->error);
    job->verdicts = workspace->values + rows * MEASURES * columns;

    bool had_dead = false;
    TRY(measure_stripes(job));
    if (method == ASTRA_RINGS_AUTO)
        TRY(undo_responses(job));
    TRY(inpaint_dead(job, &had_dead));
    if (method == ASTRA_RINGS_DEAD)
        return ASTRA_OK;
    if (had_dead)
        TRY(measure_stripes(job));
    TRY(subtract_offsets(job, method != ASTRA_RINGS_AUTO));
    return method == ASTRA_RINGS_SORT ? take_sorted_medians(job, window) : ASTRA_OK;
}

astra_status astra_remove_rings(astra_array *sinogram, astra_rings method, int window,
                                const astra_progress *progress, astra_error *error) {
    REQUIRE((unsigned)method <= ASTRA_RINGS_SORT, error, "%d is not an astra_rings", (int)method);
    REQUIRE(method != ASTRA_RINGS_SORT ||
                (window >= 3 && window <= ASTRA_WIDEST_RING_WINDOW && window % 2 == 1),
            error, "the ring width is %d; it must be odd, from 3 to %d", window,
            ASTRA_WIDEST_RING_WINDOW);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    ring_job job = {&workspace, sinogram->context->threads};
    const astra_status status =
        method == ASTRA_RINGS_OFF ? ASTRA_OK : remove_rings(&job, method, window);
    free(job.work);
    return prep_workspace_close(&workspace, status);
}

static astra_status resolve(astra_settings *s, const astra_observer *observer, astra_error *error) {
    enum { USUAL_WIDTH = 21 };
    const bool sorts = s->rings == ASTRA_RINGS_SORT;
    warn_unused(observer, !sorts && s->ring_width > 0, "--ring-width", "--rings sort");
    s->ring_width = sorts ? given_or(s->ring_width, USUAL_WIDTH) : 0;
    REQUIRE(!sorts || (s->ring_width >= 3 && s->ring_width <= ASTRA_WIDEST_RING_WINDOW &&
                       s->ring_width % 2 == 1),
            error, "--ring-width is %" PRId64 "; it must be odd, from 3 to %d", s->ring_width,
            ASTRA_WIDEST_RING_WINDOW);
    return ASTRA_OK;
}

static bool is_on(const correction_chain *chain) {
    return ring_method(chain) != ASTRA_RINGS_OFF;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    return astra_remove_rings(pass->out, ring_method(chain), (int)chain->request->ring_width, NULL,
                              error);
}

/* A sorting key takes two floats. */
static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const int64_t on_host = in.slices * (MEASURES + 2) * (int64_t)sizeof(float) +
                            chain->request->threads * STRIPE_WORK * (int64_t)sizeof(double);
    return (correction_bytes){
        prep_workspace_bytes(in, chain->request->rings == ASTRA_RINGS_SORT ? 2 : 0) +
            array_bytes(
                shape_of(in.slices, 2 * MOST_GROUPS + MEASURES + RESPONSE_LINES + 3, in.columns)),
        (double)(on_host * in.columns)};
}

static void report(const correction_chain *chain, astra_settings *settings) {
    settings->rings = ring_method(chain);
}

const correction RINGS_CORRECTION = {"rings", is_on,           apply, bytes, .left_out = FOR_CHECK,
                                     resolve, .report = report};
