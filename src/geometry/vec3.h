/* Points and directions in double. */
#pragma once

#include "base/size.h"

#include <math.h>

typedef struct vec3 {
    double x, y, z;
} vec3;

SHARED_INLINE vec3 vec3_of(double x, double y, double z) {
    const vec3 v = {x, y, z};
    return v;
}

/* a + factor b */
SHARED_INLINE vec3 vec3_step(vec3 a, double factor, vec3 b) {
    return vec3_of(a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z);
}

SHARED_INLINE vec3 vec3_scale(double factor, vec3 v) {
    return vec3_of(factor * v.x, factor * v.y, factor * v.z);
}

SHARED_INLINE vec3 vec3_divide(vec3 a, vec3 b) {
    return vec3_of(a.x / b.x, a.y / b.y, a.z / b.z);
}

SHARED_INLINE double vec3_dot(vec3 a, vec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

SHARED_INLINE vec3 vec3_cross(vec3 a, vec3 b) {
    return vec3_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

SHARED_INLINE double vec3_length(vec3 v) {
    return sqrt(vec3_dot(v, v));
}

SHARED_INLINE vec3 vec3_unit(vec3 v) {
    return vec3_scale(1 / vec3_length(v), v);
}

/* Corner `index`, from 0 to 7, of the box from `low` to `high`. */
SHARED_INLINE vec3 vec3_corner(vec3 low, vec3 high, int index) {
    return vec3_of(index & 1 ? high.x : low.x, index & 2 ? high.y : low.y,
                   index & 4 ? high.z : low.z);
}

#define VEC3_FORMAT "(%g, %g, %g)"
#define VEC3_VALUES(v) (v).x + 0.0, (v).y + 0.0, (v).z + 0.0 /* adding 0 turns -0 into 0 */
