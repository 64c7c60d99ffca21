/* Decides what a scan's misfit calls for, and which of the fitted values to keep.
 *
 *     check -> other orientations -> axis and shifts -> weaker numbers -> finer bins -> check
 *
 * A scan that fits ends after the first.
 *
 * The trial bins the views to 64 columns, and its volume is wider than the view if the sample
 * runs off a side. Where it misfits, the angles are negated, and later the frames transposed.
 * The centre, the tilt and the shifts then move along with the volume, by Gauss-Newton steps on
 * the reprojections' slopes. Each weaker number takes the least held-out error along a line.
 * What was fitted is refined at finer bins, and the other views are matched to that volume. In
 * a level parallel beam each row's sum must also be the same in all views, which pins a slow
 * drift and the tilt.
 *
 * No scan shows where its sample stands, so shifts that would only move the volume are taken
 * out: a sinusoid in columns, and a constant in rows. It all runs on the CPU, with one
 * instruction set on all that have it, so every device and rank fits the same bits and no fit
 * is sent or saved. */
#include "calibrate/align/align.h"

#include "geometry/angles.h"

/* Fewer say too little to be checked. */
enum { FEWEST_VIEWS = 24, FEWEST_COLUMNS = 24, FEWEST_ROWS_FOR_TILT = 12 };

/* Misfits from which the sense of rotation and the weaker numbers are doubted; the beam and the way
 * that the frames lie; and whether a fit has come to rest at the right place. */
static const double DOUBTFUL = 1.25, POOR = 1.5, UNTRUSTED = 6;

/* In pixels. Less does no harm that would make up for resampling the views. */
static const double LEAST_MOTION = 0.15;

/* The share of the misfit, beyond noise, that the axis must promise to save and the shifts must
 * have saved; and the share of the error that may be left by one of the weaker numbers. */
static const double AXIS_GAIN = 0.02, SHIFTS_GAIN = 0.15, WEAK_GAIN = 0.75;

/* Shifts must save more where something else may pass for them. What lies beyond even a wide volume
 * has saved up to a third of the misfit. Hardening changes with the angle as a slow drift does, and
 * in a scan of a tooth it saved half. */
static const double WIDE_SHIFTS_GAIN = 0.8, UNEXPLAINED_SHIFTS_GAIN = 2;

typedef struct aligner {
    trial_runner runner;
    align_terms terms;
    trial_views views, coarse;
    scan_pose given, pose;
    assessment before, now; /* of those two, on `views` */
    bool must_fit_axis, lacked_memory;
    int64_t changed; /* a set of astra_fit, pinned or not */
    double uncertainties[ASTRA_FITTED_NUMBERS], shifts_uncertainty;
} aligner;

static void aligner_release(aligner *self) {
    trial_views_release(&self->views);
    trial_views_release(&self->coarse);
    pose_release(&self->given);
    pose_release(&self->pose);
    astra_context_destroy(self->runner.context);
}

static bool has_changed(const aligner *self, astra_fit which) {
    return self->changed & fit_bit(which);
}

freedom freedom_of(const trial_views *views, const scan_pose *pose, astra_align mode) {
    const bool has_height =
        pose->orbit.beam != ASTRA_BEAM_FAN && views->binned.bins.up.count >= FEWEST_ROWS_FOR_TILT;
    const freedom axis = FREE_CENTER | (has_height ? FREE_TILT : 0),
                  shifts = has_height ? FREE_SHIFTS : FREE_COLUMN_SHIFTS;
    return mode == ASTRA_ALIGN_AXIS ? axis : axis | shifts;
}

/* How far the detector's farthest edge is from the point that it tilts about. */
static double reach_of(const scan_pose *pose) {
    const astra_orbit *o = &pose->orbit;
    return fmax(fmax(o->center, (double)o->columns - o->center),
                (double)o->rows / 2 + fabs(o->row_shift));
}

/* In pixels. A centre from the detector's own pixels does not give way for less. */
static double least_slide(const aligner *self) {
    return (self->terms.is_center_sure ? 2 : 0.5) * LEAST_MOTION;
}

