// How the fp32 kernels for stacks lay out their input and their threads.
//
// In a stack, eight threads share an output, with eight of 64 slices each, so they read whole cache
// lines and a weight serves eight sums. For a few slices, each thread has outputs of its own. The
// sums are the same bits either way.
#pragma once

#include "2d/staging.cuh"

constexpr int FP32_WARPS = 8, FP32_THREADS = FP32_WARPS * WARP;

template <const stack_layout &staged>
struct Fp32Format : FloatFormat<staged> {
    static constexpr int lanes = staged.lanes, zeros_before = staged.zeros_before,
                         zeros_after = staged.zeros_after;
    static constexpr bool is_thin = lanes == 1;
    static constexpr int sharers = is_thin ? 1 : 8; // threads with the same outputs
    static constexpr int slices_per_thread = lanes / sharers;

    // A thread's slices come four at a time, one set from each 128 bytes.
    __device__ static int lane_of(int i) {
        return 4 * (threadIdx.x % sharers) + i % 4 + i / 4 * 32;
    }

    // Which of its warp's outputs a thread has.
    __device__ static int place() {
        return threadIdx.x % WARP / sharers;
    }

    // The thread's first slice of element `-taps` of a line.
    template <int taps>
    __device__ static const float *before_line(const Staged &in, int group, int line) {
        static_assert(taps <= zeros_after);
        return reinterpret_cast<const float *>(in.words) + lane_of(0) +
               (in.line_start(group, line) + zeros_before - taps) * lanes;
    }

    // The first of `taps` neighbouring elements, from the pointer that before_line gives. If they
    // would begin off the line, it points into the zeros beside it.
    template <int taps>
    __device__ static const float *taps_at(const float *before, const Staged &in,
                                           int element_plus_taps) {
        return before +
               size_t(min(unsigned(element_plus_taps), unsigned(in.elements + taps))) * lanes;
    }

    struct Values {
        float of[slices_per_thread];

        Values() = default;

        __device__ explicit Values(const float *at) {
            if constexpr (is_thin) {
                of[0] = __ldg(at);
            } else {
                const float4 a = __ldg(reinterpret_cast<const float4 *>(at)),
                             b = __ldg(reinterpret_cast<const float4 *>(at + 32));
                const float both[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
                memcpy(of, both, sizeof of);
            }
        }

        __device__ void add_to(float (&sums)[slices_per_thread], float weight) const {
#pragma unroll
            for (int i = 0; i < slices_per_thread; ++i)
                sums[i] = fmaf(weight, of[i], sums[i]);
        }
    };

    __device__ static void store_sums(const float (&sums)[slices_per_thread], int group,
                                      OutputLine out, int column, const span_store &store) {
#pragma unroll
        for (int i = 0; i < slices_per_thread; ++i)
            if (const int slice = group * lanes + lane_of(i);
                slice < store.out.slices && out.has(column))
                store_put(&store, slice, out.line, column, out.gain_at(column) * sums[i]);
    }
};
