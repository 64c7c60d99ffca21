/* The voxels of a volume with no padding, by their indices in it. */
#pragma once

#include "base/span.h"

/* A voxel's index. It is as wide as a label, so a union-find forest can grow in the labels'
 * memory. */
typedef uint32_t voxel_id;
#define NO_VOXEL UINT32_MAX

SHARED_INLINE voxel_id voxel_at(astra_shape shape, int64_t z, int64_t y, int64_t x) {
    return ((voxel_id)z * (voxel_id)shape.lines + (voxel_id)y) * (voxel_id)shape.columns +
           (voxel_id)x;
}

typedef struct voxel_place {
    int z, y, x;
} voxel_place;

SHARED_INLINE voxel_place place_of(astra_shape shape, voxel_id voxel) {
    const voxel_id line = voxel / (voxel_id)shape.columns;
    const voxel_place place = {(int)(line / (voxel_id)shape.lines),
                               (int)(line % (voxel_id)shape.lines),
                               (int)(voxel % (voxel_id)shape.columns)};
    return place;
}

SHARED_INLINE bool stays_inside(int64_t index, int move, int64_t size) {
    return move == 0 || (move < 0 ? index > 0 : index + 1 < size);
}

/* Each move is -1, 0 or 1. Beyond the border there is NO_VOXEL. */
SHARED_INLINE voxel_id voxel_beside(astra_shape shape, int64_t z, int64_t y, int64_t x,
                                    voxel_place move) {
    return stays_inside(z, move.z, shape.slices) && stays_inside(y, move.y, shape.lines) &&
                   stays_inside(x, move.x, shape.columns)
               ? voxel_at(shape, z, y, x) + voxel_at(shape, move.z, move.y, move.x)
               : NO_VOXEL;
}

enum { MOST_NEIGHBOURS = 26 };

/* Across faces, then edges, then corners: where the first of equals wins, it is the nearest. */
SHARED_INLINE voxel_place neighbour_move(int which) {
    // clang-format off
    const voxel_place moves[MOST_NEIGHBOURS] = {
        {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}, {0, 0, 1}, {0, 1, 0}, {1, 0, 0},
        {-1, -1, 0}, {-1, 0, -1}, {-1, 0, 1}, {-1, 1, 0}, {0, -1, -1}, {0, -1, 1},
        {0, 1, -1}, {0, 1, 1}, {1, -1, 0}, {1, 0, -1}, {1, 0, 1}, {1, 1, 0},
        {-1, -1, -1}, {-1, -1, 1}, {-1, 1, -1}, {-1, 1, 1},
        {1, -1, -1}, {1, -1, 1}, {1, 1, -1}, {1, 1, 1}};
    // clang-format on
    return moves[which];
}

/* Unrolled, the moves are constants, and the tests of the border are shared. */
#if defined(__CUDA_ARCH__)
#define UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 26")
#endif

/* Runs the next statement with `other` as each neighbour that there is. It cannot `break`. */
// NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared takes none
#define FOR_EACH_NEIGHBOUR(other, shape, z, y, x)                                                  \
    UNROLLED for (int which = 0; which < MOST_NEIGHBOURS;                                          \
                  ++which) for (voxel_id other =                                                   \
                                    voxel_beside(shape, z, y, x, neighbour_move(which));           \
                                other != NO_VOXEL; other = NO_VOXEL)
// NOLINTEND(bugprone-macro-parentheses)
