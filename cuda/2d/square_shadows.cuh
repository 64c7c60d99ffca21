// The weights of a square of four voxels in one view, column after column.
//
// A Shadow is made from the Map of its cell. All columns with a weight lie within the map's `width`
// after its `lowest_column`. Beyond them the weights are exactly zero.
#pragma once

#include "2d/fp32_format.cuh"
#include "geometry/rays/fan_map.h"

// Positions are floats, counted from the first voxel of a cell and the column at its shadow. Cells
// are the same for every layout of threads, and so are the sums.
struct Cell {
    static constexpr int side = 16;

    int x, y;
    float2 last;

    __device__ Cell(int any_x, int any_y, const Pass &pass)
        : x(any_x & -side), y(any_y & -side), last{min(side, pass.columns - x) - 1.0f,
                                                   min(side, pass.rows - y) - 1.0f} {}

    // Voxels past the grid repeat its edge, as they might lie behind the source.
    __device__ float2 place_of(int voxel_x, int voxel_y) const {
        return {fminf(voxel_x - x, last.x), fminf(voxel_y - y, last.y)};
    }
};

// Covers the rounding of positions.
__device__ inline float with_margin(float columns) {
    return fmaf(columns, 1.0001f, 1e-4f);
}

// A linear function at a square's four voxels, given its value at the first and its steps.
struct Corners {
    float at[4];

    __device__ Corners(float first, float2 step)
        : at{first, first + step.x, first + step.y, first + step.x + step.y} {}
};

__device__ inline void square_hats(float first, float2 step, float sharpness, float (&hats)[4]) {
    const Corners apart(first, step);
#pragma unroll
    for (int k = 0; k < 4; ++k)
        hats[k] = __saturatef(fmaf(-fabsf(apart.at[k]), sharpness, 1));
}

class ParallelShadow {
public:
    struct __align__(16) Map {
        float first, per_x, per_y, sharpness;
        float before, width;
        int column;
    };

    __device__ static Map map_of(const Pass &pass, int view, const Cell &cell) {
        const view_map map = pass.maps[view];
        const fixed first = view_position(&map, cell.x, cell.y);
        const float per_x = fixed_to_float(map.per_column), per_y = fixed_to_float(map.per_plane),
                    hat = with_margin(quick_divide(1, map.sharpness));
        return {fixed_fraction(first),
                per_x,
                per_y,
                map.sharpness,
                hat - fminf(per_x, 0) - fminf(per_y, 0),
                fmaf(2, hat, fabsf(per_x) + fabsf(per_y)),
                fixed_floor(first)};
    }

    __device__ ParallelShadow(const Map &map, float2 voxel)
        : shadow(fmaf(voxel.y, map.per_y, fmaf(voxel.x, map.per_x, map.first))), step{map.per_x,
                                                                                      map.per_y},
          sharpness(map.sharpness) {}

    __device__ float lowest_column(const Map &map) const {
        return shadow - map.before;
    }

    __device__ void start_at(const Map &, float column) {
        apart = shadow - column;
    }

    __device__ void weigh_next(float (&weights)[4]) {
        square_hats(apart, step, sharpness, weights);
        apart -= 1;
    }

private:
    float shadow, apart;
    float2 step;
    float sharpness;
};

// fan_map.h has the formulas.
template <bool joseph>
class FanShadow {
public:
    struct Map : fan_map {
        float before, width;
    };

    // A shadow is farthest out, and so moves fastest, at a corner of the cell.
    __device__ static Map map_of(const Pass &pass, int view, const Cell &cell) {
        const fan_map map = fan_map_at(&pass.views[view], pass.per_nearest_depth, cell.x, cell.y);
        float steepest = 0, down = 0, up = 0, nearest = INFINITY;
#pragma unroll
        for (int corner = 0; corner < 4; ++corner) {
            const fan_spot spot = fan_spot_of(&map, corner & 1 ? cell.last.x : 0,
                                              corner & 2 ? cell.last.y : 0, false);
            const float2 step = step_at(map, spot.column);
            steepest = fmaxf(steepest, fmaxf(fabsf(step.x), fabsf(step.y)));
            down = fmaxf(down, fmaxf(-step.x, 0) + fmaxf(-step.y, 0));
            up = fmaxf(up, fmaxf(step.x, 0) + fmaxf(step.y, 0));
            nearest = fminf(nearest, spot.depth);
        }
        const float toward = fmaxf(fabsf(map.depth_per_x), fabsf(map.depth_per_y)),
                    hat = with_margin(joseph ? quick_divide(steepest, nearest - toward) : 1),
                    before = hat + quick_divide(down, nearest);
        return {map, before, before + hat + quick_divide(up, nearest)};
    }

    __device__ FanShadow(const Map &map, float2 voxel)
        : shadow(fmaf(voxel.y, map.shadow_per_y, fmaf(voxel.x, map.shadow_per_x, map.shadow))),
          depth(fmaf(voxel.y, map.depth_per_y, fmaf(voxel.x, map.depth_per_x, map.depth))),
          depth_step{map.depth_per_x, map.depth_per_y} {
        const Corners depths(depth, depth_step);
#pragma unroll
        for (int k = 0; k < 4; ++k)
            scale[k] = quick_divide(1, depths.at[k]);
    }

    __device__ float lowest_column(const Map &map) const {
        return fmaf(shadow, scale[0], -map.before);
    }

    __device__ void start_at(const Map &map, float column) {
        apart = fmaf(-column, depth, shadow);
        step = step_at(map, column);
    }

    __device__ void weigh_next(float (&weights)[4]) {
        if constexpr (joseph) {
            square_hats(apart, step, quick_divide(1, fmaxf(fabsf(step.x), fabsf(step.y))), weights);
        } else {
            const Corners all(apart, step);
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                const float near = scale[k] * scale[k];
                weights[k] = __saturatef(fmaf(-fabsf(all.at[k]), near * scale[k], near));
            }
        }
        apart -= depth;
        step = {step.x - depth_step.x, step.y - depth_step.y};
    }

private:
    __device__ static float2 step_at(const fan_map &map, float column) {
        return {fmaf(-column, map.depth_per_x, map.shadow_per_x),
                fmaf(-column, map.depth_per_y, map.shadow_per_y)};
    }

    float shadow, depth, apart; // at the first voxel; the last is  shadow - column depth
    float2 step, depth_step;
    float scale[4]; // one over each depth
};
