// Two launches and no atomics, so the order of additions is fixed. A block first reduces one chunk
// of one slice, bound by memory bandwidth; then a block merges all the chunks of one result.
#include "backend/formulas.h"
#include "quads.cuh"

namespace {

constexpr int STEPS = 16, IN_FLIGHT = 4;

// Thread 0 gets the result.
template <astra_reduction reduction>
__device__ double merge_block(double value) {
    __shared__ double of_warp[QUAD_THREADS / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = reduction_merge(reduction, value, __shfl_down_sync(ALL_LANES, value, distance));
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int warp = 1; warp < QUAD_THREADS / WARP; ++warp)
            value = reduction_merge(reduction, value, of_warp[warp]);
    return value;
}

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
__global__ __launch_bounds__(QUAD_THREADS) void merge_chunks(const double *chunks,
                                                             int64_t per_result, double *results,
                                                             span rounded) {
    double merged = reduction_identity(reduction);
#pragma unroll 8
    for (int64_t i = threadIdx.x; i < per_result; i += QUAD_THREADS)
        merged = reduction_merge(reduction, merged, chunks[blockIdx.x * per_result + i]);
    merged = merge_block<reduction>(merged);
    if (threadIdx.x != 0)
        return;
    results[blockIdx.x] = reduction_finish(reduction, merged);
    if (rounded.data)
        *span_at(&rounded, blockIdx.x, 0, 0) = float(results[blockIdx.x]);
}

template <astra_reduction reduction>
astra_status reduce(Card &card, const reduce_request &request, astra_error *error) {
    USE_CARD(card);
    const QuadPlan plan(request.a, STEPS);
    const int64_t chunk_count = request.a.slices * plan.chunks;
    TRY(card.partial_results.reserve(chunk_count + request.a.slices, card, error));
    double *chunks = card.partial_results.get(), *results = chunks + chunk_count;
    TRY(card.launch(reduce_chunks<reduction>, chunk_count, QUAD_THREADS, error, plan, request.a,
                    request.b, chunks));
    TRY(card.launch(merge_chunks<reduction>, request.results, QUAD_THREADS, error, chunks,
                    chunk_count / request.results, results, request.to_device));
    if (request.to_host) {
        CUDA_TRY(cudaMemcpyAsync(request.to_host, results, request.results * sizeof(double),
                                 cudaMemcpyDeviceToHost, card.stream));
        CUDA_TRY(cudaStreamSynchronize(card.stream));
    }
    return ASTRA_OK;
}

} // namespace

astra_status cuda_reduce(device *self, const reduce_request *request, astra_error *error) {
#define REDUCE(name)                                                                               \
    if (request->reduction == ASTRA_REDUCE_##name)                                                 \
        return reduce<ASTRA_REDUCE_##name>(Card::of(self), *request, error);
    FOR_EACH_REDUCTION(REDUCE)
#undef REDUCE
    return FAIL(error, ASTRA_UNSUPPORTED, "no kernel for reduction %d", int(request->reduction));
}
