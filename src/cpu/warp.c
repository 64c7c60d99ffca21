/* The warps of geometry/rays/warp.h. A thread takes a whole upright view, so going back it can
 * scatter, and the result repeats. */
#include "cpu/cpu.h"
#include "cpu/projectors/projector.h"

#include <string.h>

/* Pixels whose taps are found at once, in a loop that vectorises. */
enum { BATCH = 64 };

typedef float quad __attribute__((vector_size(16), aligned(4)));

typedef struct tap_batch {
    int left[BATCH], bottom[BATCH];
    float across[WARP_TAPS][BATCH], up[WARP_TAPS][BATCH];
} tap_batch;

static inline int find_axis_taps(float at, float count, float (*weights)[BATCH], int i) {
    /* Off the view it stays just far enough to miss, and above 0, so that a cast is a floor. */
    const float kept = smaller(larger(at, -3), count + 2);
    const int whole = (int)(kept + 4) - 4;
    const float fraction = kept - (float)whole;
    weights[0][i] = warp_far_weight(1 + fraction);
    weights[1][i] = warp_near_weight(fraction);
    weights[2][i] = warp_near_weight(1 - fraction);
    weights[3][i] = warp_far_weight(2 - fraction);
    return whole - 1;
}

static void find_taps(const pixel_map *map, const span *upright, int row, int first,
                      tap_batch *taps) {
    const pixel_map own = *map;
    const float columns = (float)upright->columns, rows = (float)upright->slices;
#pragma omp simd
    for (int i = 0; i < BATCH; ++i) {
        const warp_point at = pixel_map_at(&own, (float)(first + i), (float)row);
        taps->left[i] = find_axis_taps(at.x, columns, taps->across, i);
        taps->bottom[i] = find_axis_taps(at.y, rows, taps->up, i);
    }
}

/* Gives the sum of a pixel's taps, or if it `scatters` adds `value` to them. */
static inline __attribute__((always_inline)) float
visit_taps(const span *view, const tap_batch *taps, int i, bool scatters, float value) {
    const int left = taps->left[i], bottom = taps->bottom[i];
    const quad across = {taps->across[0][i], taps->across[1][i], taps->across[2][i],
                         taps->across[3][i]};
    quad sums = {0};
    if (left >= 0 && left + WARP_TAPS <= view->columns && bottom >= 0 &&
        bottom + WARP_TAPS <= view->slices) {
        for (int j = 0; j < WARP_TAPS; ++j) {
            quad *four = (quad *)span_at(view, bottom + j, 0, 0);
            four = (quad *)((float *)four + left);
            if (scatters)
                *four += across * (taps->up[j][i] * value);
            else
                sums += *four * taps->up[j][i];
        }
    } else {
        for (int j = (int)max64(-bottom, 0); j < min64(WARP_TAPS, view->slices - bottom); ++j)
            for (int k = (int)max64(-left, 0); k < min64(WARP_TAPS, view->columns - left); ++k) {
                float *one = span_at(view, bottom + j, 0, left + k);
                if (scatters)
                    *one += across[k] * (taps->up[j][i] * value);
                else
                    sums[k] += *one * taps->up[j][i];
            }
    }
    sums *= across;
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

typedef struct warp_job {
    const warp_request *request;
    const span_store *store; /* going forward */
    span real;
} warp_job;

static inline __attribute__((always_inline)) void visit_view(const warp_job *job, int64_t index,
                                                             bool scatters) {
    const warp_request *request = job->request;
    const span real = job->real;
    span view = request->upright;
    view.data = span_at(&view, 0, index, 0);
    for (int64_t row = 0; scatters && row < view.slices; ++row)
        memset(span_at(&view, row, 0, 0), 0, sizeof(float) * (size_t)view.columns);
    tap_batch taps;
    for (int64_t ray = 0; ray < request->rays_per_pixel; ++ray) {
        const view_warp *warp = &request->warps[ray * view.lines + index];
        for (int row = 0; row < real.slices; ++row)
            for (int first = 0; first < real.columns; first += BATCH) {
                find_taps(&warp->to_upright, &view, row, first, &taps);
                const int count = (int)min64(BATCH, real.columns - first);
                /* Neighbours' taps overlap, and a load must wait long for a store that it
                 * straddles. */
                for (int phase = 0; scatters && phase < 2 * WARP_TAPS; ++phase)
                    for (int i = phase; i < count; i += 2 * WARP_TAPS)
                        (void)visit_taps(&view, &taps, i, true,
                                         *span_at(&real, row, warp->view, first + i));
                for (int i = 0; !scatters && i < count; ++i)
                    store_put(job->store, row, warp->view, first + i,
                              visit_taps(&view, &taps, i, false, 0));
            }
    }
}

static void gather_view(const void *job, int64_t index, int thread) {
    visit_view(job, index, false);
}

static void scatter_view(const void *job, int64_t index, int thread) {
    visit_view(job, index, true);
}

astra_status cpu_warp(device *cpu, const warp_request *request, const span_store *store,
                      const astra_progress *progress, astra_error *error) {
    return cpu_run_tasks(cpu->threads, request->upright.lines, gather_view,
                         &(warp_job){request, store, store->out}, progress, error);
}

astra_status cpu_warp_back(device *cpu, const warp_request *request, span real,
                           const astra_progress *progress, astra_error *error) {
    return cpu_run_tasks(cpu->threads, request->upright.lines, scatter_view,
                         &(warp_job){request, NULL, real}, progress, error);
}
