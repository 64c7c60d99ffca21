// The inner loop of the tensor kernel, for both directions.
//
// A warp owns a few octets (eight neighbouring outputs of a row) in 64 slices. On any one line they
// all fall within a narrow window of elements, so that line's share is a small dense product:
//
//     sums[slice][output] += in[slice][16 elements] * hat weights[16 elements][output]
//
// The weights are computed in the registers where mma.m16n8k16 wants them, and serve 64 slices. The
// input comes straight from the L1 cache, a few lines ahead. Warps never wait for one another, and
// a window that is wider than 16 just takes more steps, so any geometry is right.
//
// Thread 4 g + t holds elements 2t, 2t+1, 2t+8 and 2t+9: their input for slices 2g and 2g+1 of each
// 16, and their weights for output g of each octet. It gets those slices' outputs 2t and 2t+1.
#pragma once

#include "2d/staging.cuh"
#include "2d/tensor/bundles.cuh"
#include "2d/tensor/tensor_format.cuh"
#include "ptx/mma.cuh"

constexpr int SLICE_TILES = 4; // products across the 64 slices

// Where a warp's outputs fall on one line.
template <class Terms>
struct __align__(16) Window {
    Terms terms; // whatever the direction needs to find its distances, measured from `words`
    const uint32_t *words;
    int steps;
};

// The elements between `anchor + low` and `anchor + high`, which include the hat's width.
struct Extent {
    int first, steps;
    float anchor; // measured from the first

    __device__ Extent(fixed position, float low, float high, int elements) {
        const int whole = fixed_floor(position);
        const float fraction = fixed_fraction(position);
        first = min(max(whole + __float2int_rd(fraction + low) + 1, 0), elements) & ~1;
        steps = (min(whole + __float2int_rd(fraction + high), elements - 1) - first) / STEP + 1;
        anchor = (whole - first) + fraction;
    }

    template <class Terms>
    __device__ Window<Terms> window(const uint32_t *line, Terms terms) const {
        return {terms, line + first / 2 * TensorFormat::unit_words, steps};
    }
};

// Each warp keeps the windows of the next lines, worked out 32 at a time, a line for each thread.
template <class Tile>
using WindowBuffers = Window<typename Tile::Terms>[2 * WARP];

struct InputFragment {
    uint2 near[SLICE_TILES], far[SLICE_TILES];

    __device__ void load(const uint32_t *window) {
        constexpr int FOUR_UNITS = 4 * TensorFormat::unit_words / 2, SIXTEEN_SLICES = 16 / 2;
        const uint2 *at =
            reinterpret_cast<const uint2 *>(window + lane_t() * TensorFormat::unit_words) +
            lane_g();
#pragma unroll
        for (int tile = 0; tile < SLICE_TILES; ++tile) {
            near[tile] = __ldg(at + tile * SIXTEEN_SLICES);
            far[tile] = __ldg(at + tile * SIXTEEN_SLICES + FOUR_UNITS);
        }
    }
};

// The weights of a thread's four elements. `distance` is from element 2t to output g, and `spacing`
// from one element to the next, both in half widths of the hat.
__device__ inline uint2 even_hats(float distance, float spacing) {
    return {hat_pair(distance, distance - spacing),
            hat_pair(fmaf(-8, spacing, distance), fmaf(-9, spacing, distance))};
}

struct __align__(16) OctetSums {
    float values[SLICE_TILES][4];

    __device__ void add(const InputFragment &in, uint2 weights) {
#pragma unroll
        for (int tile = 0; tile < SLICE_TILES; ++tile)
            multiply_add(values[tile], in.near[tile], in.far[tile], weights);
    }
};

// The sums of all a warp's octets, in local memory rather than in registers.
//
// Tensor cores round their sums toward zero, which over 70,000 lines would cost the third digit. So
// they start afresh every few thousand lines, and their runs are added up here. The loop that
// stores the totals can then index them, and be short enough for the instruction cache.
template <int octets>
struct Totals {
    static constexpr int LONGEST_RUN = 4096;

    __device__ void add(const OctetSums (&run)[octets], bool is_first) {
        if (is_first) {
#pragma unroll
            for (int octet = 0; octet < octets; ++octet)
                of[octet] = run[octet];
            return;
        }
#pragma unroll
        for (int octet = 0; octet < octets; ++octet)
#pragma unroll
            for (int i = 0; i < 4 * SLICE_TILES; ++i)
                of[octet].values[i / 4][i % 4] += run[octet].values[i / 4][i % 4];
    }

