// Barriers in shared memory at which arriving and waiting are separate, from compute
// capability 8.0.
#pragma once

#include "async_copy.cuh"

// A round ends when enough threads have arrived.
class Gate {
public:
    // One thread does this, before a barrier of the whole block.
    __device__ void init(int arrivals) {
#if __CUDA_ARCH__ >= 800
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                     : "memory");
#endif
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12 // for the copies of hopper.cuh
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
#define GATE_TEST "try_wait" // which may sleep
#else
#define GATE_TEST "test_wait"
#endif
#if __CUDA_ARCH__ >= 800
        asm volatile("{ .reg .pred over;\n"
                     "again: mbarrier." GATE_TEST ".parity.shared.b64 over, [%0], %1;\n"
                     "@!over bra again; }" ::"r"(shared_address(this)),
                     "r"(round & 1)
                     : "memory");
#endif
#undef GATE_TEST
    }

private:
    uint64_t state;
};

// Gates that take turns, so that turn t may begin while the few before it are not yet over.
template <unsigned count>
class GateRing {
public:
    // All threads call this, before a barrier of the whole block.
    __device__ void init(int arrivals) {
        if (threadIdx.x < count)
            gates[threadIdx.x].init(arrivals);
    }

    __device__ Gate &operator[](int turn) {
        return gates[turn % count];
    }

    // Turns from -count to -1 are over at once.
    __device__ void await(int turn) const {
        static_assert((count & count - 1) == 0);
        gates[turn % count].await(turn / count);
    }

private:
    Gate gates[count];
};