static bool calls_for_axis(const aligner *self, freedom allowed) {
    const assessment *now = &self->now;
    bool calls = self->must_fit_axis;
    for (int m = ACROSS; m <= (allowed & FREE_TILT ? TILT : ACROSS); m += TILT) {
        const double pull = now->axis.pull[m],
                     motion = pull / now->axis.curvature[m] / self->views.unabsorbed;
        calls |= (m == TILT ? fabs(motion) * reach_of(&self->pose) / LEAST_MOTION
                            : fabs(motion) / least_slide(self)) > 0.7 &&
                 pull * pull > 9 * now->axis.pull_variance[m] &&
                 pull * motion > AXIS_GAIN * now->cost * now->excess / now->error;
    }
    return calls;
}

static bool calls_for_shifts(const aligner *self, freedom allowed) {
    bool calls = self->terms.mode == ASTRA_ALIGN_VIEWS;
    for (int axis = ACROSS; axis <= (allowed & FREE_ROW_SHIFTS ? UP : ACROSS); ++axis) {
        const shift_evidence asked = self->now.shifts[axis];
        calls |= asked.size > LEAST_MOTION / 4 && asked.share > 0.004 + 2 * asked.chance;
    }
    return calls && allowed & FREE_SHIFTS;
}

static astra_status fit_from_coarse(aligner *self, scan_pose *pose, freedom allowed,
                                    astra_error *error) {
    TRY(fit_jointly(&self->runner, &self->coarse, pose, allowed, error));
    return fit_jointly(&self->runner, &self->views, pose, allowed, error);
}

/* Keeps those of a fitted centre and tilt that are clear of their uncertainty, and large enough to
 * matter. Once the views have moved, the old centre has no claim to stay. */
static void keep_clear_axis(aligner *self, scan_pose *pose, const double uncertainty[MOTIONS]) {
    astra_orbit *fitted = &pose->orbit;
    const astra_orbit *given = &self->given.orbit;
    const double turn = fabs(fitted->detector_tilt - given->detector_tilt),
                 slide = fabs(fitted->center - given->center);
    const bool turns = turn * reach_of(pose) > LEAST_MOTION && turn > 3 * uncertainty[TILT],
               has_moved = turns || self->changed & ~(fit_bit(ASTRA_FIT_CENTER) |
                                                      fit_bit(ASTRA_FIT_DETECTOR_TILT)),
               slides = has_changed(self, ASTRA_FIT_SHIFTS) ||
                        (has_moved ? slide > uncertainty[ACROSS]
                                   : slide > 3 * uncertainty[ACROSS] + least_slide(self));
    fitted->detector_tilt = turns ? fitted->detector_tilt : given->detector_tilt;
    fitted->center = slides ? fitted->center : given->center;
    self->uncertainties[ASTRA_FIT_CENTER] = uncertainty[ACROSS];
    self->uncertainties[ASTRA_FIT_DETECTOR_TILT] = uncertainty[TILT];
    self->changed &= ~(fit_bit(ASTRA_FIT_CENTER) | fit_bit(ASTRA_FIT_DETECTOR_TILT));
    self->changed |=
        (slides ? fit_bit(ASTRA_FIT_CENTER) : 0) | (turns ? fit_bit(ASTRA_FIT_DETECTOR_TILT) : 0);
}

static astra_status finish_axis(aligner *self, freedom allowed, astra_error *error) {
    double uncertainty[MOTIONS];
    TRY(fit_axis(&self->runner, &self->views, &self->pose, allowed, &self->now, uncertainty,
                 error));
    keep_clear_axis(self, &self->pose, uncertainty);
    return ASTRA_OK;
}

/* The root mean square length of what the listed views' shifts have gained. With no list, the first
 * so many. */
static double gained_size(const aligner *self, const scan_pose *pose, view_list listed) {
    const int64_t count = listed.count;
    double squares = 0;
    for (int64_t i = 0; i < 2 * count; ++i) {
        const int64_t at = listed.views ? 2 * listed.views[i / 2] + i % 2 : i;
        squares += pow(pose->shifts[at] - self->given.shifts[at], 2);
    }
    return sqrt(squares / (double)count);
}

