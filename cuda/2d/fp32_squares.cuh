// Backprojection of a stack in fp32:
//
//     out[slice][y][x] = sum over views and columns of weight * in[slice][view][column]
//
// A thread takes squares of four voxels. Together those meet about four columns of a view, which
// halves the loads of four voxels apart. The bound is the rate of instructions.
#pragma once

#include "2d/square_shadows.cuh"

// In voxels. A warp lies within one cell.
template <class Format>
struct SquareShape {
    static constexpr int squares = Format::is_thin ? 2 : 1; // for each thread, one above the other
    static constexpr int warp_side = Format::is_thin ? Cell::side : 4;
    static constexpr int across = 4, blocks_at_once = Format::is_thin ? 4 : 3; // warps; blocks
    static constexpr int columns = across * warp_side, rows = FP32_WARPS / across * warp_side;
};

// A square always takes this many columns, and more where it needs them.
constexpr int FIRST_TAPS = 3;

// Backprojects one view into a thread's square of four voxels, tap by tap along the detector.
template <class Format, class Shadow>
class SquareWalk {
public:
    using Sums = float[4][Format::slices_per_thread];

    // Starts the loads of the first taps.
    __device__ SquareWalk(const typename Shadow::Map &map, float2 voxel, const float *line,
                          const Staged &in)
        : map(map), shadow(map, voxel), line(line), in(in) {
        const Floor before(shadow.lowest_column(map));
        first_column = before.whole + 1;
        taps = map.width + before.fraction - 1;
        element = before.biased + map.column + (1 + FIRST_TAPS - FLOOR_BIAS);
#pragma unroll
        for (int tap = 0; tap < FIRST_TAPS; ++tap)
            loaded[tap] = typename Format::Values(taps_from(0) + tap * Format::lanes);
    }

    __device__ bool has(int tap) const {
        return tap < taps;
    }

    __device__ void add_first(Sums &sums) {
        shadow.start_at(map, first_column);
#pragma unroll
        for (const typename Format::Values &values : loaded)
            add(sums, values);
    }

    __device__ void add_later(Sums &sums, int tap) {
        shadow.start_at(map, first_column + tap); // or roundings would pile up
        add(sums, typename Format::Values(taps_from(tap)));
    }

private:
    __device__ const float *taps_from(int tap) const {
        return Format::template taps_at<FIRST_TAPS>(line, in, element + tap);
    }

    __device__ void add(Sums &sums, const typename Format::Values &values) {
        float weights[4];
        shadow.weigh_next(weights);
#pragma unroll
        for (int k = 0; k < 4; ++k)
            values.add_to(sums[k], weights[k]);
    }

    const typename Shadow::Map &map;
    Shadow shadow;
    const float *line;
    const Staged &in;
    float first_column, taps;
    int element;
    typename Format::Values loaded[FIRST_TAPS];
};

template <class Format, class Shadow>
__global__ __launch_bounds__(FP32_THREADS, SquareShape<Format>::blocks_at_once) void gather_squares(
    Pass pass, Staged in, BlockGrid grid, span_store store) {
    using Shape = SquareShape<Format>;
    using Walk = SquareWalk<Format, Shadow>;
    constexpr int SQUARE_STEP = Shape::warp_side / Shape::squares;
    __shared__ typename Shadow::Map all_maps[FP32_WARPS][WARP];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP,
              left = block.column * Shape::columns + warp % Shape::across * Shape::warp_side,
              top = block.row * Shape::rows + warp / Shape::across * Shape::warp_side;
    if (left >= pass.columns || top >= pass.rows)
        return;
    const int x = left + 2 * Format::place() % Shape::warp_side,
              y = top + 2 * Format::place() / Shape::warp_side * 2;
    const Cell cell(left, top, pass);
    const float2 voxels[] = {cell.place_of(x, y), cell.place_of(x, y + SQUARE_STEP)};

    typename Walk::Sums sums[Shape::squares] = {};
    const float *line = Format::template before_line<FIRST_TAPS>(in, block.group, 0);
    for (int first = 0; first < in.lines; first += WARP) {
        const int count = min(WARP, in.lines - first);
        __syncwarp();
        all_maps[warp][lane] = Shadow::map_of(pass, first + min(lane, count - 1), cell);
        __syncwarp();
#pragma unroll 1
        for (const auto *next = all_maps[warp], *end = next + count; next < end;
             ++next, line += int64_t(in.units) * Format::lanes) {
            const typename Shadow::Map map = *next;
            Walk walks[] = {{map, voxels[0], line, in}, {map, voxels[1], line, in}};
#pragma unroll
            for (int s = 0; s < Shape::squares; ++s)
                walks[s].add_first(sums[s]);
#pragma unroll 1
            for (int tap = FIRST_TAPS; walks[0].has(tap) || walks[Shape::squares - 1].has(tap);
                 ++tap)
#pragma unroll
                for (int s = 0; s < Shape::squares; ++s)
                    walks[s].add_later(sums[s], tap);
        }
    }
#pragma unroll
    for (int k = 0; k < 4 * Shape::squares; ++k)
        if (const int row = y + k / 4 * SQUARE_STEP + k / 2 % 2; row < pass.rows)
            Format::store_sums(sums[k / 4][k % 4], block.group, output_line<false>(pass, row),
                               x + k % 2, store);
}
