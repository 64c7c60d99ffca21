/* Upper bounds on the bytes that things take, which need no device to work out. They follow the
 * kernels' own layouts, and the tests hold whole runs against them. */
#ifndef CORE_FOOTPRINT_H
#define CORE_FOOTPRINT_H

#include "core/core.h"

/* Of the host's memory: the libraries; and CUDA with cuFFT. */
static const double PROGRAM_BYTES = 48 << 20, CUDA_BYTES = 384 << 20;

/* A volume may be in textures for three kinds of plane, which a card pads by up to half. */
#define TEXTURE_COPIES 4.5

static inline double array_bytes(astra_shape shape) {
    return (double)shape.slices * (double)shape.lines *
           (double)round_up(shape.columns, LINE_ALIGNMENT) * sizeof(float);
}

/* A plan's tables, with `floats` more for each view. */
static inline double table_bytes(int64_t views, int64_t floats) {
    return (double)views * (1024 + (double)floats * sizeof(float)) + (16 << 10);
}

/* The copy that a kernel for coupled slices reads. Rays that step through slices want it turned. */
static inline double staged_bytes(astra_shape shape, bool on_card, bool may_be_turned) {
    const double slices = (double)shape.slices, lines = (double)shape.lines,
                 gap = on_card ? 24 : 80;
    return fmax((slices + gap) * (lines + 4), may_be_turned * (slices + 4) * (lines + gap)) *
           (double)(shape.columns + 4) * sizeof(float);
}

/* The same for a stack, whose kernels take slices in groups. A card may fall back on fp32. */
static inline double stack_staged_bytes(astra_shape shape, bool on_card, bool may_use_tensors) {
    const double groups = (double)ceil_div(shape.slices, 64),
                 floats = !on_card ? fmin(fmax(2 * (double)shape.slices, 16), 64)
                          : shape.slices >= FEWEST_GROUPED_FP32_SLICES
                              ? 64 * groups
                              : fmax((double)shape.slices, 36 * may_use_tensors);
    return (double)(shape.lines + 40) * (double)(shape.columns + 40) * floats * sizeof(float);
}

#endif
