// Forward projection of upright views, and FDK's back projection, are one gather:
//
//     out[i] += (left * line + right * next line), interpolated at start + i * step
//
// over the planes of the volume or over the views. A warp owns one run of outputs: the rows of a
// detector column, or the voxels above a point. Its threads work out 32 blends at once, in double,
// and drop those that miss; all then apply each in turn, in floats counted from the run's middle.
// Loads are plain and nearly contiguous. The bound is the L1 cache's rate: four loads a sample.
#pragma once

#include "3d/coupled.cuh"

// A warp's outputs: thread `lane` has  first + lane + 32 k.
struct Run {
    int first, middle;

    __device__ Run(int index, int length, int outputs)
        : first(index * length), middle(first + (min(length, outputs - first) - 1) / 2) {}

    __device__ int output(int k) const {
        return first + threadIdx.x % WARP + k * WARP;
    }

    // Whether anything within `reach` of the positions  at + (output - middle) step  is on a line.
    __device__ bool meets(double at, float step, float reach, int elements) const {
        const float spread = (middle - first + 1) * fabsf(step) + reach;
        return at > -spread && at < elements + spread;
    }
};

// Puts the items of the threads that have one at the front of `list`, in order, and counts them.
template <class Item>
__device__ int compact(Item (&list)[WARP], const Item &own, bool has_one) {
    const unsigned holders = __ballot_sync(ALL_LANES, has_one);
    __syncwarp();
    if (has_one)
        list[__popc(holders & ((1u << threadIdx.x % WARP) - 1))] = own;
    __syncwarp();
    return __popc(holders);
}

struct __align__(16) PlannedBlend {
    float left, right, start, step;
    const float *line; // less two elements
    int index_offset;  // from a biased floor to an index for that
};

template <int depth, class BlendAt>
__device__ void add_blends(float (&sums)[depth], const padded &in, Run run, BlendAt blend_at,
                           PlannedBlend (&list)[WARP]) {
    const float own_offset = run.output(0) - run.middle;
    for (int first = 0; first < in.planes; first += WARP) {
        const int plane = min(first + int(threadIdx.x % WARP), in.planes - 1);
        const blend how = blend_at(plane);
        const double middle = how.start + run.middle * how.step, whole = floor(middle);
        const bool meets = plane == first + threadIdx.x % WARP && how.line >= -1 &&
                           how.line < in.lines && run.meets(middle, how.step, 1, in.elements);
        const int count =
            compact(list,
                    {how.left, how.right, float(middle - whole), float(how.step),
                     padded_line(&in, plane, how.line) - 2, int(whole) + 2 - FLOOR_BIAS},
                    meets);
#if BLEND_SYNC
        __syncthreads();
#endif
        for (int i = 0; i < count; ++i) {
            const PlannedBlend b = list[i];
            const float *next_line = b.line + in.line_stride;
            const float own_start = fmaf(own_offset, b.step, b.start);
#pragma unroll
            for (int k = 0; k < depth; ++k) {
                const Floor at(k == 0 ? own_start : fmaf(k * WARP, b.step, own_start));
                const unsigned e = clamp_taps<2>(at.biased + b.index_offset, in.elements);
                const float *left = b.line + e, *right = next_line + e;
                const float low = fmaf(b.left, __ldg(left), b.right * __ldg(right)),
                            high = fmaf(b.left, __ldg(left + 1), b.right * __ldg(right + 1));
                sums[k] += fmaf(at.fraction, high - low, low);
            }
        }
    }
}

// A block's warps are neighbours both ways, so that they read the same lines.
#ifndef BC
#define BC 4
#define BR 4
#define BB 2
#endif
constexpr int BLEND_COLUMNS = BC, BLEND_ROWS = BR, BLEND_WARPS = BLEND_COLUMNS * BLEND_ROWS;

template <int depth>
__global__ __launch_bounds__(BLEND_WARPS *WARP,
                             BB) void blend_planes(BlockGrid grid, padded in, const sheet *sheets,
                                                   int count, const view_rays *views,
                                                   beam_shape beam, span_store store) {
    __shared__ PlannedBlend lists[BLEND_WARPS][WARP];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, index = block.row * BLEND_ROWS + warp / BLEND_COLUMNS,
              column = block.column * BLEND_COLUMNS + warp % BLEND_COLUMNS;
    if (index >= count || sheet_clamp(&sheets[index], column) != column)
        return;
    const sheet &own = sheets[index];
    const Run run(block.group, depth * WARP, int(store.out.slices));
    const sheet_column rays = sheet_column_at(&own, column);
    float sums[depth] = {};
    add_blends(
        sums, in, run, [&](int plane) { return blend_of_plane(&own, &rays, plane); }, lists[warp]);
#pragma unroll
    for (int k = 0; k < depth; ++k)
        if (const int row = run.output(k); row < store.out.slices)
            store_put(&store, row, own.view, column,
                      sums[k] * ray_step_length(
                                    &beam, ray_direction(&views[own.view], &beam, row, column)));
}

template <int depth>
__global__ __launch_bounds__(BLEND_WARPS *WARP, BB) void blend_views(BlockGrid grid, padded in,
                                                                     const view_rays *views,
                                                                     span_store store) {
    __shared__ PlannedBlend lists[BLEND_WARPS][WARP];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, y = block.row * BLEND_ROWS + warp / BLEND_COLUMNS,
              x = block.column * BLEND_COLUMNS + warp % BLEND_COLUMNS;
    if (y >= store.out.lines || x >= store.out.columns)
        return;
    const Run run(block.group, depth * WARP, int(store.out.slices));
    float sums[depth] = {};
    add_blends(
        sums, in, run, [&](int view) { return blend_of_view(&views[view], x, y); }, lists[warp]);
#pragma unroll
    for (int k = 0; k < depth; ++k)
        if (const int z = run.output(k); z < store.out.slices)
            store_put(&store, z, y, x, sums[k]);
}
