// The gather of blend.cuh in fp16, through shared memory: forward projection of upright views, and
// FDK's backprojection. A thread owns a run of outputs, and a block 256 neighbouring runs, whose
// input on any one plane or view is a small patch.
#pragma once

#include "3d/coupled.cuh"

constexpr int STRIP_LINES = 8, RUN = 64, STRIP_THREADS = 256;

// The input as [plane][strip][element][line of the strip]. The word of a line holds the line before
// it too, so there is one more than the input has.
struct Strips {
    uint32_t *words;
    int planes, strips, elements;

    __device__ uint32_t *at(int plane, int strip, int element) const {
        return words + ((int64_t(plane) * strips + strip) * elements + element) * STRIP_LINES;
    }
};

// Neighbouring sheets that one block projects together, and how many it has room for: 4 or 8.
struct SheetBundle {
    int first, count, room;
};

class StripProjector {
public:
    // Finds whether every patch fits the GPU, and if so readies the kernel. The GPU must be
    // current.
    astra_status prepare(const Gpu &gpu, const projection_plan &plan, astra_error *error);

    bool accepts() const {
        return patch_bytes > 0;
    }

    // The memory that `run` stages its input in.
    int64_t staging_words() const;

    // Forward for Joseph's model, and else back. `peak` is the input's.
    astra_status run(span in, const float *peak, float *staging, const view_rays *views,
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
