// Which outputs the tiles of group_sweep.cuh take, in each direction. The bound is how little
// making the weights overlaps with the products. On other cards the kernels are empty.
#include "2d/group_sweep.cuh"

#include <stdlib.h>

namespace {

constexpr int BUNDLE_ROWS = TILES * OCTET, BUNDLE_COLUMNS = GROUPS * OCTET;
constexpr int VOXEL_ROWS = GROUPS * OCTET, VOXEL_COLUMNS = TILES * OCTET;

// A tile is 8 x 8 voxels, whose shadow takes one step while a voxel is no larger than 1.3 pixels.
__global__ __launch_bounds__(GROUP_THREADS,
                             1) void multiply_voxels(Pass pass, Staged in, const float *peaks,
                                                     BlockGrid grid, span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    // In half widths of the hat.
    struct __align__(16) Slopes {
        float per_x, per_y, per_element;
    };
    __shared__ StageRing<Slopes> ring;
    ring.init();
    __syncthreads();
    const BlockGrid::Place block = grid.place();
    const int group = __shfl_sync(ALL_LANES, threadIdx.x / WARP_GROUP, 0),
              left = block.column * VOXEL_COLUMNS, top = block.row * VOXEL_ROWS;
    if (group == GROUPS)
        return feed(ring, in, block.group, {0, in.lines}, [&](int view) {
            const view_map map = pass.maps[view];
            const float s = map.sharpness, hat = quick_divide(1, s),
                        per_x = fixed_to_float(map.per_column),
                        per_y = fixed_to_float(map.per_plane),
                        low = (OCTET - 1) * (fminf(per_x, 0) + fminf(per_y, 0)) - hat,
                        high = (OCTET - 1) * (fmaxf(per_x, 0) + fmaxf(per_y, 0)) + hat;
            LineExtents<Slopes> line = {
                {per_x * s, per_y * s, s}, view_position(&map, left, top), s};
#pragma unroll
            for (int i = 0; i < GROUPS * TILES; ++i) {
                const float origin = OCTET * (i % TILES * per_x + i / TILES * per_y);
                line.tiles[i / TILES][i % TILES] = {origin, origin + low, origin + high};
            }
            return line;
        });

    struct Weigher {
        float x, y, element;

        __device__ uint4 weights(int, Slopes slopes, float origin) const {
            const float own =
                fmaf(x, slopes.per_x, fmaf(y, slopes.per_y, -element * slopes.per_element));
            return tile_weights(origin + own, origin + (own + slopes.per_y), slopes.per_element);
        }
    };
    volatile GroupSums totals;
    multiply_all(totals, ring, group, [](int skipped) {
        return Weigher{float(lane_g()), float(first_tile_row()), float(2 * lane_t() + skipped)};
    });

    GroupOutput outputs[TILES][2];
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i) {
        const int x = left + i / 2 * OCTET + lane_g(),
                  y = top + group * OCTET + first_tile_row() + i % 2;
        outputs[i / 2][i % 2] = {min(y, pass.rows - 1), min(x, pass.columns - 1), pass.top_gain,
                                 x < pass.columns && y < pass.rows};
    }
    store_totals(totals, outputs, block.group, peaks, store);
#endif
}

