/* A geometry and a grid, worked into the forms that kernels read. */
#pragma once

#include "geometry/rays/parallel_maps.h"
#include "geometry/rays/sheet.h"

ASTRA_BEGIN_C

typedef enum projector_model {
    MODEL_JOSEPH,
    /* For FBP, and back only: each voxel interpolates at its shadow, and divides by its depth^2. */
    MODEL_INTERPOLATING
} projector_model;

/* A projector for one direction alone needs less memory. */
typedef enum projector_use { USE_FORWARD = 1, USE_BACK = 2, USE_BOTH = 3 } projector_use;

/* From the most structure, and so the fastest kernels, to the least. */
typedef enum plan_family {
    FAMILY_PARALLEL_STACK, /* parallel_maps.h */
    FAMILY_FAN_STACK,      /* sheet.h going forward, and fan_map.h going back */
    FAMILY_UPRIGHT,        /* sheet.h */
    FAMILY_GENERAL         /* view_rays.h */
} plan_family;

typedef struct projection_plan {
    plan_family family;
    projector_model model;
    projector_use use; /* both, unless its owner says otherwise */
    astra_shape volume, sinogram;
    beam_shape beam;
    view_rays *views;
    detector_window shadow; /* of the grid */
    /* Whether the beam is parallel, its rows are level, and all views climb alike. Then each
     * frequency down the detector belongs to one frequency along z. */
    bool is_separable;
    bool has_pixel_voxels; /* about as wide as a pixel is, both ways */
    double lean;           /* the fewest rows that the shadow of a slice spans in a view */
    double nearest_depth;
    double farthest; /* bounds the size of every position on the detector or in the grid */

    parallel_maps parallel;

    /* By kind of plane; within a kind, neighbours have close rays. Only for MODEL_JOSEPH. */
    sheet *sheets;
    int sheet_start[UPRIGHT_KINDS + 1];
    double steepest; /* when upright: the most rows to a slice, or slices to a row */
    double climb;    /* and the most slices from one plane to the next */

    bool has_planes[PLANE_KINDS]; /* whether any ray may step through that kind */

    /* In a stack, each ray's length from plane to plane, as [view][column] fractions of `top_gain`.
     * There is one column where a view's rays are all alike. */
    float *gain;
    int64_t gain_columns;
    float top_gain;
} projection_plan;

static inline bool family_is_stack(plan_family family) {
    return family == FAMILY_PARALLEL_STACK || family == FAMILY_FAN_STACK;
}

static inline bool plan_is_stack(const projection_plan *plan) {
    return family_is_stack(plan->family);
}

/* A stack's forward pass over one kind of plane has a row of outputs for each map or sheet. */
static inline const int *plan_forward_start(const projection_plan *plan) {
    return plan->family == FAMILY_PARALLEL_STACK ? plan->parallel.forward_start : plan->sheet_start;
}

static inline bool voxels_match_pixels(const astra_geometry *geometry, const astra_grid *grid) {
    return fmin(grid->voxel_x, grid->voxel_y) > 0.8 * geometry->pixel_width &&
           fmax(grid->voxel_x, grid->voxel_y) < 1.25 * geometry->pixel_width;
}

/* For a resolved grid. Even after a failure, `plan` needs plan_release. */
astra_status plan_init(projection_plan *plan, const astra_geometry *geometry,
                       const astra_grid *grid, projector_model model, astra_error *error);
void plan_release(projection_plan *plan);

bool view_has_planes(const projection_plan *plan, const view_rays *view, int kind);

/* Parts of plan_init. */
astra_status plan_parallel_maps(projection_plan *plan, astra_error *error);
astra_status plan_sheets(projection_plan *plan, astra_error *error);

ASTRA_END_C
