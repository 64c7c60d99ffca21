/* From volumes to objects, on arrays. docs/analysis.md says what they do.
 *
 * A volume of one slice is a 2D image. The arrays and labels of a call have one context and one
 * shape, though a mask repeats along any axis of size 1. No output may overlap an input. A
 * `spacing` is the voxel's size as (z, y, x), in any unit; NULL or zeros are 1. Options, counts and
 * reports may be NULL.
 *
 * All calls block, and a cancel leaves their output undefined. Their results are the same to the
 * last bit on every device and in every run. */
#ifndef ASTRA_C_ANALYSIS_H
#define ASTRA_C_ANALYSIS_H

#include <astra_c/labels.h>

ASTRA_BEGIN_C

/* The magnitude of the gradient, with unnormalised 1-2-1 weights; with `per_slice`, of each slice
 * as an image. The outermost voxels repeat beyond the border. A NaN spreads to its neighbours. */
ASTRA_API astra_status astra_sobel(const astra_array *in, astra_array *out, bool per_slice,
                                   const astra_progress *progress, astra_error *error);

/* A Gaussian of `sigma` voxels along z, y and x, cut off at four times that. The volume is mirrored
 * beyond its border. A NaN stays, and its neighbours pass over it. */
ASTRA_API astra_status astra_smooth(const astra_array *in, astra_array *out, const double sigma[3],
                                    const astra_progress *progress, astra_error *error);

/* Otsu's threshold, of the voxels where `mask` is not 0; it may be NULL. Those must be finite.
 * That of a constant is the constant. */
ASTRA_API astra_status astra_otsu(const astra_array *in, const astra_array *mask, double *threshold,
                                  const astra_progress *progress, astra_error *error);

/* For each voxel above 0, the exact Euclidean distance to the nearest that is not, or infinity if
 * there is none; and 0 for the rest, NaNs among them. */
ASTRA_API astra_status astra_distance_transform(const astra_array *in, astra_array *out,
                                                const double spacing[3],
                                                const astra_progress *progress, astra_error *error);

typedef enum astra_connectivity {
    ASTRA_CONNECTIVITY_FULL = 0, /* 8 or 26 neighbours */
    ASTRA_CONNECTIVITY_FACES     /* 4 or 6 */
} astra_connectivity;

/* Numbers the connected sets of voxels above `threshold` from 1, in the order of their first
 * voxels. */
ASTRA_API astra_status astra_label_components(const astra_array *in, double threshold,
                                              astra_connectivity connectivity, astra_labels *labels,
                                              int64_t *count, const astra_progress *progress,
                                              astra_error *error);

/* All zero gives a basin for every minimum. */
typedef struct astra_watershed_options {
    const astra_array *mask; /* where it is 0, as where a height is NaN, the label is 0 */
    /* The basins get the labels above 0 that are here, and what none of them can reach gets 0. */
    const astra_labels *markers;
    /* Without markers: merges a minimum that lies less than this below its pass to one as low. */
    double min_depth;
    int64_t reserved[8];
} astra_watershed_options;

/* Labels each voxel with the basin that it drains to, over 8 or 26 neighbours. There are no ridge
 * lines. `count` gets the highest label. */
ASTRA_API astra_status astra_watershed(const astra_array *heights,
                                       const astra_watershed_options *options, astra_labels *labels,
                                       int64_t *count, const astra_progress *progress,
                                       astra_error *error);

/* Start from astra_object_defaults. Each field is the flag of `segment` with the same name. */
typedef struct astra_object_options {
    double smooth;    /* a sigma, in the shortest side of a voxel; or ASTRA_AUTO */
    double threshold; /* NaN is Otsu's */
    bool invert, split, gradient;
    astra_connectivity connectivity;
    int64_t min_size; /* in voxels, or ASTRA_AUTO */
    double min_depth; /* in that shortest side for `split`, else of the gradient; or ASTRA_AUTO */
    int64_t reserved[16];
} astra_object_options;

ASTRA_API astra_object_options astra_object_defaults(void);

typedef struct astra_object_report {
    int64_t count;                /* the highest label */
    astra_object_options options; /* with all that was automatic resolved, where it had a part */
    double noise;                 /* its estimated deviation, before any smoothing */
    /* The share of the variance that the threshold explains: 1 for two values, 0.64 for noise. */
    double separation;
    double contrast; /* from the threshold to the nearer class's mean, in the noise that is left */
    double share_above;      /* of the voxels */
    int64_t dropped, filled; /* objects and holes below min_size */
    int64_t reserved[8];
} astra_object_report;

/* All that `segment` does to a volume, which must be finite within the mask. That and the markers
 * are as for the watershed, and may be NULL; markers need `split` or `gradient`. */
ASTRA_API astra_status astra_find_objects(const astra_array *volume, const astra_array *mask,
                                          const astra_labels *markers, const double spacing[3],
                                          const astra_object_options *options, astra_labels *labels,
                                          astra_object_report *report,
                                          const astra_progress *progress, astra_error *error);

/* Start from astra_cell_defaults. Each field is the flag of `tessellate` with the same name. */
typedef struct astra_cell_options {
    int64_t sites;
    double threshold; /* 0 or more; a density that is not above it counts as 0 */
    double tolerance; /* how far, in voxels, a site may end from its cell's centroid */
    int64_t max_evaluations, seed;
    int64_t reserved[16];
} astra_cell_options;

ASTRA_API astra_cell_options astra_cell_defaults(void);

typedef struct astra_cell_report {
    int64_t evaluations;
    double energy; /* the sum of density x squared distance to the nearest site */
    /* The furthest that a site is from its cell's centroid, in voxels; infinity if a cell holds no
     * density. It is above the tolerance if the evaluations ran out. */
    double offset;
    int64_t reserved[8];
} astra_cell_report;

/* A centroidal Voronoi tessellation of a finite density. `sites`, on the host, gets (z, y, x) in
 * voxel indices for each; they start from `first_sites`, or if that is NULL, at random. `labels`
 * gets each voxel's nearest site, counted from 1, and may be NULL. `options` may not. */
ASTRA_API astra_status astra_find_cells(const astra_array *density, const double spacing[3],
                                        const astra_cell_options *options,
                                        const double *first_sites, double *sites,
                                        astra_labels *labels, astra_cell_report *report,
                                        const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
