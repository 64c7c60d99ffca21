// The exact adjoint for upright views, as a gather.
//
// A warp owns eight neighbouring lines of one plane, over a run of slices, in registers. For each
// detector column that crosses them it resamples the column onto its slices once,
//
//     q[z] = sum over rows of hat((row - row at z) / rows per slice) * ray[row],
//
// and shares that between the two lines on either side. A block's warps take eight planes of one
// kind, and then turn their sums and take the same voxels as planes of the other. The bound is the
// rate of instructions.
#pragma once

#include "3d/upright/blend.cuh"

constexpr int SPREAD_SIDE = 8;

// The columns of one sheet that cross a warp's lines. Every pair is a value at the first of them,
// and its change from one to the next.
struct __align__(16) Crossing {
    float2 across, toward; // their quotient is the line, counted from the one before the warp's
    float2 rows_per_slice;
    const float *rays;
    fixed row, row_step; // at the run's middle slice
    int columns;
};

__device__ inline Crossing crossing_of(const sheet &s, const padded &in, int plane, int first_line,
                                       int lines, Run run) {
    const int before = first_line - 1;
    const int_range met = sheet_columns_between(&s, plane, before, first_line + lines);
    const double toward = s.toward + met.first * s.toward_per_column,
                 per_column = track_at(s.across_per_column, plane),
                 scale = 1 / track_at(s.rise, plane), height = (run.middle - s.level_z) * scale,
                 row = s.level_row + height * toward, row_step = height * s.toward_per_column;
    const float2 rows_per_slice = {float(toward * scale), float(s.toward_per_column * scale)};
    const int columns = met.end - met.first;
    const float steepest = fabsf(rows_per_slice.x) + columns * fabsf(rows_per_slice.y);
    const bool meets =
        run.meets(row, steepest, steepest + columns * fabsf(float(row_step)), in.elements);
    return {{float(track_at(s.across, plane) + met.first * per_column - before * toward),
             float(per_column - before * s.toward_per_column)},
            {float(toward), float(s.toward_per_column)},
            rows_per_slice,
            padded_line(&in, s.view, met.first),
            fixed_of(row),
            fixed_of(row_step),
            meets ? columns : 0};
}

// One column's rays, as a thread's slices see them.
struct ColumnReader {
    const float *rays;
    int rows, index_offset;
    float own_row, step; // counted from the row that `index_offset` gives
    float reach, sharpness;

    template <int taps>
    __device__ const float *taps_from(Floor at, int shift) const {
        return rays - taps + clamp_taps<taps>(at.biased + (index_offset + shift + taps), rows);
    }

    __device__ static Floor slice_at(int k, float first, float step) {
        return Floor(k == 0 ? first : fmaf(k * WARP, step, first));
    }

    // The hat is at most two rows wide, and covers those on either side of its top.
    template <int depth>
    __device__ void two_taps(float (&q)[depth]) const {
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            const Floor at = slice_at(k, own_row, step);
            const float *ray = taps_from<2>(at, 0);
            q[k] = fmaf(__saturatef(fmaf(-at.fraction, sharpness, 1)), __ldg(ray),
                        __saturatef(fmaf(at.fraction, sharpness, 1 - sharpness)) * __ldg(ray + 1));
        }
    }

    // Wider hats count their rows from their foot. Of three, the first is before the top and the
    // last after it.
    template <int depth>
    __device__ void three_taps(float (&q)[depth]) const {
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            const Floor at = slice_at(k, own_row + (1 - reach), step);
            const float *ray = taps_from<3>(at, 0);
            q[k] = fmaf(-at.fraction, sharpness, sharpness) * __ldg(ray);
            q[k] = fmaf(1 - fabsf(fmaf(-at.fraction, sharpness, 2 * sharpness - 1)), __ldg(ray + 1),
                        q[k]);
            q[k] = fmaf(__saturatef(fmaf(at.fraction, sharpness, 2 - 3 * sharpness)),
                        __ldg(ray + 2), q[k]);
        }
    }

    template <int depth>
    __device__ void many_taps(float (&q)[depth]) const {
#pragma unroll
        for (int k = 0; k < depth; ++k)
            q[k] = 0;
#pragma unroll 1
        for (int tap = 0; tap < 2 * reach; tap += 2)
#pragma unroll
            for (int k = 0; k < depth; ++k) {
                const Floor at = slice_at(k, own_row + (1 - reach), step);
                const float *ray = taps_from<2>(at, tap);
                const float distance = fmaf(tap + 1 - at.fraction, sharpness, -1);
                q[k] = fmaf(__saturatef(1 - fabsf(distance)), __ldg(ray), q[k]);
                q[k] = fmaf(__saturatef(1 - fabsf(distance + sharpness)), __ldg(ray + 1), q[k]);
            }
    }
};

