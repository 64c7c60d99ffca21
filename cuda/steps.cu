// The steps of backend/steps.h, with columns next to each other. A correction has a thread for each
// place. The solvers' steps touch many arrays, so a block takes a whole line, and finds their
// addresses once. All but the sorted median are bound by memory.
#include "steps.cuh"

#include "device/merge.cuh"
#include "every_step.h"

namespace {
constexpr int LINE_THREADS = 128;
#if __CUDA_ARCH__ == 750 // whose multiprocessors hold only 1024 threads
constexpr int LINE_BLOCKS = 8;
#else
constexpr int LINE_BLOCKS = 12;
#endif

// Blocks go through the slices first, so that a 3D stencil finds all its neighbours in the L2
// cache.
template <class Step, void (*at)(const Step *, int64_t, int64_t, int64_t)>
__global__ __launch_bounds__(LINE_THREADS, LINE_BLOCKS) void run_lines(const Step step,
                                                                       unsigned slices,
                                                                       int columns) {
    for (int column = threadIdx.x; column < columns; column += LINE_THREADS)
        at(&step, blockIdx.x % slices, blockIdx.x / slices, column);
}

template <class Step, double (*at)(const Step *, int64_t, int64_t, int64_t)>
__global__ __launch_bounds__(LINE_THREADS) void sum_lines(const Step step, unsigned lines,
                                                          int columns, double *sums) {
    double sum = 0;
    for (int column = threadIdx.x; column < columns; column += LINE_THREADS)
        sum += at(&step, blockIdx.x / lines, blockIdx.x % lines, column);
    sum = merge_block<ASTRA_REDUCE_SUM>(sum);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

} // namespace

astra_status cuda_run_step(device *self, step_kind kind, const void *arguments, astra_shape over,
                           astra_error *error) {
    const Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
#define LAUNCH_LINES(name)                                                                         \
    case STEP_##name:                                                                              \
        return gpu.launch(run_lines<name##_step, name##_at>, over.slices * over.lines,             \
                          LINE_THREADS, error, *static_cast<const name##_step *>(arguments),       \
                          unsigned(over.slices), int(over.columns));
    switch (kind) {
        FOR_EACH_CORRECTION_STEP(LAUNCH_PLACES)
        FOR_EACH_SOLVER_STEP(LAUNCH_LINES)
    default:
        return launch_analysis_step(gpu, kind, arguments, over, error);
    }
#undef LAUNCH_LINES
}

astra_status cuda_sum_step(device *self, summed_step_kind kind, const void *arguments,
                           astra_shape over, double *sums, astra_error *error) {
    Gpu &gpu = Gpu::of(self);
    USE_GPU(gpu);
    const int64_t lines = over.slices * over.lines;
    const reduce_request request = {ASTRA_REDUCE_SUM, {}, {}, over.slices, sums, {}};
    return reduce_in_chunks<ASTRA_REDUCE_SUM>(gpu, lines, request, error, [&](double *of_line) {
#define LAUNCH(name)                                                                               \
    case STEP_##name:                                                                              \
        return gpu.launch(sum_lines<name##_step, name##_at>, lines, LINE_THREADS, error,           \
                          *static_cast<const name##_step *>(arguments), unsigned(over.lines),      \
                          int(over.columns), of_line);
        switch (kind) { FOR_EACH_SUMMED_STEP(LAUNCH) }
#undef LAUNCH
        return ASTRA_OK;
    });
}
