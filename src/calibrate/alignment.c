/* Aligns a scan: turns its geometry into a pose, and the fitted pose back into its geometry. */
#include "base/math/random.h"
#include "base/text/number.h"
#include "calibrate/center/center.h"
#include "calibrate/check.h"
#include "core/bytes.h"

static double rounded(double value, double parts) {
    return round(value * parts) / parts + 0.0; /* adding 0 turns -0 into 0 */
}

/* Shifts are in stored pixels, and a pose's in those of the flipped frames. */
static double sign_of_axis(const open_scan *scan, int64_t axis) {
    return (axis ? scan->acquisition.up : scan->acquisition.across).is_flipped ? -1 : 1;
}

/* A flag that counts rows or columns speaks of the frames as they lie. */
static bool names_pixels(const astra_settings *s) {
    return s->rows.first || s->rows.end || s->columns.first || s->columns.end || s->shifts ||
           s->sinogram_mask || s->detector_radius > 0 || air_is_given(s) || s->flip_rows ||
           s->flip_columns;
}

static int64_t pinned_by_flags(const open_scan *scan) {
    const astra_settings *s = scan->request;
    int64_t pinned = 0;
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which)
        pinned |= isnan(*fitted_in(&s->setup, which)) ? 0 : fit_bit(which);
    if (scan->file.is_center_resolved && !s->alignment) /* as it was given to preprocess */
        pinned |= fit_bit(ASTRA_FIT_CENTER);
    if (pinned || s->transpose_frames || names_pixels(s) || scan->is_transposed)
        pinned |= fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES);
    if (s->shifts || (s->translations == ASTRA_TOGGLE_OFF && s->align != ASTRA_ALIGN_VIEWS))
        pinned |= fit_bit(ASTRA_FIT_SHIFTS);
    if (s->reverse_rotation || s->no_reverse_rotation)
        pinned |= fit_bit(ASTRA_FIT_REVERSE_ROTATION);
    return pinned;
}

bool check_may_transpose(const open_scan *scan) {
    return scan->request->align != ASTRA_ALIGN_OFF &&
           !(pinned_by_flags(scan) & fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES));
}

/* One alignment of a scan. */
typedef struct scan_aligner {
    sampler *of;
    bool has_center; /* from a flag or a file that is to be believed */
    astra_center found;
    astra_geometry *vectors;
    scan_pose pose;
    align_result result;
} scan_aligner;

static void scan_aligner_release(scan_aligner *self) {
    astra_geometry_destroy(self->vectors);
    pose_release(&self->pose);
    astra_alignment_release(&self->result.summary);
}

static astra_status make_pose(scan_aligner *self, astra_error *error) {
    const open_scan *scan = self->of->scan;
    const acquisition_geometry *unbinned = &self->of->chain.acquisition;
    scan_pose given = {acquisition_orbit(unbinned), .shifts = scan->shifts};
    if (!acquisition_is_circle(unbinned))
        TRY(acquisition_make_geometry(unbinned, false, &self->vectors, error));
    given.vectors = self->vectors;
    TRY(pose_copy(&self->pose, &given, error));
    for (int64_t i = 0; i < 2 * unbinned->views; ++i)
        self->pose.shifts[i] *= sign_of_axis(scan, i % 2);
    return ASTRA_OK;
}

static astra_status align_with(scan_aligner *self, align_terms terms, astra_error *error) {
    sampler *s = self->of;
    const double spare = (double)s->terms->memory - PROGRAM_BYTES - sampler_bytes(s->calibration);
    const view_source source = sampler_source(s, spare);
    const double reading = source_bytes(s->scan, source.batch_values);
    double *bytes = &s->calibration->alignment.bytes;
    terms.most_bytes = spare - reading;
    TRY(align_views(&source, &self->pose, terms, &self->result, error));
    *bytes = fmax(*bytes, self->result.peak_bytes + reading);
    return ASTRA_OK;
}

static astra_status fit_anew(scan_aligner *self, astra_error *error) {
    const sampler *s = self->of;
    const bool is_sure = center_is_sure(self->found);
    OWNED(free) double *doubtful_shifts = NULL;
    if (s->scan->request->align != ASTRA_ALIGN_OFF)
        TRY(scan_doubtful_shifts(s->scan, &doubtful_shifts, error));
    const align_terms terms = {
        s->scan->request->align, pinned_by_flags(s->scan), is_sure || self->has_center,
        self->has_center == is_sure
            ? working_position(s->chain.acquisition.across, self->found.column)
            : NAN,
        doubtful_shifts};
    return align_with(self, terms, error);
}

/* All that a fit depends on, but for the frames' values, and the centre and the tilt, which it
 * frees first. Under any other wrong number, a fit would be of use to no other check. */
