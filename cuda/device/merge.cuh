// The end of every reduction. Each block of a first launch leaves one double, for a chunk of one
// slice; then a block merges all the chunks of one result. Without atomics, the order is fixed.
#pragma once

#include "backend/formulas.h"
#include "device/quads.cuh"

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
        for (int warp = 1; warp < blockDim.x / WARP; ++warp)
            value = reduction_merge(reduction, value, of_warp[warp]);
    return value;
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

// `fill(chunks)` queues the first launch. The request's operands are not used.
template <astra_reduction reduction, class Fill>
astra_status reduce_in_chunks(Gpu &gpu, int64_t chunk_count, const reduce_request &request,
                              astra_error *error, Fill fill) {
    TRY(gpu.partial_results.reserve(chunk_count + request.results, gpu, error));
    double *chunks = gpu.partial_results.get(), *results = chunks + chunk_count;
    TRY(fill(chunks));
    TRY(gpu.launch(merge_chunks<reduction>, request.results, QUAD_THREADS, error, chunks,
                   chunk_count / request.results, results, request.to_device));
    if (request.to_host) {
        CUDA_TRY(cudaMemcpyAsync(request.to_host, results, request.results * sizeof(double),
                                 cudaMemcpyDeviceToHost, gpu.stream));
        CUDA_TRY(cudaStreamSynchronize(gpu.stream));
    }
    return ASTRA_OK;
}
