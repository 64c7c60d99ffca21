// The rays of strips.cuh's kernel. A warp takes eight columns of four close views, and a block some
// columns of a bundle.
#pragma once

#include "3d/upright/strip_sweep.cuh"
#include "device/store.cuh"

#include <algorithm>

constexpr int WARP_COLUMNS = 8, WARP_SHEETS = WARP / WARP_COLUMNS, MOST_SHEETS = 2 * WARP_SHEETS;

// The columns that both a sheet and a block have.
__host__ __device__ inline int_range columns_in(const sheet &s, int first, int count) {
    return {int(max64(s.columns.first, first)), int(min64(s.columns.end, first + count))};
}

class RayRuns {
public:
    int column, middle_row;
    const sheet *own; // null if the thread has no rays

    __device__ RayRuns(const sheet *sheets, SheetBundle bundle, BlockGrid::Place block,
                       int all_rows)
        : middle_row(block.group * RUN + RUN / 2), own(nullptr), anchor(nullptr),
          rows(all_rows - block.group * RUN) {
        const int width = STRIP_THREADS / bundle.room, left = block.column * width,
                  warp = threadIdx.x / WARP, lane = threadIdx.x % WARP,
                  down = bundle.room / WARP_SHEETS;
        index = warp % down * WARP_SHEETS + lane / WARP_COLUMNS;
        column = left + warp / down * WARP_COLUMNS + lane % WARP_COLUMNS;
        for (int i = 0; i < bundle.count; ++i) {
            const sheet *s = &sheets[bundle.first + i];
            const int_range columns = columns_in(*s, left, width);
            if (columns.first < columns.end)
                anchor = s, anchor_column = columns.first;
            if (i == index && column >= columns.first && column < columns.end) {
                own = s;
                is_end[0] = column == columns.first;
                is_end[1] = column == columns.end - 1;
            }
        }
        if (threadIdx.x < 2 * MOST_SHEETS)
            ends()[threadIdx.x] = ABSENT;
    }

    __device__ bool block_is_idle() const {
        return !anchor;
    }

    __device__ void begin(int first_plane) {
        const int plane = first_plane + STRIP_BATCH / 2;
        const blend at = blend_of(*anchor, anchor_column, plane);
        line = at.line;
        slice = int(floor(clamp_position(at.start + middle_row * at.step)));
        track = ABSENT;
        if (own) {
            const sheet_column rays = sheet_column_at(own, column);
            const double step = track_at(rays.slices_per_row, plane),
                         rise = middle_row - own->level_row;
            track = {{float(track_at(rays.line, plane) - line), float(rays.line.per_plane)},
                     {float(own->level_z + rise * step - slice),
                      float(rise * rays.slices_per_row.per_plane)},
                     {float(step), float(rays.slices_per_row.per_plane)}};
        }
        for (int end = 0; end < 2; ++end)
            if (is_end[end])
                ends()[2 * index + end] = track;
        __syncthreads();
    }

    __device__ StripPatch patch(const Strips &in, int i) const {
        RunExtent extent;
#pragma unroll 2
        for (int end = 0; end < 2 * MOST_SHEETS; ++end)
            extent.add(ends()[end].at(i));
        return StripPatch::around(in, line, slice, extent, rows);
    }

    __device__ RunPlace place(int i, const StripPatch &patch) const {
        RunPlace at = track.at(i);
        at.word += line + 1 - patch.first_strip * STRIP_LINES;
        at.middle += slice - patch.first_slice;
        return at;
    }

private:
    // A run's place at the middle plane of a batch, and its change from plane to plane. It is
    // counted from `line` and `slice`, so floats suffice.
    struct Track {
        float2 line, middle, step;

        __device__ RunPlace at(int i) const {
            const float planes = i - STRIP_BATCH / 2;
            return {fmaf(planes, line.y, line.x), fmaf(planes, middle.y, middle.x),
                    fmaf(planes, step.y, step.x)};
        }
    };
    // fminf and fmaxf pass over it, and it is in no patch.
    static constexpr Track ABSENT = {{NAN}, {NAN}, {NAN}};

