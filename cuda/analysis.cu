// The steps of src/analysis, and its histogram. This file is built without fused multiply-adds, so
// that it rounds as a CPU does.
#include "analysis/steps/all_steps.h"
#include "steps.cuh"

astra_status launch_analysis_step(const Gpu &gpu, step_kind kind, const void *arguments,
                                  astra_shape over, astra_error *error) {
    switch (kind) {
        FOR_EACH_ANALYSIS_STEP(LAUNCH_PLACES)
    default:
        return FAIL(error, ASTRA_UNSUPPORTED, "there is no step %d", int(kind));
    }
}

namespace {
constexpr int COUNTING_BLOCKS = 1024, COUNTING_THREADS = 256;

// A block counts some lines in shared memory, whose atomics are the bound.
__global__ __launch_bounds__(COUNTING_THREADS) void count_values(const histogram_request request,
                                                                 wide_word *counts) {
    __shared__ unsigned own[HISTOGRAM_BINS];
    for (int bin = threadIdx.x; bin < HISTOGRAM_BINS; bin += COUNTING_THREADS)
        own[bin] = 0;
    __syncthreads();
    const span &in = request.values;
    for (int64_t i = blockIdx.x; i < in.slices * in.lines; i += COUNTING_BLOCKS) {
        const int64_t slice = i / in.lines, line = i % in.lines;
        for (int column = threadIdx.x; column < in.columns; column += COUNTING_THREADS)
            if (const float value = *span_at(&in, slice, line, column); is_counted(&request, value))
                atomicAdd(own + histogram_bin(&request, value), 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < HISTOGRAM_BINS; bin += COUNTING_THREADS)
        if (own[bin])
            atomicAdd(counts + bin, own[bin]);
}

} // namespace

astra_status cuda_histogram(device *self, const histogram_request *request, int64_t *counts,
                            astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    GpuBuffer<wide_word> there;
    TRY(there.reserve(HISTOGRAM_BINS, gpu, error));
    TRY(gpu.launch(count_values, COUNTING_BLOCKS, COUNTING_THREADS, error, *request, there.get()));
    CUDA_TRY(cudaMemcpyAsync(counts, there.get(), HISTOGRAM_BINS * sizeof *counts,
                             cudaMemcpyDeviceToHost, gpu.stream));
    CUDA_TRY(cudaStreamSynchronize(gpu.stream));
    return ASTRA_OK;
}
