/* Judges a solver's settings without knowing the truth: it solves from most of the views, and sees
 * how well the result predicts the others. */
#pragma once

#include "base/math/curve.h"
#include "recon/solver/solver.h"

enum { HOLDOUT_STRIDE = 8, MOST_TRIAL_COPIES = 8, MOST_CHOSEN_ITERATIONS = 3000 };

/* Fills the volume with a first guess, which may use these views and no others. */
typedef struct guesser {
    astra_status (*guess)(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error);
    void *user;
} guesser;

/* Some of a problem's views. */
typedef struct view_share {
    astra_operator *op;
    astra_array *data, *own_mask;
    const astra_array *mask;
} view_share;

typedef struct holdout {
    view_share training, held;
    int64_t copies; /* of the slices, in the volume and in the training views */
    astra_array *volume, *misses;
    astra_array solved_data, solved_volume; /* the copies that the last solver has */
    astra_solver_options options;
    guesser start;
    double *row_sums;       /* squares: at first of the data that is held out, then of each miss */
    double held_norm, peak; /* of the data that is held out */
    double weight_factor;   /* for the training views: the same prior weighs more against fewer */
} holdout;

/* It borrows the operator, the volume and the masks, and needs HOLDOUT_STRIDE views or more. The
 * volume has room for `copies` of a stack's slices, whose masks are then alike for all slices. Even
 * after a failure, `made` needs holdout_release. */
astra_status holdout_init(holdout *made, astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, int64_t copies, const astra_solver_options *options,
                          guesser start, astra_error *error);
void holdout_release(holdout *self);

/* A solver of the training views, from the first guess, for the first `copies`. */
astra_status holdout_begin(holdout *self, int64_t copies, astra_solver **solver,
                           const astra_progress *progress, astra_error *error);

/* For one copy, |b - A x| / |b| over the views that are held out, with b at the voxels' resolution,
 * and both under the ramp filter. */
astra_status holdout_error(holdout *self, int64_t copy, double *relative,
                           const astra_progress *progress, astra_error *error);

/* choose.c. Both add what they tried to `curve`. */

/* For runs of this many iterations. */
astra_status choose_regularization(holdout *trial, int64_t iterations, double *chosen,
                                   astra_curve *curve, const astra_progress *progress,
                                   astra_error *error);

/* Under this weight. `iterations` is the usual number, and becomes the choice. Slices of air stop
 * at once, so unless it `was_asked` for, a doubtful choice is dropped with its curve. */
astra_status choose_iterations(holdout *trial, double weight, bool was_asked, int64_t *iterations,
                               astra_curve *curve, const astra_progress *progress,
                               astra_error *error);

/* The error of a value that was chosen from this curve. */
double miss_with(const astra_curve *curve, double value);
bool is_doubtful_miss(double miss);
