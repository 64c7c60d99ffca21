#include "base/math/sort.h"
#include "geometry/angles.h"
#include "geometry/weights/redundancy.h"
#include "problem/problem.h"

/* An arc may fall this far short before it shows. */
static const double ARC_SLACK = 1 * M_PI / 180;

/* Whether the sample runs off the detector's narrower side, and that side alone. */
static bool leaves_near_side(const scan_calibration *calibration) {
    const open_scan *scan = &calibration->scan;
    const acquisition_geometry unbinned = scan_unbinned(scan);
    const bool low = calibration->seen.shadow.first == 0,
               high = calibration->seen.shadow.end == unbinned.columns;
    return count_of(calibration->seen.shadow) > 0 && low != high &&
           low == (acquisition_orbit(&unbinned).center < (double)unbinned.columns / 2);
}

/* A stage that counts modulo a turn jumps by one. Shuffled views jump anywhere, and stay as they
 * are. */
static void unwrap(float *degrees, int64_t count) {
    for (int64_t view = 1; view < count; ++view)
        if (fabsf(remainderf(degrees[view] - degrees[view - 1], 360)) > 90)
            return;
    for (int64_t view = 1; view < count; ++view)
        degrees[view] -= 360 * roundf((degrees[view] - degrees[view - 1]) / 360);
}

/* A prior fills in for missing views best, and a run that has one needs no such advice. */
static const char *or_a_prior(const astra_settings *request) {
    return method_of(request->algorithm)->is_regularized ? "" : ", or try --algorithm tv --min 0";
}

/* Among steps that are mostly even, a run of three views or more that is missing. */
static astra_status advise_on_lost_views(const open_scan *scan, const astra_settings *request,
                                         astra_error *error) {
    const int64_t count = scan->acquisition.views - 1;
    float *angles = NULL;
    ALLOCATE(angles, 2 * count + 1, error);
    float *steps = angles + count + 1;
    for (int64_t view = 0; view <= count; ++view)
        angles[view] = (float)(scan->acquisition.angles[view] / DEGREE);
    unwrap(angles, count + 1);
    sort_floats(angles, count + 1);
    int64_t widest = 0;
    for (int64_t i = 0; i < count; ++i) {
        steps[i] = angles[i + 1] - angles[i];
        widest = steps[i] > steps[widest] ? i : widest;
    }
    sort_floats(steps, count);
    const float usual = count > 0 ? steps[count / 2] : 0;
    if (usual > 0 && steps[count / 4] > 0.8F * usual && steps[3 * count / 4] < 1.2F * usual &&
        steps[count - 1] > 3.5F * usual)
        WARN(scan->observer,
             "the views leave a gap from %.5g to %.5g degrees, where their step is %.3g, which may "
             "draw streaks; check %s%s",
             angles[widest], angles[widest + 1], usual,
             request->exclude_views ? "--exclude-views" : "for lost frames", or_a_prior(request));
    free(angles);
    return ASTRA_OK;
}

/* Padding widens the fan, but adds nothing that a longer arc could measure. */
astra_status advise_on_arc(const scan_calibration *calibration, const astra_settings *request,
                           astra_error *error) {
    const acquisition_geometry measured = acquisition_unpadded(&calibration->scan.acquisition);
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(acquisition_make_geometry(&measured, true, &geometry, error));
    const open_scan *scan = &calibration->scan;
    astra_weighting w = {0};
    bool is_analytic = false;
    TRY(answer_of(astra_fbp_weighting(geometry, &w, NULL), &is_analytic, error));
    if (!is_analytic)
        w = (astra_weighting){0};
    /* A parallel half turn of a wide sample is a scan of its inside, and no offset scan. */
    const bool is_half_turn = !geometry->divergent && w.arc < 200 * DEGREE;
    if (w.is_offset && w.wedges > 0 && !is_half_turn && scan->acquisition.angles &&
        leaves_near_side(calibration))
        WARN(scan->observer,
             "the sample runs off one side of an offset detector, which takes a full turn to make "
             "up, and the views cover %.1f degrees; expect shading in its outer parts",
             w.arc / DEGREE);
    if (scan->acquisition.angles && !geometry->divergent && !w.is_laminography) {
        angle_gaps gaps;
        TRY(angles_gaps(scan->acquisition.angles, scan->acquisition.views, M_PI, &gaps, error));
        if (!angles_gap_is_wedge(gaps.widest, M_PI / (double)scan->acquisition.views))
            return advise_on_lost_views(scan, request, error);
        WARN(scan->observer,
             "the views leave a gap of %.1f in the 180 degrees that a slice needs, so some edges "
             "will blur; check the angles%s",
             gaps.widest / DEGREE, or_a_prior(request));
    } else if (w.arc < w.needed_arc - ARC_SLACK) {
        WARN(scan->observer,
             "the arc is too short: the views cover %.1f degrees%s, and this geometry needs %.1f, "
             "so some edges will blur; check the angles%s",
             w.arc / DEGREE, w.wedges > 1 ? " without a gap" : "", w.needed_arc / DEGREE,
             or_a_prior(request));
    } else if (angles_gap_is_wedge(w.widest_step, 1.5 * w.arc * (double)max64(w.circles, 1) /
                                                      (double)geometry->views)) {
        WARN(scan->observer,
             "some views are up to %.1f degrees apart, far more than the rest, which draws "
             "streaks; check the angles%s",
             w.widest_step / DEGREE, or_a_prior(request));
    } else if (scan->acquisition.angles) {
        return advise_on_lost_views(scan, request, error);
    }
    return ASTRA_OK;
}

