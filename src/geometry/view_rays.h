/* One view, in coordinates where the middle of voxel (i, j, k) is the point (i, j, k).
 *
 * Joseph's model, which every kernel follows: a ray steps along the axis that it runs closest to,
 * from one plane of voxels to the next, and interpolates within each. */
#pragma once

#include "geometry/geometry.h"

ASTRA_BEGIN_C

/* A linear function of a point. */
typedef struct form {
    vec3 slope;
    double offset;
} form;

SHARED_INLINE double form_at(const form *f, vec3 point) {
    return vec3_dot(f->slope, point) + f->offset;
}

typedef struct view_rays {
    /* A divergent ray starts at `common`, and goes along  first + c per_column + r per_row.  A
     * parallel one starts at that sum, and goes along `common`. */
    vec3 common, first, per_column, per_row;
    /* A point lands on  column / depth  and  row / depth.  Depth is 0 at a source and 1 on the
     * detector; in a parallel beam it is always 1. */
    form column, row, depth;
} view_rays;

/* For a resolved grid. In a stack there is one row, and it lies in slice 0. */
view_rays view_rays_of(const astra_geometry *geometry, const astra_grid *grid, int64_t view);

/* A plane holds lines of elements. The first two kinds stand upright, and are all that a stack has.
 *
 *                 plane    line    element
 *     rows          y        x        z
 *     columns       x        y        z
 *     slices        z        x        y                                                         */
enum { PLANES_ARE_ROWS, PLANES_ARE_COLUMNS, PLANES_ARE_SLICES };
enum { UPRIGHT_KINDS = 2, PLANE_KINDS = 3 };

typedef struct plane_axes {
    double plane, line, element;
} plane_axes;

SHARED_INLINE plane_axes in_plane_axes(vec3 v, int kind) {
    const plane_axes rows = {v.y, v.x, v.z}, columns = {v.x, v.y, v.z}, slices = {v.z, v.x, v.y};
    return kind == PLANES_ARE_ROWS ? rows : kind == PLANES_ARE_COLUMNS ? columns : slices;
}

/* Another axis must win by this factor, so that rounding never decides a ray at 45 degrees. */
#define AXIS_MARGIN (1 + 1e-9)

SHARED_INLINE int plane_kind_of(vec3 direction) {
    const double x = fabs(direction.x), y = fabs(direction.y);
    if (fabs(direction.z) > AXIS_MARGIN * (x > y ? x : y))
        return PLANES_ARE_SLICES;
    return x > AXIS_MARGIN * y ? PLANES_ARE_COLUMNS : PLANES_ARE_ROWS;
}

/* What all of a plan's rays have in common. */
typedef struct beam_shape {
    bool divergent;
    float voxel[3];     /* x, y, z */
    bool keeps_upright; /* as in a geometry */
} beam_shape;

SHARED_INLINE vec3 view_pixel(const view_rays *view, double row, double column) {
    return vec3_step(vec3_step(view->first, column, view->per_column), row, view->per_row);
}

SHARED_INLINE vec3 ray_direction(const view_rays *view, const beam_shape *beam, double row,
                                 double column) {
    return beam->divergent ? view_pixel(view, row, column) : view->common;
}

/* How far a ray goes from one of its planes to the next. */
SHARED_INLINE float ray_step_length(const beam_shape *beam, vec3 direction) {
    const float x = fabsf((float)direction.x), y = fabsf((float)direction.y),
                z = fabsf((float)direction.z);
    const float level = x > y ? x : y,
                per_plane = 1 / (level > z || beam->keeps_upright ? level : z);
    const float a = x * per_plane * beam->voxel[0], b = y * per_plane * beam->voxel[1],
                c = z * per_plane * beam->voxel[2];
    return sqrtf(a * a + b * b + c * c);
}

/* No position that a kernel keeps as an int is larger. A ray from farther out misses the grid. */
#define MAX_POSITION 536870912.0

SHARED_INLINE double clamp_position(double position) {
    return position > MAX_POSITION ? MAX_POSITION
                                   : (position > -MAX_POSITION ? position : -MAX_POSITION);
}

/* A position that moves evenly from plane to plane. */
typedef struct track {
    double start, per_plane;
} track;

SHARED_INLINE double track_at(track t, int plane) {
    return t.start + plane * t.per_plane;
}

typedef struct int_range {
    int first, end;
} int_range;

/* Those of `planes` where the track may be less than one step off the indices 0 to count - 1. */
SHARED_INLINE int_range track_clip(track t, int count, int_range planes) {
    const double per_step = fabs(t.per_plane) < 1e-30 ? 1e30 : 1 / t.per_plane;
    const double a = clamp_position((-1 - t.start) * per_step),
                 b = clamp_position((count - t.start) * per_step);
    const int first = (int)(a < b ? a : b), end = (int)(a < b ? b : a) + 1;
    const int_range met = {first > planes.first ? first : planes.first,
                           end < planes.end ? end : planes.end};
    return met;
}

/* Where a ray crosses the planes of one kind. */
typedef struct ray_path {
    track line, element;
} ray_path;

SHARED_INLINE ray_path ray_path_of(const view_rays *view, const beam_shape *beam, int row,
                                   int column, int kind) {
    const vec3 pixel = view_pixel(view, row, column);
    const plane_axes from = in_plane_axes(beam->divergent ? view->common : pixel, kind),
                     along = in_plane_axes(beam->divergent ? pixel : view->common, kind);
    const double per_plane = 1 / along.plane, line = along.line * per_plane,
                 element = along.element * per_plane;
    const ray_path path = {{clamp_position(from.line - from.plane * line), line},
                           {clamp_position(from.element - from.plane * element), element}};
    return path;
}

/* The planes where the ray may be near the grid. */
SHARED_INLINE int_range ray_path_clip(ray_path path, int planes, int lines, int elements) {
    const int_range all = {0, planes};
    return track_clip(path.element, elements, track_clip(path.line, lines, all));
}

/* Whether any ray of a patch of the detector may step through this kind of plane. None does if one
 * same axis beats it at all four corners, with one sign, and so at every pixel between. */
SHARED_INLINE bool patch_has_planes(const view_rays *view, const beam_shape *beam, int_range rows,
                                    int_range columns, int kind) {
    unsigned beaten_by = 0xf;
    for (int corner = 0; corner < 4; ++corner) {
        const plane_axes d =
            in_plane_axes(ray_direction(view, beam, corner & 1 ? rows.end - 1 : rows.first,
                                        corner & 2 ? columns.end - 1 : columns.first),
                          kind);
        const double own = AXIS_MARGIN * AXIS_MARGIN * fabs(d.plane);
        beaten_by &= (d.line > own ? 1U : 0) | (-d.line > own ? 2U : 0) |
                     (d.element > own ? 4U : 0) | (-d.element > own ? 8U : 0);
    }
    return !beaten_by;
}

ASTRA_END_C
