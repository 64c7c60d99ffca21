/* A small volume that is solved for from binned views, while their pose may move with it.
 *
 * It is least squares with no voxel below zero and a little total variation, by FISTA. Unlike FBP,
 * that has no errors of its own for short arcs, cones or samples wider than the view, which a fit
 * would take for misalignment. Its momentum also carries along what a volume can nearly absorb: the
 * centre of a half turn, and slow drift. */
#pragma once

#include "calibrate/align/matching.h"
#include "core/core.h"

/* How fine a trial is. Each count is the most that it takes. */
typedef struct trial_size {
    int64_t columns, rows, views, rows_read;
} trial_size;

/* The widths of a volume, over the view's, for samples that do not fit in it. */
static const double WIDE_SAMPLE = 1.5, INTERIOR_SCAN = 3;

/* Binned views, some of which are held out. It starts zeroed, and needs trial_views_release even
 * after a failure. */
typedef struct trial_views {
    binned_views binned;
    bool *is_held_out;
    double directions;  /* as matcher_allocate takes it */
    double width;       /* of the volume, over the view's */
    bool is_signed;     /* some matter is below zero, as in a difference of two scans */
    bool has_opposites; /* most rays were measured both ways */
    double unabsorbed;  /* about the share of a wrong axis that no volume can explain */
} trial_views;

/* trial_views.c */

enum { MOST_HELD_OUT = 32 };

/* Held-out views can be predicted only with about a direction for each bin across. */
binning trial_bins(trial_size size, double directions, int64_t columns, astra_range rows);

/* Takes views that are spread evenly round the axis, and these rows of them. */
astra_status trial_views_read(trial_views *made, const view_source *source, const scan_pose *pose,
                              trial_size size, astra_range rows, astra_error *error);
/* Takes all the views, and holds none out. */
astra_status trial_views_read_all(trial_views *made, const view_source *source,
                                  const scan_pose *pose, trial_size size, astra_range rows,
                                  astra_error *error);
astra_status trial_views_halve(trial_views *made, const trial_views *from, int threads,
                               astra_error *error);
astra_status trial_views_transpose(trial_views *made, const trial_views *from, astra_error *error);
void trial_views_release(trial_views *self);

/* trial.c */

/* It starts zeroed, and needs trial_release even after a failure. */
typedef struct trial {
    const trial_views *views; /* borrowed, like the pose and the context */
    view_matcher matcher;
    astra_operator *op;
    astra_array *sinogram, *volume, *next, *last;
    float *sorted_costs;
    int iterations, momentum_steps;
    bool takes_all; /* the views that are held out too */
    double step, cost, outlying_cost, mean_signal;
    double motion; /* of the pose in the last iteration, in bins */
} trial;

/* After the first, trial_bytes is known; the second then makes the volume. */
astra_status trial_plan(trial *made, const trial_views *views, scan_pose *pose, int threads,
                        astra_error *error);
astra_status trial_allocate(trial *self, astra_context *context, astra_error *error);
void trial_release(trial *self);

/* At most what it allocates. */
double trial_bytes(const trial *self);
/* The same for a trial that is yet to be read, with a volume of this width. */
double trial_size_bytes(trial_size size, astra_shape scan, double width, int threads);

/* Afterwards each match has its costs, and its pulls too if any freedom was given. */
astra_status trial_iterate(trial *self, int count, freedom allowed, astra_error *error);

/* Moves nothing, and leaves each match with its costs, its pulls and its curvature. */
astra_status trial_solve(trial *self, int count, astra_error *error);

/* A view's cost, as if it showed no more than the mean view. One along a sheet shows far more. */
double trial_scaled_cost(const trial *self, int64_t index);

/* 1, or less for a view that misfits far more than most. */
double trial_trust(const trial *self, int64_t index);

/* Finds the shifts of other views, binned alike, from the volume as it stands. */
astra_status trial_match_others(trial *self, const binned_views *others, freedom allowed,
                                astra_error *error);
