// The adjoint of a fan by warp groups. In the terms of fan_map.h, a weight is
//
//     max(0, steepness(column) - |shadow - column depth|) / steepness(column)
//
// The divisor goes into the staged data, which leaves no division here. The maps are scaled so that
// it is 1 or more.
#pragma once

#include "2d/tensor/group_voxels.cuh"
#include "device/shadow_bounds.cuh"
#include "geometry/rays/fan_map.h"

struct FanGain {
    Gains gains;
    const view_rays *views;
    double scale;

    __device__ float operator()(int view, int column) const {
        return gains.at(view, column) / ray_steepness(&views[view], 1 / scale, column);
    }
};

__global__ __launch_bounds__(GROUP_THREADS, 1) void multiply_fan(Pass pass, double scale, Staged in,
                                                                 const float *peaks, BlockGrid grid,
                                                                 span_store store) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    const auto extents_of = [&](int2 first, int view) {
        const fan_map map = fan_map_at(&pass.views[view], scale, first.x, first.y);
        LineExtents<fan_map> line = {map, fixed(map.column) << 32, 1};
#pragma unroll
        for (int k = 0; k < GROUPS * TILES; ++k) {
            // A ray has weight where it passes within one voxel of an output, along x or along
            // y. Voxels past the grid do not count, as they might lie behind the source.
            float low = INFINITY, high = -INFINITY;
#pragma unroll 2
            for (int point = 0; point < 8; ++point) {
                const auto at = [](int tile, int last, bool is_far, bool goes_out) {
                    return float(min(tile * OCTET + is_far * (OCTET - 1), last) +
                                 (is_far ? goes_out : -goes_out));
                };
                const float column =
                    fan_spot_of(
                        &map, at(k % TILES, pass.columns - 1 - first.x, point & 1, point < 4),
                        at(k / TILES, pass.rows - 1 - first.y, point & 2, point >= 4), false)
                        .column;
                low = fminf(low, column);
                high = fmaxf(high, column);
            }
            // fan_scale_for bounds only the shadows that meet the detector.
            const auto on_detector = [&](float column) {
                return fminf(fmaxf(column, -1.f - map.column), float(in.elements) - map.column);
            };
            line.tiles[k / TILES][k % TILES] = {0, on_detector(low), on_detector(high)};
        }
        return line;
    };

    struct Weigher {
        float x, y, element;

        __device__ uint4 weights(int tile, const fan_map &map, float origin) const {
            const float first = element - origin, own_x = x + tile * OCTET,
                        shadow =
                            fmaf(own_x, map.shadow_per_x, fmaf(y, map.shadow_per_y, map.shadow)),
                        depth = fmaf(own_x, map.depth_per_x, fmaf(y, map.depth_per_y, map.depth)),
                        along_x = fmaf(-first, map.depth_per_x, map.shadow_per_x),
                        along_y = fmaf(-first, map.depth_per_y, map.shadow_per_y),
                        apart = fmaf(-first, depth, shadow);
            const auto after = [](int e, float at_first, float fall) {
                return e == 0 ? at_first : fmaf(-e, fall, at_first);
            };
            const auto steepness = [&](int e) {
                return fmaxf(fabsf(after(e, along_x, map.depth_per_x)),
                             fabsf(after(e, along_y, map.depth_per_y)));
            };
            const auto hats = [&](int e, float apart, float depth) {
                return bits_of(positive_part(
                    __habs2(__floats2half2_rn(after(e, apart, depth), after(e + 1, apart, depth))),
                    __float2half2_rn(-1), __floats2half2_rn(steepness(e), steepness(e + 1))));
            };
            const float next_apart = apart + along_y, next_depth = depth + map.depth_per_y;
            return {hats(0, apart, depth), hats(0, next_apart, next_depth), hats(8, apart, depth),
                    hats(8, next_apart, next_depth)};
        }
    };
    multiply_places<fan_map>(pass, in, peaks, grid, store, extents_of, [](int skipped) {
        return Weigher{float(lane_g()), float(threadIdx.x / WARP_GROUP * OCTET + first_tile_row()),
                       float(2 * lane_t() + skipped)};
    });
#endif
}

// The scale for the maps of a plan, or 0 if a line might not fit a stage.
inline double fan_scale_for(const projection_plan &plan) {
    // Weights then stay well within fp16's range, and the data clear of its floor.
    constexpr double WIDEST_RANGE = 64;
    double least = INFINITY, most = 0;
    for (const view_rays *view = plan.views; view < plan.views + plan.sinogram.lines; ++view) {
        const ShadowBounds shadow(*view, plan.volume);
        const auto width = [&](int side) {
            return shadow.length(view->column, side + 1, 0, -1, plan.sinogram.columns);
        };
        if (shadow.least_depth <= 0 || !fits_stage(width(VOXEL_ROWS), width(OCTET)))
            return 0;
        // No ray is less steep than the one at right angles to the detector would be at 45 degrees.
        const vec3 across = view->column.slope, deeper = view->depth.slope;
        least = fmin(least, fabs(across.x * deeper.y - across.y * deeper.x) /
                                hypot(deeper.x, deeper.y) / M_SQRT2);
        most = fmax(most, fmax(ray_steepness(view, 1, 0),
                               ray_steepness(view, 1, int(plan.sinogram.columns))));
    }
    return most <= WIDEST_RANGE * least ? 1 / least : 0;
}
