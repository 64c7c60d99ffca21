// The gather of geometry/stack_plan.h with one filtered fetch for each two taps, from border-mode
// textures, which read zero outside a line.
//
// Going forward the hat is the hardware's own interpolation. Going back it is narrower or wider,
// and its two weights a and b are a fetch at the fraction b / (a + b), times a + b. That makes the
// exact adjoint as cheap as the usual unmatched one. A warp takes part of one row of one slice. The
// bound is the texture units' rate, and the error is that of their 8-bit fractions.
#include "2d/staging.cuh"

#include <stdlib.h>

namespace {

constexpr int ROWS = 4;    // of outputs in a block, one for each warp
constexpr int OUTPUTS = 4; // for each thread
constexpr int COLUMNS = OUTPUTS * WARP;

// The lines of all slices make one tall image, cut into pages that a texture's height can hold.
constexpr int PAGE_LINES = 32768;

struct TextureFormat : FloatFormat {
    static constexpr int lanes = 1, unit_words = 1, zeros_before = 0, zeros_after = 0,
                         unit_alignment = 32;
    // A fetch also touches the next line, with no weight. That must not be another slice's NaN.
    static constexpr int spare_lines = 1;
};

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

__device__ float fetch_pair(cudaTextureObject_t page, float position, int shift, float sharpness,
                            float y) {
    const float tap = floorf(position) + shift, distance = position - tap;
    const float right = __saturatef(1 - fabsf(distance - 1) * sharpness);
    const float both = __saturatef(1 - fabsf(distance) * sharpness) + right;
    return both * tex2D<float>(page, tap + 0.5f + __fdividef(right, fmaxf(both, 1e-20f)), y);
}

template <bool forward, bool wide>
__global__ __launch_bounds__(ROWS *WARP) void gather_texture(
    Pass pass, const FloatMap *__restrict__ maps, Staged in,
    const cudaTextureObject_t *__restrict__ pages, BlockGrid grid, span_store store) {
    const BlockGrid::Place block = grid.place();
    const int row = min(block.row * ROWS + int(threadIdx.x) / WARP, pass.rows - 1),
              slice = block.group;
    const int first_column = block.column * COLUMNS, column = first_column + threadIdx.x % WARP;
    const LineRange lines = forward ? lines_met(pass.maps[row], first_column,
                                                first_column + COLUMNS - 1, in.lines, in.elements)
                                    : LineRange{0, in.lines};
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
                        sums[k] += fetch_pair(page, position, shift, map.sharpness, y);
            }
        }
    }

    if (block.row * ROWS + threadIdx.x / WARP >= pass.rows)
        return;
    const OutputLine out = output_line<forward>(pass, row);
#pragma unroll
    for (int k = 0; k < OUTPUTS; ++k)
        if (const int c = column + k * WARP; c < pass.columns)
            *span_at(&store.out, slice, out.line, c) =
                store_result(&store, slice, out.line, c, out.gain * sums[k]);
}

// The textures over one pass's staged input.
class Pages {
public:
    ~Pages() {
        for (int64_t i = 0; i < count; ++i)
            (void)cudaDestroyTextureObject(on_host[i]);
        free(on_host);
    }

    astra_status create(const Staged &in, int64_t slices, cudaStream_t stream, astra_error *error) {
        const int64_t lines = slices * in.stored_lines;
        ALLOCATE(on_host, ceil_div(lines, PAGE_LINES), error);
        cudaTextureDesc sampling = {};
        sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeBorder;
        sampling.filterMode = cudaFilterModeLinear;
        for (int64_t top = 0; top < lines; top += PAGE_LINES, ++count) {
            cudaResourceDesc memory = {};
            memory.resType = cudaResourceTypePitch2D;
            memory.res.pitch2D = {in.words + top * in.units, cudaCreateChannelDesc<float>(),
                                  size_t(in.elements), size_t(min64(PAGE_LINES, lines - top)),
                                  in.units * sizeof(float)};
            CUDA_TRY(cudaCreateTextureObject(&on_host[count], &memory, &sampling, nullptr));
        }
        return on_card.upload(on_host, count, stream, error);
    }

    CardBuffer<cudaTextureObject_t> on_card;

private:
    cudaTextureObject_t *on_host = nullptr;
    int64_t count = 0;
};

class TextureProjector : public StagingProjector<TextureFormat> {
public:
    ~TextureProjector() override {
        (void)cudaStreamSynchronize(card->stream); // queued kernels still read the textures
    }

private:
    astra_status prepare(astra_error *error) override {
        TRY(StagingProjector::prepare(error));
        for (int index = 0; index < PASSES; ++index) {
            if (!has_pass(index))
                continue;
            const int views = index == BACK_PASS ? int(plan->sinogram.lines) : passes[index].rows;
            TRY(pages[index].create(layout(index), plan->volume.slices, card->stream, error));
            TRY(maps[index].reserve(views, card->stream, error));
            TRY(card->launch(round_maps, ceil_div(views, WARP), WARP, error, passes[index].maps,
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
        return card->launch(index == BACK_PASS ? back : gather_texture<true, false>,
                            grid.blocks(in.slices), ROWS * WARP, error, pass, maps[index].get(),
                            layout(index), pages[index].on_card.get(), grid, store);
    }

    Pages pages[PASSES];
    CardBuffer<FloatMap> maps[PASSES];
};

} // namespace

astra_status new_texture_projector(StackProjector **made, astra_error *error) {
    return create_object<TextureProjector>(made, error);
}