/* A held-out view has its own two shifts fitted too, which by chance alone saves a little. */
static astra_status try_shifts(aligner *self, freedom allowed, astra_error *error) {
    SCOPED(pose_release) scan_pose shifted = {0};
    assessment found;
    TRY(pose_copy(&shifted, &self->pose, error));
    TRY(fit_from_coarse(self, &shifted, allowed, error));
    TRY(assess(&self->runner, &self->views, &shifted, &found, error));
    const shift_evidence *left = found.shifts;
    const double uncertainty = hypot(left[ACROSS].uncertainty, left[UP].uncertainty),
                 chance = (left[ACROSS].chance + left[UP].chance) * found.error,
                 size = gained_size(self, &shifted, binned_list(&self->views.binned));
    const double least_gain = found.misfit > DOUBTFUL ? UNEXPLAINED_SHIFTS_GAIN
                              : self->views.width > 1 ? WIDE_SHIFTS_GAIN
                                                      : SHIFTS_GAIN;
    if (!(self->now.error - found.error > least_gain * found.excess + 3 * chance &&
          size > fmax(LEAST_MOTION, 0.03 * self->views.binned.bins.across.width)))
        return ASTRA_OK;
    self->changed |= fit_bit(ASTRA_FIT_SHIFTS);
    self->shifts_uncertainty = uncertainty;
    const astra_orbit before = self->pose.orbit;
    TRY(pose_copy(&self->pose, &shifted, error));
    TRY(finish_axis(self, allowed, error));
    const double turn = fabs(shifted.orbit.detector_tilt - self->pose.orbit.detector_tilt);
    if (has_changed(self, ASTRA_FIT_DETECTOR_TILT) || turn * reach_of(&shifted) < LEAST_MOTION)
        return ASTRA_OK;
    /* A tilt that the views do not determine has wandered, and taken the shifts with it. */
    TRY(pose_copy(&self->pose, &self->given, error));
    self->pose.orbit = before;
    self->pose.orbit.detector_tilt = self->given.orbit.detector_tilt;
    self->pose.is_reversed = shifted.is_reversed;
    TRY(fit_from_coarse(self, &self->pose, allowed & ~(freedom)FREE_TILT, error));
    return finish_axis(self, allowed & ~(freedom)FREE_TILT, error);
}

static astra_status fit_axis_and_shifts(aligner *self, astra_error *error) {
    const freedom allowed = freedom_of(&self->views, &self->pose, self->terms.mode);
    if (calls_for_axis(self, allowed)) {
        TRY(fit_from_coarse(self, &self->pose, allowed & ~(freedom)FREE_SHIFTS, error));
        TRY(finish_axis(self, allowed, error));
    }
    return calls_for_shifts(self, allowed) ? try_shifts(self, allowed, error) : ASTRA_OK;
}

/* The change that moves the sample's outer parts by about half a bin; 0 where the geometry has no
 * such number, or where that change would be absurd. */
static double telling_step(const scan_pose *pose, astra_fit which, double bin) {
    const astra_orbit *o = &pose->orbit;
    const double radius = (double)o->columns / 2,
                 focal = (o->source_distance + o->detector_distance) / o->pixel_size,
                 rows = bin / 2 * focal / radius, slant = rows / radius;
    if (which == ASTRA_FIT_ROW_SHIFT)
        return o->beam == ASTRA_BEAM_CONE && rows < (double)o->rows / 3 ? rows : 0;
    if (which == ASTRA_FIT_AXIS_OFFSET)
        return slant < 0.2 ? slant * o->source_distance : 0;
    return o->lamino_angle != 0 ? bin / 2 / radius : 0;
}

static astra_status fit_weak_numbers(aligner *self, astra_error *error) {
    static const astra_fit WEAK[] = {ASTRA_FIT_LAMINO_ANGLE, ASTRA_FIT_ROW_SHIFT,
                                     ASTRA_FIT_AXIS_OFFSET};
    const trial_views *const levels[] = {&self->coarse, &self->views};
    const int64_t changed = self->changed;
    for (int i = 0; i < COUNT_OF(WEAK); ++i) {
        scan_pose pose = self->pose;
        double left = 1, uncertainty = NAN;
        for (int level = 0; level < 2 && (level == 0 || left < sqrt(WEAK_GAIN)); ++level) {
            const double step =
                telling_step(&pose, WEAK[i], levels[level]->binned.bins.across.width);
            double gain = 1;
            if (step > 0)
                TRY(fit_number(&self->runner, levels[level], &pose, WEAK[i], step, &gain,
                               &uncertainty, error));
            left *= gain;
        }
        if (left < WEAK_GAIN && !isnan(uncertainty)) {
            self->pose = pose;
            self->changed |= fit_bit(WEAK[i]);
            self->uncertainties[WEAK[i]] = uncertainty;
        }
    }
    if (self->changed == changed)
        return ASTRA_OK;
    self->must_fit_axis = true;
    /* The shifts may have stood in for what has now been found. */
    self->changed &= ~fit_bit(ASTRA_FIT_SHIFTS);
    memcpy(self->pose.shifts, self->given.shifts,
           2 * sizeof(double) * (size_t)self->pose.orbit.views);
    TRY(assess(&self->runner, &self->views, &self->pose, &self->now, error));
    return fit_axis_and_shifts(self, error);
}

