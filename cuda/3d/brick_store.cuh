// A brick's sums are stored in layers, turned in shared memory so that neighbouring threads run
// along x.
#pragma once

#include "3d/patch.cuh"

constexpr int LAYER_OCTETS = 4;
using Layer = float[OCTET * LAYER_OCTETS][BRICK_SIDE][BRICK_SIDE + 1];

// `fill(layer, octet)` puts there the sums of LAYER_OCTETS from `octet` on.
template <class Fill>
__device__ void store_brick(const Brick &brick, const BrickPass &pass, const span_store &store,
                            Fill fill) {
    constexpr int AT_ONCE = BRICK_THREADS / (BRICK_SIDE * BRICK_SIDE),
                  COUNT = OCTET * LAYER_OCTETS / AT_ONCE;
    Layer &layer = *reinterpret_cast<Layer *>(brick_memory);
    const int i = threadIdx.x % BRICK_SIDE, j = threadIdx.x / BRICK_SIDE % BRICK_SIDE,
              own = threadIdx.x / (BRICK_SIDE * BRICK_SIDE), last = int(store.out.slices) - 1;
    const float gain = pass.gain * unscale_for(*pass.peak);
#pragma unroll 1
    for (int octet = 0; octet < OCTETS && brick.z + OCTET * octet <= last; octet += LAYER_OCTETS) {
        __syncthreads();
        fill(layer, octet);
        __syncthreads();
        if (i >= brick.nx || j >= brick.ny)
            continue;
        // All reads come first: `out` may be the addend, so the compiler would not overlap them.
        const int z = brick.z + OCTET * octet + own;
        float results[COUNT];
#pragma unroll
        for (int k = 0; k < COUNT; ++k)
            results[k] = store_result(&store, min(z + k * AT_ONCE, last), brick.y + j, brick.x + i,
                                      gain * layer[own + k * AT_ONCE][j][i]);
#pragma unroll
        for (int k = 0; k < COUNT; ++k)
            if (z + k * AT_ONCE <= last)
                *span_at(&store.out, z + k * AT_ONCE, brick.y + j, brick.x + i) = results[k];
    }
}
