// Backprojection of any views, with a thread for a few voxels.
//
// For the exact adjoint a voxel goes through the pixels around its shadow. The ray of one that lies
// d = (columns) per_column + (rows) per_row  from the shadow crosses the voxel's plane at
//
//     depth (d.line - d.plane toward.line / toward.plane) / (1 + depth d.plane / toward.plane)
//
// lines from it, and likewise in elements; `toward` goes from the source to the voxel, and in a
// parallel beam the divisor is 1. Its weight is the product of their hats, if it steps through that
// kind of plane. The bound is the rate of instructions.
#pragma once

#include "3d/local_form.cuh"
#include "3d/readers.cuh"

#include <type_traits>

constexpr int FOOTPRINT_Z = 16, FOOTPRINT_X = 16, FOOTPRINT_Y = 4; // a thread has all the y
constexpr int FOOTPRINT_THREADS = FOOTPRINT_Z * FOOTPRINT_X, FOOTPRINT_BATCH = 128;

// x, y and z as the plane, line and element of a kind.
template <int kind, class Triple>
__device__ float3 in_planes(const Triple &v) {
    return kind == PLANES_ARE_ROWS      ? float3{v.y, v.x, v.z}
           : kind == PLANES_ARE_COLUMNS ? float3{v.x, v.y, v.z}
                                        : float3{v.z, v.x, v.y};
}

// One view as one block sees it, measured from the block's first voxel and the pixel at its shadow.
struct __align__(16) BlockView {
    LocalForm column, row, depth;
    LocalForm toward, per_column, per_row; // plain vectors
    float2 reach[PLANE_KINDS]; // bounds, in columns and rows, on a footprint's half width
    int first_column, first_row;
    unsigned kinds; // a bit for each that a ray near the block may have; none if all miss it
};

// The most that a shadow between `low` and `high` moves as its point moves by a line and an
// element.
template <int kind>
__device__ float reach_of(const LocalForm &shadow, const LocalForm &depth, float low, float high,
                          float least_depth) {
    const float3 s = in_planes<kind>(shadow), d = in_planes<kind>(depth);
    const auto moves = [&](float at) { return fabsf(s.y - at * d.y) + fabsf(s.z - at * d.z); };
    return fmaxf(moves(low), moves(high)) / (least_depth - fabsf(d.y) - fabsf(d.z));
}

template <bool joseph>
__device__ BlockView block_view_of(const view_rays &view, const beam_shape &beam, const padded &in,
                                   vec3 first, float3 last) {
    const double depth = form_at(&view.depth, first), shadow_column = form_at(&view.column, first),
                 shadow_row = form_at(&view.row, first), column = floor(shadow_column / depth),
                 row = floor(shadow_row / depth);
    BlockView v = {
        local_form(vec3_step(view.column.slope, -column, view.depth.slope),
                   shadow_column - column * depth),
        local_form(vec3_step(view.row.slope, -row, view.depth.slope), shadow_row - row * depth),
        local_form(view.depth.slope, depth),
        local_form(beam.divergent ? vec3_step(first, -1, view.common) : view.common, 0),
        local_form(view.per_column, 0),
        local_form(view.per_row, 0),
        {},
        int(column),
        int(row),
        0};
    float2 low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    float least_depth = INFINITY;
    for (int i = 0; i < 8; ++i) {
        const float3 corner = {i & 1 ? last.x : 0, i & 2 ? last.y : 0, i & 4 ? last.z : 0};
        const float d = v.depth.at(corner), c = quick_divide(v.column.at(corner), d),
                    r = quick_divide(v.row.at(corner), d);
        low = {fminf(low.x, c), fminf(low.y, r)};
        high = {fmaxf(high.x, c), fmaxf(high.y, r)};
        least_depth = fminf(least_depth, d);
    }
    const auto try_kind = [&](auto kind) {
        const float2 reach =
            joseph ? float2{reach_of<kind.value>(v.column, v.depth, low.x, high.x, least_depth),
                            reach_of<kind.value>(v.row, v.depth, low.y, high.y, least_depth)}
                   : float2{1, 1};
        const auto pixels = [](int anchor, float from, float to, int count) {
            return int_range{max(anchor + int(fmaxf(floorf(from), -MAX_POSITION)), 0),
                             min(anchor + int(fminf(ceilf(to), MAX_POSITION)) + 1, count)};
        };
        const int_range columns =
                            pixels(v.first_column, low.x - reach.x, high.x + reach.x, in.lines),
                        rows = pixels(v.first_row, low.y - reach.y, high.y + reach.y, in.elements);
        v.reach[kind.value] = reach;
        if (columns.first < columns.end && rows.first < rows.end &&
            (!joseph || patch_has_planes(&view, &beam, rows, columns, kind.value)))
            v.kinds |= 1 << kind.value;
    };
    try_kind(std::integral_constant<int, PLANES_ARE_ROWS>());
    if (joseph) {
        try_kind(std::integral_constant<int, PLANES_ARE_COLUMNS>());
        try_kind(std::integral_constant<int, PLANES_ARE_SLICES>());
    }
    return v;
}