/* Hardening, which shows in the misfit, changes them with the angle. */
static bool keeps_row_sums(const aligner *self, const trial *of) {
    return of->matcher.geometry.geometry->planar && self->pose.orbit.beam == ASTRA_BEAM_PARALLEL &&
           of->views->width == 1 && self->now.misfit < DOUBTFUL;
}

/* Fits the shifts once more, and from that volume those of all the other views. */
static astra_status shift_all_views(aligner *self, const trial_views *views, freedom allowed,
                                    astra_error *error) {
    SCOPED(trial_release) trial fitted = {0};
    TRY(runner_start(&self->runner, &fitted, views, &self->pose, error));
    if (keeps_row_sums(self, &fitted))
        TRY(matcher_use_row_sums(&fitted.matcher, views->directions, error));
    TRY(fit_in(&fitted, allowed, error));
    TRY(match_other_views(&self->runner, &fitted, allowed, error));
    pose_fix_origin(&self->pose, &self->given, NULL, self->pose.orbit.views);
    self->shifts_uncertainty = hypot(matcher_shift_evidence(&fitted.matcher, ACROSS).uncertainty,
                                     matcher_shift_evidence(&fitted.matcher, UP).uncertainty);
    return ASTRA_OK;
}

static trial_size fine_size(astra_shape scan) {
    const bool is_thin =
        scan.slices * THIN_FINE_TRIAL.columns <= THIN_FINE_TRIAL.rows * scan.columns;
    return is_thin ? THIN_FINE_TRIAL : FINE_TRIAL;
}

static bool affords(aligner *self, trial_size size, double width) {
    const view_source *source = self->runner.source;
    const bool fits =
        trial_size_bytes(size, source->shape, width, source->threads) <= self->terms.most_bytes;
    self->lacked_memory |= !fits;
    return fits;
}

/* Bins of up to two pixels already give a few hundredths of one. An interior scan's volume is as
 * large as a finer trial's would be. */
static bool has_finer_bins(aligner *self) {
    return self->views.binned.bins.across.width > 2 && self->views.width < INTERIOR_SCAN &&
           affords(self, fine_size(self->runner.source->shape), self->views.width);
}

static astra_status read_finely(const aligner *self, trial_views *fine, astra_error *error) {
    const astra_shape scan = self->runner.source->shape;
    TRY(trial_views_read(fine, self->runner.source, &self->pose, fine_size(scan),
                         (astra_range){0, scan.slices}, error));
    fine->width = self->views.width;
    return ASTRA_OK;
}

