// A brick, and the patch of one view under it. brick.cuh has the idea.
#pragma once

#include "3d/local_form.cuh"
#include "3d/upright/brick.cuh"
#include "ptx/async_copy.cuh"
#include "ptx/mma.cuh"

// A thread's sums: four in each eight slices.
template <int octets>
using BrickSums = float[octets][4];

// On a multiprocessor, as the registers allow.
template <int octets>
constexpr int BRICKS_AT_ONCE = octets == THIN_OCTETS ? 2 : 1;

// The slots for patches. At the end it holds sums on their way out.
extern __shared__ __align__(16) uint32_t brick_memory[];

struct Brick {
    int x, y, z, slices;
    int nx, ny; // within the grid

    __device__ Brick(BlockGrid::Place block, int slices, const span &volume)
        : x(block.column * BRICK_SIDE), y(block.row * BRICK_SIDE), z(block.group * slices),
          slices(slices), nx(min(BRICK_SIDE, int(volume.columns) - x)),
          ny(min(BRICK_SIDE, int(volume.lines) - y)) {}
};

// A part of one view, which may reach off the detector.
struct __align__(16) PatchSource {
    int first_column, first_word;
    int columns, words; // none if the shadow misses the detector
    const float *view;
};

struct Patch {
    // A voxel lands on  column / depth  and  word / depth  of the patch. Depth is 1 or more.
    LocalForm column, word, depth;
    PatchSource source;
};

// What every brick's kernel is given.
struct BrickPass {
    padded in;
    PatchRoom room;
    const view_rays *views;
    double per_nearest_depth;
    const float *peak;
    float gain;
};

// The patch under a brick, once that has grown by `grow` voxels each way. It keeps to `columns`.
template <Pairing pairing>
__device__ Patch patch_of(const BrickPass &pass, int view, const Brick &brick, int2 grow,
                          int_range columns) {
    // A word holds a pair of neighbours at the index of the second, so the paired axis shifts by
    // one.
    constexpr int column_shift = pairing == Pairing::lines, row_shift = 1 - column_shift;
    constexpr double SLACK = 0.01; // for the rounding of floats and of fixed point
    const view_rays &rays = pass.views[view];
    double left = INFINITY, right = -INFINITY, low = INFINITY, high = -INFINITY;
#pragma unroll 1
    for (int corner = 0; corner < 4; ++corner) {
        const vec3 foot =
            vec3_of(brick.x + (corner & 1 ? brick.nx - 1 + grow.x : -grow.x),
                    brick.y + (corner & 2 ? brick.ny - 1 + grow.y : -grow.y), brick.z);
        const double scale = 1 / form_at(&rays.depth, foot),
                     column = form_at(&rays.column, foot) * scale + column_shift,
                     bottom = form_at(&rays.row, foot) * scale + row_shift,
                     top = bottom + (brick.slices - 1) * rays.row.slope.z * scale;
        left = fmin(left, column - SLACK);
        right = fmax(right, column + SLACK);
        low = fmin(low, fmin(bottom, top) - pass.room.margin - SLACK);
        high = fmax(high, fmax(bottom, top) + pass.room.margin + SLACK);
    }
    if (right <= -1 || left >= pass.in.lines + 1 || high <= -1 || low >= pass.in.elements + 1)
        return {};
    const int first_column = max(int(floor(left)), columns.first),
              end_column = min(int(floor(right)) + 1, columns.end),
              first_word = int(floor(low)) & -COPIED_WORDS;
    const auto local = [&](const form &f, double origin) {
        const vec3 first = vec3_of(brick.x, brick.y, brick.z),
                   slope = vec3_step(f.slope, -origin, rays.depth.slope);
        return local_form(vec3_scale(pass.per_nearest_depth, slope),
                          (form_at(&f, first) - origin * form_at(&rays.depth, first)) *
                              pass.per_nearest_depth);
    };
    return {local(rays.column, first_column - column_shift),
            local(rays.row, first_word - row_shift),
            local(rays.depth, 0),
            {first_column, first_word, max(end_column - first_column, 0),
             int(floor(high)) + 1 - first_word, padded_line(&pass.in, view, 0)}};
}
