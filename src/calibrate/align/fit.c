#include "calibrate/align/fit.h"

/* The trial's own error, as a share of the filtered views. */
static const double TRIAL_ERROR = 0.015;

/* Held-out views miss by their own noise, and by that of the views that predict them. */
static const double NOISE_GAIN = 1.2;

/* What is not noise in a misfit may pull a fit by about this share of the motion that would double
 * it. Simulated scans with hardening, rings and wide samples gave that figure. */
static const double SYSTEMATIC_SHARE = 0.04;

astra_status runner_start(trial_runner *runner, trial *made, const trial_views *views,
                          scan_pose *pose, astra_error *error) {
    TRY(trial_plan(made, views, pose, runner->context->threads, error));
    const double bytes = trial_bytes(made);
    if (bytes > runner->most_bytes)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "aligning the views needs %s more RAM than can be had; raise --memory-limit, "
                    "or give --align off",
                    size_text(bytes - runner->most_bytes).text);
    runner->peak_bytes = fmax(runner->peak_bytes, bytes);
    return trial_allocate(made, runner->context, error);
}

double misfit_of(double cost, double signal, double noise) {
    const double expected = NOISE_GAIN * noise + TRIAL_ERROR * TRIAL_ERROR * signal;
    return expected > 0 ? sqrt(fmax(cost, 0) / expected) : NAN;
}

/* A view counts by its weight as it would be if it were not held out. */
static void sum_held_out(const trial *self, assessment *found) {
    view_match all = {0};
    for (int64_t i = 0; i < self->views->binned.count; ++i) {
        const view_match *match = &self->matcher.matches[i];
        const double weight = self->views->is_held_out[i] * trial_trust(self, i);
        found->cost += match->weight * match->cost;
        for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band) {
            all.band_costs[band] += weight * match->band_costs[band];
            all.signal[band] += weight * match->signal[band];
            all.noise[band] += weight * match->noise[band];
        }
    }
    const double cost = sum_of_bands(all.band_costs), signal = sum_of_bands(all.signal),
                 noise = sum_of_bands(all.noise);
    found->error = signal > 0 ? cost / signal : NAN;
    found->excess = fmax(found->error - NOISE_GAIN * noise / signal, 0.2 * found->error);
    found->misfit = misfit_of(cost, signal, noise);
    for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band) /* errors spread into bands of air */
        found->band_misfits[band] =
            all.noise[band] + all.signal[band] > 0
                ? misfit_of(all.band_costs[band],
                            fmax(all.signal[band], signal / (4 * ASTRA_MISFIT_BANDS)),
                            all.noise[band])
                : NAN;
}

/* Voxels that only some views see are slow to settle. */
static int iterations_for(const trial *self) {
    return 4 * self->matcher.geometry.grid.nx > 5 * self->views->binned.bins.across.count ? 16 : 9;
}

static astra_status assess_after(trial *self, int iterations, assessment *found,
                                 astra_error *error) {
    TRY(trial_solve(self, iterations, error));
    *found = (assessment){.axis = matcher_shared_step(&self->matcher, FREE_CENTER | FREE_TILT),
                          {matcher_shift_evidence(&self->matcher, ACROSS),
                           matcher_shift_evidence(&self->matcher, UP)}};
    sum_held_out(self, found);
    return ASTRA_OK;
}

astra_status assess_in(trial *fresh, assessment *found, astra_error *error) {
    return assess_after(fresh, iterations_for(fresh), found, error);
}

static astra_status assess_times(trial_runner *runner, const trial_views *views,
                                 const scan_pose *pose, int factor, assessment *found,
                                 astra_error *error) {
    scan_pose still = *pose;
    SCOPED(trial_release) trial self = {0};
    TRY(runner_start(runner, &self, views, &still, error));
    return assess_after(&self, factor * iterations_for(&self), found, error);
}

astra_status assess(trial_runner *runner, const trial_views *views, const scan_pose *pose,
                    assessment *found, astra_error *error) {
    return assess_times(runner, views, pose, 1, found, error);
}

astra_status assess_longer(trial_runner *runner, const trial_views *views, const scan_pose *pose,
                           assessment *found, astra_error *error) {
    return assess_times(runner, views, pose, 3, found, error);
}

