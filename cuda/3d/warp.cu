// The warps of geometry/rays/warp.h, with a thread for each output. Going back it too gathers, so
// the result repeats: an upright pixel tries the real ones whose taps may reach it. The bound is
// the rate of instructions.
#include "device/projector.cuh"

namespace {
constexpr int WARPED_ROWS = 8;

struct Pixel {
    int row, view, column;

    __device__ explicit Pixel(BlockGrid::Place block)
        : row(block.row * WARPED_ROWS + threadIdx.x / WARP), view(block.group),
          column(block.column * WARP + threadIdx.x % WARP) {}

    __device__ bool is_in(const span &s) const {
        return row < s.slices && column < s.columns;
    }
};

// The weights of the four pixels about a position, which are zero off the view, and their indices.
struct Taps {
    float weights[WARP_TAPS];
    int indices[WARP_TAPS];

    __device__ Taps(float position, int count) {
        const float kept = fminf(fmaxf(position, -3), count + 2), whole = floorf(kept),
                    fraction = kept - whole;
        const float all[] = {warp_far_weight(1 + fraction), warp_near_weight(fraction),
                             warp_near_weight(1 - fraction), warp_far_weight(2 - fraction)};
#pragma unroll
        for (int k = 0; k < WARP_TAPS; ++k) {
            const int index = int(whole) - 1 + k;
            indices[k] = min(max(index, 0), count - 1);
            weights[k] = index == indices[k] ? all[k] : 0;
        }
    }
};

__global__ __launch_bounds__(WARPED_ROWS *WARP) void warp_views(BlockGrid grid,
                                                                warp_request request,
                                                                span_store store) {
    const Pixel own(grid.place());
    if (!own.is_in(store.out))
        return;
    const span &in = request.upright;
    const view_warp &warp = request.warps[own.view];
    const warp_point at = pixel_map_at(&warp.to_upright, own.column, own.row);
    const Taps across(at.x, int(in.columns)), up(at.y, int(in.slices));
    const float *view = span_at(&in, 0, own.view % int(in.lines), 0);
    float sum = 0;
#pragma unroll
    for (int j = 0; j < WARP_TAPS; ++j) {
        const float *row = view + up.indices[j] * in.slice_stride;
        float in_row = 0;
#pragma unroll
        for (int k = 0; k < WARP_TAPS; ++k)
            in_row += across.weights[k] * __ldg(row + across.indices[k]);
        sum += up.weights[j] * in_row;
    }
    store_put(&store, own.row, warp.view, own.column, sum);
}

// The real pixels that land within the taps' reach of an upright one. Where that square has no
// bounded image, they are all.
__device__ void find_candidates(const pixel_map &to_real, const Pixel &own, const span &real,
                                int_range &rows, int_range &columns) {
    constexpr float REACH = WARP_TAPS / 2;
    warp_point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    int behind = 0;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
        const float x = own.column + (corner & 1 ? REACH : -REACH),
                    y = own.row + (corner & 2 ? REACH : -REACH);
        const warp_point at = pixel_map_at(&to_real, x, y);
        behind += to_real.depth[0] * x + to_real.depth[1] * y + to_real.depth[2] <= 0;
        low = {fminf(low.x, at.x), fminf(low.y, at.y)};
        high = {fmaxf(high.x, at.x), fmaxf(high.y, at.y)};
    }
    const auto between = [&](float from, float to, int count) {
        return behind == 0 ? int_range{int(ceilf(fminf(fmaxf(from, 0), count))),
                                       int(floorf(fmaxf(fminf(to, count - 1), -1))) + 1}
                           : int_range{0, behind < 4 ? count : 0};
    };
    rows = between(low.y, high.y, int(real.slices));
    columns = between(low.x, high.x, int(real.columns));
}

__global__ __launch_bounds__(WARPED_ROWS *WARP) void warp_views_back(BlockGrid grid,
                                                                     warp_request request,
                                                                     span real) {
    const Pixel own(grid.place());
    const span &out = request.upright;
    if (!own.is_in(out))
        return;
    float sum = 0;
    for (int ray = 0; ray < request.rays_per_pixel; ++ray) {
        const view_warp warp = request.warps[ray * out.lines + own.view];
        int_range rows, columns;
        find_candidates(warp.to_real, own, real, rows, columns);
#pragma unroll 1
        for (int row = rows.first; row < rows.end; ++row) {
            const float *value = span_at(&real, row, warp.view, columns.first);
#pragma unroll 1
            for (float column = columns.first; column < columns.end; ++column, ++value) {
                const warp_point at = pixel_map_at(&warp.to_upright, column, row);
                sum += warp_weight(at.x - own.column) * warp_weight(at.y - own.row) * __ldg(value);
            }
        }
    }
    *span_at(&out, own.row, own.view, own.column) = sum;
}

BlockGrid grid_over(const span &out) {
    return {ceil_div(out.slices, WARPED_ROWS), ceil_div(out.columns, WARP)};
}

} // namespace

astra_status cuda_warp(device *self, const warp_request *request, const span_store *store,
                       const astra_progress *, astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const BlockGrid grid = grid_over(store->out);
    return gpu.launch(warp_views, grid.blocks(request->upright.lines * request->rays_per_pixel),
                      WARPED_ROWS * WARP, error, grid, *request, *store);
}

astra_status cuda_warp_back(device *self, const warp_request *request, span real,
                            const astra_progress *, astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const BlockGrid grid = grid_over(request->upright);
    return gpu.launch(warp_views_back, grid.blocks(request->upright.lines), WARPED_ROWS * WARP,
                      error, grid, *request, real);
}
