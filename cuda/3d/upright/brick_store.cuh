// A brick's sums change threads through shared memory, a layer of slices at a time.
#pragma once

#include "3d/upright/patch.cuh"
#include "device/store.cuh"

constexpr int LAYER_OCTETS = 4;
// As [slice][line][plane]. The padding keeps a warp's accesses in different banks.
using Layer = float[OCTET * LAYER_OCTETS][BRICK_SIDE * (BRICK_SIDE + 1) + 4];

__device__ inline float &layer_at(int slice, int line, int plane) {
    return (*reinterpret_cast<Layer *>(brick_memory))[slice][line * (BRICK_SIDE + 1) + plane];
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
    __syncthreads();
    for_layer(sums, octet, [](float sum, int slice, int line) {
        layer_at(slice, line, threadIdx.x / WARP) = sum;
    });
    __syncthreads();
}

// Exchanges the brick's planes and lines.
template <int octets>
__device__ void turn_brick(BrickSums<octets> &sums) {
#pragma unroll
    for (int octet = 0; octet < octets; octet += LAYER_OCTETS) {
        fill_layer(sums, octet);
        for_layer(sums, octet, [](float &sum, int slice, int line) {
            sum = layer_at(slice, threadIdx.x / WARP, line);
        });
    }
}

// The planes are columns, so neighbouring threads store neighbouring planes.
template <int octets>
__device__ void store_brick(BrickSums<octets> &sums, const Brick &brick, const BrickPass &pass,
                            const span_store &store) {
    constexpr int AT_ONCE = BRICK_THREADS / (BRICK_SIDE * BRICK_SIDE);
    const int i = threadIdx.x % BRICK_SIDE, j = threadIdx.x / BRICK_SIDE % BRICK_SIDE,
              own = threadIdx.x / (BRICK_SIDE * BRICK_SIDE);
    const float gain = pass.gain * unscale_for(*pass.peak);
#pragma unroll
    for (int octet = 0; octet < octets; octet += LAYER_OCTETS) {
        fill_layer(sums, octet);
        if (i < brick.nx && j < brick.ny)
            store_above<OCTET * LAYER_OCTETS / AT_ONCE>(
                store, brick.z + own, brick.y + j, brick.x + i,
                [=](int k) { return OCTET * octet + k * AT_ONCE; },
                [&](int k) { return gain * layer_at(own + k * AT_ONCE, j, i); });
    }
}
