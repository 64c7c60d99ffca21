// The gather of geometry/rays/parallel_maps.h with one filtered fetch for each two taps, from
// border-mode textures, which read zero outside a line.
//
// Going forward the hat is the hardware's own interpolation. Going back it is narrower or wider,
// and fetch_pair makes the exact adjoint as cheap as the usual unmatched one. A warp takes part of
// one row of one slice. The bound is the texture units' rate, and the error is that of their 8-bit
// fractions.
#include "2d/pages.cuh"

namespace {
constexpr int ROWS = 4;    // of outputs in a block, one for each warp
constexpr int OUTPUTS = 4; // for each thread
constexpr int COLUMNS = OUTPUTS * WARP;

// A view_map in floats, which one load brings.
struct __align__(16) FloatMap {
    float origin, per_column, per_plane, sharpness;
};

__global__ void round_maps(const view_map *maps, int count, FloatMap *rounded) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        rounded[i] = {fixed_to_float(maps[i].origin), fixed_to_float(maps[i].per_column),
                      fixed_to_float(maps[i].per_plane), maps[i].sharpness};
}

__device__ float fetch_hat(cudaTextureObject_t page, float position, int shift, float sharpness,
                           float y) {
    const float tap = floorf(position) + shift, distance = position - tap;
    return fetch_pair(page, tap, __saturatef(1 - fabsf(distance) * sharpness),
                      __saturatef(1 - fabsf(distance - 1) * sharpness), y);
}

template <bool forward, bool wide>
__global__ __launch_bounds__(ROWS *WARP) void gather_texture(
    Pass pass, const FloatMap *__restrict__ maps, Staged in,
    const cudaTextureObject_t *__restrict__ pages, BlockGrid grid, span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = min(block.row * ROWS + int(threadIdx.x) / WARP, pass.rows - 1),
              slice = block.group;
    const int first_column = block.column * COLUMNS, column = first_column + threadIdx.x % WARP;
    const int_range lines = forward ? lines_met(pass.maps[row], first_column,
                                                first_column + COLUMNS - 1, in.lines, in.elements)
                                    : int_range{0, in.lines};
    const int pairs = wide ? pass.tap_pairs : 1;

    float sums[OUTPUTS] = {};
    const int64_t slice_top = int64_t(slice) * in.stored_lines;
    for (int64_t p = slice_top / PAGE_LINES; p * PAGE_LINES < slice_top + in.lines; ++p) {
        const cudaTextureObject_t page = pages[p];
        const int page_top = int(p * PAGE_LINES - slice_top);
        const int first = max(lines.first, page_top), end = min(lines.end, page_top + PAGE_LINES);
        float y = first - page_top + 0.5f, plane = forward ? first : row;
#pragma unroll 4
        for (int line = first; line < end; ++line, ++y, plane += forward) {
            const FloatMap map = maps[forward ? row : line];
            const float start =
                fmaf(plane, map.per_plane, fmaf(column, map.per_column, map.origin));
#pragma unroll
            for (int k = 0; k < OUTPUTS; ++k) {
                const float position = fmaf(k * WARP, map.per_column, start);
                if (forward)
                    sums[k] += tex2D<float>(page, position + 0.5f, y);
                else
                    for (int shift = 1 - pairs; shift < pairs; shift += 2)
                        sums[k] += fetch_hat(page, position, shift, map.sharpness, y);
            }
        }
    }

    if (block.row * ROWS + threadIdx.x / WARP >= pass.rows)
        return;
    const OutputLine out = output_line<forward>(pass, row);
#pragma unroll
    for (int k = 0; k < OUTPUTS; ++k)
        if (const int c = column + k * WARP; c < pass.columns)
            store_put(&store, slice, out.line, c, out.gain * sums[k]);
}

class TextureProjector : public PagingProjector {
    astra_status prepare(astra_error *error) override {
        TRY(PagingProjector::prepare(error));
        for (int index = 0; index < PASSES; ++index) {
            if (!has_pass(index))
                continue;
            const int views = index == BACK_PASS ? int(plan->sinogram.lines) : passes[index].rows;
            TRY(maps[index].reserve(views, *gpu, error));
            TRY(gpu->launch(round_maps, ceil_div(views, WARP), WARP, error, passes[index].maps,
                            views, maps[index].get()));
        }
        return ASTRA_OK;
    }

    astra_status gather(int index, span in, const span_store &store, astra_error *error) override {
        TRY(stage(index, in, nullptr, error));
        const Pass &pass = passes[index];
        const auto back =
            pass.tap_pairs > 1 ? gather_texture<false, true> : gather_texture<false, false>;
        const BlockGrid grid(ceil_div(pass.rows, ROWS), ceil_div(pass.columns, COLUMNS));
        return gpu->launch(index == BACK_PASS ? back : gather_texture<true, false>,
                           grid.blocks(in.slices), ROWS * WARP, error, pass, maps[index].get(),
                           layout(index), pages[index].handles(), grid, store);
    }

    GpuBuffer<FloatMap> maps[PASSES];
};

} // namespace

astra_status new_texture_projector(GpuProjector **made, astra_error *error) {
    return create_object<TextureProjector>(made, error);
}
