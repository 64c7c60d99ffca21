// The tensor kernel's input: fp16, scaled for each slice by a power of two.
#pragma once

#include "2d/staging.cuh"
#include "device/half_scale.cuh"

struct TensorFormat : StackFormat<TENSOR_LAYOUT> {
    __device__ static void put(uint32_t *unit, int lane, const float (&values)[2], float peak) {
        const float scale = scale_for(peak);
        unit[lane] = bits_of(__floats2half2_rn(values[0] * scale, values[1] * scale));
    }
};
