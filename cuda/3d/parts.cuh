// A long launch, cut into parts. Whoever hears of progress can cancel between them.
#pragma once

#include "base/progress.h"
#include "device/block_grid.cuh"
#include "device/gpu.cuh"

// Voxels times views.
inline double updates_of(const projection_plan &plan) {
    return double(plan.volume.slices) * plan.volume.lines * plan.volume.columns *
           plan.sinogram.lines;
}

struct Parts {
    BlockGrid grid;
    int64_t groups;
    BlockSize block;
    double count; // about

    // Launches `kernel(grid, arguments...)`.
    template <class Kernel, class... Arguments>
    astra_status launch(const Gpu &gpu, Kernel kernel, const astra_progress *progress,
                        astra_error *error, Arguments... arguments) const {
        constexpr int64_t FEWEST_BLOCKS = 2048; // or the GPU would stand half empty
        const int64_t blocks = grid.blocks(groups);
        if (blocks > UINT32_MAX)
            return FAIL(error, ASTRA_UNSUPPORTED,
                        "too large for the GPU's kernels; split the volume");
        const int64_t at_once = max64(ceil_div(blocks, int64_t(count) + 1), FEWEST_BLOCKS);
        BlockGrid part = grid;
        for (int64_t first = 0; first < blocks; first += at_once) {
            if (progress && first > 0) {
                CUDA_TRY(cudaStreamSynchronize(gpu.stream));
                TRY(progress_report(progress, double(first) / blocks, error));
            }
            part.first = unsigned(first);
            TRY(gpu.launch(kernel, min64(at_once, blocks - first), block, error, part,
                           arguments...));
        }
        return ASTRA_OK;
    }
};
