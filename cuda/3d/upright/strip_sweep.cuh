// The loop of strips.cuh's kernel. A few patches at a time lie at one end of a block's shared
// memory, and the next few at the other. The last warp to finish with some starts the copy that
// takes their place, so no warp waits for another unless it is a whole turn ahead.
//
// A warp's threads are at the same height of neighbouring runs, so most of them read the same few
// words, and a patch is laid out so that those lie in different banks. The bound is the rate of
// instructions.
#pragma once

#include "3d/upright/strip_patch.cuh"

extern __shared__ __align__(16) uint32_t patch_memory[];

using RunSums = float[RUN / 4][4];

__device__ inline void add_run(RunSums &sums, const StripPatch &patch, uint32_t memory,
                               RunPlace at) {
    const bool is_inside = at.word >= 0 && at.word < patch.strips * STRIP_LINES;
    if (!__any_sync(ALL_LANES, is_inside))
        return;
    if (!is_inside)
        at = {};
    const Floor word(at.word);
    const unsigned index = word.biased - FLOOR_BIAS;
    const uint32_t column = memory + index / STRIP_LINES * patch.height * STRIP_ROW_BYTES +
                            index % STRIP_LINES * sizeof(uint32_t);

    const half2 across = __floats2half2_rn(is_inside - word.fraction, word.fraction),
                scale = fraction_times(1, 1);
    // A product adds the two halves of each word, and widens them. These ones keep the threads'
    // sums apart.
    const uint32_t ones = bits_of(__float2half2_rn(1));
    const uint2 to_own = {lane_g() == 2 * lane_t() ? ones : 0,
                          lane_g() == 2 * lane_t() + 1 ? ones : 0};
    const auto weighed = [&](half2 pair) { return bits_of(__hmul2(across, pair)); };

    const auto for_quarters = [&](FixedPointStepper first, int steps, auto add_four) {
#pragma unroll
        for (int quarter = 0; quarter < 4; ++quarter) {
            if (!(patch.quarters & 1 << quarter))
                continue;
            FixedPointStepper own = first.after(quarter * steps);
#pragma unroll
            for (int k = 0; k < RUN / 16; ++k) {
                const uint4 four = add_four(own);
                multiply_add(sums[quarter * RUN / 16 + k], {four.x, four.z}, {four.y, four.w},
                             to_own);
            }
        }
    };
    // Up to one slice apart, two outputs lie among three words.
    if (__all_sync(ALL_LANES, at.step >= 0 && at.step <= 1)) {
        const half2 step = __float2half2_rn(at.step), one = __float2half2_rn(1);
        return for_quarters(
            FixedPointStepper::from_middle(at.middle, 2 * at.step, RUN / 4), RUN / 8,
            [&](FixedPointStepper &pairs) {
                const uint32_t first = pairs.take(), second = pairs.take();
                const half2 rests = __hfma2(fractions_of(first, second), __hneg2(scale), one),
                            below = positive_part(rests, one, __hneg2(step)),
                            above = positive_part(rests, __hneg2(one), step);
                const auto two = [&](uint32_t position, int n) {
                    const half2 *w = words_at(position, STRIP_ROW_BYTES, column);
                    const half2 middle = w[STRIP_LINES], down = __hsub2(w[0], middle),
                                up = __hsub2(w[2 * STRIP_LINES], middle);
                    return uint2{weighed(__hfma2(twice(rests, n), down, middle)),
                                 weighed(__hfma2(twice(above, n), up,
                                                 __hfma2(twice(below, n), down, middle)))};
                };
                const uint2 lower = two(first, 0), upper = two(second, 1);
                return uint4{lower.x, lower.y, upper.x, upper.y};
            });
    }
    for_quarters(FixedPointStepper::from_middle(at.middle, at.step, RUN / 2), RUN / 4,
                 [&](FixedPointStepper &outputs) {
                     const auto two = [&] {
                         const uint32_t first = outputs.take(), second = outputs.take();
                         const half2 fractions = __hmul2(fractions_of(first, second), scale);
                         const auto sample = [&](uint32_t position, int n) {
                             const half2 *w = words_at(position, STRIP_ROW_BYTES, column);
                             return weighed(
                                 __hfma2(twice(fractions, n), __hsub2(w[STRIP_LINES], w[0]), w[0]));
                         };
                         return uint2{sample(first, 0), sample(second, 1)};
                     };
                     const uint2 lower = two(), upper = two();
                     return uint4{lower.x, lower.y, upper.x, upper.y};
                 });
}

