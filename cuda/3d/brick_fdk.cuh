// FDK's backprojection of one brick:
//
//     out[z][y][x] = sum over views of the patch, interpolated at the voxel's shadow, over depth^2
//
// A warp takes 4 x 4 columns of voxels, whose shadows its first threads find. It goes through them
// in squares of four, so that its loads fall in a few columns of the patch. The threads interpolate
// along the rows. A product does so across, with weights that keep each thread's sums apart, and
// widens the sums. The bound is the rate of instructions.
#pragma once

#include "3d/brick_store.cuh"
#include "3d/patch_buffers.cuh"
#include "3d/stepper.cuh"

__global__ __launch_bounds__(BRICK_THREADS, 1) void interpolate_bricks(BlockGrid grid,
                                                                       BrickPass pass,
                                                                       span_store store) {
    __shared__ PatchBuffers buffers;
    buffers.init();
    int passed = 0;
    const Brick brick(grid.place(), store.out);
    const uint32_t memory = from_lane(shared_address(brick_memory), 0);
    const auto voxel_in = [](int square) {
        const int warp = threadIdx.x / WARP;
        return int2{warp % 4 * 4 + square % 2 * 2 + lane_t() % 2,
                    warp / 4 * 4 + square / 2 * 2 + lane_t() / 2};
    };
    // Voxels past the grid repeat its edge, as they might lie behind the source.
    const int2 own = voxel_in(lane_g() % 4);
    const float3 middle = {float(min(own.x, brick.nx - 1)), float(min(own.y, brick.ny - 1)),
                           BRICK_SLICES / 2};

    const auto plan = [&](int view) {
        return patch_of<Pairing::lines>(pass, view, brick, {0, 0}, {INT32_MIN, INT32_MAX});
    };
    const auto add = [&](BrickSums &sums, const Patch &patch, int first_word) {
        const float scale = quick_divide(1, patch.depth.at(middle.x, middle.y));
        const Floor column(patch.column.at(middle.x, middle.y) * scale);
        const float weight = scale * scale, right = weight * column.fraction;
        const uint32_t own_across = bits_of(__floats2half2_rn(weight - right, right));
        const FixedPointStepper own_slices =
            FixedPointStepper::around(first_word + (column.biased - FLOOR_BIAS) * pass.room.stride,
                                      patch.word.at(middle) * scale, patch.word.z * scale);
#pragma unroll
        for (int square = 0; square < 4; ++square) {
            const uint32_t across = from_lane(own_across, 4 * square + lane_t());
            const uint2 to_own = {lane_g() == 2 * lane_t() ? across : 0,
                                  lane_g() == 2 * lane_t() + 1 ? across : 0};
            FixedPointStepper slices = own_slices.of_lane(4 * square + lane_t());
#pragma unroll
            for (int layer = 0; layer < OCTETS / 4; ++layer) {
                const uint2 lower = slices.interpolate_two(memory),
                            upper = slices.interpolate_two(memory);
                multiply_add(sums[4 * square + layer], {lower.x, upper.x}, {lower.y, upper.y},
                             to_own);
            }
        }
    };
    volatile BrickSums totals = {};
    add_patches(totals, pass, buffers, passed, {0, pass.in.planes}, plan, add);

    store_brick(brick, pass, store, [&](Layer &layer, int octet) {
        static_assert(LAYER_OCTETS == 4);
#pragma unroll
        for (int k = 0; k < 16; ++k) {
            const int2 voxel = voxel_in(k / 4);
            layer[k % 4 * 8 + lane_g()][voxel.y][voxel.x] = totals[k / 4 * 4 + octet / 4][k % 4];
        }
    });
}
