// FDK's backprojection of one brick:
//
//     out[z][y][x] = sum over views of the patch, interpolated at the voxel's shadow, over depth^2
//
// A warp takes 4 x 4 columns of voxels, whose shadows its first threads find. It goes through them
// in squares of four, so that its loads fall in a few columns of the patch. The threads interpolate
// along the rows. A product does so across, with weights that keep each thread's sums apart, and
// widens the sums. The bounds are the rate of instructions and shared memory.
#pragma once

#include "3d/upright/brick_store.cuh"
#include "3d/upright/patch_buffers.cuh"
#include "3d/upright/stepper.cuh"

// Between each of two positions' words and the next. The results are over FRACTION_SCALE.
__device__ inline uint2 interpolate_two(FixedPointStepper &slices, uint32_t memory) {
    const uint32_t positions[] = {slices.take(), slices.take()};
    const half2 fractions = fractions_of(positions[0], positions[1]),
                rests = pair_of(0x08000800 - bits_of(fractions));
    const auto mix = [&](int n) {
        const half2 *word = words_at(positions[n], sizeof(half2), memory);
        return bits_of(__hfma2(twice(rests, n), word[0], __hmul2(twice(fractions, n), word[1])));
    };
    return {mix(0), mix(1)};
}

template <int octets>
__global__ __launch_bounds__(BRICK_THREADS,
                             BRICKS_AT_ONCE<octets>) void interpolate_bricks(BlockGrid grid,
                                                                             BrickPass pass,
                                                                             span_store store) {
    constexpr int LAYERS = octets / LAYER_OCTETS;
    __shared__ PatchBuffers buffers;
    buffers.init();
    int passed = 0;
    const Brick brick(grid.place(), octets * OCTET, store.out);
    const auto voxel_in = [](int square) {
        const int warp = threadIdx.x / WARP;
        return int2{warp % 4 * 4 + square % 2 * 2 + lane_t() % 2,
                    warp / 4 * 4 + square / 2 * 2 + lane_t() / 2};
    };
    // Voxels past the grid repeat its edge, as they might lie behind the source.
    const int2 own = voxel_in(lane_g() % 4);
    const float3 middle = {float(min(own.x, brick.nx - 1)), float(min(own.y, brick.ny - 1)),
                           octets * OCTET / 2};

    BrickSums<octets> sums = {}; // as [square][layer]
    const auto plan = [&](int view) {
        return patch_of<Pairing::lines>(pass, view, brick, {0, 0}, {INT32_MIN, INT32_MAX});
    };
    const auto add = [&](const Patch &patch, uint32_t memory) {
        const float scale = quick_divide(1, patch.depth.at(middle.x, middle.y));
        const Floor column(patch.column.at(middle.x, middle.y) * scale);
        const float weight = scale * scale, right = weight * column.fraction;
        const uint32_t own_across = bits_of(__floats2half2_rn(weight - right, right));
        FixedPointStepper own_slices = FixedPointStepper::from_middle(
            patch.word.at(middle) * scale, OCTET * patch.word.z * scale, octets / 2);
        own_slices.position += (column.biased - FLOOR_BIAS) * pass.room.stride << 16;
#pragma unroll
        for (int square = 0; square < 4; ++square) {
            const uint32_t across = from_lane(own_across, 4 * square + lane_t());
            const uint2 to_own = {lane_g() == 2 * lane_t() ? across : 0,
                                  lane_g() == 2 * lane_t() + 1 ? across : 0};
            FixedPointStepper slices = octets_of_lane(own_slices, 4 * square + lane_t());
#pragma unroll
            for (int layer = 0; layer < LAYERS; ++layer) {
                const uint2 lower = interpolate_two(slices, memory),
                            upper = interpolate_two(slices, memory);
                multiply_add(sums[square * LAYERS + layer], {lower.x, upper.x}, {lower.y, upper.y},
                             to_own);
            }
        }
    };
    add_patches(sums, pass, buffers, passed, {0, pass.in.planes}, plan, add);

    store_brick<octets>(brick, pass, store, [&](int octet) {
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            const int2 voxel = voxel_in(k / 4);
            layer_at(k % 4 * OCTET + lane_g(), voxel.y, voxel.x) =
                sums[k / 4 * LAYERS + octet / LAYER_OCTETS][k % 4];
        }
    });
}
