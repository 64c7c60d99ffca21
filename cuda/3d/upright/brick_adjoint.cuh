// The transpose of Joseph's model for one brick. A warp owns the lines of one plane. It resamples
// each column that crosses them onto its slices, as spread.cuh does, and a product shares that
// among the lines:
//
//     sums[line][slice] += hat(line - where the column crosses) * taps[column][slice]
//
// The bound is the rate of instructions.
#pragma once

#include "3d/upright/brick_store.cuh"
#include "3d/upright/patch_buffers.cuh"
#include "3d/upright/stepper.cuh"

// Where one column's rays cross a plane.
struct ColumnCrossing {
    FixedPointStepper slices; // at the first of each octet, in words of brick_memory
    half2 sharpness;          // of the hat along the rows
    float line;
};

// One column's rays, as a thread's slices see them: one in each octet. A narrow hat is at most two
// rows wide. Of a wider one, this takes the two rows on each side that come after the `skipped`
// nearest.
template <bool wide>
struct ColumnTaps {
    FixedPointStepper slices;
    uint2 shares; // of lines g and g + 8
    half2 slope, below, above;

    // From another lane's crossing.
    __device__ ColumnTaps(const ColumnCrossing &own, int lane, int skipped)
        : slices(octets_of_lane(own.slices, lane)) {
        const half2 sharpness = from_lane(own.sharpness, lane), one = __float2half2_rn(1);
        const auto hats_at = [&](float low, float high) {
            return __hfma2(sharpness, __floats2half2_rn(-low, -high), one);
        };
        slope = __hmul2(sharpness, fraction_times(wide ? 1 : -1, 1));
        below = hats_at(skipped + 1, skipped);
        above = wide ? hats_at(skipped + 1, skipped + 2) : hats_at(0, 1);
        const float apart = from_lane(own.line, lane) - lane_g();
        const auto share = [](float lines) { // rounded only once, as going forward
            return bits_of(__float2half2_rn(__saturatef(1 - fabsf(lines))));
        };
        shares = {share(apart), share(apart - 8)};
    }

    // Two halves whose sum is the slice's.
    __device__ uint32_t at(uint32_t position, half2 fraction, uint32_t memory, int skipped) const {
        const half2 *word = words_at(position, sizeof(half2), memory);
        const half2 upper =
            __hmul2(positive_part(fraction, slope, above), word[wide ? 1 + skipped : 0]);
        return bits_of(wide ? __hfma2(positive_part(fraction, __hneg2(slope), below),
                                      word[-1 - skipped], upper)
                            : upper);
    }
};

// Adds the columns of the first `count` lanes, eight at a time, and the last few as four: thread
// 4 g + t has columns t and t + 4, and slice g of each octet.
template <bool wide, int octets>
__device__ void add_columns(BrickSums<octets> &sums, const ColumnCrossing &own, uint32_t memory,
                            int count, int skipped = 0) {
    int done = 0;
#pragma unroll 1
    for (; done + 4 < count; done += 8) {
        ColumnTaps<wide> near(own, done + lane_t(), skipped),
            far(own, done + 4 + lane_t(), skipped);
#pragma unroll
        for (int k = 0; k < octets; ++k) {
            const uint32_t first = near.slices.take(), second = far.slices.take();
            const half2 fractions = fractions_of(first, second);
            multiply_add(sums[k], near.shares, far.shares,
                         {near.at(first, twice(fractions, 0), memory, skipped),
                          far.at(second, twice(fractions, 1), memory, skipped)});
        }
    }
    if (done >= count)
        return;
    ColumnTaps<wide> last(own, done + lane_t(), skipped);
#pragma unroll
    for (int k = 0; k < octets; k += 2) {
        const uint32_t first = last.slices.take(), second = last.slices.take();
        const half2 fractions = fractions_of(first, second);
        multiply_add(sums[k], last.shares, last.at(first, twice(fractions, 0), memory, skipped));
        multiply_add(sums[k + 1], last.shares,
                     last.at(second, twice(fractions, 1), memory, skipped));
    }
}

