// What all of a GPU's projectors share.
#pragma once

#include "base/math/quick.h"
#include "device/block_grid.cuh"
#include "device/gpu.cuh"

class GpuProjector : public projector {
public:
    virtual ~GpuProjector() = default;

    astra_status init(Gpu &gpu, const projection_plan &plan, const projector *lender,
                      astra_error *error);

protected:
    // Allocates what the kernel needs. All four run with the GPU current.
    virtual astra_status prepare(astra_error *error) = 0;
    virtual astra_status project(span volume, const span_store &store,
                                 const astra_progress *progress, astra_error *error) = 0;
    virtual astra_status project_back(span sinogram, const span_store &store,
                                      const astra_progress *progress, astra_error *error) = 0;

    virtual astra_status round_volume(span volume, astra_error *error) {
        return ASTRA_OK;
    }

    Gpu *gpu;
    const projection_plan *plan;
    const projector *lender; // of this very class, or null
    // The plan's, on the GPU. A parallel stack has neither.
    GpuBuffer<view_rays> views;
    GpuBuffer<sheet> sheets;

private:
    static project_function run_forward, run_back;
    static astra_status run_round(projector *base, span volume, astra_error *error);
    static void run_destroy(projector *base);
};

// The first takes stacks of either beam, the next two parallel stacks, the next two fan stacks, and
// the last two coupled slices.
astra_status new_fp32_projector(int64_t slices, GpuProjector **made, astra_error *error);
astra_status new_tensor_projector(GpuProjector **made, astra_error *error);
astra_status new_texture_projector(GpuProjector **made, astra_error *error);
astra_status new_tensor_fan_projector(GpuProjector **made, astra_error *error);
astra_status new_texture_fan_projector(GpuProjector **made, astra_error *error);
astra_status new_upright_projector(GpuProjector **made, astra_error *error);
astra_status new_general_projector(GpuProjector **made, astra_error *error);

// The fraction's top 23 bits, made into a float without the slow conversion unit.
__device__ inline float fraction_of(fixed position) {
    return __uint_as_float(__funnelshift_r(uint32_t(position), 0x7f, 9)) - 1;
}

// A float's floor and fraction, also without that unit: adding 1.5 * 2^23 leaves the floor, plus
// FLOOR_BIAS, in the bits of the sum. For sizes below 2^22.
constexpr int FLOOR_BIAS = 0x4b400000;

struct Floor {
    int biased;
    float whole, fraction;

    __device__ explicit Floor(float value) {
        const float shifted = __fadd_rd(value, __int_as_float(FLOOR_BIAS));
        biased = __float_as_int(shifted);
        whole = shifted - __int_as_float(FLOOR_BIAS);
        fraction = value - whole;
    }
};

// The smallest range that holds those of all a warp's threads, leaving out the empty ones.
__device__ inline int_range range_of_warp(int_range own) {
    int_range all = own.first < own.end ? own : int_range{INT32_MAX, 0};
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        all = {min(all.first, __shfl_xor_sync(ALL_LANES, all.first, distance)),
               max(all.end, __shfl_xor_sync(ALL_LANES, all.end, distance))};
    return {min(all.first, all.end), all.end};
}
