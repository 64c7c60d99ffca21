// The tensor kernel's input: fp16, scaled for each slice by a power of two.
#pragma once

#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

// Brings a slice's largest magnitude just under 2^15, leaving fp16 the most room below it. No scale
// suits a slice that is not finite, so all of it becomes NaN.
__device__ inline float scale_for(float peak) {
    const int exponent = (__float_as_int(peak) >> 23 & 0xff) - 127;
    return isfinite(peak) ? __int_as_float((min(14 - exponent, 126) + 127) << 23) : NAN;
}

__device__ inline float unscale_for(float peak) {
    return __int_as_float((2 * 127 << 23) - __float_as_int(scale_for(peak)));
}

__device__ inline uint32_t bits_of(half2 pair) {
    return *reinterpret_cast<const uint32_t *>(&pair);
}

__device__ inline half2 pair_of(uint32_t bits) {
    return *reinterpret_cast<const half2 *>(&bits);
}

// A unit is two neighbours on a line, for 64 slices. That is how a matrix product wants the pairs
// in its registers, so fragments are plain loads and need no shared memory.
struct TensorFormat {
    static constexpr int lanes = 64, per_unit = 2, spare_lines = 0;
    static constexpr int zeros_before = 0, zeros_after = 17, unit_alignment = 4;

    // Half a warp reads the same eight slices of four units. The eight spare words put them in
    // different banks of the L1 cache.
    static constexpr int unit_words = 72;

    __device__ static uint32_t pack(const float (&values)[2], float peak) {
        const float scale = scale_for(peak);
        return bits_of(__floats2half2_rn(values[0] * scale, values[1] * scale));
    }
};