static void tell_weights(const astra_weighting *w, const astra_observer *observer) {
    static const char *const WORDS[] = {
        [ASTRA_REDUNDANCY_HALF_TURN] = "a half turn",
        [ASTRA_REDUNDANCY_FULL_TURN] = "a full turn",
        [ASTRA_REDUNDANCY_SHORT_SCAN] = "a short scan (Parker's)",
        [ASTRA_REDUNDANCY_OFFSET_DETECTOR] = "an offset detector",
        [ASTRA_REDUNDANCY_HELIX] = "a helix",
    };
    char repeats[96] = "";
    if (w->pitch > 0)
        text_format(repeats, sizeof repeats, ", at a pitch of %.3g", w->pitch);
    if (w->circles > 0)
        text_format(repeats, sizeof repeats, ", on each of %" PRId64 " circles", w->circles);
    if (w->repeated_views > 0)
        text_append(repeats, sizeof repeats, "; views that repeat an angle: %" PRId64,
                    w->repeated_views);
    const bool is_broken = w->redundancy == ASTRA_REDUNDANCY_SHORT_SCAN && w->wedges > 1;
    NOTE(observer, "weights for %s%s, over %.4g degrees%s%s",
         is_broken ? "several arcs, the longest" : WORDS[w->redundancy],
         w->is_laminography ? " in laminography" : "", w->arc / DEGREE,
         w->is_uneven ? " of uneven steps" : "", repeats);
}

astra_status problem_advise(const recon_problem *self, astra_error *error) {
    const astra_observer *observer = problem_scan(self)->observer;
    TRY(side_files_fit(&self->side, &self->asked, problem_side_slices(self), error));
    if (self->request.supersampling == 0 && self->task.options.supersampling > 1)
        NOTE(observer, "supersampling %d, as the voxels are smaller than the pixels",
             self->task.options.supersampling);
    TRY(advise_on_arc(self->calibration, &self->request, error));
    if (acquisition_diverges(&self->acquisition))
        NOTE(observer, "magnification %.6g, so a pixel is %.6g %s at the axis",
             acquisition_magnification(&self->acquisition), self->geometry->pixel_width,
             problem_volume(self).length_unit);
    if (self->method->features & TAKES_FILTER)
        tell_weights(&self->weighting, observer);
    return ASTRA_OK;
}

void tell_of_repeated_rows(const astra_observer *observer) {
    NOTE(observer, "the sample runs off the top or the bottom of the view, so the last rows "
                   "are repeated; --no-extend-volume turns that off");
}

astra_status problem_tell_extension(const recon_problem *self, astra_error *error) {
    const astra_observer *observer = problem_scan(self)->observer;
    const astra_grid *g = &self->box.grid;
    if (extension_adds_voxels(&self->extension))
        NOTE(observer,
             "the sample reaches past the volume, so it is solved for in %" PRId64 " x %" PRId64
             " x %" PRId64 " voxels (z, y, x); --no-extend-volume turns that off",
             g->nz, g->ny, g->nx);
    if (extension_repeats_rows(&self->extension, self->geometry))
        tell_of_repeated_rows(observer);

    extension unmet = {0};
    if (self->request.extend_volume == ASTRA_TOGGLE_OFF)
        TRY(extension_needed(self, &unmet, error));
    const bool is_confined = self->side.masks_circle && self->calibration->seen.width_ratio > 0;
    if (is_confined || extension_adds_voxels(&unmet))
        WARN(observer,
             "the sample reaches past the volume, and a solver piles what lies outside onto its "
             "border; leave out %s",
             is_confined ? "--volume-mask circle" : "--no-extend-volume");
    return ASTRA_OK;
}
