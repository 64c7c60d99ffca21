/* The stages that the analyses are made of. Each works on its workspace's shape, takes arguments
 * that have been checked, and gives back any memory that it took. Labels and forests have no
 * padding, and analysis/steps/forest_steps.h says what a forest is. */
#pragma once

#include "analysis/workspace.h"

/* filters.c */

enum { WIDEST_SIGMA = 64 };

/* Makes `copy` a copy of the input, with NaN where the mask is 0. It must then be dropped. */
astra_status copy_masked(workspace *work, span mask, float **copy);

astra_status smooth(workspace *work, span in, span out, const double sigma[3]);

/* The share of white noise's deviation that this would leave. */
double smoothing_gain(astra_shape shape, const double sigma[3]);

astra_status sobel(workspace *work, span in, span out, bool per_slice);

/* distance.c */

/* From `squares`, as the step `inside` leaves them, to squared distances in the shortest side.
 * `spare` has a word for each voxel, and is lost. */
astra_status spread_distances(workspace *work, const voxel_sides *sides, float *squares,
                              uint32_t *spare);

/* threshold.c */

/* The lowest and the highest finite value; both are 0 where there is none. */
typedef struct extremes {
    double low, high;
    bool has_others;
} extremes;

/* The extremes of the input where the mask keeps it. It refuses a value there that is not
 * finite. */
astra_status check_finite(workspace *work, span mask, extremes *found);

typedef struct histogram {
    double low, high, width; /* the last is of a bin, and is 0 for a constant */
    int64_t counts[HISTOGRAM_BINS], total;
} histogram;

/* The histogram of the finite values. */
astra_status histogram_of(workspace *work, span values, histogram *made);

/* The histogram of the values from `low` to `high`. */
astra_status histogram_between(workspace *work, span values, double low, double high,
                               histogram *made);

double histogram_otsu(const histogram *self);
double histogram_median(const histogram *self);
double histogram_mean(const histogram *self);
double histogram_deviation(const histogram *self);

/* Moves a threshold of the `smoothed` values, whose histogram this is, to where it outlines the
 * lesser class best. `range` is that of the values. */
astra_status fit_outline(workspace *work, span values, span smoothed, const histogram *counts,
                         extremes range, double *threshold);

/* The two classes that a threshold makes. With only one, there is no margin and no separation. */
typedef struct parting {
    double margin;      /* from the threshold to the nearer of their means */
    double separation;  /* the share of the variance that lies between them */
    double spread;      /* the deviation within them */
    double upper_share; /* of the voxels */
} parting;

/* Gaussian noise alone gives a separation of 0.64. */
static const double CLEAR_SEPARATION = 0.7;

/* The largest share of the voxels that may be outliers. */
static const double FEW_VOXELS = 0.001;

/* The margin, in deviations of the noise, at which few voxels fall on the wrong side. */
static const double ENOUGH_DEVIATIONS = 4;

/* A cut through the middle of noise leaves a margin of 0.8, or of 1.3 if it is uniform. */
static const double DEVIATIONS_OF_NOISE = 1.6;

parting histogram_part(const histogram *self, double threshold);

/* Narrows the histogram of these values, if Otsu's threshold would only cut off outliers; unless a
 * given `threshold`, which may be NaN, is meant to. */
astra_status drop_outliers(workspace *work, span values, double threshold, histogram *self);

/* noise.c. The deviation of the noise, from a sample of lines. It passes over NaNs. */
astra_status estimate_noise(workspace *work, span values, double *noise);

/* components.c */

astra_status connectivity_check(astra_connectivity connectivity, astra_error *error);

/* Turns a forest of so many items into labels. */
astra_status number_roots(workspace *work, voxel_id *parents, int64_t items, int64_t *count);

/* Labels the connected sets among the voxels that are roots. */
astra_status label_connected(workspace *work, voxel_id *parents, bool faces_only, int64_t *count);

/* Clears the labels that have fewer than `least` voxels, and counts the rest anew. */
astra_status drop_small(workspace *work, uint32_t *labels, int64_t least, int64_t *count);

/* watershed.c. Where a height is NaN, the label is 0. `markers` may be NULL. */
astra_status flood(workspace *work, const float *heights, const astra_labels *markers,
                   double min_depth, uint32_t *labels, int64_t *count);

/* measure.c. astra_measure_objects, for some labels. */
astra_status measure_some(const astra_labels *labels, const astra_array *values, astra_range taken,
                          astra_object *objects, const astra_progress *progress,
                          astra_error *error);

/* labels.c. Refuses the arrays of a call that labels, and gives its mask, which may be absent. */
astra_status check_labelling(const workspace *work, const astra_labels *labels,
                             const astra_labels *markers, const astra_array *given_mask,
                             span *mask);

/* objects.c and cells.c: what their calls would refuse of these. */
astra_status object_options_check(const astra_object_options *options, bool has_markers,
                                  astra_error *error);
astra_status cell_options_check(const astra_cell_options *options, astra_error *error);

/* About the most that those calls allocate, unless nearly every voxel is an object of its own. */
double objects_bytes(astra_shape shape, const astra_object_options *options, bool has_mask);
double cells_bytes(astra_shape shape, int64_t sites);