// A tile is eight columns of eight close views. Its rays part toward their ends, where it takes
// more steps.
__global__ __launch_bounds__(GROUP_THREADS, 1) void multiply_rays(Pass pass, const Bundle *bundles,
                                                                  Staged in, const float *peaks,
                                                                  BlockGrid grid,
                                                                  span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    // A view's first ray, measured from the block's at the middle plane; and its changes.
    struct __align__(16) Ray {
        float offset, per_plane, per_column;
    };
    __shared__ StageRing<float> ring; // whose terms are planes, counted from the middle one
    __shared__ Ray rays[BUNDLE_ROWS];
    const BlockGrid::Place block = grid.place();
    const Bundle bundle = bundles[block.row];
    const auto map_of = [&](int row) {
        return pass.maps + bundle.first_row + min(row, bundle.rows - 1);
    };
    const int group = __shfl_sync(ALL_LANES, threadIdx.x / WARP_GROUP, 0),
              left = block.column * BUNDLE_COLUMNS, middle = in.lines / 2;
    ring.init();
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
        return feed(ring, in, block.group, planes, [&](int plane) {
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
    multiply_all(totals, ring, group, [&](int skipped) {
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

bool voxels_fit(const view_map &map) {
    const double per_x = fabs(map.per_column / FIXED_ONE), per_y = fabs(map.per_plane / FIXED_ONE),
                 hats = 2 / map.sharpness;
    return fits_stage(VOXEL_COLUMNS * per_x + VOXEL_ROWS * per_y + hats,
                      OCTET * (per_x + per_y) + hats);
}

// Bounds the width of the hats of `columns` neighbouring rays in each of some maps.
double rays_width(const view_map *maps, int count, int columns, int all_columns, int planes) {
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

bool rays_fit(const view_map *maps, int count, int columns, int planes) {
    const auto width = [&](int first, int end, int across) {
        return rays_width(maps + first, min(end, count) - first, across, columns, planes);
    };
    return fits_stage(width(0, count, BUNDLE_COLUMNS),
                      fmax(width(0, OCTET, OCTET), count > OCTET ? width(OCTET, count, OCTET) : 0));
}

} // namespace

// Declines if many tiles would be idle, as when the views are far apart.
astra_status GroupPass::plan_bundles(const Card &card, const projection_plan &plan, int kind,
                                     astra_error *error) {
    const view_map *maps = plan.parallel.forward + plan.parallel.forward_start[kind];
    const int all_rows = plan.parallel.forward_start[kind + 1] - plan.parallel.forward_start[kind],
              most = all_rows / (BUNDLE_ROWS - 2);
    const int planes = int(shape_of_lines(plan, kind).lines);
    if (most == 0)
        return ASTRA_OK;
    Bundle *planned = nullptr;
    ALLOCATE(planned, most, error);
    int row = 0;
    while (row < all_rows && bundle_count < most) {
        int rows = min(BUNDLE_ROWS, all_rows - row);
        while (rows > 0 && !rays_fit(maps + row, rows, int(plan.sinogram.columns), planes))
            --rows;
        planned[bundle_count++] = {row, rows};
        row += rows;
    }
    accepted = row == all_rows;
    const astra_status status =
        accepted ? bundles.upload(planned, bundle_count, card, error) : ASTRA_OK;
    free(planned);
    return status;
}

astra_status GroupPass::prepare(const Card &card, const projection_plan &plan, int index,
                                astra_error *error) {
    const void *kernel = index == BACK_PASS ? reinterpret_cast<const void *>(multiply_voxels)
                                            : reinterpret_cast<const void *>(multiply_rays);
    cudaFuncAttributes code;
    CUDA_TRY(cudaFuncGetAttributes(&code, kernel));
    if (code.sharedSizeBytes == 0)
        return ASTRA_OK;
    TRY(allow_shared_bytes(kernel, GROUP_SHARED_BYTES, error));
    if (index != BACK_PASS)
        return plan_bundles(card, plan, index, error);
    accepted = true;
    for (int64_t view = 0; view < plan.sinogram.lines; ++view)
        accepted &= voxels_fit(plan.parallel.back[view]);
    return ASTRA_OK;
}

astra_status GroupPass::launch(const Card &card, const Pass &pass, const Staged &in,
                               const float *peaks, const span_store &store,
                               astra_error *error) const {
    const BlockSize block = {GROUP_THREADS, GROUP_SHARED_BYTES};
    const int64_t groups = ceil_div(store.out.slices, RowFormat::lanes);
    if (bundle_count > 0) {
        const BlockGrid grid(bundle_count, ceil_div(pass.columns, BUNDLE_COLUMNS));
        return card.launch(multiply_rays, grid.blocks(groups), block, error, pass, bundles.get(),
                           in, peaks, grid, store);
    }
    const BlockGrid grid(ceil_div(pass.rows, VOXEL_ROWS), ceil_div(pass.columns, VOXEL_COLUMNS));
    return card.launch(multiply_voxels, grid.blocks(groups), block, error, pass, in, peaks, grid,
                       store);
}
