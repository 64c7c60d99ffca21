// A stack as border-mode textures. The lines of all slices make one tall image, cut into pages that
// a texture's height can hold.
#pragma once

#include "2d/staging.cuh"
#include "device/texture.cuh"

constexpr int PAGE_LINES = 32768;

using TextureFormat = FloatFormat<TEXTURE_LAYOUT>;

// Two neighbours with any weights a and b are one fetch at the fraction b / (a + b), times a + b.
__device__ inline float fetch_pair(cudaTextureObject_t page, float tap, float left, float right,
                                   float y) {
    const float both = left + right;
    return both * tex2D<float>(page, tap + 0.5f + quick_divide(right, fmaxf(both, 1e-20f)), y);
}

class PagingProjector : public StagingProjector<TextureFormat> {
protected:
    astra_status prepare(astra_error *error) override {
        TRY(StagingProjector::prepare(error));
        for (int index = 0; index < PASSES; ++index) {
            const Staged in = layout(index);
            const int64_t lines = plan->volume.slices * in.stored_lines;
            const auto wrap = [&](int64_t page, GpuTexture &texture) {
                const int64_t top = page * PAGE_LINES;
                texture_plan part = projector_texture(
                    ASTRA_TEXTURE_2D, {1, min64(PAGE_LINES, lines - top), in.elements});
                part.texels.data = in.words + top * in.units;
                part.texels.line_pitch = in.units * sizeof(float);
                return texture.wrap(*gpu, part, error);
            };
            if (has_pass(index))
                TRY(pages[index].create(*gpu, ceil_div(lines, PAGE_LINES), wrap, error));
        }
        return ASTRA_OK;
    }

    TexturePages pages[PASSES];
};