// Registers have no run-time index, so each gap between two lines has its own code.
template <int depth, int low = 0, int high = SPREAD_SIDE>
__device__ void share(float (&sums)[SPREAD_SIDE][depth], const float (&q)[depth], int gap,
                      float right) {
    if constexpr (low < high) {
        constexpr int middle = (low + high) / 2;
        if (gap <= middle)
            share<depth, low, middle>(sums, q, gap, right);
        else
            share<depth, middle + 1, high>(sums, q, gap, right);
    } else {
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            if constexpr (low > 0)
                sums[low - 1][k] = fmaf(1 - right, q[k], sums[low - 1][k]);
            if constexpr (low < SPREAD_SIDE)
                sums[low][k] = fmaf(right, q[k], sums[low][k]);
        }
    }
}

template <int depth>
__device__ void add_crossing(float (&sums)[SPREAD_SIDE][depth], Crossing c, const padded &in,
                             float own_offset) {
#pragma unroll 1
    for (float i = 0; i < c.columns; ++i, c.rays += in.line_stride, c.row += c.row_step) {
        const float line =
            quick_divide(fmaf(i, c.across.y, c.across.x), fmaf(i, c.toward.y, c.toward.x));
        const float step = fmaf(i, c.rows_per_slice.y, c.rows_per_slice.x), reach = fabsf(step);
        const ColumnReader reader = {c.rays,
                                     in.elements,
                                     fixed_floor(c.row) - FLOOR_BIAS,
                                     fmaf(own_offset, step, fraction_of(c.row)),
                                     step,
                                     reach,
                                     quick_divide(1, reach)};
        float q[depth];
        if (reach <= 1)
            reader.two_taps(q);
        else if (reach <= 1.5f)
            reader.three_taps(q);
        else
            reader.many_taps(q);
        // Rounding may put a column just outside the outermost gaps.
        const Floor gap(fminf(fmaxf(line, 0), SPREAD_SIDE + 0.999999f));
        share(sums, q, gap.biased - FLOOR_BIAS, gap.fraction);
    }
}

template <int depth>
__global__ __launch_bounds__(SPREAD_SIDE *WARP, 2) void spread_views(BlockGrid grid, padded in,
                                                                     SheetKinds kinds,
                                                                     span_store store) {
    __shared__ Crossing lists[SPREAD_SIDE][WARP];
    __shared__ float turned[SPREAD_SIDE][SPREAD_SIDE][WARP + 4];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, x = block.column * SPREAD_SIDE,
              y = block.row * SPREAD_SIDE;
    const int nx = min(SPREAD_SIDE, int(store.out.columns) - x),
              ny = min(SPREAD_SIDE, int(store.out.lines) - y);
    const Run run(block.group, depth * WARP, int(store.out.slices));

    float sums[SPREAD_SIDE][depth] = {};
#pragma unroll 1
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const bool rows = kind == PLANES_ARE_ROWS;
        const int end = warp < (rows ? ny : nx) ? kinds.of(kind).end : 0;
        for (int first = kinds.of(kind).first; first < end; first += WARP) {
            const Crossing own =
                crossing_of(kinds.sheets[min(first + lane, end - 1)], in, (rows ? y : x) + warp,
                            rows ? x : y, rows ? nx : ny, run);
            const int count = compact(lists[warp], own, first + lane < end && own.columns > 0);
            for (int i = 0; i < count; ++i)
                add_crossing(sums, lists[warp][i], in, run.output(0) - run.middle);
        }
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            __syncthreads();
#pragma unroll
            for (int line = 0; line < SPREAD_SIDE; ++line)
                turned[line][warp][lane] = sums[line][k];
            __syncthreads();
#pragma unroll
            for (int line = 0; line < SPREAD_SIDE; ++line)
                sums[line][k] = turned[warp][line][lane];
            // The second turn leaves the sums as [y][x][z], from where they are stored along x.
            const int i = lane % SPREAD_SIDE;
#pragma unroll 1
            for (int slice = lane / SPREAD_SIDE; !rows && slice < WARP; slice += WARP / SPREAD_SIDE)
                if (const int z = run.first + k * WARP + slice;
                    z < store.out.slices && warp < ny && i < nx)
                    store_put(&store, z, y + warp, x + i, turned[warp][i][slice]);
        }
    }
}
