/* The system matrix that all slices of a parallel-beam stack share, as every kernel reads it.
 *
 * Let voxel (i, j) land on column t = t0 + p i + q j of a view, and let w = max(|p|, |q|). Joseph's
 * weight between that voxel and column u is then
 *
 *     gain * hat((t - u) / w),    hat(d) = max(0, 1 - |d|),
 *
 * where the gain is the ray's length from one plane of voxels to the next. So both directions are
 * the same gather. Each output walks over the lines of the input, finds its position along each,
 * and sums the elements under a hat:
 *
 *                 output (row, column)    input line    position on it
 *     back        voxel (j, i)            a view        t
 *     forward     ray (view, u)           a plane       where the ray crosses it
 *
 * A plane is a row of voxels where |p| >= |q|, and a column of them otherwise. */
#pragma once

#include "geometry/view_rays.h"

ASTRA_BEGIN_C

/* A position with 32 whole and 32 fractional bits. Floats would lose the fourth digit of a weight
 * at 2048 columns; these add exactly, at any size. */
typedef int64_t fixed;

#define FIXED_ONE 4294967296.0

SHARED_INLINE fixed fixed_of(double position) {
    return (fixed)(position * FIXED_ONE);
}

SHARED_INLINE int fixed_floor(fixed position) {
    return (int)(position >> 32);
}

SHARED_INLINE float fixed_fraction(fixed position) {
    return (float)(uint32_t)position * (float)(1 / FIXED_ONE);
}

SHARED_INLINE float fixed_to_float(fixed position) {
    return (float)position * (float)(1 / FIXED_ONE);
}

/* position = origin + column * per_column + plane * per_plane; going back, the plane is j. */
typedef struct __attribute__((aligned(16))) view_map {
    fixed origin, per_column, per_plane;
    float sharpness; /* 1 / the hat's half width */
    int32_t view;
} view_map;

SHARED_INLINE fixed view_position(const view_map *map, int column, int plane) {
    return map->origin + column * map->per_column + plane * map->per_plane;
}

typedef struct parallel_maps {
    view_map *back;    /* in the order of the views */
    view_map *forward; /* by kind of plane; within a kind, neighbours have close rays */
    int forward_start[UPRIGHT_KINDS + 1];
    int tap_pairs; /* going back, no hat covers more than twice this many columns */
} parallel_maps;

ASTRA_END_C
