// Instructions that only compute capability 9.0 has, in code built for sm_90a.
#pragma once

#include "ptx/mbarrier.cuh"

// Four warps that multiply together.
constexpr int WARP_GROUP = 128;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// How a product names an address in shared memory, or a distance there.
__device__ constexpr uint32_t product_place(uint32_t address) {
    return address / 16 & 0x3fff;
}

// Starts  sums[64][64] += a[64][16] * b[16][64],  between begin_products and end_products. Each
// warp has 16 rows of `a` and of the sums, laid out as in mma.cuh. `b` lies in shared memory, in
// rows of 128 bytes. The eight parts of each are permuted, by an exclusive or with the row's place
// among each 1024 bytes.
__device__ inline void start_product(float (&sums)[8][4], uint4 a, uint32_t b_place) {
    constexpr uint32_t EIGHT_ROWS = product_place(1024), PERMUTED = 1 << 30;
#define FOUR(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
    asm volatile("{ .reg .b64 b; mov.b64 b, {%36, %37};\n"
                 "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"
                 " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"
                 "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, b, 1, 1, 1, 1; }"
                 : FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_place),
                   "n"(EIGHT_ROWS | PERMUTED));
#undef FOUR
}

__device__ inline void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until at most `pending` sets of products are unfinished.
template <int pending>
__device__ void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

#endif