static astra_status refine(aligner *self, astra_error *error) {
    const double bin = self->views.binned.bins.across.width;
    const bool has_shifts = has_changed(self, ASTRA_FIT_SHIFTS);
    const freedom allowed = freedom_of(&self->views, &self->pose,
                                       has_shifts ? ASTRA_ALIGN_VIEWS : ASTRA_ALIGN_AXIS),
                  kept = has_changed(self, ASTRA_FIT_DETECTOR_TILT) ? allowed
                                                                    : allowed & ~(freedom)FREE_TILT;
    if (has_shifts && self->views.binned.count < self->pose.orbit.views) {
        /* A view is matched only from within a bin or two of its place. */
        const double size = gained_size(self, &self->pose, binned_list(&self->views.binned));
        if (size > bin)
            TRY(shift_all_views(self, &self->coarse, kept, error));
        if (size > bin / 2 || !has_finer_bins(self))
            TRY(shift_all_views(self, &self->views, kept, error));
    }
    if (!has_finer_bins(self))
        return ASTRA_OK;
    SCOPED(trial_views_release) trial_views fine = {0};
    TRY(read_finely(self, &fine, error));
    if (has_shifts)
        return shift_all_views(self, &fine, kept, error);
    assessment found;
    double uncertainty[MOTIONS];
    scan_pose finer = self->pose;
    TRY(fit_axis(&self->runner, &fine, &finer, allowed, &found, uncertainty, error));
    /* In a noisy scan, finer bins may say less. */
    const bool has_tilt = has_changed(self, ASTRA_FIT_DETECTOR_TILT);
    if (uncertainty[has_tilt ? TILT : ACROSS] <
        self->uncertainties[has_tilt ? ASTRA_FIT_DETECTOR_TILT : ASTRA_FIT_CENTER]) {
        self->pose = finer;
        keep_clear_axis(self, &self->pose, uncertainty);
    }
    return ASTRA_OK;
}

/* A centre that was given may be too far off for a fit to start from. */
static astra_status try_found_center(aligner *self, astra_error *error) {
    scan_pose found = self->pose;
    found.orbit.center = self->terms.found_center;
    assessment there = self->now;
    if (fabs(found.orbit.center - self->pose.orbit.center) > 1)
        TRY(assess(&self->runner, &self->views, &found, &there, error));
    if (there.error < self->now.error) {
        self->pose = found;
        self->now = there;
        self->must_fit_axis = true;
    }
    return ASTRA_OK;
}

static astra_status try_other_sense(aligner *self, astra_error *error) {
    if (!(self->now.misfit > DOUBTFUL && shows_sense(&self->pose.orbit)))
        return ASTRA_OK;
    TRY(try_reversing(&self->runner, &self->views, &self->coarse, &self->pose, self->terms.mode,
                      error));
    if (!self->pose.is_reversed)
        return ASTRA_OK;
    self->changed |= fit_bit(ASTRA_FIT_REVERSE_ROTATION);
    self->must_fit_axis = true;
    return assess(&self->runner, &self->views, &self->pose, &self->now, error);
}

/* If either is right, all that was fitted only stood in for it. */
static astra_status try_other_scanners(aligner *self, double *focal_length, astra_error *error) {
    const scan_pose *pose = &self->pose;
    bool transposes = false;
    if (self->before.misfit > POOR && self->now.misfit > DOUBTFUL)
        TRY(try_transposing(&self->runner, &self->views, &self->coarse, pose, self->terms.mode,
                            self->now.excess, has_changed(self, ASTRA_FIT_SHIFTS), &transposes,
                            error));
    if (!transposes && self->now.misfit > POOR && !shows_sense(&pose->orbit))
        TRY(try_cones(&self->runner, &self->views, &self->coarse, &self->given, self->terms.mode,
                      self->now.excess, focal_length, error));
    if (transposes || *focal_length > 0)
        self->changed = transposes ? fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES) : 0;
    return ASTRA_OK;
}

static astra_status fit_all(aligner *self, align_result *result, astra_error *error) {
    TRY(trial_views_halve(&self->coarse, &self->views, self->runner.context->threads, error));
    TRY(try_found_center(self, error));
    TRY(try_other_sense(self, error));
    TRY(fit_axis_and_shifts(self, error));
    if (self->now.misfit > DOUBTFUL || self->terms.mode != ASTRA_ALIGN_AUTO)
        TRY(fit_weak_numbers(self, error));
    TRY(try_other_scanners(self, &result->cone_focal_length, error));
    const int64_t refined =
        fit_bit(ASTRA_FIT_CENTER) | fit_bit(ASTRA_FIT_DETECTOR_TILT) | fit_bit(ASTRA_FIT_SHIFTS);
    return self->changed & refined ? refine(self, error) : ASTRA_OK;
}

/* Puts all but these back as they were given. */
static void keep_only(aligner *self, int64_t kept) {
    scan_pose *pose = &self->pose;
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (!(kept & fit_bit(which)))
            *orbit_number(&pose->orbit, which) = *orbit_number(&self->given.orbit, which);
    if (!(kept & fit_bit(ASTRA_FIT_SHIFTS)))
        memcpy(pose->shifts, self->given.shifts, 2 * sizeof(double) * (size_t)pose->orbit.views);
    pose->is_reversed = kept & fit_bit(ASTRA_FIT_REVERSE_ROTATION);
}

