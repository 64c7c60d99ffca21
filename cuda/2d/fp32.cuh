// How the fp32 kernels for stacks lay out their input and their threads.
#pragma once

#include "2d/staging.cuh"

constexpr int OUTPUTS = 4; // for each thread
constexpr int64_t FEWEST_STACK_SLICES = 32;

template <int lane_count>
struct Fp32Format : FloatFormat {
    static constexpr int lanes = lane_count, unit_words = lanes;
    static constexpr int zeros_before = 8, zeros_after = 2, unit_alignment = 8;

    static constexpr int sharers = lanes == 1 ? 1 : 8; // threads with the same outputs
    static constexpr int slices_per_thread = lanes / sharers;
    static constexpr int column_step = WARP / sharers, columns_per_warp = OUTPUTS * column_step;

    // A thread's slices come four at a time, one set from each 128 bytes.
    __device__ static int lane_of(int sharer, int i) {
        return 4 * sharer + i % 4 + i / 4 * 32;
    }
};

__device__ inline void add_tap(float (&sums)[1], const float *in, float weight) {
    sums[0] = fmaf(weight, __ldg(in), sums[0]);
}

__device__ inline void add_tap(float (&sums)[8], const float *in, float weight) {
#pragma unroll
    for (int set = 0; set < 2; ++set) {
        const float4 four = __ldg(reinterpret_cast<const float4 *>(in + 32 * set));
        const float values[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int i = 0; i < 4; ++i)
            sums[4 * set + i] = fmaf(weight, values[i], sums[4 * set + i]);
    }
}
