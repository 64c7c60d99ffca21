// Data goes into fp16 scaled by a power of two: for each slice of a stack, or else for the whole.
#pragma once

#include "device/gpu.cuh"

#include <cuda_fp16.h>

// Brings the largest magnitude just under 2^15, leaving fp16 the most room below it. No scale suits
// data that is not finite, so all of it becomes NaN.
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

// The largest magnitudes that the scales come from. The GPU must be current.
class Peaks {
public:
    astra_status prepare(Gpu &gpu, const projection_plan &plan, astra_error *error);
    astra_status measure(span in, astra_error *error) const;
    // Measures a volume, and rounds it to what fp16 would keep.
    astra_status round(span volume, astra_error *error) const;

    const float *get() const {
        return values.get();
    }

private:
    Gpu *gpu;
    bool per_slice;
    GpuBuffer<float> values;
};
