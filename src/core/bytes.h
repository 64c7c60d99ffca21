/* Upper bounds on the bytes that arrays and tables take. Kernels answer in backend/kernels.h. */
#pragma once

#include "core/core.h"

/* Of the host's memory: the libraries; and CUDA with cuFFT. */
static const double PROGRAM_BYTES = 48 << 20, CUDA_BYTES = 384 << 20;

/* The sums and the stack of a thread that computes. */
static const double THREAD_BYTES = 1 << 20;

/* Of arrays in scratch files, what is mapped at once: this, and what each thread can touch before
 * it is unmapped. */
static const double COLD_RESIDENT_BYTES = 64 << 20, COLD_THREAD_BYTES = 48 << 20;

/* What CUDA and cuFFT take on a GPU for themselves. It was 540 MiB on an H100. */
#define GPU_OVERHEAD (INT64_C(640) << 20)

static inline double array_bytes(astra_shape shape) {
    return (double)shape.slices * (double)shape.lines *
           (double)round_up(shape.columns, LINE_ALIGNMENT) * sizeof(float);
}

/* A plan's tables, with `floats` more for each view. */
static inline double table_bytes(int64_t views, int64_t floats) {
    return (double)views * (1024 + (double)floats * sizeof(float)) + (16 << 10);
}
