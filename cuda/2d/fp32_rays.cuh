// Forward projection of a stack in fp32:
//
//     out[slice][view][column] = sum over planes of in[slice][plane], interpolated where the ray
//                                crosses it
//
// A warp takes part of one view, and follows its rays in fixed point. The bound is the L1 cache's
// bandwidth: eight bytes an update.
#pragma once

#include "2d/fp32_format.cuh"

struct FixedTrack {
    fixed start, per_plane;
};

struct ParallelRays {
    __device__ static FixedTrack track_of(const Pass &pass, int row, int column) {
        return {view_position(&pass.maps[row], column, 0), pass.maps[row].per_plane};
    }

    __device__ static OutputLine output(const Pass &pass, int row) {
        return output_line<true>(pass, row);
    }
};

struct FanRays {
    __device__ static FixedTrack track_of(const Pass &pass, int row, int column) {
        const sheet &fan = pass.sheets[row];
        const track ray = sheet_column_at(&fan, sheet_clamp(&fan, column)).line;
        return {fixed_of(ray.start), fixed_of(ray.per_plane)};
    }

    __device__ static OutputLine output(const Pass &pass, int row) {
        return sheet_output(pass, pass.sheets[row]);
    }
};

// The fastest of those timed on an H100. More blocks leave too few registers for loads in flight.
template <class Format>
struct RayShape {
    static constexpr int rays = Format::is_thin ? 2 : 4,
                         planes = Format::is_thin ? 8 : 1; // at once
    static constexpr int blocks_at_once = Format::is_thin ? 4 : 2;
    static constexpr int step = WARP / Format::sharers, columns = rays * step, rows = FP32_WARPS;
};

template <class Format, class Rays>
__global__ __launch_bounds__(FP32_THREADS, RayShape<Format>::blocks_at_once) void follow_rays(
    Pass pass, Staged in, BlockGrid grid, span_store store) {
    using Shape = RayShape<Format>;
    const BlockGrid::Place block = grid.place();
    const int row = block.row * Shape::rows + threadIdx.x / WARP,
              column = block.column * Shape::columns + Format::place();
    if (row >= pass.rows)
        return;
    const OutputLine out = Rays::output(pass, row);

    FixedTrack tracks[Shape::rays];
    int_range met = {in.lines, 0};
#pragma unroll
    for (int k = 0; k < Shape::rays; ++k) {
        tracks[k] = Rays::track_of(pass, row, column + k * Shape::step);
        const int_range own =
            track_clip({tracks[k].start / FIXED_ONE, tracks[k].per_plane / FIXED_ONE}, in.elements,
                       {0, in.lines});
        if (out.has(column + k * Shape::step) && own.first < own.end)
            met = {min(met.first, own.first), max(met.end, own.end)};
    }
    met = range_of_warp(met);

    constexpr int TAPS = 2;
    fixed positions[Shape::rays];
#pragma unroll
    for (int k = 0; k < Shape::rays; ++k)
        positions[k] = tracks[k].start + met.first * tracks[k].per_plane + fixed_of(TAPS);
    float sums[Shape::rays][Format::slices_per_thread] = {};
    const float *line = Format::template before_line<TAPS>(in, block.group, met.first);
#pragma unroll Shape::planes
    for (int plane = met.first; plane < met.end; ++plane, line += int64_t(in.units) * Format::lanes)
#pragma unroll
        for (int k = 0; k < Shape::rays; ++k) {
            const float *left = Format::template taps_at<TAPS>(line, in, fixed_floor(positions[k]));
            const float right = fraction_of(positions[k]);
            typename Format::Values(left).add_to(sums[k], 1 - right);
            typename Format::Values(left + Format::lanes).add_to(sums[k], right);
            positions[k] += tracks[k].per_plane;
            // An optimisation barrier: without it, the compiler keeps a position and a line pointer
            // for each unrolled step, and spills registers.
            asm("" : "+l"(positions[k]), "+l"(line));
        }
#pragma unroll
    for (int k = 0; k < Shape::rays; ++k)
        Format::store_sums(sums[k], block.group, out, column + k * Shape::step, store);
}
