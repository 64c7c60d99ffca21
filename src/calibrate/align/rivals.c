/* Geometries that no small step from the given one reaches. */
#include "calibrate/align/align.h"

/* The share of the held-out error that the other sense of rotation may leave, to be taken; and that
 * a cone may, for a run to be refused in its favour. */
static const double FAR_BETTER = 0.6, BEYOND_DOUBT = 0.3;

/* The share of the error beyond noise that transposed frames may leave, on coarse views and on the
 * others. A round sample is its own transpose, so only its detail can decide. */
static const double PROMISING = 0.7, DECISIVE = 0.25;

/* Each rival is given the same chance to mend its axis and its shifts. */
static astra_status do_best(trial_runner *runner, const trial_views *views, scan_pose *pose,
                            astra_align mode, assessment *found, astra_error *error) {
    TRY(fit_jointly(runner, views, pose, freedom_of(views, pose, mode), error));
    TRY(assess(runner, views, pose, found, error));
    DEBUG("rival rev %d rows %ld: %.4f misfit %.2f", pose->is_reversed, pose->orbit.rows,
          sqrt(found->error), found->misfit);
    return ASTRA_OK;
}

/* Leaves `pose` fitted, in the sense that is the better by `margin`, or else in its own. */
static astra_status choose_sense(trial_runner *runner, const trial_views *views, scan_pose *pose,
                                 astra_align mode, double margin, assessment *found,
                                 astra_error *error) {
    SCOPED(pose_release) scan_pose reversed = {0};
    TRY(pose_copy(&reversed, pose, error));
    TRY(do_best(runner, views, pose, mode, found, error));
    if (!shows_sense(&pose->orbit))
        return ASTRA_OK;
    assessment other;
    reversed.is_reversed = !pose->is_reversed;
    TRY(do_best(runner, views, &reversed, mode, &other, error));
    if (!(other.error < margin * found->error))
        return ASTRA_OK;
    *found = other;
    return pose_copy(pose, &reversed, error);
}

astra_status try_reversing(trial_runner *runner, const trial_views *coarse, scan_pose *pose,
                           astra_align mode, astra_error *error) {
    SCOPED(pose_release) scan_pose fitted = {0};
    assessment found;
    TRY(pose_copy(&fitted, pose, error));
    TRY(choose_sense(runner, coarse, &fitted, mode, FAR_BETTER, &found, error));
    if (fitted.is_reversed != pose->is_reversed) {
        pose->is_reversed = fitted.is_reversed;
        pose->orbit.center = fitted.orbit.center;
    }
    return ASTRA_OK;
}

/* Of the mean view, if the sample fits in it. */
static double likely_center(const trial_views *views) {
    const binned_views *binned = &views->binned;
    const bin_axis across = binned->bins.across;
    double mass = 0, moment = 0;
    for (int64_t i = 0; i < binned->count * binning_pixels(binned->bins); ++i) {
        mass += fabsf(binned->values[i]);
        moment += fabsf(binned->values[i]) * (double)(i % across.count);
    }
    return views->width == 1 && mass > 0 ? bin_position(across, moment / mass) : across.middle;
}

astra_status try_transposing(trial_runner *runner, const trial_views *views,
                             const trial_views *coarse, const scan_pose *pose, astra_align mode,
                             double excess, bool *is_better, astra_error *error) {
    *is_better = false;
    if (views->binned.bins.up.count < FEWEST_BINS || pose->orbit.beam == ASTRA_BEAM_FAN)
        return ASTRA_OK;
    SCOPED(trial_views_release) trial_views turned = {0};
    SCOPED(pose_release) scan_pose fitted = {0};
    TRY(trial_views_transpose(&turned, coarse, error));
    scan_pose start = {pose->orbit};
    start.orbit.rows = pose->orbit.columns;
    start.orbit.columns = pose->orbit.rows;
    start.orbit.center = likely_center(&turned);
    start.orbit.row_shift = start.orbit.detector_tilt = 0;
    assessment as_they_lie, found;
    TRY(assess(runner, coarse, pose, &as_they_lie, error));
    TRY(pose_copy(&fitted, &start, error));
    TRY(choose_sense(runner, &turned, &fitted, mode, 1, &found, error));
    if (!(found.excess < PROMISING * as_they_lie.excess))
        return ASTRA_OK;
    trial_views_release(&turned);
    TRY(trial_views_transpose(&turned, views, error));
    TRY(do_best(runner, &turned, &fitted, mode, &found, error));
    *is_better = found.excess < DECISIVE * excess;
    return ASTRA_OK;
}

astra_status try_cones(trial_runner *runner, const trial_views *views, const scan_pose *pose,
                       double *focal_length, astra_error *error) {
    enum { CONES = 5 };
    assessment parallel, found;
    TRY(assess(runner, views, pose, &parallel, error));
    double least = BEYOND_DOUBT * parallel.error;
    for (int i = 0; i < 2 * CONES; ++i) {
        const int rung = i / 2;
        const double focal = (double)pose->orbit.columns * pow(1.7, rung);
        scan_pose cone = *pose;
        cone.is_reversed = i % 2;
        cone.orbit.beam = ASTRA_BEAM_CONE;
        cone.orbit.source_distance = focal * cone.orbit.pixel_size;
        TRY(assess(runner, views, &cone, &found, error));
        DEBUG("cone %g: %.4f against %.4f", focal, sqrt(found.error), sqrt(parallel.error));
        *focal_length = found.error < least ? focal : *focal_length;
        least = fmin(least, found.error);
    }
    return ASTRA_OK;
}