static uint64_t hash_views(const scan_aligner *self) {
    const acquisition_geometry *a = &self->of->chain.acquisition;
    const open_scan *scan = self->of->scan;
    const int64_t facts[] = {a->up.kept.first,     a->up.kept.end,       a->up.is_flipped,
                             a->across.kept.first, a->across.kept.end,   a->across.is_flipped,
                             a->setup.geometry,    scan->request->align, pinned_by_flags(scan)};
    const astra_orbit *o = &self->pose.orbit;
    const double numbers[] = {o->pixel_size,  o->source_distance, o->detector_distance,
                              o->axis_offset, o->row_shift,       o->lamino_angle};
    const int64_t bytes = a->views * (int64_t)sizeof(double);
    const uint64_t hash = hash_more(hash_more(0, facts, sizeof facts), numbers, sizeof numbers);
    return hash_more(hash_more(hash, a->angles, bytes), self->pose.shifts, 2 * bytes) | 1;
}

static astra_status fit(scan_aligner *self, astra_error *error) {
    shared_alignment *shared = self->of->terms->shared;
    scan_alignment *alignment = &self->of->calibration->alignment;
    align_result *result = &self->result;
    TRY(make_pose(self, error));
    if (shared && shared->views == hash_views(self)) {
        result->center_uncertainty = shared->center_uncertainty;
        alignment->bytes = shared->bytes;
        return alignment_copy(&result->summary, &shared->fit, error);
    }
    TRY(fit_anew(self, error));
    alignment->needs_transposing = result->summary.fitted & fit_bit(ASTRA_FIT_TRANSPOSE_FRAMES);
    if (!shared || shared->views || alignment->needs_transposing || self->vectors)
        return ASTRA_OK;
    *shared = (shared_alignment){hash_views(self), .center_uncertainty = result->center_uncertainty,
                                 alignment->bytes};
    return alignment_copy(&shared->fit, &result->summary, error);
}

/* Of the geometry as it now stands. */
static astra_status score_geometry(sampler *s, astra_error *error) {
    SCOPED(scan_aligner_release) scan_aligner self = {s};
    TRY(make_pose(&self, error));
    TRY(align_with(&self, (align_terms){ASTRA_ALIGN_OFF, .only_scores = true}, error));
    s->calibration->alignment.held_out_error = self.result.fine_error;
    return ASTRA_OK;
}

/* As its flag would give it, to a precision that is far below its uncertainty. */
static double as_flag(const acquisition_geometry *unbinned, astra_fit which, double value) {
    switch (which) {
    case ASTRA_FIT_CENTER:
        return rounded(stored_position(unbinned->across, value), 100);
    case ASTRA_FIT_ROW_SHIFT:
        return rounded(stored_position(unbinned->up, (double)(unbinned->rows - 1) / 2 + value),
                       100);
    case ASTRA_FIT_AXIS_OFFSET:
        return number_rounded(value, value, 4);
    default:
        return rounded(value / DEGREE, 1e4);
    }
}

static astra_status take_shifts(open_scan *scan, const double *shifts, astra_error *error) {
    if (!scan->shifts)
        ALLOCATE(scan->shifts, 2 * scan->acquisition.views, error);
    for (int64_t i = 0; i < 2 * scan->acquisition.views; ++i)
        scan->shifts[i] = rounded(sign_of_axis(scan, i % 2) * shifts[i], 1000);
    return ASTRA_OK;
}

static bool moves_views(const scan_aligner *self) {
    bool moves = false;
    for (int64_t i = 0; i < 2 * self->result.summary.views; ++i)
        moves |= self->result.summary.shifts[i] != self->pose.shifts[i];
    return moves;
}

