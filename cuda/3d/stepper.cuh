// A brick's kernels sample a column of a patch at evenly spaced heights. Positions are 16.16 fixed
// point, so one instruction makes an address, and the fraction's top bits are an fp16 number as
// they stand.
#pragma once

#include "3d/patch.cuh"

// Broadcasts one fp16 of a pair to both halves. HFMA2 takes that as an operand modifier, so it
// needs no PRMT.
__device__ inline half2 twice(half2 pair, int which) {
    return which ? __high2half2(pair) : __low2half2(pair);
}

template <class T>
__device__ T from_lane(T value, int lane) {
    return __shfl_sync(ALL_LANES, value, lane);
}

// Where one slice of each octet falls in brick_memory, counted in words.
struct FixedPointStepper {
    // Below 2^11, the bits of an fp16 number are its value in units of 2^-24.
    static constexpr float FRACTION_SCALE = 8192;

    uint32_t position, step;

    // A stepper at the first slice of each octet. Counting from the brick's middle slice halves the
    // effect of the step's rounding.
    __device__ static FixedPointStepper around(int column_word, float middle, float per_slice) {
        const uint32_t step = __float2int_rn(per_slice * (8 << 16)),
                       to_nearest = 16; // as the fraction loses five bits
        return {(column_word << 16) + __float2int_rn(middle * (1 << 16)) + to_nearest -
                    OCTETS / 2 * step,
                step};
    }

    // Takes another lane's stepper, and moves it to this thread's slice, g, of each octet.
    __device__ FixedPointStepper of_lane(int lane) const {
        const uint32_t theirs = from_lane(step, lane);
        return {from_lane(position, lane) + (lane_g() * int(theirs) >> 3), theirs};
    }

    struct Two {
        const half2 *word[2]; // that each is in
        half2 fractions;      // over FRACTION_SCALE
    };

    __device__ Two take_two(uint32_t memory) {
        const uint32_t first = take(), second = take();
        return {{word_at(first, memory), word_at(second, memory)},
                pair_of(__byte_perm(first, second, 0x5410) >> 5 & 0x07ff07ff)};
    }

    // Between each word and the next. The results are over FRACTION_SCALE too.
    __device__ uint2 interpolate_two(uint32_t memory) {
        const Two two = take_two(memory);
        const half2 rests = pair_of(0x08000800 - bits_of(two.fractions));
        const auto mix = [&](int n) {
            return bits_of(__hfma2(twice(rests, n), two.word[n][0],
                                   __hmul2(twice(two.fractions, n), two.word[n][1])));
        };
        return {mix(0), mix(1)};
    }

    // The factors that turn a raw fixed-point fraction f, read as fp16, into (low f, high f).
    __device__ static half2 times(float low, float high) {
        return __floats2half2_rn(low * FRACTION_SCALE, high * FRACTION_SCALE);
    }

private:
    __device__ uint32_t take() {
        const uint32_t taken = position;
        position += step;
        asm("" : "+r"(position)); // or the compiler finds longer ways to the same sums
        return taken;
    }

    __device__ static const half2 *word_at(uint32_t position, uint32_t address) {
#if __CUDA_ARCH__ >= 610
        address = __dp2a_lo(position, unsigned(sizeof(half2)) << 8, address);
#endif
        return static_cast<const half2 *>(__cvta_shared_to_generic(address));
    }
};
