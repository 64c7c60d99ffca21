// The tensor kernel's projections on compute capability 9.0, where a group of four warps multiplies
// straight from shared memory.
#pragma once

#include "2d/staging.cuh"
#include "2d/tensor/bundles.cuh"

class GroupPass {
public:
    // Finds whether the GPU has these kernels, and they suit pass `index` of the plan. Going
    // forward, they must beat single warps that take `steps_to_beat`, as typical_steps counts them,
    // for all the rows. The GPU must be current.
    astra_status prepare(const Gpu &gpu, const projection_plan &plan, int index,
                         double steps_to_beat, astra_error *error);

    bool accepts() const {
        return accepted;
    }

    // It stages `in` where `room` says, in a layout of its own.
    astra_status run(const Gpu &gpu, const Pass &pass, span in, const Staged &room,
                     const float *peaks, const span_store &store, astra_error *error) const;

private:
    astra_status plan_bundles(const Gpu &gpu, const projection_plan &plan, int kind,
                              double steps_to_beat, astra_error *error);

    bool accepted;
    GpuBuffer<Bundle> bundles; // going forward
    int bundle_count;
    double fan_scale; // going back; see group_fan.cuh
};