static astra_status take_fit(const scan_aligner *self, astra_error *error) {
    sampler *s = self->of;
    open_scan *scan = s->scan;
    const astra_alignment *found = &self->result.summary;
    astra_alignment_summary *summary = &s->calibration->alignment.summary;
    astra_setup values = scan->acquisition.setup;
    double uncertainties[ASTRA_FITTED_NUMBERS];
    for (astra_fit which = 0; which < ASTRA_FIT_SHIFTS; ++which) {
        const astra_estimate estimate = found->numbers[which];
        const bool is_angle = which == ASTRA_FIT_DETECTOR_TILT || which == ASTRA_FIT_LAMINO_ANGLE;
        *fitted_in(&values, which) = as_flag(&s->chain.acquisition, which, estimate.value);
        uncertainties[which] = estimate.uncertainty / (is_angle ? DEGREE : 1);
        if (found->fitted & fit_bit(which)) {
            *fitted_in(&scan->acquisition.setup, which) = *fitted_in(&values, which);
            summary->uncertainties[which] = uncertainties[which];
        }
    }
    const bool has_fitted_shifts = found->fitted & fit_bit(ASTRA_FIT_SHIFTS),
               moves = moves_views(self);
    if (moves)
        TRY(take_shifts(scan, found->shifts, error));
    if (moves && !has_fitted_shifts) {
        scan->cures |= cure_bit(ASTRA_CURE_TRANSLATIONS);
        NOTE(scan->observer,
             "views are moved back as %s says, with the sign that fits them; --no-translations "
             "turns that off",
             scan->file.motion[0].source.text);
    }
    if (has_fitted_shifts) {
        summary->shifts_rms = found->shifts_rms;
        summary->shifts_uncertainty = found->shifts_uncertainty;
    }
    const int64_t reversal = fit_bit(ASTRA_FIT_REVERSE_ROTATION);
    if (found->fitted & reversal) {
        scan_reverse(scan);
        scan->cures |= cure_bit(ASTRA_CURE_REVERSE_ROTATION);
    }
    /* A centre that was to be searched for is no cure, however it was found. */
    if (found->fitted & ~(reversal | (self->has_center ? 0 : fit_bit(ASTRA_FIT_CENTER))))
        scan->cures |= cure_bit(ASTRA_CURE_ALIGN);
    summary->misfit_before = found->misfit_before;
    summary->misfit = found->misfit;
    s->chain.acquisition = scan_unbinned(scan);
    s->is_stale |= moves;
    tell_fitted(scan, found, &values, uncertainties);
    if (!s->terms->varies_geometry)
        tell_advised(scan, &self->result, &values, uncertainties);
    return ASTRA_OK;
}

/* The search is tried again on views that have been mended, if the trial volume leaves a doubt. */
static astra_status search_again(scan_aligner *self, astra_error *error) {
    sampler *s = self->of;
    astra_center again;
    TRY(sampler_take(s, s->rows, acquisition_is_tilted(&s->chain.acquisition), error));
    TRY(search_center(s, &again, error));
    if (!center_is_sure(again))
        return ASTRA_OK;
    self->found = again;
    s->scan->acquisition.setup.center = s->chain.acquisition.setup.center = again.column;
    s->calibration->alignment.summary.uncertainties[ASTRA_FIT_CENTER] = NAN;
    return ASTRA_OK;
}

/* The trial volume overrules a search that it has corrected, and may confirm a doubtful one. */
static astra_status conclude_center(scan_aligner *self, astra_error *error) {
    const open_scan *scan = self->of->scan;
    const int64_t fitted = self->result.summary.fitted;
    const double confidence = center_confidence(3 * self->result.center_uncertainty, 1);
    if (fitted & fit_bit(ASTRA_FIT_CENTER) || confidence > fmax(self->found.confidence, 0.5))
        self->found =
            (astra_center){scan->acquisition.setup.center, ASTRA_CENTER_VAGUE, confidence};
    const bool took_recorded_shifts = !fitted && moves_views(self);
    if (took_recorded_shifts ||
        (!center_is_sure(self->found) && fitted & ~fit_bit(ASTRA_FIT_CENTER)))
        TRY(search_again(self, error));
    self->of->calibration->center_confidence = self->found.confidence;
    tell_center(scan, self->found);
    return ASTRA_OK;
}

/* Keeps what was found of each view under its number among the stored ones. */
static astra_status keep_views(const scan_aligner *self, astra_error *error) {
    const open_scan *scan = self->of->scan;
    const astra_alignment *found = &self->result.summary;
    scan_alignment *alignment = &self->of->calibration->alignment;
    memcpy(alignment->band_misfits, found->band_misfits, sizeof found->band_misfits);
    ALLOCATE(alignment->view_misfits, scan->file.views, error);
    if (scan->shifts)
        ALLOCATE(alignment->shifts, 2 * scan->file.views, error);
    for (int64_t view = 0; view < scan->file.views; ++view)
        alignment->view_misfits[view] = NAN;
    for (int64_t view = 0; view < found->views; ++view) {
        const int64_t stored = scan->file.stacks[STACK_VIEWS].frames[view].time;
        alignment->view_misfits[stored] = found->view_misfits[view];
        if (scan->shifts)
            memcpy(alignment->shifts + 2 * stored, scan->shifts + 2 * view, 2 * sizeof(double));
    }
    return ASTRA_OK;
}

/* The trial's views still have their spots, and one misfit cannot be told from another. */
static astra_status drop_misfits(const scan_aligner *self, astra_error *error) {
    if (removes_zingers(&self->of->chain) && self->of->calibration->seen.artefacts.spots > 0)
        return ASTRA_OK;
    OWNED(free) bool *marks = NULL;
    int64_t count = 0;
    ALLOCATE(marks, self->result.summary.views, error);
    TRY(mark_stray_views(&self->result.summary, marks, &count, error));
    drop_views(self->of, marks, count, "do not fit the others", true);
    return ASTRA_OK;
}

