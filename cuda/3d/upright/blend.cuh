// Forward projection of upright views, and FDK's backprojection, are one gather:
//
//     out[i] += (left * line + right * next line), interpolated at start + i * step
//
// over the planes of the volume or over the views. A warp owns one run of outputs: the rows of a
// detector column, or the voxels above a point. Its threads work out 32 blends at once, in double,
// and drop those that miss; all then apply each in turn, in floats counted from the run's middle.
// Loads are plain and nearly contiguous: four a sample in fp32, and two from pairs of fp16. With
// pairs, the bounds are the rate of instructions and the L2 cache.
#pragma once

#include "3d/coupled.cuh"
#include "device/half_scale.cuh"

// A warp's outputs: thread `lane` has  first + lane + 32 k.
struct Run {
    int first, middle;

    __device__ Run(int index, int length, int outputs)
        : first(index * length), middle(first + (min(length, outputs - first) - 1) / 2) {}

    __device__ int output(int k) const {
        return first + threadIdx.x % WARP + k * WARP;
    }

    // Whether anything within `reach` of the positions  at + (output - middle) step  is on a line.
    __device__ bool meets(double at, float step, float reach, int elements) const {
        const float spread = (middle - first + 1) * fabsf(step) + reach;
        return at > -spread && at < elements + spread;
    }
};

// Puts the items of the threads that have one at the front of `list`, in order, and counts them.
template <class Item>
__device__ int compact(Item (&list)[WARP], const Item &own, bool has_one) {
    const unsigned holders = __ballot_sync(ALL_LANES, has_one);
    __syncwarp();
    if (has_one)
        list[__popc(holders & ((1u << threadIdx.x % WARP) - 1))] = own;
    __syncwarp();
    return __popc(holders);
}

// A Mixer gives a pair of neighbouring elements of a blend. The one that begins at element e is
// read from word e + word_offset, and all that begin off the line are zeros.
struct FloatMixer {
    static constexpr int word_offset = 0;
    using Weights = float2;

    __device__ Weights weights(float left, float right) const {
        return {left, right};
    }

    __device__ static float2 mix(Weights w, const float *left, const float *right) {
        return {fmaf(w.x, __ldg(left), w.y * __ldg(right)),
                fmaf(w.x, __ldg(left + 1), w.y * __ldg(right + 1))};
    }

    __device__ float gain() const {
        return 1;
    }
};

struct PairMixer {
    static constexpr int word_offset = 1;
    using Weights = uint2;

    const float *peak;
    float top_weight;

    __device__ Weights weights(float left, float right) const {
        return {bits_of(__float2half2_rn(quick_divide(left, top_weight))),
                bits_of(__float2half2_rn(quick_divide(right, top_weight)))};
    }

    __device__ static float2 mix(Weights w, const float *left, const float *right) {
        const auto load = [](const float *word) { return pair_of(__float_as_uint(__ldg(word))); };
        return __half22float2(
            __hfma2(pair_of(w.x), load(left), __hmul2(pair_of(w.y), load(right))));
    }

    __device__ float gain() const {
        return top_weight * unscale_for(*peak);
    }
};

template <class Mixer>
struct __align__(16) PlannedBlend {
    typename Mixer::Weights weights;
    float start, step;
    const float *line;
    int index_offset; // from a biased floor to an index along that
};

template <int depth, class Mixer, class BlendAt>
__device__ void add_blends(float (&sums)[depth], const padded &in, Mixer mixer, Run run,
                           BlendAt blend_at, PlannedBlend<Mixer> (&list)[WARP]) {
    const float own_offset = run.output(0) - run.middle;
    for (int first = 0; first < in.planes; first += WARP) {
        const int plane = min(first + int(threadIdx.x % WARP), in.planes - 1);
        const blend how = blend_at(plane);
        const double middle = how.start + run.middle * how.step, whole = floor(middle);
        const bool meets = plane == first + threadIdx.x % WARP && how.line >= -1 &&
                           how.line < in.lines && run.meets(middle, how.step, 1, in.elements);
        const int count =
            compact(list,
                    {mixer.weights(how.left, how.right), float(middle - whole), float(how.step),
                     padded_line(&in, plane, how.line) + Mixer::word_offset - 2,
                     int(whole) + 2 - FLOOR_BIAS},
                    meets);
#pragma unroll 2
        for (int i = 0; i < count; ++i) {
            const PlannedBlend<Mixer> b = list[i];
            const float *next_line = b.line + in.line_stride;

            const float own_start = fmaf(own_offset, b.step, b.start);
#pragma unroll
            for (int k = 0; k < depth; ++k) {
                const Floor at(k == 0 ? own_start : fmaf(k * WARP, b.step, own_start));
                const unsigned e = clamp_taps<2>(at.biased + b.index_offset, in.elements);
                const float2 pair = Mixer::mix(b.weights, b.line + e, next_line + e);
                sums[k] += fmaf(at.fraction, pair.y - pair.x, pair.x);
            }
        }
    }
#pragma unroll
    for (float &sum : sums)
        sum *= mixer.gain();
}