static void describe_fit(const aligner *self, astra_alignment *summary) {
    astra_orbit fitted = self->pose.orbit;
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (has_changed(self, which))
            summary->numbers[which] =
                (astra_estimate){*orbit_number(&fitted, which), self->uncertainties[which]};
    if (has_changed(self, ASTRA_FIT_SHIFTS)) {
        summary->shifts_rms =
            gained_size(self, &self->pose, (view_list){NULL, summary->views}) / M_SQRT2;
        summary->shifts_uncertainty = self->shifts_uncertainty / M_SQRT2;
    }
    /* Moving views always moves the centre a little, which is no reason to doubt a given one. */
    const bool doubts_center = fabs(fitted.center - self->given.orbit.center) >
                               least_slide(self) + 3 * self->uncertainties[ASTRA_FIT_CENTER];
    summary->advised =
        self->changed & self->terms.pinned & ~(doubts_center ? 0 : fit_bit(ASTRA_FIT_CENTER));
    /* What was fitted to frames that lie or turn another way is of no use to these. */
    const int64_t orientations =
        fit_bit(ASTRA_FIT_REVERSE_ROTATION) | fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES);
    summary->advised &= summary->advised & orientations ? orientations : ~INT64_C(0);
    summary->fitted = summary->advised & orientations ? 0 : self->changed & ~self->terms.pinned;
}

/* Solves in the pose as it stands. */
static astra_status check(aligner *self, trial *solved, astra_error *error) {
    trial_release(solved);
    TRY(runner_start(&self->runner, solved, &self->views, &self->pose, error));
    return assess_in(solved, &self->now, error);
}

/* The wider volume is dear, and absorbs more misalignment, so it must explain far more. */
static astra_status check_as_interior(aligner *self, trial *solved, astra_error *error) {
    static const double FAR_LESS = 0.6;
    if (!(self->views.width > 1 && self->now.misfit > DOUBTFUL) ||
        self->terms.mode == ASTRA_ALIGN_OFF || !affords(self, CHECK_TRIAL, INTERIOR_SCAN))
        return ASTRA_OK;
    const double narrow = self->now.error;
    self->views.width = INTERIOR_SCAN;
    TRY(check(self, solved, error));
    if (self->now.error < FAR_LESS * narrow)
        return ASTRA_OK;
    self->views.width = WIDE_SAMPLE;
    return check(self, solved, error);
}

static bool calls_for_fit(const aligner *self) {
    const freedom allowed = freedom_of(&self->views, &self->pose, self->terms.mode);
    return self->terms.mode != ASTRA_ALIGN_OFF && !self->pose.vectors && self->now.error > 0 &&
           (calls_for_axis(self, allowed) || calls_for_shifts(self, allowed) ||
            self->now.misfit > DOUBTFUL);
}

/* A last check keeps the whole fit only if it predicts the held-out views better. */
static astra_status fit_and_check(aligner *self, trial *solved, align_result *result,
                                  astra_error *error) {
    astra_alignment *summary = &result->summary;
    trial_release(solved);
    TRY(fit_all(self, result, error));
    describe_fit(self, summary);
    if (summary->fitted & fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES))
        return ASTRA_OK;
    keep_only(self, summary->fitted);
    TRY(check(self, solved, error));
    /* Under a wrong centre that is to stay, nothing predicts them. */
    if (!summary->fitted || self->now.error < self->before.error ||
        summary->advised & fit_bit(ASTRA_FIT_CENTER))
        return ASTRA_OK;
    keep_only(self, summary->fitted = 0);
    return check(self, solved, error);
}

static astra_status score_finely(aligner *self, double *held_out, astra_error *error) {
    SCOPED(trial_views_release) trial_views fine = {0};
    assessment found;
    if (has_finer_bins(self))
        TRY(read_finely(self, &fine, error));
    TRY(assess_longer(&self->runner, has_finer_bins(self) ? &fine : &self->views, &self->pose,
                      &found, error));
    *held_out = sqrt(found.error);
    return ASTRA_OK;
}