// Adds the columns that cross a plane, on which the patch's x counts lines and its y planes. Each
// thread works out where one column crosses.
template <int octets>
__device__ void add_crossings(BrickSums<octets> &sums, const Patch &patch, uint32_t memory,
                              int stride, float plane, float lines) {
    const float shadow = fmaf(plane, patch.column.y, patch.column.first),
                depth = fmaf(plane, patch.depth.y, patch.depth.first);
    const auto column_at = [&](float line) {
        return quick_divide(fmaf(line, patch.column.x, shadow), fmaf(line, patch.depth.x, depth));
    };
    const float a = column_at(-1), b = column_at(lines);
    const int end = min(__float2int_ru(fmaxf(a, b)), patch.source.columns);
#pragma unroll 1
    for (int first = max(__float2int_rd(fminf(a, b)) + 1, 0); first < end; first += WARP) {
        const int own = first + threadIdx.x % WARP, column = min(own, end - 1),
                  count = min(end - first, WARP);
        const float line = quick_divide(fmaf(column, depth, -shadow),
                                        fmaf(-column, patch.depth.x, patch.column.x));
        const float scale = quick_divide(1, fmaf(line, patch.depth.x, depth)),
                    step = patch.word.z * scale, reach = fabsf(step);
        ColumnCrossing crossing = {
            FixedPointStepper::from_middle(patch.word.at({line, plane, octets * OCTET / 2}) * scale,
                                           OCTET * step, octets / 2),
            __float2half2_rn(quick_divide(1, reach)), own < end ? line : INFINITY};
        crossing.slices.position += column * stride << 16;
        if (__all_sync(ALL_LANES, reach < 1.0001f)) {
            add_columns<false>(sums, crossing, memory, count);
            continue;
        }
        add_columns<true>(sums, crossing, memory, count);
#pragma unroll 1
        for (int skipped = 2; __any_sync(ALL_LANES, skipped < reach); skipped += 2)
            add_columns<true>(sums, crossing, memory, count, skipped);
    }
}

// Calls `visit(sum, slice, line)` for a thread's share of the layer that begins at `octet`.
template <int octets, class Visit>
__device__ void for_layer(BrickSums<octets> &sums, int octet, Visit visit) {
#pragma unroll
    for (int k = 0; k < 4 * LAYER_OCTETS; ++k)
        visit(sums[octet + k / 4][k % 4], k / 4 * OCTET + 2 * lane_t() + k % 2,
              lane_g() + k / 2 % 2 * 8);
}

template <int octets>
__device__ void fill_layer(BrickSums<octets> &sums, int octet) {
    for_layer(sums, octet, [](float sum, int slice, int line) {
        layer_at(slice, line, threadIdx.x / WARP) = sum;
    });
}

// Exchanges the brick's planes and lines.
template <int octets>
__device__ void turn_brick(BrickSums<octets> &sums) {
#pragma unroll
    for (int octet = 0; octet < octets; octet += LAYER_OCTETS) {
        __syncthreads();
        fill_layer(sums, octet);
        __syncthreads();
        for_layer(sums, octet, [](float &sum, int slice, int line) {
            sum = layer_at(slice, threadIdx.x / WARP, line);
        });
    }
}

template <int octets>
__global__ __launch_bounds__(BRICK_THREADS, BRICKS_AT_ONCE<octets>) void spread_bricks(
    BlockGrid grid, BrickPass pass, SheetKinds kinds, span_store store) {
    __shared__ PatchBuffers buffers;
    buffers.init();
    int passed = 0;
    const Brick brick(grid.place(), octets * OCTET, store.out);
    const int plane = from_lane(threadIdx.x / WARP, 0);

    BrickSums<octets> sums = {};
#pragma unroll 1
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const bool rows = kind == PLANES_ARE_ROWS;
        if (!rows)
            turn_brick(sums);
        const auto plan = [&](int index) {
            const sheet &own = kinds.sheets[index];
            Patch patch =
                patch_of<Pairing::elements>(pass, own.view, brick, {rows, !rows}, own.columns);
            const auto turned = [](LocalForm f) { return LocalForm{f.y, f.x, f.z, f.first}; };
            if (!rows) {
                patch.column = turned(patch.column);
                patch.word = turned(patch.word);
                patch.depth = turned(patch.depth);
            }
            return patch;
        };
        const auto add = [&](const Patch &patch, uint32_t memory) {
            if (plane < (rows ? brick.ny : brick.nx))
                add_crossings(sums, patch, memory, pass.room.stride, plane,
                              rows ? brick.nx : brick.ny);
        };
        add_patches(sums, pass, buffers, passed, kinds.of(kind), plan, add);
    }
    // The planes are now columns.
    store_brick<octets>(brick, pass, store, [&](int octet) { fill_layer(sums, octet); });
}
