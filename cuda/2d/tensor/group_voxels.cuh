// A parallel beam's backprojection by warp groups. A tile is 8 x 8 voxels, whose shadow takes one
// step while a voxel is no larger than 1.3 pixels.
#pragma once

#include "2d/tensor/group_sweep.cuh"

constexpr int VOXEL_ROWS = GROUPS * OCTET, VOXEL_COLUMNS = TILES * OCTET;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// A block stays on its multiprocessor and takes one place of the grid after another, so that the
// next one's copies are under way while it stores. That counts where the views are few.
// `extents_of(place, view)` and `weigher_for(skipped)` are as in group_sweep.cuh.
template <class Terms, class ExtentsOf, class WeigherFor>
__device__ void multiply_places(const Pass &pass, const Staged &in, const float *peaks,
                                BlockGrid grid, const span_store &store, ExtentsOf extents_of,
                                WeigherFor weigher_for) {
    __shared__ StageBuffers<Terms> buffers;
    buffers.init();
    __syncthreads();
    const int group = __shfl_sync(ALL_LANES, threadIdx.x / WARP_GROUP, 0);
    const unsigned places =
        grid.rows * grid.columns * unsigned(ceil_div(store.out.slices, STACK_GROUP));
    unsigned turn = 0;
    if (group == GROUPS) {
        for (; grid.first + blockIdx.x < places; grid.first += gridDim.x) {
            const BlockGrid::Place place = grid.place();
            produce(buffers, turn, in, place.group, {0, in.lines}, [&](int view) {
                return extents_of(int2{place.column * VOXEL_COLUMNS, place.row * VOXEL_ROWS}, view);
            });
        }
        return;
    }
    for (; grid.first + blockIdx.x < places; grid.first += gridDim.x) {
        const BlockGrid::Place place = grid.place();
        const int left = place.column * VOXEL_COLUMNS, top = place.row * VOXEL_ROWS + group * OCTET;
        for (int i = threadIdx.x % WARP_GROUP; i < OCTET * STACK_GROUP; i += WARP_GROUP)
            store_prefetch(store, place.group * STACK_GROUP + i / OCTET, top + i % OCTET, left);
        GroupSums sums = {};
        multiply_all(sums, buffers, turn, group, weigher_for);
        const auto output = [&](int tile, int which) {
            const int x = left + tile * OCTET + lane_g(), y = top + first_tile_row() + which;
            return GroupOutput{y, x, pass.top_gain, x < pass.columns && y < pass.rows};
        };
        store_totals(sums, output, place.group, peaks, store);
    }
}
#endif

__global__ __launch_bounds__(GROUP_THREADS,
                             1) void multiply_voxels(Pass pass, Staged in, const float *peaks,
                                                     BlockGrid grid, span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    // How a voxel's distance from a ray changes along x, y and the detector, in half widths of the
    // hat.
    struct __align__(16) Slopes {
        float per_x, per_y, per_element;
    };
    const auto extents_of = [&](int2 first, int view) {
        const view_map map = pass.maps[view];
        const float s = map.sharpness, hat = quick_divide(1, s),
                    per_x = fixed_to_float(map.per_column), per_y = fixed_to_float(map.per_plane),
                    low = (OCTET - 1) * (fminf(per_x, 0) + fminf(per_y, 0)) - hat,
                    high = (OCTET - 1) * (fmaxf(per_x, 0) + fmaxf(per_y, 0)) + hat;
        LineExtents<Slopes> line = {
            {per_x * s, per_y * s, s}, view_position(&map, first.x, first.y), s};
#pragma unroll
        for (int i = 0; i < GROUPS * TILES; ++i) {
            const float origin = OCTET * (i % TILES * per_x + i / TILES * per_y);
            line.tiles[i / TILES][i % TILES] = {origin, origin + low, origin + high};
        }
        return line;
    };

    struct Weigher {
        float x, y, element;

        __device__ uint4 weights(int, Slopes slopes, float origin) const {
            const float own =
                fmaf(x, slopes.per_x, fmaf(y, slopes.per_y, -element * slopes.per_element));
            return tile_weights(origin + own, origin + (own + slopes.per_y), slopes.per_element);
        }
    };
    multiply_places<Slopes>(pass, in, peaks, grid, store, extents_of, [](int skipped) {
        return Weigher{float(lane_g()), float(first_tile_row()), float(2 * lane_t() + skipped)};
    });
#endif
}

inline bool voxels_fit(const view_map &map) {
    const double per_x = fabs(map.per_column / FIXED_ONE), per_y = fabs(map.per_plane / FIXED_ONE),
                 hats = 2 / map.sharpness;
    return fits_stage(VOXEL_COLUMNS * per_x + VOXEL_ROWS * per_y + hats,
                      OCTET * (per_x + per_y) + hats);
}
