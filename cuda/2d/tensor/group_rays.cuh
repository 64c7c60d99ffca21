// Forward projection by warp groups, in either beam. A tile is eight columns of eight close views.
// Its rays diverge toward their ends, where its window is wider and takes more matrix products.
#pragma once

#include "2d/tensor/group_sweep.cuh"

#include <algorithm>

constexpr int BUNDLE_ROWS = TILES * OCTET, FEWEST_BLOCK_COLUMNS = GROUPS * OCTET;

// Where a block's tiles lie. A bundle that one tile spans gets twice the columns.
struct RayBlock {
    Bundle bundle;
    int left;

    __host__ __device__ static int width(Bundle bundle) {
        return bundle.rows > OCTET ? FEWEST_BLOCK_COLUMNS : TILES * FEWEST_BLOCK_COLUMNS;
    }

    // Past the bundle's last row it goes on counting.
    __host__ __device__ int row(int tile, int i) const {
        return bundle.first_row + (bundle.rows > OCTET ? tile * OCTET : 0) + i;
    }

    __host__ __device__ int first_column(int group, int tile) const {
        return left + (bundle.rows > OCTET ? group : group * TILES + tile) * OCTET;
    }

    __host__ __device__ track ray(const PassRays &rays, int group, int tile, int i,
                                  int column) const {
        return rays.at(int(min64(row(tile, i), bundle.first_row + bundle.rows - 1)),
                       first_column(group, tile) + column);
    }
};

__global__ __launch_bounds__(GROUP_THREADS, 1) void multiply_rays(Pass pass, const Bundle *bundles,
                                                                  Staged in, const float *peaks,
                                                                  BlockGrid grid,
                                                                  span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __shared__ StageBuffers<float> buffers; // whose terms are planes, counted from the middle one
    // Measured from the block's first ray at the middle plane; and the change from plane to plane.
    __shared__ float2 offsets[GROUPS][TILES][OCTET][OCTET];
    __shared__ int_range planes_met[GROUP_THREADS / WARP];
    const BlockGrid::Place place = grid.place();
    const PassRays rays = {pass.maps, pass.sheets, pass.columns};
    const Bundle bundle = bundles[place.row];
    const int_range columns = rays.columns_of(bundle);
    const RayBlock block = {bundle, columns.first + place.column * RayBlock::width(bundle)};
    if (block.left >= columns.end)
        return;
    const int group = __shfl_sync(ALL_LANES, threadIdx.x / WARP_GROUP, 0), middle = in.lines / 2;
    const track anchor = block.ray(rays, 0, 0, 0, 0);
    buffers.init();
    if (group < GROUPS) {
        const int tile = threadIdx.x / 64 % TILES, i = threadIdx.x / OCTET % OCTET,
                  column = threadIdx.x % OCTET;
        const track own = block.ray(rays, group, tile, i, column);
        offsets[group][tile][i][column] = {float(track_at(own, middle) - track_at(anchor, middle)),
                                           float(own.per_plane - anchor.per_plane)};
        const int_range met = range_of_warp(track_clip(own, in.elements, {0, in.lines}));
        if (threadIdx.x % WARP == 0)
            planes_met[threadIdx.x / WARP] = met;
    }
    __syncthreads();
    unsigned turn = 0;
    if (group == GROUPS) {
        const int_range planes =
            range_of_warp(planes_met[threadIdx.x % WARP % (GROUPS * WARP_GROUP / WARP)]);
        return produce(buffers, turn, in, place.group, planes, [&](int plane) {
            LineExtents<float> line = {float(plane - middle), fixed_of(track_at(anchor, plane)), 1};
#pragma unroll
            for (int k = 0; k < GROUPS * TILES; ++k) {
                float low = INFINITY, high = -INFINITY;
#pragma unroll 4
                for (int end = 0; end < 2 * OCTET; ++end) {
                    const float2 ray =
                        offsets[k / TILES][k % TILES][end / 2][end % 2 * (OCTET - 1)];
                    const float at = fmaf(line.terms, ray.y, ray.x);
                    low = fminf(low, at);
                    high = fmaxf(high, at);
                }
                line.tiles[k / TILES][k % TILES] = {0, low - 1, high + 1};
            }
            return line;
        });
    }

    struct Weigher {
        float2 own[TILES][2]; // from the thread's first element to its rays

        __device__ uint4 weights(int k, float plane, float origin) const {
            return tile_weights(origin + fmaf(plane, own[k][0].y, own[k][0].x),
                                origin + fmaf(plane, own[k][1].y, own[k][1].x), 1);
        }
    };
    GroupSums sums = {};
    multiply_all(sums, buffers, turn, group, [&](int skipped) {
        Weigher weigher;
#pragma unroll
        for (int i = 0; i < 2 * TILES; ++i) {
            const float2 ray = offsets[group][i / 2][first_tile_row() + i % 2][lane_g()];
            weigher.own[i / 2][i % 2] = {ray.x - (2 * lane_t() + skipped), ray.y};
        }
        return weigher;
    });
    const auto output = [&](int tile, int which) -> GroupOutput {
        const int row = block.row(tile, first_tile_row() + which),
                  column = block.first_column(group, tile) + lane_g();
        if (row >= bundle.first_row + bundle.rows)
            return {};
        const OutputLine out =
            pass.sheets ? sheet_output(pass, pass.sheets[row]) : output_line<true>(pass, row);
        return out.has(column) ? GroupOutput{out.line, column, out.gain_at(column), true}
                               : GroupOutput{};
    };
    store_totals(sums, output, place.group, peaks, store);
#endif
}

// Whether every line of a block fits a stage. A tile is no wider than its block.
inline bool block_fits(const PassRays &rays, RayBlock block, int planes) {
    const int right = block.left + RayBlock::width(block.bundle) - 1;
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (int i = 0; i < 2 * block.bundle.rows; ++i) {
        const int row = block.bundle.first_row + i / 2, column = i % 2 ? right : block.left;
        const track ray = rays.at(row, column);
        // A sheet's formula goes on past its columns, until the rays turn along the planes.
        if (const sheet *s = rays.sheets ? rays.sheets + row : nullptr;
            s && (s->toward + column * s->toward_per_column) *
                         (s->toward + s->columns.first * s->toward_per_column) <=
                     0)
            return false;
        for (int far = 0; far < 2; ++far) {
            low[far] = std::min(low[far], track_at(ray, far * planes));
            high[far] = std::max(high[far], track_at(ray, far * planes));
        }
    }
    const double width = std::max(high[0] - low[0], high[1] - low[1]) + 3;
    return fits_stage(width, width);
}

inline bool rays_fit(const PassRays &rays, Bundle bundle, int planes) {
    const int_range columns = rays.columns_of(bundle);
    const int width = RayBlock::width(bundle),
              last = (columns.end - 1 - columns.first) / width * width;
    // A parallel beam's blocks are widest at the ends.
    for (int left = 0; left <= last; left += rays.sheets ? width : max(last, 1))
        if (!block_fits(rays, {bundle, columns.first + left}, planes))
            return false;
    return true;
}
