// Forward projection by warp groups. A tile is eight columns of eight close views. Its rays diverge
// toward their ends, where its window is wider and takes more matrix products.
#pragma once

#include "2d/tensor/group_sweep.cuh"

constexpr int BUNDLE_ROWS = TILES * OCTET, BUNDLE_COLUMNS = GROUPS * OCTET;

__global__ __launch_bounds__(GROUP_THREADS, 1) void multiply_rays(Pass pass, const Bundle *bundles,
                                                                  Staged in, const float *peaks,
                                                                  BlockGrid grid,
                                                                  span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    // A view's first ray, measured from the block's at the middle plane; and its changes.
    struct __align__(16) Ray {
        float offset, per_plane, per_column;
    };
    __shared__ StageBuffers<float> buffers; // whose terms are planes, counted from the middle one
    __shared__ Ray rays[BUNDLE_ROWS];
    const BlockGrid::Place block = grid.place();
    const Bundle bundle = bundles[block.row];
    const auto map_of = [&](int row) {
        return pass.maps + bundle.first_row + min(row, bundle.rows - 1);
    };
    const int group = __shfl_sync(ALL_LANES, threadIdx.x / WARP_GROUP, 0),
              left = block.column * BUNDLE_COLUMNS, middle = in.lines / 2;
    buffers.init();
    if (threadIdx.x < BUNDLE_ROWS) {
        const view_map *own = map_of(threadIdx.x), *first = map_of(0);
        rays[threadIdx.x] = {
            fixed_to_float(view_position(own, left, middle) - view_position(first, left, middle)),
            fixed_to_float(own->per_plane - first->per_plane), fixed_to_float(own->per_column)};
    }
    __syncthreads();
    if (group == GROUPS) {
        const int_range planes =
            range_of_warp(lines_met(*map_of(threadIdx.x % BUNDLE_ROWS), left,
                                    left + BUNDLE_COLUMNS - 1, in.lines, in.elements));
        const fixed start = view_position(map_of(0), left, 0), per_plane = map_of(0)->per_plane;
        return produce(buffers, in, block.group, planes, [&](int plane) {
            LineExtents<float> line = {float(plane - middle), start + plane * per_plane, 1};
#pragma unroll
            for (int k = 0; k < TILES; ++k) {
#pragma unroll
                for (auto &tiles : line.tiles)
                    tiles[k] = {0, INFINITY, -INFINITY};
#pragma unroll 2
                for (int row = k * OCTET; row < (k + 1) * OCTET; ++row) {
                    const Ray ray = rays[row];
                    const float first = fmaf(line.terms, ray.per_plane, ray.offset),
                                low = fmaf(OCTET - 1, fminf(ray.per_column, 0), first - 1),
                                high = fmaf(OCTET - 1, fmaxf(ray.per_column, 0), first + 1);
#pragma unroll
                    for (int g = 0; g < GROUPS; ++g) {
                        TileExtent &tile = line.tiles[g][k];
                        tile.low = fminf(tile.low, fmaf(g * OCTET, ray.per_column, low));
                        tile.high = fmaxf(tile.high, fmaf(g * OCTET, ray.per_column, high));
                    }
                }
            }
            return line;
        });
    }

    struct Weigher {
        float2 own[TILES][2]; // from the thread's first element to its rays, as in a Ray

        __device__ uint4 weights(int k, float plane, float origin) const {
            return tile_weights(origin + fmaf(plane, own[k][0].y, own[k][0].x),
                                origin + fmaf(plane, own[k][1].y, own[k][1].x), 1);
        }
    };
    const int column = group * OCTET + lane_g();
    const auto row_of = [](int i) { return i / 2 * OCTET + first_tile_row() + i % 2; };
    volatile GroupSums totals;
    multiply_all(totals, buffers, group, [&](int skipped) {
        Weigher weigher;
#pragma unroll
        for (int i = 0; i < 2 * TILES; ++i) {
            const Ray ray = rays[row_of(i)];
            weigher.own[i / 2][i % 2] = {
                fmaf(column, ray.per_column, ray.offset) - (2 * lane_t() + skipped), ray.per_plane};
        }
        return weigher;
    });

    GroupOutput outputs[TILES][2];
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i) {
        const OutputLine out = output_line<true>(pass, map_of(row_of(i)) - pass.maps);
        outputs[i / 2][i % 2] = {out.line, min(left + column, pass.columns - 1), out.gain,
                                 out.has(left + column) && row_of(i) < bundle.rows};
    }
    store_totals(totals, outputs, block.group, peaks, store);
#endif
}

// Bounds the width of the hats of `columns` neighbouring rays in each of some maps.
inline double rays_width(const view_map *maps, int count, int columns, int all_columns,
                         int planes) {
    double width = 0;
    for (int corner = 0; corner < 4; ++corner) {
        const int column = corner & 1 ? all_columns : 0, plane = corner & 2 ? planes : 0;
        fixed low = INT64_MAX, high = INT64_MIN;
        for (int i = 0; i < 2 * count; ++i) {
            const fixed position = view_position(&maps[i / 2], column + i % 2 * columns, plane);
            low = min64(low, position);
            high = max64(high, position);
        }
        width = fmax(width, high / FIXED_ONE - low / FIXED_ONE + 2);
    }
    return width;
}

inline bool rays_fit(const view_map *maps, int count, int columns, int planes) {
    // The last block's tiles have windows too where they lie past the detector.
    const int padded_columns = columns + BUNDLE_COLUMNS;
    const auto width = [&](int first, int end, int across) {
        return rays_width(maps + first, min(end, count) - first, across, padded_columns, planes);
    };
    return fits_stage(width(0, count, BUNDLE_COLUMNS),
                      fmax(width(0, OCTET, OCTET), count > OCTET ? width(OCTET, count, OCTET) : 0));
}
