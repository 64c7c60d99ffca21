// The loop of strips.cuh's kernels. A block copies a few patches to one end of its shared memory,
// while it adds up those at the other.
//
// A warp's threads are at the same height of neighbouring runs, so most of them read the same few
// words, and a patch is laid out so that those lie in different banks. The bound is the rate of
// instructions, a third of which are fp16 ones at half speed.
#pragma once

#include "3d/upright/stepper.cuh"
#include "3d/upright/strips.cuh"
#include "device/store.cuh"

extern __shared__ __align__(16) uint32_t patch_memory[];

constexpr int STRIP_ROW_BYTES = STRIP_LINES * sizeof(uint32_t), STRIP_BATCH = STRIP_THREADS / 2;

// Where a thread's run meets a patch, counted from that one's first word and element; or while that
// is planned, from any whole ones.
struct RunPlace {
    float word, weight;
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

// The part of a plane that a block reads. It may reach past the elements, where it holds zeros.
struct __align__(16) StripPatch {
    int first_strip, first_element;
    short strips;   // none if the block misses the plane
    short quarters; // of the runs: a bit for each that may meet an element
    int height;

    // Around runs of this many outputs, whose places are counted from a whole line and element.
    __device__ static StripPatch around(const Strips &in, int line, int element, RunExtent runs,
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
            const int low =
                          element + __float2int_rd(fminf(at(runs.low.y, runs.low.z, quarter),
                                                         at(runs.low.y, runs.low.z, quarter + 1)) -
                                                   SLACK),
                      high = element +
                             __float2int_rd(fmaxf(at(runs.high.y, runs.high.z, quarter),
                                                  at(runs.high.y, runs.high.z, quarter + 1)) +
                                            SLACK) +
                             2;
            if (quarter * RUN / 4 < outputs && high > 0 && low < in.elements) {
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
    static double most_bytes(double lines, double elements) {
        return (floor((lines + 0.1) / STRIP_LINES) + 2) * (floor(elements + 0.1) + 7) *
               STRIP_ROW_BYTES;
    }

    __device__ int bytes() const {
        return strips * height * STRIP_ROW_BYTES;
    }

    // A warp starts the copy.
    __device__ void copy(const Strips &in, int plane, uint32_t to) const {
        constexpr int IN_ROW = STRIP_LINES / COPIED_WORDS, SWEEP = WARP / IN_ROW, AT_ONCE = 3;
        const int lane = threadIdx.x % WARP, word = lane % IN_ROW * COPIED_WORDS;
#pragma unroll 1
        for (int row = lane / IN_ROW; row < height; row += AT_ONCE * SWEEP) {
            const uint32_t *from = in.at(plane, first_strip, first_element + row) + word;
            uint32_t own = to + (row * STRIP_LINES + word) * sizeof *from;
#pragma unroll 1
            for (int strip = 0; strip < strips; ++strip) {
#pragma unroll
                for (int k = 0; k < AT_ONCE * SWEEP; k += SWEEP)
                    if (row + k < height)
                        copy_or_zero(own + k * STRIP_ROW_BYTES, from + k * STRIP_LINES,
                                     unsigned(first_element + row + k) < unsigned(in.elements));
                own += height * STRIP_ROW_BYTES;
                from += in.elements * STRIP_LINES;
            }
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

using RunSums = float[RUN / 4][4];

template <int variant>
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
    const float right = at.weight * word.fraction;
    const half2 across = __floats2half2_rn(at.weight - right, right), scale = fraction_times(1, 1);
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
    // Up to one element apart, two outputs lie among three words.
    if (variant && __all_sync(ALL_LANES, at.step >= 0 && at.step <= 1)) {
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

// Adds every plane to a thread's sums. For each batch of planes, all threads call
// `runs.begin(first plane)`, and one for each plane `runs.patch(in, i)`. Then
// `runs.place(i, patch)` gives a thread's RunPlace.
template <int variant, class Runs>
__device__ void sweep_strips(RunSums &sums, Runs &runs, const Strips &in, int room) {
    constexpr int WARPS = STRIP_THREADS / WARP, LONGEST_SUM = 1024;
    __shared__ PatchList list;
    const uint32_t memory = shared_address(patch_memory);
    const int warp = from_lane(threadIdx.x / WARP, 0);
    volatile RunSums totals;
    LongSums<RUN / 4> long_sums(totals);
#pragma unroll 1
    for (int first = 0; first < in.planes; first += STRIP_BATCH) {
        if (first > 0 && first % LONGEST_SUM == 0)
            long_sums.set_aside(sums);
        __syncthreads();
        runs.begin(first);
        if (const int i = threadIdx.x; i < STRIP_BATCH)
            list.patches[i] = first + i < in.planes ? runs.patch(in, i) : StripPatch{};
        __syncthreads();
        if (warp == 0)
            list.add_up_bytes();
        int_range ready = {};
        int ready_bytes = 0;
#pragma unroll 1
        for (bool is_low = true; ready.first < STRIP_BATCH; is_low = !is_low) {
            await_copies();
            __syncthreads();
            const int_range next = list.fitting(ready.end, room / 2, room - ready_bytes);
            if (next.end == ready.first) // the host's bound is wrong; an error beats a hang
                __trap();
            const int next_bytes = list.bytes(next);
#pragma unroll 1
            for (int i = next.first + (warp - next.first & WARPS - 1); i < next.end; i += WARPS)
                list.patches[i].copy(in, first + i,
                                     memory + (is_low ? room - next_bytes : 0) +
                                         list.bytes({next.first, i}));
            uint32_t at = memory + (is_low ? 0 : room - ready_bytes);
#pragma unroll 1
            for (int i = ready.first; i < ready.end && ready_bytes > 0; ++i) {
                const StripPatch patch = list.patches[i];
                if (patch.strips > 0)
                    add_run<variant>(sums, patch, at, runs.place(i, patch));
                at += patch.bytes();
            }
            ready = next;
            ready_bytes = next_bytes;
        }
    }
    long_sums.take_back(sums);
}

// Stores a run from `slice` on. `factor(k)` is what a sum still lacks.
template <class Factor>
__device__ void store_run(const RunSums &sums, const span_store &store, int slice, int line,
                          int column, Factor factor) {
    constexpr int AT_ONCE = 16;
#pragma unroll
    for (int first = 0; first < RUN; first += AT_ONCE)
        store_above<AT_ONCE>(
            store, slice, line, column, [=](int k) { return first + k; },
            [&](int k) { return sums[(first + k) / 4][k % 4] * factor(first + k); });
}

// Half of the usual scale, so that the difference of two values cannot overflow.
__device__ inline float strip_scale_for(float peak) {
    return scale_for(peak) / 2;
}

__device__ inline float strip_unscale_for(float peak) {
    return 2 * unscale_for(peak);
}