// One voxel among the rays of one view that step through one kind of plane.
template <int kind>
struct Footprint {
    float column, row;          // of its shadow
    float3 per_column, per_row; // the change in the divisor and in the two numerators

    __device__ Footprint(const BlockView &v, bool divergent, float3 voxel) {
        const float depth = v.depth.at(voxel), per_depth = quick_divide(1, depth);
        column = v.column.at(voxel) * per_depth;
        row = v.row.at(voxel) * per_depth;
        const float3 from = in_planes<kind>(v.toward), offset = in_planes<kind>(voxel);
        const float spreads = divergent,
                    per_plane = quick_divide(1, fmaf(spreads, offset.x, from.x));
        const float line_slope = fmaf(spreads, offset.y, from.y) * per_plane,
                    element_slope = fmaf(spreads, offset.z, from.z) * per_plane,
                    perspective = depth * per_plane * spreads;
        const auto change = [&](float3 d) {
            return float3{perspective * d.x, depth * fmaf(-d.x, line_slope, d.y),
                          depth * fmaf(-d.x, element_slope, d.z)};
        };
        per_column = change(in_planes<kind>(v.per_column));
        per_row = change(in_planes<kind>(v.per_row));
    }

    __device__ static float3 step(float3 at, float steps, float3 by) {
        return {fmaf(steps, by.x, at.x), fmaf(steps, by.y, at.y), fmaf(steps, by.z, at.z)};
    }

    // A patch of pixels from (r, c), which may reach two past the detector's edges.
    template <int columns, int rows>
    __device__ float patch_sum(const BlockView &v, const padded &in, int view, float c,
                               float r) const {
        const float *rays =
            padded_line(&in, view, v.first_column + (Floor(c).biased - FLOOR_BIAS)) +
            (v.first_row + (Floor(r).biased - FLOOR_BIAS));
        const float3 corner = step(step({1, 0, 0}, r - row, per_row), c - column, per_column);
        float sum = 0;
#pragma unroll
        for (int i = 0; i < columns; ++i, rays += in.line_stride) {
            const float3 top = i == 0 ? corner : step(corner, i, per_column);
#pragma unroll
            for (int k = 0; k < rows; ++k) {
                const float3 at = k == 0 ? top : step(top, k, per_row);
                const float scale = fabsf(quick_divide(1, at.x)), ray = __ldg(rays + k);
                const float weight = __saturatef(fmaf(-fabsf(at.y), scale, 1)) *
                                     __saturatef(fmaf(-fabsf(at.z), scale, 1));
                if ((__float_as_int(ray) & 3) == kind)
                    sum = fmaf(weight, ray, sum);
            }
        }
        return sum;
    }

    // One patch holds the usual footprint. Moved onto the detector, it still holds all that counts.
    __device__ float sum(const BlockView &v, const padded &in, int view) const {
        const float2 reach = v.reach[kind];
        const float last_c = in.lines - 1 - v.first_column, last_r = in.elements - 1 - v.first_row;
        const auto first = [](float foot, int anchor, float last) {
            return fminf(fmaxf(foot - Floor(foot).fraction + 1, -anchor), last);
        };
        const float first_c = first(column - reach.x, v.first_column, last_c),
                    first_r = first(row - reach.y, v.first_row, last_r);
        if (reach.x <= 1 && reach.y <= 1)
            return patch_sum<2, 2>(v, in, view, first_c, first_r);
        if (reach.x <= 1 && reach.y <= 1.5f)
            return patch_sum<2, 3>(v, in, view, first_c, first_r);
        if (reach.x <= 1.5f && reach.y <= 1.5f)
            return patch_sum<3, 3>(v, in, view, first_c, first_r);
        float all = 0;
#pragma unroll 1
        for (float c = first_c; c <= fminf(column + reach.x, last_c); c += 2)
#pragma unroll 1
            for (float r = first_r; r <= fminf(row + reach.y, last_r); r += 2)
                all += patch_sum<2, 2>(v, in, view, c, r);
        return all;
    }
};

