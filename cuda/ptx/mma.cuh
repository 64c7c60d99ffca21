// Products on tensor cores, from compute capability 8.0, with fp16 operands and fp32 sums:
//
//     sums[16][8] += a[16][depth] * b[depth][8]
//
// Thread 4 g + t holds sums[g][2t], [g][2t + 1], [g + 8][2t] and [g + 8][2t + 1]. For each eight of
// the depth it gives the pairs at 2t: from rows g and g + 8 of `a`, and from column g of `b`.
//
// The sums round toward zero, so they must start afresh every few thousand products.
#pragma once

#include "device/half_scale.cuh"

constexpr int OCTET = 8;

__device__ inline int lane_g() {
    return threadIdx.x % WARP / 4;
}

__device__ inline int lane_t() {
    return threadIdx.x % 4;
}

// sums += a b, by mma.m16n8k8 with fp16 operands.
__device__ inline void multiply_add(float (&sums)[4], uint2 a, uint32_t b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(b));
#endif
}

// sums += a b, by mma.m16n8k16 with fp16 operands.
__device__ inline void multiply_add(float (&sums)[4], uint2 a_near, uint2 a_far, uint2 b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a_near.x), "r"(a_near.y), "r"(a_far.x), "r"(a_far.y), "r"(b.x), "r"(b.y));
#endif
}

// max(0, a b + c), in one instruction.
__device__ inline half2 positive_part(half2 a, half2 b, half2 c) {
#if __CUDA_ARCH__ >= 800
    return __hfma2_relu(a, b, c);
#else
    return c; // never run: older GPUs take other kernels
#endif
}

// max(0, 1 - |d|) for two distances. They are rounded to fp16 only now, when small ones are
// precise.
__device__ inline uint32_t hat_pair(float first, float second) {
    const half2 one = __float2half2_rn(1);
    return bits_of(positive_part(__habs2(__floats2half2_rn(first, second)), __hneg2(one), one));
}

// Keeps a long sum precise. `set_aside` moves the sums so far into local memory, and starts them
// afresh; `take_back` adds in all that was set aside. A short sum never touches that memory.
template <int products>
class LongSums {
public:
    using Sums = float[products][4];

    __device__ explicit LongSums(volatile Sums &memory) : totals(memory) {}

    __device__ void set_aside(Sums &sums) {
        take_back(sums);
#pragma unroll
        for (int i = 0; i < 4 * products; ++i) {
            totals[i / 4][i % 4] = sums[i / 4][i % 4];
            sums[i / 4][i % 4] = 0;
        }
        has_totals = true;
    }

    __device__ void take_back(Sums &sums) {
        if (has_totals)
#pragma unroll
            for (int i = 0; i < 4 * products; ++i)
                sums[i / 4][i % 4] += totals[i / 4][i % 4];
        has_totals = false;
    }

private:
    volatile Sums &totals;
    bool has_totals = false;
};
