// Backprojection of upright views in fp16, through shared memory. A block owns a brick of voxels.
// For each view it copies the patch of the detector under the brick's shadow, while it works on
// earlier ones. What lies off the detector arrives as zeros, so the inner loops have no bounds.
#pragma once

#include "3d/coupled.cuh"

constexpr int BRICK_SIDE = 16, BRICK_THREADS = BRICK_SIDE * WARP;
// A brick's height, in eights of slices. Thin ones are for a thin volume, or a few rows.
constexpr int TALL_OCTETS = 16, THIN_OCTETS = 4;

// The shared memory for one patch, as [column][word].
struct PatchRoom {
    int columns, stride;
    int slots;  // patches at once: 2 or 4
    int margin; // words on either side of the shadow, for a sample's other taps
};

class BrickProjector {
public:
    // Finds whether every patch fits the GPU, and if so readies the kernel. The GPU must be
    // current.
    astra_status prepare(const Gpu &gpu, const projection_plan &plan, astra_error *error);

    bool accepts() const {
        return shared_bytes > 0;
    }

    // `in` is scaled for `peak`. For FDK its pairs are of lines. For the adjoint they are of
    // elements, weighed by their rays' lengths over `top_length`.
    astra_status run(const padded &in, const float *peak, float top_length, const view_rays *views,
                     const sheet *sheets, const span_store &store, const astra_progress *progress,
                     astra_error *error) const;

private:
    const Gpu *gpu;
    const projection_plan *plan;
    int slices; // of a brick
    PatchRoom room;
    int shared_bytes;
};
