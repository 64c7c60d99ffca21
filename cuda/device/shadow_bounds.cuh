// Bounds on the shadow of a block of voxels in an upright view, wherever it is in the grid.
#pragma once

#include "geometry/view_rays.h"

struct ShadowBounds {
    const view_rays &view;
    double least_depth = INFINITY, most_depth = 0; // up to a voxel outside the grid

    ShadowBounds(const view_rays &view, astra_shape volume) : view(view) {
        for (int corner = 0; corner < 4; ++corner) {
            const double depth = form_at(&view.depth, vec3_of(corner & 1 ? volume.columns : -1,
                                                              corner & 2 ? volume.lines : -1, 0));
            least_depth = fmin(least_depth, depth);
            most_depth = fmax(most_depth, depth);
        }
    }

    // Its length along the view's `column` or `row`, if it meets the stretch from `low` to `high`.
    double length(const form &along, double side, double slices, double low, double high) const {
        const auto across = [&](double at) {
            const vec3 slope = vec3_step(along.slope, -at, view.depth.slope);
            return fabs(slope.x) + fabs(slope.y);
        };
        return (side * fmax(across(low), across(high)) + slices * fabs(along.slope.z)) /
               least_depth;
    }
};
