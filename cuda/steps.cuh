// A thread for each place of a step, with columns next to each other.
#pragma once

#include "device/gpu.cuh"

constexpr int STEP_THREADS = 256;

// Division is several times faster in 32 bits, which nearly every step fits.
template <class Step, void (*at)(const Step *, int64_t, int64_t, int64_t)>
__global__ __launch_bounds__(STEP_THREADS) void run_places(const Step step, astra_shape over) {
    const int64_t place = int64_t(blockIdx.x) * STEP_THREADS + threadIdx.x;
    const bool is_small = place <= UINT32_MAX;
    const int64_t lines =
        is_small ? uint32_t(place) / uint32_t(over.columns) : place / over.columns;
    const int64_t slice = is_small ? uint32_t(lines) / uint32_t(over.lines) : lines / over.lines;
    if (slice < over.slices)
        at(&step, slice, lines - slice * over.lines, place - lines * over.columns);
}

// One case of a switch over the kinds of step.
#define LAUNCH_PLACES(name)                                                                        \
    case STEP_##name:                                                                              \
        return gpu.launch(run_places<name##_step, name##_at>,                                      \
                          ceil_div(over.slices * over.lines * over.columns, STEP_THREADS),         \
                          STEP_THREADS, error, *static_cast<const name##_step *>(arguments),       \
                          over);

astra_status launch_analysis_step(const Gpu &gpu, step_kind kind, const void *arguments,
                                  astra_shape over, astra_error *error);
