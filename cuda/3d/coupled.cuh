// What the kernels for geometries that couple their slices share.
#pragma once

#include "3d/parts.cuh"
#include "backend/padded.h"
#include "device/projector.cuh"

// Going back, each ray's length from plane to plane goes in with its value. The two lowest bits of
// a value that is not zero can also be made to tell its kind of plane.
enum class Weighing { none, lengths, lengths_and_kinds };

// A word of fp16 holds a value, after the one before it along this axis.
enum class Pairing { elements, lines };

// Clamps an index, counted from `taps` before its line, so that `taps` reads from it give only
// zeros if they would begin off the line.
template <int taps>
__device__ unsigned clamp_taps(int index_plus_taps, int elements) {
    static_assert(taps <= GPU_LINE_GAP);
    return min(unsigned(index_plus_taps), unsigned(elements + taps));
}

// The plan's sheets, on the GPU.
struct SheetKinds {
    const sheet *sheets;
    int rows_end, columns_end; // the sheets whose planes are rows come first

    SheetKinds(const sheet *sheets, const projection_plan &plan)
        : sheets(sheets), rows_end(plan.sheet_start[1]), columns_end(plan.sheet_start[2]) {}

    __device__ int_range of(int kind) const {
        return kind == PLANES_ARE_ROWS ? int_range{0, rows_end} : int_range{rows_end, columns_end};
    }
};

class CoupledProjector : public GpuProjector {
protected:
    // Makes room for the sinogram, and for the volume in each of these kinds of plane; or for
    // `other_floats` in another layout, if that is more.
    astra_status reserve_staging(const bool (&kinds)[PLANE_KINDS], int64_t other_floats,
                                 astra_error *error);

    // For that other layout. It leaves the zeros before a padded copy's first line alone.
    float *other_staging() const {
        return staging.get() + GPU_LINE_GAP;
    }

    // Queues a copy of `in`, in the order of a kind of plane.
    astra_status stage(span in, int kind, Weighing weighing, padded &staged,
                       astra_error *error) const;

    // The same, upright and in pairs of fp16 that are scaled for `peak`. Lengths are counted in
    // `longest_step`s.
    astra_status stage_pairs(span in, const float *peak, Weighing weighing, Pairing pairing,
                             padded &staged, astra_error *error) const;

    float longest_step() const {
        return ray_step_length(&plan->beam, vec3_of(1, 1, fmax(plan->climb, 1)));
    }

private:
    template <class Packer>
    astra_status stage_with(Packer packer, span from, padded &staged, astra_error *error) const;

    GpuBuffer<float> staging;
};
