// Stacks of fans from border-mode textures, with one filtered fetch for each two taps. A thread
// takes one output of one slice, and works out its weights: going forward from its ray's track, and
// going back from the fan_map of its block. That arithmetic is the bound.
#include "2d/pages.cuh"
#include "geometry/rays/fan_map.h"

namespace {
constexpr int ROWS = 8, THREADS = ROWS * WARP;

struct PagedLines {
    Staged in;
    const cudaTextureObject_t *pages;

    // Two neighbours from `tap` on, weighted and added.
    __device__ float pair(int slice, int line, int tap, float left, float right) const {
        const int64_t y = int64_t(slice) * in.stored_lines + line;
        return fetch_pair(pages[y / PAGE_LINES], tap, left, right, int(y % PAGE_LINES) + 0.5f);
    }
};

__global__ __launch_bounds__(THREADS) void fetch_rays(Pass pass, PagedLines planes, BlockGrid grid,
                                                      span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = block.row * ROWS + threadIdx.x / WARP,
              column = block.column * WARP + threadIdx.x % WARP;
    if (row >= pass.rows)
        return;
    const sheet &fan = pass.sheets[row];
    const OutputLine out = sheet_output(pass, fan);
    const track ray = sheet_column_at(&fan, sheet_clamp(&fan, column)).line;
    const int_range met = range_of_warp(
        out.has(column) ? track_clip(ray, planes.in.elements, {0, planes.in.lines}) : int_range{});

    const fixed start = fixed_of(ray.start), per_plane = fixed_of(ray.per_plane);
    float sum = 0;
#pragma unroll 4
    for (int plane = met.first; plane < met.end; ++plane) {
        const fixed position = start + plane * per_plane;
        const float right = fraction_of(position);
        sum += planes.pair(block.group, plane, fixed_floor(position), 1 - right, right);
    }
    if (out.has(column))
        store_put(&store, block.group, out.line, column, out.gain_at(column) * sum);
}

template <bool joseph>
__global__ __launch_bounds__(THREADS) void fetch_voxels(Pass pass, PagedLines views, BlockGrid grid,
                                                        span_store store) {
    __shared__ fan_map maps[THREADS];
    const BlockGrid::Place block = grid.place();
    const int left = block.column * WARP, top = block.row * ROWS, x = left + threadIdx.x % WARP,
              y = top + threadIdx.x / WARP;
    // Outputs past the grid repeat its edge, as they might lie behind the source.
    const float i = min(x, pass.columns - 1) - left, j = min(y, pass.rows - 1) - top;

    float sum = 0;
    for (int first = 0; first < views.in.lines; first += THREADS) {
        const int count = min(THREADS, views.in.lines - first);
        __syncthreads();
        if (threadIdx.x < count)
            maps[threadIdx.x] =
                fan_map_at(&pass.views[first + threadIdx.x], pass.per_nearest_depth, left, top);
        __syncthreads();
        for (int k = 0; k < count; ++k) {
            const fan_map map = maps[k];
            const fan_spot spot = fan_spot_of(&map, i, j, joseph);
            float tap = floorf(spot.column - spot.reach) + 1;
            do {
                sum += views.pair(block.group, first + k, map.column + int(tap),
                                  fan_weight(&map, spot, tap, joseph),
                                  fan_weight(&map, spot, tap + 1, joseph));
                tap += 2;
            } while (joseph && tap < spot.column + spot.reach);
        }
    }
    if (x < pass.columns && y < pass.rows)
        store_put(&store, block.group, y, x, pass.top_gain * sum);
}

class TextureFanProjector : public PagingProjector {
    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(stage(index, in, nullptr, error));
        const Pass &pass = passes[index];
        const auto back = plan->model == MODEL_JOSEPH ? fetch_voxels<true> : fetch_voxels<false>;
        const BlockGrid grid(ceil_div(pass.rows, ROWS), ceil_div(pass.columns, WARP));
        return gpu->launch(index == BACK_PASS ? back : fetch_rays, grid.blocks(in.slices), THREADS,
                           error, pass, PagedLines{layout(index), pages[index].handles()}, grid,
                           store);
    }
};

} // namespace

astra_status new_texture_fan_projector(GpuProjector **made, astra_error *error) {
    return create_object<TextureFanProjector>(made, error);
}
