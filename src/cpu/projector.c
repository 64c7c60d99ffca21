/* Runs the gather kernel over a stack: stages a group of slices, shares the tiles of outputs among
 * the threads, and stores them. */
#include "base/progress.h"
#include "cpu/cpu.h"
#include "cpu/gather.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_FLOATS = TILE_ROWS * TILE_COLUMNS * MAX_LANES, STRETCH = 256, PREFETCH_LANES = 8 };

typedef struct cpu_projector {
    projector base;
    const stack_plan *plan;
    gather_function *gather;
    int threads, min_lanes;
    float *staging; /* one group of slices, of the volume or the sinogram */
    float *sums;    /* one tile for each thread */
} cpu_projector;

/* One gather over a group of slices. */
typedef struct pass {
    span in;
    const view_map *maps;
    int rows;
    bool forward, transposed;
} pass;

/* The narrowest group that holds `slices`, or the widest there is. */
static int lanes_for(const cpu_projector *self, int64_t slices) {
    int lanes = self->min_lanes;
    while (lanes < MAX_LANES && lanes < slices)
        lanes *= 2;
    return lanes;
}

/* Stages a stretch of one of the source's own lines, which is a column of `to` where the planes are
 * columns. It turns through a buffer, so that both memories are touched in runs. */
static void stage_stretch(const staged *to, const pass *job, float gain, int64_t first_slice,
                          int line, int first) {
    const int count = (int)min64(STRETCH, job->in.columns - first);
    float *out = job->transposed ? staged_at(to, first, line) : staged_at(to, line, first);
    const ptrdiff_t step = staged_at(to, job->transposed, !job->transposed) - staged_at(to, 0, 0);
    for (int first_lane = 0; first_lane < to->lanes; first_lane += MIN_LANES) {
        float buffer[MIN_LANES][STRETCH];
        for (int lane = 0; lane < MIN_LANES; ++lane) {
            const int64_t slice = first_slice + first_lane + lane;
            if (slice < job->in.slices)
                memcpy(buffer[lane], span_at(&job->in, slice, line, first),
                       sizeof(float) * (size_t)count);
            else
                memset(buffer[lane], 0, sizeof buffer[lane]);
        }
        for (int i = 0; i < count; ++i)
            for (int lane = 0; lane < MIN_LANES; ++lane)
                out[i * step + first_lane + lane] = gain * buffer[lane][i];
    }
}

static staged stage(const cpu_projector *self, const pass *job, int64_t first_slice) {
    const span as_staged = job->transposed ? span_transposed(job->in) : job->in;
    const staged to = {self->staging, lanes_for(self, job->in.slices - first_slice),
                       (int)as_staged.lines, (int)as_staged.columns};
#pragma omp parallel for num_threads(self->threads)
    for (int line = 0; line < (int)job->in.lines; ++line)
        for (int first = 0; first < job->in.columns; first += STRETCH)
            stage_stretch(&to, job, job->forward ? 1 : self->plan->gain[line], first_slice, line,
                          first);

    const size_t ghost_bytes = sizeof(float) * GHOSTS * (size_t)to.lanes;
    for (int line = 0; line < to.lines; ++line) {
        memset(staged_at(&to, line, -GHOSTS), 0, ghost_bytes);
        memset(staged_at(&to, line, to.elements), 0, ghost_bytes);
    }
    return to;
}

static void store_tile(const stack_plan *plan, const tile *outputs, const float *sums, int lanes,
                       int64_t first_slice, const span_store *store) {
    const int64_t slices = min64(lanes, store->out.slices - first_slice);
    const int64_t columns = min64(TILE_COLUMNS, store->out.columns - outputs->first_column);
    for (int r = 0; r < outputs->rows; ++r, sums += (ptrdiff_t)TILE_COLUMNS * lanes) {
        const int row = outputs->first_row + r;
        const int line = outputs->forward ? outputs->maps[row].view : row;
        const float gain = plan->top_gain * (outputs->forward ? plan->gain[line] : 1);
        for (int64_t lane = 0; lane < slices; ++lane) {
            /* Each slice's part is a cache line far from the last, which no hardware foresees. */
            const int64_t slice = first_slice + lane,
                          soon = first_slice + min64(lane + PREFETCH_LANES, slices - 1);
            __builtin_prefetch(span_at(&store->out, soon, line, outputs->first_column), 1);
            if (store->addend.data)
                __builtin_prefetch(span_at(&store->addend, soon, line, outputs->first_column));
            for (int64_t c = 0; c < columns; ++c) {
                const int64_t column = outputs->first_column + c;
                *span_at(&store->out, slice, line, column) =
                    store_result(store, slice, line, column, gain * sums[c * lanes + lane]);
            }
        }
    }
}

