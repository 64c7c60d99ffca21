// The kernels that read shared memory sample it at evenly spaced heights. Positions are 16.16 fixed
// point, so one instruction makes an address, and the fraction's top bits are an fp16 number as
// they stand.
#pragma once

#include "ptx/async_copy.cuh"
#include "ptx/mma.cuh"

// Broadcasts one fp16 of a pair to both halves. HFMA2 takes that as an operand modifier, so it
// needs no PRMT.
__device__ inline half2 twice(half2 pair, int which) {
    return which ? __high2half2(pair) : __low2half2(pair);
}

template <class T>
__device__ T from_lane(T value, int lane) {
    return __shfl_sync(ALL_LANES, value, lane);
}

// Below 2^11, the bits of an fp16 number are its value in units of 2^-24. So this gives the
// fractions of two positions over FRACTION_SCALE.
constexpr float FRACTION_SCALE = 8192;

__device__ inline half2 fractions_of(uint32_t first, uint32_t second) {
    return pair_of(__byte_perm(first, second, 0x5410) >> 5 & 0x07ff07ff);
}

// The factors that turn such a fraction f into (low f, high f).
__device__ inline half2 fraction_times(float low, float high) {
    return __floats2half2_rn(low * FRACTION_SCALE, high * FRACTION_SCALE);
}

// In shared memory, at  address + floor(position) * bytes,  for under 256 of those.
__device__ inline const half2 *words_at(uint32_t position, unsigned bytes, uint32_t address) {
#if __CUDA_ARCH__ >= 610
    address = __dp2a_lo(position, bytes << 8, address);
#endif
    return static_cast<const half2 *>(__cvta_shared_to_generic(address));
}

// It keeps its step less one. A sum of two terms may go to the multiplier, which fp16 keeps busy,
// but a sum of three goes to the integer unit.
struct FixedPointStepper {
    uint32_t position, short_step;

    // It begins `before` steps from the middle, which halves the effect of the step's rounding.
    __device__ static FixedPointStepper from_middle(float middle, float step, int before) {
        constexpr uint32_t TO_NEAREST = 16; // as the fraction loses five bits
        const FixedPointStepper at_middle = {__float2int_rn(middle * (1 << 16)) + TO_NEAREST,
                                             uint32_t(__float2int_rn(fmaf(step, 1 << 16, -1)))};
        return at_middle.after(-before);
    }

    __device__ FixedPointStepper after(int steps) const {
        return {position + steps * short_step + steps, short_step};
    }

    __device__ uint32_t take() {
        const uint32_t taken = position;
        asm("{ .reg .b32 sum; add.u32 sum, %0, 1; add.u32 %0, sum, %1; }"
            : "+r"(position)
            : "r"(short_step));
        return taken;
    }
};

// Takes another lane's stepper over octets, and moves it to this thread's slice, g, of each.
__device__ inline FixedPointStepper octets_of_lane(FixedPointStepper own, int lane) {
    const uint32_t short_step = from_lane(own.short_step, lane);
    return {from_lane(own.position, lane) + (lane_g() * int(short_step) >> 3), short_step};
}
