/* Filtered backprojection for any circular orbit: parallel and fan beam, FDK for a cone, and
 * laminography. Views are weighted by the angular gaps around them, so they may be uneven, shuffled
 * or repeated, and turn either way. Vectors serve where they lie close to a circle about z. It also
 * takes a helix, and circles above each other, with their views in order. */
#ifndef ASTRA_C_FBP_H
#define ASTRA_C_FBP_H

#include <astra_c/operator.h>

ASTRA_BEGIN_C

typedef struct astra_fbp astra_fbp;

/* From the sharpest to the smoothest. docs/methods.md has the formulas. */
typedef enum astra_filter {
    ASTRA_FILTER_RAMP = 0,
    ASTRA_FILTER_SHEPP_LOGAN,
    ASTRA_FILTER_COSINE,
    ASTRA_FILTER_HAMMING,
    ASTRA_FILTER_HANN,
    ASTRA_FILTER_PARZEN
} astra_filter;

/* How lines that were measured twice are made to count once. */
typedef enum astra_redundancy {
    ASTRA_REDUNDANCY_HALF_TURN,       /* parallel beam: opposite views share their weight */
    ASTRA_REDUNDANCY_FULL_TURN,       /* every ray counts half */
    ASTRA_REDUNDANCY_SHORT_SCAN,      /* Parker's weights, or a blend at each of several wedges */
    ASTRA_REDUNDANCY_OFFSET_DETECTOR, /* most of a turn, blended across the overlap */
    ASTRA_REDUNDANCY_HELIX            /* each slab shares its lines among the views that see it */
} astra_redundancy;

typedef struct astra_weighting {
    astra_redundancy redundancy;
    bool is_laminography, is_uneven;
    bool is_offset; /* one side of the detector is wider; only a full turn sees all that it does */
    int64_t repeated_views, wedges; /* a wedge is a gap too wide to bridge */
    double widest_step;             /* that is bridged, in radians */
    double arc,
        needed_arc;  /* the longest between wedges, in radians; with too little, edges blur */
    double pitch;    /* what a helix climbs in a turn, over the view's height at the axis; or 0 */
    int64_t circles; /* where several lie above each other; the rest is of the shortest arc */
    int64_t reserved[2];
} astra_weighting;

/* What astra_fbp_create would choose. Both refuse a geometry that no analytic method fits, and a
 * detector that is tilted by over 5 degrees, which astra_texture_resample can set upright. */
ASTRA_API astra_status astra_fbp_weighting(const astra_geometry *geometry,
                                           astra_weighting *weighting, astra_error *error);

/* The other arguments are those of astra_operator_create, but supersampling has no effect. On CUDA
 * this loads cuFFT. */
ASTRA_API astra_status astra_fbp_create(astra_context *context, const astra_geometry *geometry,
                                        const astra_grid *grid, astra_filter filter,
                                        const astra_operator_options *options, astra_fbp **fbp,
                                        astra_error *error);
ASTRA_API void astra_fbp_destroy(astra_fbp *fbp);

ASTRA_API astra_kernel astra_fbp_kernel(const astra_fbp *fbp);

/* Queues. The arrays, `store` and `progress` are as for astra_operator_adjoint. */
ASTRA_API astra_status astra_fbp_run(astra_fbp *fbp, const astra_array *sinogram,
                                     astra_array *volume, const astra_store *store,
                                     const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