// Adds a view to a thread's voxels, which begin at `voxel` and stop at `last_y`.
template <int kind>
__device__ void add_footprints(float (&sums)[FOOTPRINT_Y], const BlockView &shared,
                               const padded &in, int view, bool divergent, float3 voxel,
                               float last_y) {
    if (!(shared.kinds & 1 << kind))
        return;
    const BlockView v = shared;
    // The sums take turns in the first register, so that one copy of the code serves them all.
#pragma unroll 1
    for (int j = 0; j < FOOTPRINT_Y; ++j, voxel.y = fminf(voxel.y + 1, last_y)) {
        const float sum = sums[0] + Footprint<kind>(v, divergent, voxel).sum(v, in, view);
#pragma unroll
        for (int i = 1; i < FOOTPRINT_Y; ++i)
            sums[i - 1] = sums[i];
        sums[FOOTPRINT_Y - 1] = sum;
    }
}

template <class Reader, bool joseph>
__device__ void add_view(float (&sums)[FOOTPRINT_Y], const Reader &reader, const BlockView &v,
                         int view, bool divergent, float3 voxel, float last_y) {
    if (joseph) {
        add_footprints<PLANES_ARE_ROWS>(sums, v, reader.in, view, divergent, voxel, last_y);
        add_footprints<PLANES_ARE_COLUMNS>(sums, v, reader.in, view, divergent, voxel, last_y);
        add_footprints<PLANES_ARE_SLICES>(sums, v, reader.in, view, divergent, voxel, last_y);
    } else if (v.kinds) {
#pragma unroll
        for (int j = 0; j < FOOTPRINT_Y; ++j) {
            voxel.y = fminf(j, last_y);
            const float scale = quick_divide(1, v.depth.at(voxel));
            sums[j] += scale * scale *
                       reader.at(view, {v.first_column, v.column.at(voxel) * scale},
                                 {v.first_row, v.row.at(voxel) * scale});
        }
    }
}

template <class Reader, bool joseph>
__global__ __launch_bounds__(FOOTPRINT_THREADS,
                             3) void gather_footprints(BlockGrid grid, Reader reader,
                                                       const view_rays *views, beam_shape beam,
                                                       span_store store) {
    __shared__ BlockView batch[FOOTPRINT_BATCH];
    const BlockGrid::Place block = grid.place();
    const int x = block.column * FOOTPRINT_X, y = block.row * FOOTPRINT_Y,
              z = block.group * FOOTPRINT_Z;
    const int i = threadIdx.x / FOOTPRINT_Z, k = threadIdx.x % FOOTPRINT_Z,
              view_count = reader.in.planes;
    // Outputs past the grid repeat its edge, as they might lie behind the source.
    const float3 last = {float(min(FOOTPRINT_X, int(store.out.columns) - x) - 1),
                         float(min(FOOTPRINT_Y, int(store.out.lines) - y) - 1),
                         float(min(FOOTPRINT_Z, int(store.out.slices) - z) - 1)};
    float sums[FOOTPRINT_Y] = {};
    for (int first = 0; first < view_count; first += FOOTPRINT_BATCH) {
        const int count = min(FOOTPRINT_BATCH, view_count - first);
        __syncthreads();
        if (threadIdx.x < count)
            batch[threadIdx.x] = block_view_of<joseph>(views[first + threadIdx.x], beam, reader.in,
                                                       vec3_of(x, y, z), last);
        __syncthreads();
        for (int n = 0; n < count; ++n)
            add_view<Reader, joseph>(sums, reader, batch[n], first + n, beam.divergent,
                                     {fminf(i, last.x), 0, fminf(k, last.z)}, last.y);
    }
#pragma unroll
    for (int j = 0; j < FOOTPRINT_Y; ++j)
        if (i <= last.x && j <= last.y && k <= last.z)
            store_put(&store, z + k, y + j, x + i, sums[j]);
}