astra_status fit_in(trial *fresh, freedom allowed, astra_error *error) {
    enum { FEWEST = 12, AT_ONCE = 2, MOST_FOR_AXIS = 24, MOST_FOR_SHIFTS = 64 };
    static const double AT_REST = 0.0015; /* in bins */
    TRY(trial_iterate(fresh, FEWEST, allowed, error));
    while (fresh->motion > AT_REST &&
           fresh->iterations < (allowed & FREE_SHIFTS ? MOST_FOR_SHIFTS : MOST_FOR_AXIS))
        TRY(trial_iterate(fresh, AT_ONCE, allowed, error));
    return ASTRA_OK;
}

astra_status fit_jointly(trial_runner *runner, const trial_views *views, scan_pose *pose,
                         freedom allowed, astra_error *error) {
    SCOPED(pose_release) scan_pose start = {0};
    SCOPED(trial_release) trial self = {0};
    TRY(pose_copy(&start, pose, error));
    TRY(runner_start(runner, &self, views, pose, error));
    TRY(fit_in(&self, allowed, error));
    if (allowed & FREE_SHIFTS)
        pose_fix_origin(pose, &start, views->binned.views, views->binned.count);
    return ASTRA_OK;
}

static scan_pose moved(scan_pose pose, double center, double tilt) {
    pose.orbit.center += center;
    pose.orbit.detector_tilt += tilt;
    return pose;
}

/* The inverse of the curvature in the centre and the tilt, with the volume solved for anew at each.
 * That is as little as a hundredth of the curvature with the volume held still. It is zero for one
 * that the views do not determine. */
typedef struct compliance {
    double center, both, tilt;
} compliance;

static astra_status measure_compliance(trial_runner *runner, const trial_views *views,
                                       const scan_pose *pose, freedom allowed,
                                       const shared_step *at, compliance *found,
                                       astra_error *error) {
    static const double PROBE = 0.3, LEAST_SHARE = 0.001; /* in bins; of the curvature */
    double bin[MOTIONS];
    bin_motions(views->binned.bins, bin);
    const double slide = copysign(PROBE * bin[ACROSS], at->pull[ACROSS]),
                 turn = copysign(PROBE * bin[TILT], at->pull[TILT]);
    const scan_pose slid = moved(*pose, slide, 0), turned = moved(*pose, 0, turn);
    assessment a, b = {.axis = *at};
    TRY(assess(runner, views, &slid, &a, error));
    if (allowed & FREE_TILT)
        TRY(assess(runner, views, &turned, &b, error));
    const double center = (at->pull[ACROSS] - a.axis.pull[ACROSS]) / slide,
                 tilt = (at->pull[TILT] - b.axis.pull[TILT]) / turn,
                 both = (at->pull[TILT] - a.axis.pull[TILT]) / slide / 2 +
                        (at->pull[ACROSS] - b.axis.pull[ACROSS]) / turn / 2,
                 determinant = center * tilt - both * both;
    const bool has_center = center > LEAST_SHARE * at->curvature[ACROSS],
               has_tilt = tilt > LEAST_SHARE * at->curvature[TILT];
    *found =
        has_center && has_tilt && determinant > 0.02 * center * tilt
            ? (compliance){tilt / determinant, -both / determinant, center / determinant}
            : (compliance){has_center ? 1 / center : 0, 0, has_tilt && !has_center ? 1 / tilt : 0};
    return ASTRA_OK;
}

static double uncertainty_of(const assessment *found, double own, double shared, int motion) {
    const double *variance = found->axis.pull_variance;
    return own > 0
               ? sqrt(own * own * variance[motion] +
                      shared * shared * variance[motion == TILT ? ACROSS : TILT] +
                      pow(SYSTEMATIC_SHARE, 2) * own * found->cost * found->excess / found->error)
               : INFINITY;
}

