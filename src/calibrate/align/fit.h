/* Judges and improves a pose, on one set of binned views. */
#pragma once

#include "calibrate/align/trial.h"

/* What all of one alignment's trials share. */
typedef struct trial_runner {
    const view_source *source;
    astra_context *context;
    double most_bytes, peak_bytes; /* that a trial may take, and that one has */
} trial_runner;

/* Plans and allocates a trial, within the runner's memory. */
astra_status runner_start(trial_runner *runner, trial *made, const trial_views *views,
                          scan_pose *pose, astra_error *error);

/* How well a volume that is solved for from nothing explains the views, in one pose. */
typedef struct assessment {
    /* The held-out views' cost, and the part of it that their noise does not explain; both over the
     * cost of the views themselves. */
    double error, excess;
    double misfit, band_misfits[ASTRA_MISFIT_BANDS];
    double cost; /* of the views that were solved from */
    shared_step axis;
    shift_evidence shifts[2];
} assessment;

astra_status assess(trial_runner *runner, const trial_views *views, const scan_pose *pose,
                    assessment *found, astra_error *error);
/* For comparing poses whose volumes converge at other rates. */
astra_status assess_longer(trial_runner *runner, const trial_views *views, const scan_pose *pose,
                           assessment *found, astra_error *error);
/* Solves as `assess` does, in a trial that has just been started. */
astra_status assess_in(trial *fresh, assessment *found, astra_error *error);

/* A cost over what its noise, and the trial's own error in such a signal, explain. */
double misfit_of(double cost, double signal, double noise);

/* Moves the pose along with the volume until it rests, in a trial that has just been started. */
astra_status fit_in(trial *fresh, freedom allowed, astra_error *error);
/* The same in a trial of its own, after which the origin is where it was. */
astra_status fit_jointly(trial_runner *runner, const trial_views *views, scan_pose *pose,
                         freedom allowed, astra_error *error);

/* Finishes the centre, and the tilt if free, by Newton's method. `found` is the pose's assessment
 * on return, and `uncertainty` is by motion. */
astra_status fit_axis(trial_runner *runner, const trial_views *views, scan_pose *pose,
                      freedom allowed, assessment *found, double uncertainty[MOTIONS],
                      astra_error *error);

/* Fits one of the orbit's numbers that no warp of the views can mend, by parabolas through the
 * held-out error at places `step` apart. `gain` is that error's share that is left, and
 * `uncertainty` is NaN if the views do not determine it. */
astra_status fit_number(trial_runner *runner, const trial_views *views, scan_pose *pose,
                        astra_fit which, double step, double *gain, double *uncertainty,
                        astra_error *error);

double *orbit_number(astra_orbit *orbit, astra_fit which);
