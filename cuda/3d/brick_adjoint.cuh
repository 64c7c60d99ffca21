// The transpose of Joseph's model for one brick. A warp owns the lines of one plane. It resamples
// each column that crosses them onto its slices, as spread.cuh does, and a product shares that
// among the lines:
//
//     sums[line][slice] += hat(line - where the column crosses) * taps[column][slice]
//
// The bound is the rate of instructions.
#pragma once

#include "3d/brick_store.cuh"
#include "3d/patch_buffers.cuh"
#include "3d/stepper.cuh"

// One column's rays, as a thread's slices see them: one in each octet.
struct ColumnTaps {
    FixedPointStepper slices;
    half2 sharpness; // of the hat along the rows
    float crossing;  // of the plane, in lines

    __device__ ColumnTaps of_lane(int lane) const {
        return {slices.of_lane(lane), from_lane(sharpness, lane), from_lane(crossing, lane)};
    }

    // A narrow hat is at most two rows wide. Of a wider one, this adds the two rows on each side
    // that come after the `skipped` nearest.
    template <bool wide>
    __device__ void add(BrickSums &sums, uint32_t memory, int skipped) const {
        const auto share = [](float apart) {
            return bits_of(__float2half2_rn(__saturatef(1 - fabsf(apart))));
        };
        const uint2 shares = {share(crossing - lane_g()), share(crossing - lane_g() - 8)};
        const half2 slope = __hmul2(sharpness, FixedPointStepper::times(wide ? 1 : -1, 1)),
                    below = hats_at(skipped + 1, skipped),
                    above = wide ? hats_at(skipped + 1, skipped + 2) : hats_at(0, 1);
        FixedPointStepper own = slices;
#pragma unroll
        for (int k = 0; k < OCTETS; k += 2) {
            const FixedPointStepper::Two two = own.take_two(memory);
#pragma unroll
            for (int n = 0; n < 2; ++n) {
                const auto taps = [&](int shift, half2 slope, half2 start) {
                    return bits_of(__hmul2(positive_part(twice(two.fractions, n), slope, start),
                                           two.word[n][shift]));
                };
                if constexpr (wide)
                    multiply_add(sums[k + n], shares, shares,
                                 {taps(-1 - skipped, __hneg2(slope), below),
                                  taps(1 + skipped, slope, above)});
                else
                    multiply_add(sums[k + n], shares, taps(0, slope, above));
            }
        }
    }

    // Adds the columns of the first `count` lanes, four at a time: thread 4 g + t has column t, and
    // slice g of each octet.
    template <bool wide>
    __device__ void add_lanes(BrickSums &sums, uint32_t memory, int count, int skipped = 0) const {
        ColumnTaps next = of_lane(lane_t());
#pragma unroll 1
        for (int done = 4; done < count + 4; done += 4) {
            const ColumnTaps now = next;
            next = of_lane(done + lane_t());
            now.add<wide>(sums, memory, skipped);
        }
    }

private:
    __device__ half2 hats_at(float low, float high) const {
        return __hfma2(sharpness, __floats2half2_rn(-low, -high), __float2half2_rn(1));
    }
};

// Adds the columns that cross a plane, on which the patch's x counts lines and its y planes. Each
// thread works out where one column crosses.
__device__ inline void add_crossings(BrickSums &sums, const Patch &patch, uint32_t memory,
                                     int first_word, int stride, float plane, float lines) {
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
        const ColumnTaps taps = {
            FixedPointStepper::around(first_word + column * stride,
                                      patch.word.at({line, plane, BRICK_SLICES / 2}) * scale, step),
            __float2half2_rn(quick_divide(1, reach)), own < end ? line : INFINITY};
        if (__all_sync(ALL_LANES, reach < 1.0001f)) {
            taps.add_lanes<false>(sums, memory, count);
            continue;
        }
        taps.add_lanes<true>(sums, memory, count);
#pragma unroll 1
        for (int skipped = 2; __any_sync(ALL_LANES, skipped < reach); skipped += 2)
            taps.add_lanes<true>(sums, memory, count, skipped);
    }
}

__global__ __launch_bounds__(BRICK_THREADS, 1) void spread_bricks(BlockGrid grid, BrickPass pass,
                                                                  SheetKinds kinds,
                                                                  span_store store) {
    __shared__ PatchBuffers buffers;
    buffers.init();
    int passed = 0;
    const Brick brick(grid.place(), store.out);
    const int plane = threadIdx.x / WARP;
    const uint32_t memory = from_lane(shared_address(brick_memory), 0);

    volatile BrickSums totals[UPRIGHT_KINDS] = {};
#pragma unroll 1
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const bool rows = kind == PLANES_ARE_ROWS;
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
        const auto add = [&](BrickSums &sums, const Patch &patch, int first_word) {
            if (plane < (rows ? brick.ny : brick.nx))
                add_crossings(sums, patch, memory, first_word, pass.room.stride, plane,
                              rows ? brick.nx : brick.ny);
        };
        add_patches(totals[kind], pass, buffers, passed, kinds.of(kind), plan, add);
    }

    store_brick(brick, pass, store, [&](Layer &layer, int octet) {
        const auto slice = [](int k) { return k / 4 * 8 + 2 * lane_t() + k % 2; };
        const auto line = [](int k) { return lane_g() + k / 2 % 2 * 8; };
#pragma unroll
        for (int k = 0; k < 4 * LAYER_OCTETS; ++k)
            layer[slice(k)][plane][line(k)] = totals[PLANES_ARE_ROWS][octet + k / 4][k % 4];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 4 * LAYER_OCTETS; ++k)
            layer[slice(k)][line(k)][plane] += totals[PLANES_ARE_COLUMNS][octet + k / 4][k % 4];
    });
}
