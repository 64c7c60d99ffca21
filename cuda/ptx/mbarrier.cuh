// Barriers in shared memory at which arriving and waiting are separate, from compute
// capability 8.0.
#pragma once

#include "ptx/async_copy.cuh"

// A round ends when enough threads have arrived.
class Mbarrier {
public:
    // One thread does this, before a barrier of the whole block.
    __device__ void init(int arrivals) {
#if __CUDA_ARCH__ >= 800
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                     : "memory");
#endif
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12 // for copy_in_bulk
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

    __device__ void arrive() {
#if __CUDA_ARCH__ >= 800
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
#endif
    }

    // The thread goes on, and counts once its copies have landed.
    __device__ void arrive_after_copies() {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                     : "memory");
#endif
    }

    // Rounds count from 0, and round -1 is over at once. The round after this one must not be able
    // to end before the call returns.
    __device__ void await(int round) const {
#if __CUDA_ARCH__ >= 900
#define MBARRIER_TEST "try_wait" // which may sleep
#else
#define MBARRIER_TEST "test_wait"
#endif
#if __CUDA_ARCH__ >= 800
        asm volatile("{ .reg .pred over;\n"
                     "again: mbarrier." MBARRIER_TEST ".parity.shared.b64 over, [%0], %1;\n"
                     "@!over bra again; }" ::"r"(shared_address(this)),
                     "r"(round & 1)
                     : "memory");
#endif
#undef MBARRIER_TEST
    }

private:
    uint64_t state;
};

// Mbarriers that take turns, so that turn t may begin while the few before it are not yet over.
template <unsigned count>
class MbarrierCycle {
public:
    // All threads call this, before a barrier of the whole block.
    __device__ void init(int arrivals) {
        if (threadIdx.x < count)
            barriers[threadIdx.x].init(arrivals);
    }

    __device__ Mbarrier &operator[](int turn) {
        return barriers[turn % count];
    }

    // Turns from -count to -1 are over at once.
    __device__ void await(int turn) const {
        static_assert((count & count - 1) == 0);
        barriers[turn % count].await(turn / count);
    }

private:
    Mbarrier barriers[count];
};

inline bool has_bulk_copies(const Gpu &gpu) {
    return gpu.capability >= 90 && __CUDACC_VER_MAJOR__ >= 12;
}

// Starts a copy to shared memory that the barrier's round also waits for, if the thread arrives
// after this. The addresses and the size are multiples of 16.
__device__ inline void copy_in_bulk(Mbarrier &barrier, uint32_t to, const void *from, int bytes) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], %3;\n"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%1], [%2], %3, [%0];" ::"r"(shared_address(&barrier)),
                 "r"(to), "l"(from), "r"(bytes)
                 : "memory");
#endif
}
