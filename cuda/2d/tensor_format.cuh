// The tensor kernel's input: fp16, scaled for each slice by a power of two.
#pragma once

#include "half_scale.cuh"

// A unit is two neighbours on a line, for 64 slices. That is how a matrix product wants the pairs
// in its registers, so fragments are plain loads and need no shared memory.
struct TensorFormat {
    static constexpr int lanes = 64, per_unit = 2, spare_lines = 0;
    static constexpr int zeros_before = 0, zeros_after = 17, unit_alignment = 4;

    // Half a warp reads the same eight slices of four units. The eight spare words put them in
    // different banks of the L1 cache.
    static constexpr int unit_words = 72;

    __device__ static void put(uint32_t *unit, int first_element, int lane,
                               const float (&values)[2], float peak) {
        const float scale = scale_for(peak);
        unit[lane] = bits_of(__floats2half2_rn(values[0] * scale, values[1] * scale));
    }
};
