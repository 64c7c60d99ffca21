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

// `fill(octet)` puts in the layer that begins there, with y as the line and x as the plane.
template <int octets, class Fill>
__device__ void store_brick(const Brick &brick, const BrickPass &pass, const span_store &store,
                            Fill fill) {
    constexpr int AT_ONCE = BRICK_THREADS / (BRICK_SIDE * BRICK_SIDE);
    const int i = threadIdx.x % BRICK_SIDE, j = threadIdx.x / BRICK_SIDE % BRICK_SIDE,
              own = threadIdx.x / (BRICK_SIDE * BRICK_SIDE);
    const float gain = pass.gain * unscale_for(*pass.peak);
#pragma unroll
    for (int octet = 0; octet < octets; octet += LAYER_OCTETS) {
        __syncthreads();
        fill(octet);
        __syncthreads();
        if (i < brick.nx && j < brick.ny)
            store_above<OCTET * LAYER_OCTETS / AT_ONCE>(
                store, brick.z + own, brick.y + j, brick.x + i,
                [=](int k) { return OCTET * octet + k * AT_ONCE; },
                [&](int k) { return gain * layer_at(own + k * AT_ONCE, j, i); });
    }
}
