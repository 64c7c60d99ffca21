// A brick's patches pass through staging buffers. Its warps take turns to fill them, and wait for
// one another only when one is a whole patch ahead.
#pragma once

#include "3d/upright/patch.cuh"
#include "ptx/mbarrier.cuh"

// A block plans this many patches at once.
constexpr int PATCH_BATCH = 128, MOST_SLOTS = 4;

// A warp starts the copy of a whole patch.
__device__ inline void start_copy(PatchSource from, const BrickPass &pass, int first_word) {
    constexpr int SHARERS = 16, SWEEP = SHARERS * COPIED_WORDS, AT_ONCE = 3; // on one column
#pragma unroll 1
    for (int w = threadIdx.x % SHARERS * COPIED_WORDS; w < from.words; w += AT_ONCE * SWEEP) {
        int c = threadIdx.x % WARP / SHARERS;
        uint32_t to = shared_address(brick_memory + first_word + c * pass.room.stride + w);
        const float *words = from.view + (from.first_word + w);
#pragma unroll 1
        for (; c < from.columns; c += WARP / SHARERS) {
            // The border's columns stand for all those off the detector.
            const float *column = words + min(max(from.first_column + c, -1), pass.in.lines + 1) *
                                              int64_t(int(pass.in.line_stride));
            asm("" : "+l"(column)); // or the compiler works it out again for each copy
#pragma unroll
            for (int k = 0; k < AT_ONCE * SWEEP; k += SWEEP)
                if (w + k < from.words)
                    copy_or_zero(to + k * sizeof *words, column + k,
                                 unsigned(from.first_word + w + k) <= unsigned(pass.in.elements));
            to += WARP / SHARERS * pass.room.stride * sizeof *words;
        }
    }
}

struct PatchBuffers {
    Patch patches[PATCH_BATCH];
    MbarrierCycle<MOST_SLOTS> filled, emptied;

    __device__ void init() {
        filled.init(WARP);
        emptied.init(BRICK_THREADS);
    }
};

// For each index in `range`, calls `add(patch, its address)` with the patch that `plan(index)`
// gives, which adds to `sums`. `passed` counts the patches that have been through the buffers.
template <int octets, class Plan, class Add>
__device__ void add_patches(BrickSums<octets> &sums, const BrickPass &pass, PatchBuffers &buffers,
                            int &passed, int_range range, Plan plan, Add add) {
    constexpr int LONGEST_SUM = 4 * PATCH_BATCH;
    const int slots = pass.room.slots, slot_words = pass.room.columns * pass.room.stride;
    volatile BrickSums<octets> totals;
    LongSums<octets> long_sums(totals);
#pragma unroll 1
    for (int first = range.first; first < range.end; first += PATCH_BATCH) {
        const int count = min(PATCH_BATCH, range.end - first);
        if (first > range.first && (first - range.first) % LONGEST_SUM == 0)
            long_sums.set_aside(sums);
        __syncthreads();
        if (threadIdx.x < count)
            buffers.patches[threadIdx.x] = plan(first + threadIdx.x);
        if (!__syncthreads_or(threadIdx.x < count &&
                              buffers.patches[threadIdx.x].source.columns > 0))
            continue;
        int own_next = threadIdx.x / WARP;
        const auto fill_own = [&] {
            const int turn = passed + own_next;
            buffers.emptied.await(turn - slots);
            start_copy(buffers.patches[own_next].source, pass, (turn & slots - 1) * slot_words);
            buffers.filled[turn].arrive_after_copies();
            own_next += BRICK_THREADS / WARP;
        };
        if (own_next < min(slots / 2, count))
            fill_own();
#pragma unroll 1
        for (int i = 0; i < count; ++i) {
            if (own_next == i + slots / 2 && own_next < count)
                fill_own();
            const int turn = passed + i;
            const Patch patch = buffers.patches[i];
            buffers.filled.await(turn);
            if (patch.source.columns > 0)
                add(patch, shared_address(brick_memory + (turn & slots - 1) * slot_words));
            buffers.emptied[turn].arrive();
        }
        passed += count;
    }
    long_sums.take_back(sums);
}
