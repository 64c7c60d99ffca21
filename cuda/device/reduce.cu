// A block reduces one chunk of one slice, bound by memory bandwidth.
#include "device/merge.cuh"

namespace {
constexpr int STEPS = 16, IN_FLIGHT = 4;

template <astra_reduction reduction>
__global__ __launch_bounds__(QUAD_THREADS) void reduce_chunks(QuadPlan plan, span a, span b,
                                                              double *chunks) {
    QuadWalk walk(plan);
    double merged = reduction_identity(reduction);
#pragma unroll 1
    for (int step = 0; step < STEPS; step += IN_FLIGHT) {
        Quad as[IN_FLIGHT], bs[IN_FLIGHT] = {};
        int count[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            const QuadPlace place = walk.next();
            count[k] = place.count;
            as[k] = load_quad(a, place);
            if (reduction == ASTRA_REDUCE_DOT)
                bs[k] = load_quad(b, place);
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
#pragma unroll
            for (int i = 0; i < 4; ++i)
                if (i < count[k])
                    merged =
                        reduction_merge(reduction, merged,
                                        reduction_term(reduction, as[k].value[i], bs[k].value[i]));
    }
    merged = merge_block<reduction>(merged);
    if (threadIdx.x == 0)
        chunks[blockIdx.x] = merged;
}

template <astra_reduction reduction>
astra_status reduce(Gpu &gpu, const reduce_request &request, astra_error *error) {
    USE_GPU(gpu);
    const QuadPlan plan(request.a, STEPS);
    const int64_t chunk_count = request.a.slices * plan.chunks;
    return reduce_in_chunks<reduction>(gpu, chunk_count, request, error, [&](double *chunks) {
        return gpu.launch(reduce_chunks<reduction>, chunk_count, QUAD_THREADS, error, plan,
                          request.a, request.b, chunks);
    });
}

} // namespace

astra_status cuda_reduce(device *self, const reduce_request *request, astra_error *error) {
#define REDUCE(name)                                                                               \
    if (request->reduction == ASTRA_REDUCE_##name)                                                 \
        return reduce<ASTRA_REDUCE_##name>(Gpu::of(self), *request, error);
    FOR_EACH_REDUCTION(REDUCE)
#undef REDUCE
    return FAIL(error, ASTRA_UNSUPPORTED, "no kernel for reduction %d", int(request->reduction));
}