// The patches of one turn, and where they lie.
struct Turn {
    int_range patches;
    int offset, bytes;

    // The one after this, at the other end. It is empty if its first patch must wait for the room.
    __device__ Turn next(const PatchList &list, int room, int number) const {
        const int_range some = list.fitting(patches.end, room / 2, room - bytes);
        if (some.end == patches.first &&
            some.end < STRIP_BATCH) // the host's bound is wrong; an error beats a hang
            __trap();
        return {some, number % 2 ? room - list.bytes(some) : 0, list.bytes(some)};
    }
};

// Adds every plane to a thread's sums. For each batch of planes, all threads call
// `runs.begin(first plane)`, and one for each plane `runs.patch(in, i)`. Then
// `runs.place(i, patch)` gives a thread's RunPlace.
template <class Runs>
__device__ void sweep_strips(RunSums &sums, Runs &runs, const Strips &in, int room) {
    constexpr int WARPS = STRIP_THREADS / WARP, LONGEST_SUM = 1024;
    __shared__ PatchList list;
    __shared__ MbarrierCycle<2> filled, emptied;
    __shared__ unsigned finished[2];
    filled.init(WARP);
    emptied.init(STRIP_THREADS);
    if (threadIdx.x < 2)
        finished[threadIdx.x] = 0;
    const uint32_t memory = shared_address(patch_memory);
    volatile RunSums totals;
    LongSums<RUN / 4> long_sums(totals);
    int number = 0; // of the turn
#pragma unroll 1
    for (int first = 0; first < in.planes; first += STRIP_BATCH) {
        if (first > 0 && first % LONGEST_SUM == 0)
            long_sums.set_aside(sums);
        __syncthreads();
        runs.begin(first);
        if (const int i = threadIdx.x; i < STRIP_BATCH)
            list.patches[i] = first + i < in.planes ? runs.patch(in, i) : StripPatch{};
        __syncthreads();
        if (threadIdx.x < WARP)
            list.add_up_bytes();
        __syncthreads();
        const auto fill = [&](const Turn &turn, int its_number) {
            if (turn.patches.first == STRIP_BATCH)
                return;
#pragma unroll 1
            for (int i = turn.patches.first; i < turn.patches.end; ++i)
                list.patches[i].copy(in, first + i,
                                     memory + turn.offset + list.bytes({turn.patches.first, i}),
                                     filled[its_number]);
            filled[its_number].arrive_after_copies();
        };
        Turn now = Turn{}.next(list, room, number), coming = now.next(list, room, number + 1);
        if (const int warp = from_lane(threadIdx.x / WARP, 0); warp < 2)
            fill(warp ? coming : now, number + warp);
#pragma unroll 1
        for (; now.patches.first < STRIP_BATCH; ++number) {
            filled.await(number);
            uint32_t at = memory + now.offset;
#pragma unroll 1
            for (int i = now.patches.first; i < now.patches.end && now.bytes > 0; ++i) {
                const StripPatch patch = list.patches[i];
                if (patch.strips > 0)
                    add_run(sums, patch, at, runs.place(i, patch));
                at += patch.bytes();
            }
            emptied[number].arrive();
            now = coming;
            coming = now.next(list, room, number + 2);
            if (__any_sync(ALL_LANES,
                           threadIdx.x % WARP == 0 &&
                               atomicInc(&finished[number % 2], WARPS - 1) == WARPS - 1)) {
                emptied.await(number);
                fill(coming, number + 2);
            }
        }
    }
    long_sums.take_back(sums);
}

// Half of the usual scale, so that the difference of two values cannot overflow.
__device__ inline float strip_scale_for(float peak) {
    return scale_for(peak) / 2;
}