static astra_status step_axis(trial_runner *runner, const trial_views *views, scan_pose *pose,
                              freedom allowed, assessment *found, double uncertainty[MOTIONS],
                              astra_error *error) {
    enum { MOST_STEPS = 4 };
    double bin[MOTIONS];
    bin_motions(views->binned.bins, bin);
    compliance c;
    TRY(assess(runner, views, pose, found, error));
    TRY(measure_compliance(runner, views, pose, allowed, &found->axis, &c, error));
    for (int step = 0;; ++step) {
        uncertainty[ACROSS] = uncertainty_of(found, c.center, c.both, ACROSS);
        uncertainty[TILT] = uncertainty_of(found, c.tilt, c.both, TILT);
        const double *pull = found->axis.pull,
                     slide = c.center * pull[ACROSS] + c.both * pull[TILT],
                     turn = c.both * pull[ACROSS] + c.tilt * pull[TILT],
                     share = fmin(1 / hypot(slide / bin[ACROSS], turn / bin[TILT]), 1);
        const bool is_small = hypot(slide / uncertainty[ACROSS], turn / uncertainty[TILT]) < 1;
        const scan_pose next = moved(*pose, share * slide, share * turn);
        if (is_small || step == MOST_STEPS) {
            *pose = is_small ? next : *pose;
            return ASTRA_OK;
        }
        assessment there;
        TRY(assess(runner, views, &next, &there, error));
        if (!(there.cost < 1.15 * found->cost))
            return ASTRA_OK;
        *pose = next;
        *found = there;
    }
}

/* Without opposite rays, a wide volume would in the end absorb most of a wrong centre. Its few
 * iterations only seem to prefer one. */
astra_status fit_axis(trial_runner *runner, const trial_views *views, scan_pose *pose,
                      freedom allowed, assessment *found, double uncertainty[MOTIONS],
                      astra_error *error) {
    TRY(step_axis(runner, views, pose, allowed, found, uncertainty, error));
    uncertainty[ACROSS] *= views->width > 1 && !views->has_opposites ? 4 : 1;
    return ASTRA_OK;
}

double *orbit_number(astra_orbit *orbit, astra_fit which) {
    double *const numbers[ASTRA_FITTED_NUMBERS] = {&orbit->center, &orbit->detector_tilt,
                                                   &orbit->row_shift, &orbit->axis_offset,
                                                   &orbit->lamino_angle};
    return numbers[which];
}

/* The axis' shadow stays where it is, as the row that it is measured on moves. */
static scan_pose changed(scan_pose pose, astra_fit which, double by) {
    *orbit_number(&pose.orbit, which) += by;
    pose.orbit.center += which == ASTRA_FIT_ROW_SHIFT ? by * tan(pose.orbit.detector_tilt) : 0;
    return pose;
}

/* A wrong offset looks partly like a wrong centre, so that is fitted anew for each. */
static astra_status error_at(trial_runner *runner, const trial_views *views, scan_pose pose,
                             astra_fit which, double *held_out, astra_error *error) {
    assessment found;
    *held_out = INFINITY;
    if (orbit_check(&pose.orbit, NULL) != ASTRA_OK)
        return ASTRA_OK;
    if (which == ASTRA_FIT_AXIS_OFFSET)
        TRY(fit_jointly(runner, views, &pose, FREE_CENTER, error));
    TRY(assess_longer(runner, views, &pose, &found, error));
    *held_out = found.error;
    return ASTRA_OK;
}

astra_status fit_number(trial_runner *runner, const trial_views *views, scan_pose *pose,
                        astra_fit which, double step, double *gain, double *uncertainty,
                        astra_error *error) {
    enum { MOST_STEPS = 12 };
    double errors[3];
    for (int i = 0; i < 3; ++i)
        TRY(error_at(runner, views, changed(*pose, which, (i - 1) * step), which, &errors[i],
                     error));
    const double first = errors[1];
    const int way = errors[2] < errors[0] ? 1 : -1;
    int steps = 0;
    for (; errors[1 + way] < errors[1] && steps < MOST_STEPS; ++steps) {
        errors[1 - way] = errors[1];
        errors[1] = errors[1 + way];
        TRY(error_at(runner, views, changed(*pose, which, way * (steps + 2) * step), which,
                     &errors[1 + way], error));
    }
    const double curvature = errors[0] - 2 * errors[1] + errors[2],
                 summit = (errors[0] - errors[2]) / (2 * curvature);
    const bool is_found = steps < MOST_STEPS && curvature > 0 && isfinite(curvature);
    *gain = is_found ? (errors[1] - curvature * summit * summit / 2) / first : 1;
    *uncertainty = is_found ? 3 * SYSTEMATIC_SHARE * step * sqrt(2 * errors[1] / curvature) : NAN;
    *pose = changed(*pose, which, is_found ? (way * steps + summit) * step : 0);
    return ASTRA_OK;
}
