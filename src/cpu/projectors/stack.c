/* Runs the gather kernel over a stack: stages a group of slices, shares the tiles of outputs among
 * the threads, and stores them. */
#include "base/progress.h"
#include "cpu/projectors/projector.h"
#include "geometry/rays/fan_map.h"

enum { TILE_FLOATS = TILE_ROWS * TILE_COLUMNS * MAX_LANES, STRETCH = 256, PREFETCH_LANES = 8 };

/* One gather over a group of slices. */
typedef struct pass {
    const cpu_projector *self;
    span in;
    const span_store *store;
    int_range rows; /* of the volume, or going forward of the plan's maps or sheets */
    bool forward, transposed;
    int64_t first_slice;
    staged group;
} pass;

static float gain_of(const projection_plan *plan, int64_t view, int64_t column) {
    return plan->gain[view * plan->gain_columns + (plan->gain_columns > 1 ? column : 0)];
}

/* Stages a stretch of one of the source's own lines, which is a column of `to` where the planes are
 * columns. It turns through a buffer, so that both memories are touched in runs. */
static void stage_stretch(const staged *to, const pass *job, int line, int first) {
    const int count = (int)min64(STRETCH, job->in.columns - first);
    float *out = job->transposed ? staged_at(to, first, line) : staged_at(to, line, first);
    const ptrdiff_t step = staged_at(to, job->transposed, !job->transposed) - staged_at(to, 0, 0);
    float gain[STRETCH];
    for (int i = 0; i < count; ++i)
        gain[i] = job->forward ? 1 : gain_of(job->self->plan, line, first + i);
    for (int first_lane = 0; first_lane < to->lanes; first_lane += MIN_LANES) {
        float buffer[MIN_LANES][STRETCH];
        for (int lane = 0; lane < MIN_LANES; ++lane) {
            const int64_t slice = job->first_slice + first_lane + lane;
            if (slice < job->in.slices)
                memcpy(buffer[lane], span_at(&job->in, slice, line, first),
                       sizeof(float) * (size_t)count);
            else
                memset(buffer[lane], 0, sizeof buffer[lane]);
        }
        for (int i = 0; i < count; ++i)
            for (int lane = 0; lane < MIN_LANES; ++lane)
                out[i * step + first_lane + lane] = gain[i] * buffer[lane][i];
    }
}

/* stage_stretch, for the one slice that thin.c takes. */
static void stage_thin_stretch(const staged *to, const pass *job, int line, int first) {
    const projection_plan *plan = job->self->plan;
    const float *in = span_at(&job->in, job->first_slice, line, 0);
    const bool divides = !job->forward && plan->model == MODEL_JOSEPH;
    for (int c = first; c < min64(first + STRETCH, job->in.columns); ++c)
        *(job->transposed ? staged_at(to, c, line) : staged_at(to, line, c)) =
            job->forward
                ? in[c]
                : in[c] * gain_of(plan, line, c) /
                      (divides ? ray_steepness(&plan->views[line], plan->nearest_depth, c) : 1);
}

static stack_layout layout_for(const cpu_projector *self, int64_t slices) {
    return cpu_stack_layout(self->base.kernel, slices, self->is_thin);
}

static staged stage(const pass *job) {
    const cpu_projector *self = job->self;
    const span as_staged = job->transposed ? span_transposed(job->in) : job->in;
    const stack_layout layout = layout_for(self, job->in.slices - job->first_slice);
    const staged to = {self->staging, layout.lanes, (int)as_staged.lines, (int)as_staged.columns,
                       layout.zeros_before};
#pragma omp parallel for num_threads(self->threads)
    for (int line = 0; line < (int)job->in.lines; ++line)
        for (int first = 0; first < job->in.columns; first += STRETCH)
            (to.lanes > 1 ? stage_stretch : stage_thin_stretch)(&to, job, line, first);

    const size_t ghost_bytes = sizeof(float) * (size_t)(to.ghosts * to.lanes);
    for (int line = 0; line < to.lines; ++line) {
        memset(staged_at(&to, line, -to.ghosts), 0, ghost_bytes);
        memset(staged_at(&to, line, to.elements), 0, ghost_bytes);
    }
    return to;
}

