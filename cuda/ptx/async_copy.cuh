// Copies to shared memory that go on while their thread does, from compute capability 8.0.
#pragma once

#include "device/gpu.cuh"

constexpr int COPIED_WORDS = 4;

__device__ inline uint32_t shared_address(const void *memory) {
    return uint32_t(__cvta_generic_to_shared(memory));
}

// Both addresses are aligned to that many words. `from` is read only if it `exists`.
__device__ inline void copy_or_zero(uint32_t to, const void *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(to), "l"(from), "r"(exists ? 16 : 0)
                 : "memory");
#endif
}
