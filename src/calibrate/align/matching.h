/* Holds binned views against their reprojections, and moves their pose so that they match better.
 *
 * A view's cost is  r' K r,  where r is the reprojection less the view, faded out at the edges of
 * what was measured, and K is a ramp filter along the rows. That makes the volume's normal
 * equations nearly the identity, as in FBP, and leaves slow changes of the beam little weight. */
#pragma once

#include "calibrate/align/trial_geometry.h"

#include <astra_c/align.h>

/* What moves a view: a shift in columns, one in rows, and the detector's tilt. */
enum { ACROSS, UP, TILT, MOTIONS };

/* What a fit may change, as bits. */
typedef enum freedom {
    FREE_CENTER = 1,
    FREE_TILT = 2,
    FREE_COLUMN_SHIFTS = 4, /* which take in the centre */
    FREE_ROW_SHIFTS = 8,
    FREE_SHIFTS = FREE_COLUMN_SHIFTS | FREE_ROW_SHIFTS
} freedom;

/* How one view matches its reprojection. Motions are in the source's pixels, and in radians. */
typedef struct view_match {
    double weight; /* in the volume and the axis: 0 for a view that is held out */
    double cost, band_costs[ASTRA_MISFIT_BANDS];
    double descended_cost; /* in which all rows count alike */
    /* The costs of the view itself and of its noise, by band. */
    double signal[ASTRA_MISFIT_BANDS], noise[ASTRA_MISFIT_BANDS];
    /* The Gauss-Newton equations of its motions, and the variance of their right-hand side. */
    double curvature[MOTIONS][MOTIONS], pull[MOTIONS], pull_variance[MOTIONS];
} view_match;

/* How the sums of a view's residual and slopes change from the row below. */
typedef struct row_sum_step {
    double weight, residual, slopes[MOTIONS];
} row_sum_step;

/* It starts zeroed, and needs matcher_release even after a failure. */
typedef struct view_matcher {
    const binned_views *views; /* borrowed, like the pose */
    scan_pose *pose;
    trial_geometry geometry;
    int threads;
    view_match *matches;
    float *upright, *fades; /* the views in the trial's pixels, as [view][row][column] */
    /* As [view][row]. In a level beam, a row that is partly off the detector counts for less in a
     * cost or a pull. It does not fade, or its slice would lag behind, which would look like a
     * slope. */
    float *row_weights;
    float *kernel, *scratch;
    int64_t reach;               /* of the kernel, to each side */
    double noise_cost;           /* of a pixel */
    row_sum_step *row_sum_steps; /* as [view][row]; or NULL */
    double row_sum_weight;
} view_matcher;

/* The first makes only the geometry. `directions` is how many views a half turn would have, of
 * those that make the volume. */
astra_status matcher_plan(view_matcher *made, const binned_views *views, scan_pose *pose,
                          double width, int threads, astra_error *error);
astra_status matcher_allocate(view_matcher *self, double directions, astra_error *error);
void matcher_release(view_matcher *self);
double matcher_bytes(binning bins, int64_t views, int threads);

/* Resamples the views, after their pose has changed. */
void matcher_follow_pose(view_matcher *self);

/* Fills in each match's signal and noise. */
void matcher_measure_views(view_matcher *self);

/* Fills in each match's pull, and its curvature too if asked. */
void matcher_measure_pulls(view_matcher *self, span reprojections, bool with_curvature);

/* Fills in each match's costs, and replaces its reprojection by its weighted cost's gradient. */
void matcher_measure_costs(view_matcher *self, span reprojections);

/* row_sums.c: after the first, matcher_measure_pulls calls the other two. */

astra_status matcher_use_row_sums(view_matcher *self, double directions, astra_error *error);
void row_sums_measure(const view_matcher *self, int64_t index, const float *residual,
                      float *const slopes[MOTIONS]);
void row_sums_add_pulls(view_matcher *self, bool with_curvature);

/* step.c: all of these follow matcher_measure_pulls. */

/* The step of the centre and the tilt, and the equations that it comes from; 0 unless free. */
typedef struct shared_step {
    double motion[MOTIONS], pull[MOTIONS], pull_variance[MOTIONS], curvature[MOTIONS];
} shared_step;
shared_step matcher_shared_step(const view_matcher *self, freedom allowed);

/* Moves the pose by one step. Gives how far that was, in bins. */
double matcher_step(view_matcher *self, freedom allowed);

/* How much of each motion moves the farthest pixel by a bin. */
void bin_motions(binning bins, double sizes[MOTIONS]);

/* Of the shifts along one axis that the views ask for: their root mean square, and the share of a
 * view's cost that they would save; each with what chance alone would give. */
typedef struct shift_evidence {
    double size, uncertainty, share, chance;
} shift_evidence;
shift_evidence matcher_shift_evidence(const view_matcher *self, int axis);

static inline double sum_of_bands(const double bands[ASTRA_MISFIT_BANDS]) {
    double sum = 0;
    for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band)
        sum += bands[band];
    return sum;
}