/* Stores one row of a tile's sums. */
static void store_row(const pass *job, int row, int first_column, const float *sums) {
    const projection_plan *plan = job->self->plan;
    const span_store *store = job->store;
    const int lanes = job->group.lanes;
    int line = row;
    int_range columns = {0, (int)store->out.columns};
    if (job->forward && plan->family == FAMILY_FAN_STACK) {
        line = plan->sheets[row].view;
        columns = plan->sheets[row].columns;
    } else if (job->forward) {
        line = plan->parallel.forward[row].view;
    }
    const int64_t first = max64(columns.first - first_column, 0),
                  end = min64(columns.end - first_column, TILE_COLUMNS);
    float gain[TILE_COLUMNS];
    for (int64_t c = first; c < end; ++c)
        gain[c] = plan->top_gain * (job->forward ? gain_of(plan, line, first_column + c) : 1);

    const int64_t slices = min64(lanes, store->out.slices - job->first_slice);
    for (int64_t lane = 0; lane < slices; ++lane) {
        /* Each slice's part is a cache line far from the last, which no hardware foresees. */
        const int64_t soon = job->first_slice + min64(lane + PREFETCH_LANES, slices - 1);
        __builtin_prefetch(span_at(&store->out, soon, line, first_column), 1);
        if (store->addend.data)
            __builtin_prefetch(span_at(&store->addend, soon, line, first_column));
        for (int64_t c = first; c < end; ++c)
            store_put(store, job->first_slice + lane, line, first_column + c,
                      gain[c] * sums[c * lanes + lane]);
    }
}

static int64_t tiles_down(const pass *job) {
    return ceil_div(job->rows.end - job->rows.first, TILE_ROWS);
}

static void run_tile_of(const void *work, int64_t index, int thread) {
    const pass *job = work;
    const int first_row = job->rows.first + (int)(index % tiles_down(job)) * TILE_ROWS;
    const tile outputs = {.plan = job->self->plan,
                          .forward = job->forward,
                          .first_row = first_row,
                          .rows = (int)min64(TILE_ROWS, job->rows.end - first_row),
                          .first_column = (int)(index / tiles_down(job)) * TILE_COLUMNS};
    const ptrdiff_t row_floats = (ptrdiff_t)TILE_COLUMNS * job->group.lanes;
    float *sums = job->self->sums + (int64_t)thread * TILE_FLOATS;
    memset(sums, 0, sizeof(float) * TILE_ROWS * (size_t)row_floats);
    job->self->gather(&outputs, &job->group, sums);
    for (int r = 0; r < outputs.rows; ++r)
        store_row(job, first_row + r, outputs.first_column, sums + r * row_floats);
}

/* The passes' rows follow one another, from 0. */
static astra_status run_passes(pass *jobs, int count, const astra_progress *progress,
                               astra_error *error) {
    const span *out = &jobs->store->out;
    const int64_t lanes = layout_for(jobs->self, MAX_LANES).lanes,
                  groups = ceil_div(out->slices, lanes);
    const double rows = jobs[count - 1].rows.end;
    for (int64_t group = 0; group < groups; ++group)
        for (pass *job = jobs; job < jobs + count; ++job) {
            if (job->rows.first == job->rows.end)
                continue;
            job->first_slice = group * lanes;
            job->group = stage(job);
            TRY(cpu_run_tasks(
                job->self->threads, tiles_down(job) * ceil_div(out->columns, TILE_COLUMNS),
                run_tile_of, job,
                PROGRESS_BETWEEN(progress,
                                 ((double)group + job->rows.first / rows) / (double)groups,
                                 ((double)group + job->rows.end / rows) / (double)groups),
                error));
        }
    return ASTRA_OK;
}

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const int *start = plan_forward_start(self->plan);
    pass jobs[UPRIGHT_KINDS];
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind)
        jobs[kind] = (pass){
            self, volume, store, {start[kind], start[kind + 1]}, true, kind == PLANES_ARE_COLUMNS};
    return run_passes(jobs, UPRIGHT_KINDS, progress, error);
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    pass job = {(const cpu_projector *)base, sinogram, store, {0, (int)store->out.lines}};
    return run_passes(&job, 1, progress, error);
}

astra_status stack_projector_init(cpu_projector *self, astra_error *error) {
    const projection_plan *plan = self->plan;
    self->base.forward = project_forward;
    self->base.back = project_back;
    if (self->borrows)
        return ASTRA_OK;
    const stack_layout layout = layout_for(self, plan->volume.slices);
    const astra_shape volume = plan->volume;
    int64_t floats = stack_group_words(layout, plan->sinogram.lines, plan->sinogram.columns);
    if (plan->model == MODEL_JOSEPH)
        floats = max64(floats, max64(stack_group_words(layout, volume.lines, volume.columns),
                                     stack_group_words(layout, volume.columns, volume.lines)));
    ALLOCATE(self->staging, floats, error);
    ALLOCATE(self->sums, (int64_t)self->threads * TILE_FLOATS, error);
    return ASTRA_OK;
}
