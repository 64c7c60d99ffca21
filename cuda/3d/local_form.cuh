// A view's forms near one block of voxels, measured from its first so that floats suffice.
#pragma once

#include "geometry/view_rays.h"

// A form's slopes, and its value at the block's first voxel.
struct __align__(16) LocalForm {
    float x, y, z, first;

    __device__ float at(float3 voxel) const {
        return fmaf(voxel.y, y, fmaf(voxel.z, z, fmaf(voxel.x, x, first)));
    }

    __device__ float at(float i, float j) const {
        return fmaf(j, y, fmaf(i, x, first));
    }
};

__device__ inline LocalForm local_form(vec3 slope, double first) {
    return {float(slope.x), float(slope.y), float(slope.z), float(first)};
}
