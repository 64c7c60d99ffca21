/* The CPU's kernels for upright views, which work along z. lines.c is compiled once for each
 * instruction set. geometry/sheet.h describes the model. */
#ifndef CPU_LINES_H
#define CPU_LINES_H

#include "backend/padded.h"
#include "geometry/sheet.h"

/* The zeros that an input line needs before and after it. */
enum { LINE_GAP = 64 };

/* Outputs are aligned to a cache line, and have room for a whole number of them. */
typedef struct line_kernels {
    /* out[i] += the blends of some planes, at output `first` + i; count is at most 512. */
    void (*blend)(float *out, int first, int count, const padded *in, int_range planes,
                  const blend *how);
    /* The transpose. Adds to the slices from `first` of two lines of voxels what the `rows` rays of
     * one detector column, whose blend is `how`, would have read from them. */
    void (*spread)(float *left, float *right, int first, int count, const float *rays, int rows,
                   const blend *how);
} line_kernels;

extern const line_kernels lines_portable, lines_avx2, lines_avx512;

#endif
