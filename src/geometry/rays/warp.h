/* Any view holds the same rays as an upright one from the same source, and one homography takes its
 * pixels to that one's. So general views can be projected by the upright kernels, and then warped:
 *
 *     real[row][column] = sum over 4 x 4 upright pixels of  k(x - i) k(y - j) upright[j][i]
 *
 * where (x, y) is the homography of (column, row). A steep view stands upright along x or y rather
 * than z, and a parallel beam is a cone whose source is very far.
 *
 * The upright pixels depend on neither the detector's rows nor the grid's size and place. So tiles
 * and slabs are exact parts of one operator. */
#pragma once

#include "base/math/quick.h"
#include "geometry/view_rays.h"

ASTRA_BEGIN_C

enum { WARP_AXES = 3, WARP_TAPS = 4 };
/* How many more real rows than the shadow of a grid's a warp can reach, on each side. */
enum { WARP_REACH = 6 };

/* A homography: the rows of a matrix that gives (x, y, 1) times a depth. */
typedef struct pixel_map {
    float x[3], y[3], depth[3];
} pixel_map;

typedef struct warp_point {
    float x, y;
} warp_point;

/* Both directions of a warp must find the same bits here. */
SHARED_INLINE warp_point pixel_map_at(const pixel_map *h, float x, float y) {
    const float scale = quick_divide(1, h->depth[0] * x + (h->depth[1] * y + h->depth[2]));
    const warp_point at = {(h->x[0] * x + (h->x[1] * y + h->x[2])) * scale,
                           (h->y[0] * x + (h->y[1] * y + h->y[2])) * scale};
    return at;
}

/* k, at a distance of up to 1 and from 1 to 2. It is Keys' cubic, less a share of the second
 * difference that takes back the blur of Joseph's linear interpolation. That pays for the error of
 * interpolating twice. */
#define WARP_SHARPENING (1.0F / 12)

SHARED_INLINE float warp_near_weight(float t) {
    return 1 + 2 * WARP_SHARPENING + t * (-3 * WARP_SHARPENING + t * (-2.5F + t * 1.5F));
}

SHARED_INLINE float warp_far_weight(float t) {
    return 2 - 2 * WARP_SHARPENING + t * (-4 + WARP_SHARPENING + t * (2.5F - t * 0.5F));
}

SHARED_INLINE float warp_weight(float apart) {
    const float t = fabsf(apart);
    return t < 1 ? warp_near_weight(t) : t < 2 ? warp_far_weight(t) : 0;
}

typedef struct view_warp {
    pixel_map to_upright, to_real;
    int view; /* the real one */
} view_warp;

/* What the choice of a kernel and its memory depend on. */
typedef struct warp_terms {
    const char *objection;          /* why the views cannot be warped, or NULL */
    astra_shape upright[WARP_AXES]; /* the sinogram of the views that stand along x, y and z */
    double stretch, lean;           /* n real rows span up to  lean + n stretch  upright ones */
} warp_terms;

/* For a resolved grid whose slices are coupled. */
warp_terms warp_terms_of(const astra_geometry *geometry, const astra_grid *grid);

/* At most the upright sinogram of some rows of some views. */
astra_shape warp_part_shape(const warp_terms *terms, astra_shape real);

/* The views that stand along one axis, in coordinates where that and z have changed places. */
typedef struct upright_views {
    astra_geometry *geometry;
    astra_grid grid;
    view_warp *warps; /* as [ray of a pixel][view] */
} upright_views;

/* `shape` is that of the terms. A pixel has `across` by `across` rays, in the order of
 * geometry_supersample. Even after a failure, `made` needs its release. */
astra_status upright_views_init(upright_views *made, const astra_geometry *geometry,
                                const astra_grid *grid, int axis, astra_shape shape, int across,
                                astra_error *error);
void upright_views_release(upright_views *self);

/* Exchanges the extents of an axis and z. */
static inline astra_shape shape_along(astra_shape s, int axis) {
    const astra_shape along_x = {s.columns, s.lines, s.slices},
                      along_y = {s.lines, s.slices, s.columns};
    return axis == 0 ? along_x : axis == 1 ? along_y : s;
}

ASTRA_END_C
