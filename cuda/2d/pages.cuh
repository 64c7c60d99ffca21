// A stack as border-mode textures. The lines of all slices make one tall image, cut into pages that
// a texture's height can hold.
#pragma once

#include "2d/staging.cuh"
#include "texture.cuh"

constexpr int PAGE_LINES = 32768;

struct TextureFormat : FloatFormat {
    static constexpr int lanes = 1, unit_words = 1, zeros_before = 0, zeros_after = 0,
                         unit_alignment = 32;
    // A fetch also touches the next line, with no weight. That must not be another slice's NaN.
    static constexpr int spare_lines = 1;
};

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
            const auto wrap = [&](int64_t page, CardTexture &texture) {
                const int64_t top = page * PAGE_LINES;
                texture_plan part = projector_texture(
                    ASTRA_TEXTURE_2D, {1, min64(PAGE_LINES, lines - top), in.elements});
                part.texels.data = in.words + top * in.units;
                part.texels.line_pitch = in.units * sizeof(float);
                return texture.wrap(*card, part, error);
            };
            if (has_pass(index))
                TRY(pages[index].create(*card, ceil_div(lines, PAGE_LINES), wrap, error));
        }
        return ASTRA_OK;
    }

    TexturePages pages[PASSES];
};
