// The inner loop of the tensor kernel, for both directions.
//
// A warp owns a few octets (eight neighbouring outputs of a row) in 64 slices. On any one line they
// all fall within a narrow window of elements, so that line's share is a small dense product:
//
//     sums[output][slice] += hat weights[output][16 elements] * in[16 elements][slice]
//
// The weights are computed in the registers where mma.m16n8k16 wants them, and serve 64 slices. The
// input comes straight from the L1 cache, a few lines ahead. Warps never wait for one another, and
// a window that is wider than 16 just takes more steps, so any geometry is right.
//
// In a fragment, thread 4 g + t has output g of each octet; elements 2t, 2t+1, 2t+8 and 2t+9; input
// slices 4g..4g+3 and the same plus 32; and the sums of slices 8t..8t+7 and the same plus 32.
#pragma once

#include "2d/staging.cuh"
#include "2d/tensor_format.cuh"

constexpr int OCTET = 8;
constexpr int STEP = 16;       // elements in one product
constexpr int SLICE_TILES = 8; // products across the 64 slices

__device__ inline int lane_g() {
    return threadIdx.x % WARP / 4;
}

__device__ inline int lane_t() {
    return threadIdx.x % 4;
}

// Where a warp's outputs fall on one line.
struct __align__(16) Window {
    float4 terms;  // whatever the direction needs to find its distances, measured from `first`
    uint32_t unit; // the first, counted from the start of the group
    int steps;
};

// The elements to read for positions from `low` to `high`, with the hat's width included.
struct Extent {
    int first, steps;

    __device__ Extent(fixed low, fixed high, int elements) {
        first = min(max(fixed_floor(low) + 1, 0), elements) & ~1;
        steps = (min(fixed_floor(high), elements - 1) - first) / STEP + 1;
    }

    __device__ float offset(fixed position) const {
        return fixed_to_float(position - (fixed(first) << 32));
    }
};

// Each warp keeps the windows of the next lines, worked out 32 at a time, a line for each thread.
using WindowRing = Window[2 * WARP];

struct InputFragment {
    uint4 near[2], far[2];

    __device__ void load(const uint32_t *group, uint32_t first_unit) {
        const uint32_t unit = first_unit + lane_t();
        const uint4 *at = reinterpret_cast<const uint4 *>(
            group + size_t(unit) * TensorFormat::lanes + TensorFormat::slot(unit, 4 * lane_g()));
        constexpr int HALF_UNIT = TensorFormat::lanes / 8, FOUR_UNITS = TensorFormat::lanes;
        for (int half = 0; half < 2; ++half) {
            near[half] = __ldg(at + half * HALF_UNIT);
            far[half] = __ldg(at + half * HALF_UNIT + FOUR_UNITS);
        }
    }
};

__device__ inline uint32_t word(const uint4 &words, int i) {
    return i == 0 ? words.x : i == 1 ? words.y : i == 2 ? words.z : words.w;
}

// max(0, 1 - |d|) for two distances. They are rounded to fp16 only now, when small ones are
// precise.
__device__ inline uint32_t hat_pair(float first, float second) {
    const half2 one = __float2half2_rn(1);
#if __CUDA_ARCH__ >= 800
    return bits_of(__hfma2_relu(__habs2(__floats2half2_rn(first, second)), __hneg2(one), one));
#else
    return bits_of(one); // never run: the kernel declines older cards
#endif
}

__device__ inline void multiply_add(float (&sums)[4], const uint32_t (&weights)[4], uint32_t near,
                                    uint32_t far) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(near), "r"(far));
#endif
}

template <int octets>
struct TileSums {
    float values[octets / 2][SLICE_TILES][4] = {};

    // `distance(octet)` is from element 2t to the thread's output, in half widths of the hat, and
    // `spacing` is one element in the same measure.
    template <class Distance>
    __device__ void add(const InputFragment &in, Distance distance, float spacing) {
#pragma unroll
        for (int m = 0; m < octets / 2; ++m) {
            uint32_t weights[4];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const float d = distance(2 * m + i % 2);
                weights[i] = i < 2 ? hat_pair(d, d - spacing)
                                   : hat_pair(fmaf(-8, spacing, d), fmaf(-9, spacing, d));
            }
#pragma unroll
            for (int n = 0; n < SLICE_TILES; ++n)
                multiply_add(values[m][n], weights, word(in.near[n / 4], n % 4),
                             word(in.far[n / 4], n % 4));
        }
    }

    // Stores the thread's output of one octet. All reads come before any write: `out` may be the
    // addend, so the compiler could not overlap them otherwise.
    __device__ void store(int octet, const span_store &to, const float *peaks, int group,
                          OutputLine out, int column) {
        constexpr int COUNT = 2 * SLICE_TILES;
        const auto slice_of = [=](int i) {
            return group * TensorFormat::lanes + 8 * lane_t() + i % 8 + i / 8 * 32;
        };
        float results[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const int slice = min(slice_of(i), int(to.out.slices) - 1);
            const float sum = values[octet / 2][i % 4 + i / 8 * 4][octet % 2 * 2 + i / 4 % 2];
            results[i] = store_result(&to, slice, out.line, column,
                                      sum * unscale_for(peaks[slice]) * out.gain);
        }
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            if (slice_of(i) < to.out.slices)
                *span_at(&to.out, slice_of(i), out.line, column) = results[i];
    }
};

// Adds the lines in `lines` to `sums`. The Tile gives `window(line)`, and `add(sums, in, terms,
// skipped)` for the step that begins `skipped` elements into a window.
template <int ahead, class Tile, class Sums>
__device__ void sweep(const Tile &tile, const Staged &in, int group, LineRange lines,
                      WindowRing &ring, Sums &sums) {
    const uint32_t *words = in.words + in.line_start(group, 0) * TensorFormat::lanes;
    const int count = lines.end - lines.first;
    const auto plan_windows = [&](int first) {
        const int i = first + threadIdx.x % WARP;
        // Past the end the window lies on the zeros after line 0, so the loop needs no tail.
        Window window = {{}, uint32_t(in.elements + 1) / 2, 1};
        if (i < count)
            window = tile.window(in, lines.first + i);
        __syncwarp();
        ring[i % (2 * WARP)] = window;
        __syncwarp();
    };

    plan_windows(0);
    InputFragment fragments[ahead];
#pragma unroll
    for (int k = 0; k < ahead; ++k)
        fragments[k].load(words, ring[k].unit);
    for (int i = 0; i < count; i += ahead) {
        if (i % WARP == 0)
            plan_windows(i + WARP);
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            const Window window = ring[(i + k) & (2 * WARP - 1)];
            const uint32_t next_unit = ring[(i + k + ahead) & (2 * WARP - 1)].unit;
            tile.add(sums, fragments[k], window.terms, 0);
#pragma unroll 1
            for (int step = 1; step < window.steps; ++step) {
                fragments[k].load(words, window.unit + step * STEP / 2);
                tile.add(sums, fragments[k], window.terms, step * STEP);
            }
            fragments[k].load(words, next_unit);
        }
    }
}
