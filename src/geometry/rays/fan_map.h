/* A fan's weights going back, for the voxels near one voxel and the columns near its shadow.
 *
 * Voxel (i, j) lands on column  shadow(i, j) / depth(i, j),  so the ray of column c is the line
 * where  shadow - c depth  is 0. Joseph's weight is a hat of the distance to that line along x or
 * y, whichever is less. That needs no choice of planes, and so no sheets. Everything is measured
 * from the anchor, in double, once; floats then keep their precision at any size. */
#pragma once

#include "base/math/quick.h"
#include "geometry/view_rays.h"

typedef struct __attribute__((aligned(16))) fan_map {
    float shadow, shadow_per_x, shadow_per_y;
    float depth, depth_per_x, depth_per_y; /* as multiples of the plan's nearest */
    int column;                            /* the anchor's */
} fan_map;

SHARED_INLINE fan_map fan_map_at(const view_rays *view, double per_nearest_depth, int x, int y) {
    const vec3 anchor = vec3_of(x, y, 0);
    const double shadow = form_at(&view->column, anchor), depth = form_at(&view->depth, anchor);
    const double column = floor(shadow / depth);
    const vec3 slope = vec3_step(view->column.slope, -column, view->depth.slope);
    const fan_map map = {(float)((shadow - column * depth) * per_nearest_depth),
                         (float)(slope.x * per_nearest_depth),
                         (float)(slope.y * per_nearest_depth),
                         (float)(depth * per_nearest_depth),
                         (float)(view->depth.slope.x * per_nearest_depth),
                         (float)(view->depth.slope.y * per_nearest_depth),
                         (int)column};
    return map;
}

/* By how much  shadow - column depth  changes over one voxel, along the axis where that is more. */
SHARED_INLINE float fan_steepness(const fan_map *map, float column) {
    return larger(fabsf(map->shadow_per_x - column * map->depth_per_x),
                  fabsf(map->shadow_per_y - column * map->depth_per_y));
}

/* The same for a column of the whole detector. No anchor changes it. */
SHARED_INLINE float ray_steepness(const view_rays *view, double nearest_depth, int column) {
    const vec3 slope = vec3_step(view->column.slope, -column, view->depth.slope);
    return larger((float)fabs(slope.x), (float)fabs(slope.y)) / (float)nearest_depth;
}

/* One voxel's shadow. Only the columns less than `reach` from `column` have a weight. */
typedef struct fan_spot {
    float column, reach, depth;
} fan_spot;

SHARED_INLINE fan_spot fan_spot_of(const fan_map *map, float i, float j, bool joseph) {
    const float depth = map->depth + i * map->depth_per_x + j * map->depth_per_y;
    const float column =
        quick_divide(map->shadow + i * map->shadow_per_x + j * map->shadow_per_y, depth);
    const float least_depth = depth - larger(fabsf(map->depth_per_x), fabsf(map->depth_per_y));
    const fan_spot spot = {
        column, joseph ? quick_divide(fan_steepness(map, column), least_depth) : 1, depth};
    return spot;
}

SHARED_INLINE float fan_weight(const fan_map *map, fan_spot spot, float column, bool joseph) {
    const float apart = fabsf(spot.column - column);
    return joseph ? larger(1 - quick_divide(apart * spot.depth, fan_steepness(map, column)), 0)
                  : quick_divide(larger(1 - apart, 0), spot.depth * spot.depth);
}