    OctetSums of[octets];
};

// Stores a thread's share of one octet. All reads come before any write: `out` may be the addend,
// so the compiler would not overlap them otherwise.
__device__ inline void store_octet(const OctetSums &sums, const span_store &to, const float *peaks,
                                   int group, OutputLine out, int first_column) {
    constexpr int COUNT = 4 * SLICE_TILES;
    const int last_slice = int(to.out.slices) - 1, last_column = int(to.out.columns) - 1;
    const auto slice_of = [=](int i) {
        return group * TensorFormat::lanes + 2 * lane_g() + i / 4 * 16 + i / 2 % 2;
    };
    const auto column_of = [=](int i) { return first_column + 2 * lane_t() + i % 2; };
    float results[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
        const int slice = min(slice_of(i), last_slice); // a branch would make each read wait
        const int column = min(column_of(i), last_column);
        const float sum =
            sums.values[i / 4][i % 4] * unscale_for(peaks[slice]) * out.gain_at(column);
        results[i] = store_result(&to, slice, out.line, column, sum);
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        if (slice_of(i) <= last_slice && out.has(column_of(i)))
            *span_at(&to.out, slice_of(i), out.line, column_of(i)) = results[i];
}

// Adds the lines in `lines` to `sums`. The Tile gives each line's `window`, and an `add` for the
// step that begins `skipped` elements into one.
template <class Tile>
__device__ void sweep_run(const Tile &tile, const Staged &in, int group, int_range lines,
                          WindowBuffers<Tile> &buffers, OctetSums (&sums)[Tile::octets]) {
    using TileWindow = Window<typename Tile::Terms>;
    constexpr int ahead = Tile::lines_ahead;
    const auto line_words = [&](int line) {
        return in.words + in.line_start(group, line) * TensorFormat::unit_words;
    };
    const int count = lines.end - lines.first;
    const auto plan_windows = [&](int first) {
        const int i = first + threadIdx.x % WARP, line = lines.first + i;
        // Past the end the window lies on the zeros after line 0, so the loop needs no tail.
        const TileWindow window =
            i < count
                ? tile.window(line, line_words(line), in.elements)
                : TileWindow{Tile::idle_terms(),
                             line_words(0) + (in.elements + 1) / 2 * TensorFormat::unit_words, 1};

        __syncwarp();
        buffers[i & (2 * WARP - 1)] = window;
        __syncwarp();
    };

    plan_windows(0);
    InputFragment fragments[ahead];
#pragma unroll
    for (int k = 0; k < ahead; ++k)
        fragments[k].load(buffers[k].words);
    for (int first = 0; first < count; first += WARP) {
        plan_windows(first + WARP);
        const int end = min(first + WARP, count);
#pragma unroll 1
        for (int i = first; i < end; i += ahead) {
            const TileWindow *now = &buffers[i & (2 * WARP - 1)],
                             *next = &buffers[(i + ahead) & (2 * WARP - 1)];
#pragma unroll
            for (int k = 0; k < ahead; ++k) {
                const auto terms = now[k].terms;
                const int steps = now[k].steps;
                const uint32_t *next_words = next[k].words;
                tile.add(sums, fragments[k], terms, 0);
#pragma unroll 1
                for (int step = 1; step < steps; ++step) {
                    fragments[k].load(now[k].words + step * (STEP / 2 * TensorFormat::unit_words));
                    tile.add(sums, fragments[k], now[k].terms, step * STEP);
                }
                fragments[k].load(next_words);
            }
        }
    }
}

template <class Tile>
__device__ void sweep(const Tile &tile, const Staged &in, int group, int_range lines,
                      WindowBuffers<Tile> &buffers, Totals<Tile::octets> &totals) {
    int first = lines.first;
    do {
        OctetSums sums[Tile::octets] = {};
        sweep_run(tile, in, group, {first, min(first + totals.LONGEST_RUN, lines.end)}, buffers,
                  sums);
        totals.add(sums, first == lines.first);
        first += totals.LONGEST_RUN;
    } while (first < lines.end);
}