    // Those of each sheet's first and last columns, between which all others lie.
    __device__ static Track *ends() {
        __shared__ Track all[2 * MOST_SHEETS];
        return all;
    }

    __device__ static blend blend_of(const sheet &s, int column, int plane) {
        const sheet_column rays = sheet_column_at(&s, column);
        return blend_of_plane(&s, &rays, plane);
    }

    const sheet *anchor; // of any one ray of the block
    int rows;            // from its first on
    int anchor_column, index;
    bool is_end[2] = {};
    int line, slice;
    Track track;
};

__global__ __launch_bounds__(STRIP_THREADS,
                             2) void project_strips(BlockGrid grid, Strips in, const float *peak,
                                                    int room, const SheetBundle *bundles,
                                                    const sheet *sheets, const view_rays *views,
                                                    beam_shape beam, span_store store) {
    const BlockGrid::Place block = grid.place();
    RayRuns runs(sheets, bundles[block.row], block, int(store.out.slices));
    if (runs.block_is_idle())
        return;
    RunSums sums = {};
    sweep_strips(sums, runs, in, room);
    if (!runs.own)
        return;
    // A ray's length from plane to plane, of which only the rise differs from row to row.
    const view_rays &view = views[runs.own->view];
    const vec3 way = ray_direction(&view, &beam, block.group * RUN, runs.column);
    const float per_plane = 1 / fmaxf(fabsf(float(way.x)), fabsf(float(way.y))),
                level = ray_step_length(&beam, vec3_of(way.x, way.y, 0)),
                climb = per_plane * beam.voxel[2] / level, first = float(way.z) * climb,
                per_row = beam.divergent ? float(view.per_row.z) * climb : 0,
                gain = level * 2 * unscale_for(*peak);
    constexpr int AT_ONCE = 16;
#pragma unroll
    for (int row = 0; row < RUN; row += AT_ONCE)
        store_above<AT_ONCE>(
            store, block.group * RUN, runs.own->view, runs.column, [=](int k) { return row + k; },
            [&](int k) {
                const float rise = fmaf(row + k, per_row, first), square = fmaf(rise, rise, 1);
                return sums[(row + k) / 4][k % 4] * gain * quick_over_root(square, square);
            });
}

// How far apart, in lines and in slices, the runs of one block of a bundle may lie.
inline double2 bundle_extent(const projection_plan &plan, SheetBundle bundle, int planes) {
    const int width = STRIP_THREADS / bundle.room;
    const double last_middle = double(round_up(plan.sinogram.slices, RUN) - RUN / 2);
    double2 extent = {};
    for (int left = 0; left < plan.sinogram.columns; left += width) {
        // For the first plane and the last: the lines, and the lowest and the highest runs.
        double low[2][3], high[2][3];
        for (int i = 0; i < 6; ++i)
            high[i / 3][i % 3] = -(low[i / 3][i % 3] = INFINITY);
        for (int i = 0; i < 2 * bundle.count; ++i) {
            const sheet &s = plan.sheets[bundle.first + i / 2];
            const int_range columns = columns_in(s, left, width);
            if (columns.first >= columns.end)
                continue;
            const sheet_column rays = sheet_column_at(&s, i % 2 ? columns.end - 1 : columns.first);
            for (int far = 0; far < 2; ++far) {
                const double step = track_at(rays.slices_per_row, far * planes),
                             at[] = {track_at(rays.line, far * planes),
                                     s.level_z + (RUN / 2 - s.level_row) * step,
                                     s.level_z + (last_middle - s.level_row) * step};
                for (int k = 0; k < 3; ++k) {
                    const double reach = k > 0 ? RUN / 2 * fabs(step) : 0;
                    low[far][k] = std::min(low[far][k], at[k] - reach);
                    high[far][k] = std::max(high[far][k], at[k] + reach);
                }
            }
        }
        for (int i = 0; i < 6; ++i) {
            double &most = i % 3 ? extent.y : extent.x;
            most = std::max(most, high[i / 3][i % 3] - low[i / 3][i % 3]);
        }
    }
    return extent;
}
