// The parts of the planes that a block of strips.cuh reads, and their way into shared memory.
#pragma once

#include "3d/upright/stepper.cuh"
#include "3d/upright/strips.cuh"
#include "ptx/mbarrier.cuh"

constexpr int STRIP_ROW_BYTES = STRIP_LINES * sizeof(uint32_t), STRIP_BATCH = STRIP_THREADS / 2;

constexpr int ZERO_BYTES = 1024;
__device__ const uint4 ZEROS[ZERO_BYTES / sizeof(uint4)] = {};

__device__ inline void copy_zeros(Mbarrier &landed, uint32_t to, int bytes) {
#pragma unroll 1
    for (int done = 0; done < bytes; done += ZERO_BYTES)
        copy_in_bulk(landed, to + done, ZEROS, min(bytes - done, ZERO_BYTES));
}

// Where a thread's run meets a patch, counted from that one's first word and slice; or while that
// is planned, from any whole ones.
struct RunPlace {
    float word;
    float middle, step; // of its outputs
};

// The range of some runs' words, and of the heights of their two ends.
struct RunExtent {
    float3 low = {INFINITY, INFINITY, INFINITY}, high = {-INFINITY, -INFINITY, -INFINITY};

    __device__ void add(RunPlace at) {
        const float first = fmaf(-RUN / 2, at.step, at.middle),
                    last = fmaf(RUN / 2, at.step, at.middle);
        low = {fminf(low.x, at.word), fminf(low.y, first), fminf(low.z, last)};
        high = {fmaxf(high.x, at.word), fmaxf(high.y, first), fmaxf(high.z, last)};
    }
};

// The part of a plane that a block reads. It may reach past the slices, where it holds zeros.
struct __align__(16) StripPatch {
    int first_strip, first_slice;
    short strips;   // none if the block misses the plane
    short quarters; // of the runs: a bit for each that may meet a slice
    int height;

    // Around runs of this many outputs, whose places are counted from a whole line and slice.
    __device__ static StripPatch around(const Strips &in, int line, int slice, RunExtent runs,
                                        int outputs) {
        constexpr float SLACK = 0.01f; // for the rounding of floats and of fixed point
        if (!(runs.low.x <= runs.high.x))
            return {};
        const int first_word = max(line + 1 + __float2int_rd(runs.low.x - SLACK), 0),
                  last_word = min(line + 1 + __float2int_rd(runs.high.x + SLACK),
                                  in.strips * STRIP_LINES - 1);
        int quarters = 0, bottom = INT32_MAX, top = INT32_MIN;
#pragma unroll
        for (int quarter = 0; quarter < 4; ++quarter) {
            const auto at = [](float first, float last, int quarters) {
                return fmaf(quarters / 4.f, last - first, first);
            };
            const int low = slice + __float2int_rd(fminf(at(runs.low.y, runs.low.z, quarter),
                                                         at(runs.low.y, runs.low.z, quarter + 1)) -
                                                   SLACK),
                      high = slice +
                             __float2int_rd(fmaxf(at(runs.high.y, runs.high.z, quarter),
                                                  at(runs.high.y, runs.high.z, quarter + 1)) +
                                            SLACK) +
                             2;
            if (quarter * RUN / 4 < outputs && high > 0 && low < in.slices) {
                quarters |= 1 << quarter;
                bottom = min(bottom, low);
                top = max(top, high);
            }
        }
        if (first_word > last_word || !quarters)
            return {};
        // Twice an odd height puts neighbouring strips half of the banks apart.
        return {first_word / STRIP_LINES, bottom,
                short(last_word / STRIP_LINES - first_word / STRIP_LINES + 1), short(quarters),
                (top - bottom + 2) / 4 * 4 + 2};
    }

    // The most that `around` takes for positions that lie this far apart.
    static double most_bytes(double lines, double slices) {
        return (floor((lines + 0.1) / STRIP_LINES) + 2) * (floor(slices + 0.1) + 7) *
               STRIP_ROW_BYTES;
    }

    __device__ int bytes() const {
        return strips * height * STRIP_ROW_BYTES;
    }

    // A warp starts the copy, which `landed` then waits for.
    __device__ void copy(const Strips &in, int plane, uint32_t to, Mbarrier &landed) const {
        const int lane = threadIdx.x % WARP;
        const int first = max(-first_slice, 0), end = min(in.slices - first_slice, height);
        for (int strip = lane; strip < strips; strip += WARP) {
            const uint32_t own = to + strip * height * STRIP_ROW_BYTES;
            copy_zeros(landed, own, first * STRIP_ROW_BYTES);
            copy_in_bulk(landed, own + first * STRIP_ROW_BYTES,
                         in.at(plane, first_strip + strip, first_slice + first),
                         (end - first) * STRIP_ROW_BYTES);
            copy_zeros(landed, own + end * STRIP_ROW_BYTES, (height - end) * STRIP_ROW_BYTES);
        }
    }
};

// The patches of a batch of planes.
struct PatchList {
    StripPatch patches[STRIP_BATCH];
    int bytes_before[STRIP_BATCH + 1];

    // One warp does this.
    __device__ void add_up_bytes() {
        const int lane = threadIdx.x % WARP;
        if (lane == 0)
            bytes_before[0] = 0;
#pragma unroll 1
        for (int i = lane, before = 0; i < STRIP_BATCH; i += WARP) {
            int sum = patches[i].bytes();
            for (int apart = 1; apart < WARP; apart *= 2)
                if (const int lower = __shfl_up_sync(ALL_LANES, sum, apart); lane >= apart)
                    sum += lower;
            bytes_before[i + 1] = before + sum;
            before += from_lane(sum, WARP - 1);
        }
    }

    __device__ int bytes(int_range some) const {
        return bytes_before[some.end] - bytes_before[some.first];
    }

    // As many from `first` on as fit into `usual` bytes, or else one if that fits into `most`.
    __device__ int_range fitting(int first, int usual, int most) const {
        const int end = first + 1 + threadIdx.x % WARP;
        const bool fits = end <= STRIP_BATCH &&
                          bytes({first, end}) <= (end == first + 1 ? most : min(usual, most));
        return {first, first + __popc(__ballot_sync(ALL_LANES, fits))};
    }
};
