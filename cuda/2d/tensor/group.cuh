// The tensor kernel's parallel projections on compute capability 9.0, where a group of four warps
// multiplies straight from shared memory.
#pragma once

#include "2d/tensor/tensor_projector.cuh"

// As TensorFormat, but each element is a row of 64 slices, permuted as hopper.cuh wants it.
struct RowFormat : TensorFormat {
    static constexpr int unit_words = 64;

    __device__ static void put(uint32_t *unit, int first_element, int lane,
                               const float (&values)[2], float peak) {
        for (int e = 0; e < 2; ++e)
            reinterpret_cast<half *>(unit)[e * lanes + (lane ^ (first_element + e) % 8 * 8)] =
                __float2half_rn(values[e] * scale_for(peak));
    }
};

class GroupPass {
public:
    // Finds whether the GPU has these kernels, and they suit pass `index` of the plan. The GPU
    // must be current.
    astra_status prepare(const Gpu &gpu, const projection_plan &plan, int index,
                         astra_error *error);

    bool accepts() const {
        return accepted;
    }

    astra_status launch(const Gpu &gpu, const Pass &pass, const Staged &in, const float *peaks,
                        const span_store &store, astra_error *error) const;

private:
    astra_status plan_bundles(const Gpu &gpu, const projection_plan &plan, int kind,
                              astra_error *error);

    bool accepted;
    GpuBuffer<Bundle> bundles; // going forward
    int bundle_count;
};