static astra_status check_and_fit(aligner *self, align_result *result, astra_error *error) {
    const view_source *source = self->runner.source;
    TRY(astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU, .threads = source->threads},
                             &self->runner.context, error));
    self->runner.context->device->beat = source->beat;
    TRY(trial_views_read(&self->views, source, &self->pose, CHECK_TRIAL,
                         (astra_range){0, source->shape.slices}, error));
    if (self->terms.only_scores)
        return score_finely(self, &result->fine_error, error);
    if (self->terms.doubtful_shifts) {
        TRY(try_doubtful_shifts(&self->runner, &self->views, &self->pose,
                                self->terms.doubtful_shifts, error));
        TRY(pose_copy(&self->given, &self->pose, error));
    }
    SCOPED(trial_release) trial solved = {0};
    TRY(check(self, &solved, error));
    TRY(check_as_interior(self, &solved, error));
    self->before = self->now;
    if (calls_for_fit(self))
        TRY(fit_and_check(self, &solved, result, error));
    return solved.views
               ? measure_each_view(&self->runner, &solved, result->summary.view_misfits, error)
               : ASTRA_OK;
}

double align_check_bytes(astra_shape scan, int threads) {
    trial_size thin = THIN_TRIAL;
    thin.views = scan.lines;
    return scan.lines < FEWEST_VIEWS || scan.columns < FEWEST_COLUMNS
               ? 0
               : fmax(trial_size_bytes(CHECK_TRIAL, scan, WIDE_SAMPLE, threads),
                      trial_size_bytes(thin, scan, WIDE_SAMPLE, threads));
}

/* What was neither fitted nor advised is as it was given. */
static void describe_result(aligner *self, align_result *result) {
    astra_alignment *summary = &result->summary;
    const int64_t found = summary->fitted | summary->advised;
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        if (!(found & fit_bit(which)))
            summary->numbers[which] =
                (astra_estimate){*orbit_number(&self->given.orbit, which), NAN};
    if (!(found & fit_bit(ASTRA_FIT_SHIFTS))) {
        summary->shifts_rms = 0;
        summary->shifts_uncertainty = NAN;
    }
    summary->misfit_before = self->before.misfit;
    summary->misfit = self->now.misfit;
    memcpy(summary->band_misfits, self->now.band_misfits, sizeof summary->band_misfits);
    memcpy(summary->shifts, self->pose.shifts, 2 * sizeof(double) * (size_t)summary->views);
    result->error = sqrt(self->now.excess);
    result->center_uncertainty =
        self->now.misfit < UNTRUSTED ? self->uncertainties[ASTRA_FIT_CENTER] : NAN;
    result->lacked_memory = self->lacked_memory;
    result->peak_bytes = self->runner.peak_bytes;
}

astra_status align_views(const view_source *source, const scan_pose *given, align_terms terms,
                         align_result *result, astra_error *error) {
    const astra_shape scan = source->shape;
    astra_alignment *summary = &result->summary;
    *result = (align_result){alignment_unknown(), NAN, NAN, NAN};
    SCOPED(aligner_release)
    aligner self = {{source, NULL, terms.most_bytes},
                    terms,
                    .before.misfit = NAN,
                    .must_fit_axis = terms.mode != ASTRA_ALIGN_AUTO || !terms.is_center_sure,
                    .uncertainties = {NAN}};
    summary->views = scan.lines;
    ALLOCATE(summary->shifts, 2 * scan.lines, error);
    ALLOCATE(summary->view_misfits, scan.lines, error);
    for (int64_t view = 0; view < scan.lines; ++view)
        summary->view_misfits[view] = NAN;
    TRY(pose_copy(&self.given, given, error));
    TRY(pose_copy(&self.pose, given, error));
    self.now = (assessment){NAN, NAN, NAN};
    memcpy(self.now.band_misfits, summary->band_misfits, sizeof summary->band_misfits);
    angle_gaps gaps = {0};
    if (!given->vectors)
        TRY(angles_gaps(given->orbit.angles, scan.lines, 2 * M_PI, &gaps, error));
    if (scan.lines - gaps.repeats >= FEWEST_VIEWS && scan.columns >= FEWEST_COLUMNS)
        TRY(check_and_fit(&self, result, error));
    describe_result(&self, result);
    return ASTRA_OK;
}