/* A beam that a flag or the file names is kept. */
static astra_status refuse_cone(const scan_aligner *self, astra_error *error) {
    const open_scan *scan = self->of->scan;
    if (self->result.cone_focal_length == 0)
        return ASTRA_OK;
    char cause[ASTRA_MESSAGE_SIZE];
    text_format(cause, sizeof cause,
                "its views fit a fan or a cone far better than a parallel beam, with the source "
                "roughly %.2g pixels from the detector; give --geometry cone, with "
                "--source-distance, --detector-distance and --pixel-size",
                self->result.cone_focal_length);
    REQUIRE(scan->request->setup.geometry == ASTRA_GEOMETRY_PARALLEL ||
                scan->file.setup.geometry == ASTRA_GEOMETRY_PARALLEL,
            error, "%s: %s; or --geometry parallel, to go on as it is", scan->file.path, cause);
    WARN(scan->observer, "%s: %s", scan->file.path, cause);
    return ASTRA_OK;
}

static astra_status center_and_fit(scan_aligner *self, astra_error *error) {
    sampler *s = self->of;
    acquisition_geometry *acquisition = &s->scan->acquisition;
    if (!acquisition_has_vectors(acquisition) &&
        (s->scan->request->align != ASTRA_ALIGN_OFF || !self->has_center))
        TRY(search_center(s, &self->found, error));
    if (!self->has_center)
        acquisition->setup.center = s->chain.acquisition.setup.center =
            center_to_take(s->scan, self->found);
    return fit(self, error);
}

/* A trial takes a helix as vectors, which it cannot turn round. So each sense gets its own. */
static astra_status try_helix_reversed(scan_aligner *self, astra_error *error) {
    static const double NOTABLE_MISFIT = 1.2, FAR_BETTER = 0.5;
    sampler *s = self->of;
    const double misfit = self->result.summary.misfit, center = s->scan->acquisition.setup.center;
    const int64_t reversal = fit_bit(ASTRA_FIT_REVERSE_ROTATION);
    if (!s->scan->acquisition.heights || !acquisition_diverges(&s->scan->acquisition) ||
        pinned_by_flags(s->scan) & reversal || !(misfit > NOTABLE_MISFIT))
        return ASTRA_OK;
    SCOPED(scan_aligner_release) scan_aligner other = {s, self->has_center};
    scan_reverse(s->scan);
    TRY(center_and_fit(&other, error));
    scan_reverse(s->scan); /* take_fit does it for good */
    if (other.result.summary.misfit - 1 < FAR_BETTER * (misfit - 1)) {
        const scan_aligner worse = *self;
        *self = other;
        other = worse;
        self->result.summary.fitted |= reversal;
        self->result.summary.misfit_before = misfit;
    } else {
        s->scan->acquisition.setup.center = s->chain.acquisition.setup.center = center;
    }
    return ASTRA_OK;
}

astra_status align_scan(sampler *s, astra_error *error) {
    const acquisition_geometry *acquisition = &s->scan->acquisition;
    const astra_align mode = s->scan->request->align;
    const bool may_fit = mode != ASTRA_ALIGN_OFF;
    SCOPED(scan_aligner_release)
    scan_aligner self = {s,
                         acquisition_has_vectors(acquisition) || !isnan(acquisition->setup.center)};
    if (mode > ASTRA_ALIGN_OFF && acquisition->heights)
        WARN(s->scan->observer,
             "--align has no effect on a helix, whose tilt and shifts are not fitted");
    if (acquisition->heights)
        TRY(orient_helix(s, error));
    TRY(center_and_fit(&self, error));
    if (may_fit)
        TRY(try_helix_reversed(&self, error));
    if (s->calibration->alignment.needs_transposing)
        return ASTRA_OK;
    TRY(refuse_cone(&self, error));
    TRY(take_fit(&self, error));
    if (!self.has_center)
        TRY(conclude_center(&self, error));
    TRY(keep_views(&self, error));
    if (s->terms->scores_geometry)
        TRY(score_geometry(s, error));
    return may_fit ? drop_misfits(&self, error) : ASTRA_OK;
}

double alignment_bytes(const scan_calibration *calibration) {
    const open_scan *scan = &calibration->scan;
    const acquisition_geometry unbinned = scan_unbinned(scan);
    return fmax(
        calibration->alignment.bytes,
        source_bytes(scan, 0) +
            align_check_bytes((astra_shape){unbinned.rows, unbinned.views, unbinned.columns},
                              (int)scan->request->threads));
}