static astra_status run_pass(const cpu_projector *self, const pass *job, int64_t first_slice,
                             const span_store *store, const astra_progress *progress,
                             astra_error *error) {
    const staged in = stage(self, job, first_slice);
    const int64_t tiles_down = ceil_div(job->rows, TILE_ROWS);
    const int64_t tiles = tiles_down * ceil_div(store->out.columns, TILE_COLUMNS);
    atomic_bool cancelled = false;
#pragma omp parallel for schedule(dynamic) num_threads(self->threads)
    for (int64_t i = 0; i < tiles; ++i) {
        if (cancelled)
            continue;
        const int thread = omp_get_thread_num(), first_row = (int)(i % tiles_down) * TILE_ROWS;
        const tile outputs = {.maps = job->maps,
                              .forward = job->forward,
                              .tap_pairs = job->forward ? 1 : self->plan->tap_pairs,
                              .first_row = first_row,
                              .rows = (int)min64(TILE_ROWS, job->rows - first_row),
                              .first_column = (int)(i / tiles_down) * TILE_COLUMNS};
        float *sums = self->sums + (int64_t)thread * TILE_FLOATS;
        memset(sums, 0, sizeof(float) * TILE_ROWS * TILE_COLUMNS * (size_t)in.lanes);
        self->gather(&outputs, &in, sums);
        store_tile(self->plan, &outputs, sums, in.lanes, first_slice, store);
        /* Thread 0 is the caller's. */
        if (thread == 0 && progress_report(progress, (double)i / (double)tiles, error) != ASTRA_OK)
            cancelled = true;
    }
    return cancelled ? ASTRA_CANCELLED : ASTRA_OK;
}

static astra_status run_passes(const cpu_projector *self, const pass *jobs, int count,
                               const span_store *store, const astra_progress *progress,
                               astra_error *error) {
    const int64_t groups = ceil_div(store->out.slices, MAX_LANES);
    const double all_rows = (double)(groups * store->out.lines);
    double rows_done = 0;
    for (int64_t group = 0; group < groups; ++group)
        for (const pass *job = jobs; job < jobs + count; ++job) {
            progress_stage part;
            const double from = rows_done / all_rows;
            rows_done += job->rows;
            if (job->rows > 0)
                TRY(run_pass(self, job, group * MAX_LANES, store,
                             progress_between(&part, progress, from, rows_done / all_rows), error));
        }
    return ASTRA_OK;
}

static astra_status project_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const int *start = self->plan->forward_start;
    pass jobs[PLANE_KINDS];
    for (int kind = 0; kind < PLANE_KINDS; ++kind)
        jobs[kind] = (pass){volume, self->plan->forward + start[kind],
                            start[kind + 1] - start[kind], true, kind == PLANES_ARE_COLUMNS};
    return run_passes(self, jobs, PLANE_KINDS, store, progress, error);
}

static astra_status project_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    const cpu_projector *self = (const cpu_projector *)base;
    const pass job = {sinogram, self->plan->back, (int)store->out.lines, false};
    return run_passes(self, &job, 1, store, progress, error);
}

static void projector_destroy(projector *base) {
    cpu_projector *self = (cpu_projector *)base;
    free(self->staging);
    free(self->sums);
    free(self);
}

/* NULL where this processor cannot run the kernel. */
static gather_function *gather_for(astra_kernel kernel) {
#ifdef __x86_64__
    if (kernel == ASTRA_KERNEL_AVX512 && __builtin_cpu_supports("avx512f"))
        return gather_avx512;
    if (kernel == ASTRA_KERNEL_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return gather_avx2;
#endif
    return kernel == ASTRA_KERNEL_PORTABLE ? gather_portable : NULL;
}

static astra_kernel choose_kernel(const astra_operator_options *options) {
    if (options->kernel != ASTRA_KERNEL_AUTO)
        return options->kernel;
    if (options->total_slices > MIN_LANES && gather_for(ASTRA_KERNEL_AVX512))
        return ASTRA_KERNEL_AVX512;
    return gather_for(ASTRA_KERNEL_AVX2) ? ASTRA_KERNEL_AVX2 : ASTRA_KERNEL_PORTABLE;
}

static int64_t staged_elements(int64_t lines, int64_t elements) {
    return lines * (elements + GHOSTS + GHOSTS);
}

astra_status cpu_create_projector(device *cpu, const stack_plan *plan,
                                  const astra_operator_options *options, projector **made,
                                  astra_error *error) {
    const astra_kernel kernel = choose_kernel(options);
    if (!gather_for(kernel))
        return FAIL(error, ASTRA_UNSUPPORTED, "this CPU cannot run the %s kernel",
                    astra_kernel_name(kernel));
    cpu_projector *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (cpu_projector){
        .base = {kernel, project_forward, project_back, NULL, projector_destroy},
        .plan = plan,
        .gather = gather_for(kernel),
        .threads = cpu_threads(cpu),
        .min_lanes = kernel == ASTRA_KERNEL_AVX512 ? 2 * MIN_LANES : MIN_LANES,
    };
    *made = &self->base;

    int64_t elements = staged_elements(plan->sinogram.lines, plan->sinogram.columns);
    if (plan->forward)
        elements =
            max64(elements, max64(staged_elements(plan->volume.lines, plan->volume.columns),
                                  staged_elements(plan->volume.columns, plan->volume.lines)));
    ALLOCATE(self->staging, elements * lanes_for(self, plan->volume.slices), error);
    ALLOCATE(self->sums, (int64_t)self->threads * TILE_FLOATS, error);
    return ASTRA_OK;
}
