// What the kernels for geometries that couple their slices share.
#pragma once

#include "backend/padded.h"
#include "base/progress.h"
#include "projector.cuh"

// The zeros before and after a staged line. One clamp of an index then stands for border mode.
constexpr int LINE_GAP = 4;

// Going back, each ray's length from plane to plane goes in with its value. The two lowest bits of
// a value that is not zero can also be made to tell its kind of plane.
enum class Weighing { none, lengths, lengths_and_kinds };

// An index for `taps` reads from  line - taps,  which are all zeros if they begin off the line.
template <int taps>
__device__ unsigned clamp_taps(int index_plus_taps, int elements) {
    static_assert(taps <= LINE_GAP);
    return min(unsigned(index_plus_taps), unsigned(elements + taps));
}

class CoupledProjector : public CardProjector {
protected:
    // Makes room for the sinogram, and for the volume in each of these kinds of plane.
    astra_status reserve_staging(const bool (&kinds)[PLANE_KINDS], astra_error *error);

    // Queues a copy of `in`, in the order of a kind of plane.
    astra_status stage(span in, int kind, Weighing weighing, padded &staged,
                       astra_error *error) const;

    // The same, upright and in fp16: word e of a line holds elements e - 1 and e, scaled for
    // `peak`.
    astra_status stage_pairs(span in, const float *peak, padded &staged, astra_error *error) const;

    // Launches `kernel(grid, arguments...)` in parts of about `part` updates, out of `updates`.
    // Whoever hears of progress can cancel between them.
    template <class Kernel, class... Arguments>
    astra_status launch_parts(Kernel kernel, BlockGrid grid, int64_t groups, int threads,
                              double updates, double part, const astra_progress *progress,
                              astra_error *error, Arguments... arguments) const {
        constexpr int64_t FEWEST_BLOCKS = 2048; // or the card would stand half empty
        const int64_t blocks = grid.blocks(groups);
        if (blocks > UINT32_MAX)
            return FAIL(error, ASTRA_UNSUPPORTED,
                        "too large for the card's kernels; split the volume");
        const int64_t at_once = max64(ceil_div(blocks, int64_t(updates / part) + 1), FEWEST_BLOCKS);
        for (int64_t first = 0; first < blocks; first += at_once) {
            if (progress && first > 0) {
                CUDA_TRY(cudaStreamSynchronize(card->stream));
                TRY(progress_report(progress, double(first) / blocks, error));
            }
            grid.first = unsigned(first);
            TRY(card->launch(kernel, min64(at_once, blocks - first), threads, error, grid,
                             arguments...));
        }
        return ASTRA_OK;
    }

    // Voxels times views.
    double updates() const {
        return double(plan->volume.slices) * plan->volume.lines * plan->volume.columns *
               plan->sinogram.lines;
    }

private:
    template <class Packer>
    astra_status stage_with(Packer packer, span from, padded &staged, astra_error *error) const;

    CardBuffer<float> staging;
};
