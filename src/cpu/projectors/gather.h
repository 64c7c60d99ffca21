/* The CPU's direct kernels for stacks. gather.c and thin.c are compiled once for each instruction
 * set. */
#pragma once

#include "backend/stack_layout.h"
#include "geometry/rays/plan.h"

enum {
    MIN_LANES = NARROWEST_CPU_GROUP,
    MAX_LANES = STACK_GROUP,
    TILE_ROWS = 32,
    TILE_COLUMNS = 16
};

/* A group of slices with the slices innermost: [line][ghosts + element][lane]. */
typedef struct staged {
    float *values;
    int lanes; /* a power of two */
    int lines, elements, ghosts;
} staged;

static inline float *staged_at(const staged *in, int line, int element) {
    return in->values +
           ((int64_t)line * (in->elements + 2 * in->ghosts) + in->ghosts + element) * in->lanes;
}

/* Up to TILE_ROWS rows of TILE_COLUMNS outputs. parallel_maps.h says what rows and lines are. */
typedef struct tile {
    const projection_plan *plan;
    bool forward;
    int first_row, rows,
        first_column; /* going forward, a row is one of the plan's maps or sheets */
} tile;

/* Adds the tile's projection to sums[row][column][lane], which is aligned to a cache line. */
typedef void gather_function(const tile *outputs, const staged *in, float *sums);

gather_function gather_portable, gather_avx2, gather_avx512;
gather_function gather_thin_portable, gather_thin_avx2, gather_thin_avx512;
