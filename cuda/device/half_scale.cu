#include "device/half_scale.cuh"

#include "device/quads.cuh"

namespace {
__global__ __launch_bounds__(QUAD_THREADS) void round_to_half(QuadPlan plan, span x,
                                                              const float *peaks, bool per_slice) {
    QuadWalk walk(plan);
    const QuadPlace place = walk.next();
    const float peak = peaks[per_slice ? place.slice : 0];
    Quad quad = load_quad(x, place);
    for (float &value : quad.value)
        value = __half2float(__float2half_rn(value * scale_for(peak))) * unscale_for(peak);
    store_quad(x, place, quad);
}

} // namespace

astra_status Peaks::prepare(Gpu &on, const projection_plan &plan, astra_error *error) {
    gpu = &on;
    per_slice = plan_is_stack(&plan);
    return values.reserve(per_slice ? plan.volume.slices : 1, on, error);
}

astra_status Peaks::measure(span in, astra_error *error) const {
    const span to = {values.get(), per_slice ? in.slices : 1, 1, 1, 1, 1, 1};
    const reduce_request request = {ASTRA_REDUCE_MAX_ABS, in, {}, to.slices, nullptr, to};
    return cuda_reduce(gpu, &request, error);
}

astra_status Peaks::round(span volume, astra_error *error) const {
    TRY(measure(volume, error));
    const QuadPlan quads(volume, 1);
    return gpu->launch(round_to_half, volume.slices * quads.chunks, QUAD_THREADS, error, quads,
                       volume, get(), per_slice);
}
