// Forward projection of upright views in fp16, through shared memory. A thread owns a run of one
// column's rows, and a block 256 neighbouring runs, whose part of any one plane is a small patch.
//
// A warp that only copies is 6% slower, and FDK by strips is 8% slower than by bricks. The bare
// inner loop reaches 2,450 to 2,800 billion samples a second on Hopper, at any occupancy.
#pragma once

#include "3d/coupled.cuh"

constexpr int STRIP_LINES = 8, RUN = 64, STRIP_THREADS = 256;

// The volume as [plane][strip][slice][line of the strip]. The word of a line holds the line before
// it too, so there is one more than the volume has.
struct Strips {
    uint32_t *words;
    int planes, strips, slices;

    __device__ uint32_t *at(int plane, int strip, int slice) const {
        return words + ((int64_t(plane) * strips + strip) * slices + slice) * STRIP_LINES;
    }
};

// Neighbouring sheets that one block projects together, and how many it has room for: 4 or 8.
struct SheetBundle {
    int first, count, room;
};

class StripProjector {
public:
    // Finds whether every patch fits the GPU, and the views are close enough to share them; and if
    // so readies the kernel. The GPU must be current.
    astra_status prepare(const Gpu &gpu, const projection_plan &plan, astra_error *error);

    bool accepts() const {
        return patch_bytes > 0;
    }

    // The memory that `run` stages the volume in.
    int64_t staging_words() const;

    astra_status run(span volume, const float *peak, float *staging, const view_rays *views,
                     const sheet *sheets, const span_store &store, const astra_progress *progress,
                     astra_error *error) const;

private:
    astra_status plan_bundles(double most_bytes, double &needed, astra_error *error);
    astra_status stage(span in, const float *peak, float *staging, Strips &staged,
                       astra_error *error) const;

    const Gpu *gpu;
    const projection_plan *plan;
    int patch_bytes; // of a block's shared memory
    GpuBuffer<SheetBundle> bundles;
    int bundle_start[UPRIGHT_KINDS + 1];
};