// A block's warps are neighbours both ways, so that they read the same lines.
constexpr int BLEND_COLUMNS = 4, BLEND_ROWS = 2, BLEND_WARPS = BLEND_COLUMNS * BLEND_ROWS;
// On a multiprocessor. More would leave too few registers to keep two blends' loads in flight.
constexpr int BLEND_BLOCKS = 3;

template <int depth, class Mixer>
__global__ __launch_bounds__(BLEND_WARPS *WARP,
                             BLEND_BLOCKS) void blend_planes(BlockGrid grid, padded in, Mixer mixer,
                                                             const sheet *sheets, int count,
                                                             const view_rays *views,
                                                             beam_shape beam, span_store store) {
    __shared__ PlannedBlend<Mixer> lists[BLEND_WARPS][WARP];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, index = block.row * BLEND_ROWS + warp / BLEND_COLUMNS,
              column = block.column * BLEND_COLUMNS + warp % BLEND_COLUMNS;
    if (index >= count || sheet_clamp(&sheets[index], column) != column)
        return;
    const sheet &own = sheets[index];
    const Run run(block.group, depth * WARP, int(store.out.slices));
    const sheet_column rays = sheet_column_at(&own, column);
    float sums[depth] = {};
    add_blends(
        sums, in, mixer, run, [&](int plane) { return blend_of_plane(&own, &rays, plane); },
        lists[warp]);
#pragma unroll
    for (int k = 0; k < depth; ++k)
        if (const int row = run.output(k); row < store.out.slices)
            store_put(&store, row, own.view, column,
                      sums[k] * ray_step_length(
                                    &beam, ray_direction(&views[own.view], &beam, row, column)));
}

// The views as [field][view], so that a warp reads 32 of them in a few cache lines.
struct ViewFields {
    static constexpr int FIELDS = sizeof(view_rays) / sizeof(double);

    const double *values;
    int views;

    __device__ view_rays operator[](int view) const {
        double fields[FIELDS];
#pragma unroll
        for (int field = 0; field < FIELDS; ++field)
            fields[field] = values[int64_t(field) * views + view];
        view_rays rays;
        memcpy(&rays, fields, sizeof rays);
        return rays;
    }
};

template <int depth, class Mixer>
__global__ __launch_bounds__(BLEND_WARPS *WARP,
                             BLEND_BLOCKS) void blend_views(BlockGrid grid, padded in, Mixer mixer,
                                                            ViewFields views, span_store store) {
    __shared__ PlannedBlend<Mixer> lists[BLEND_WARPS][WARP];
    const BlockGrid::Place block = grid.place();
    const int warp = threadIdx.x / WARP, y = block.row * BLEND_ROWS + warp / BLEND_COLUMNS,
              x = block.column * BLEND_COLUMNS + warp % BLEND_COLUMNS;
    if (y >= store.out.lines || x >= store.out.columns)
        return;
    const Run run(block.group, depth * WARP, int(store.out.slices));
    float sums[depth] = {};
    add_blends(
        sums, in, mixer, run,
        [&](int view) {
            const view_rays rays = views[view];
            return blend_of_view(&rays, x, y);
        },
        lists[warp]);
#pragma unroll
    for (int k = 0; k < depth; ++k)
        if (const int z = run.output(k); z < store.out.slices)
            store_put(&store, z, y, x, sums[k]);
}
