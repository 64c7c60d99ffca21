#include "pipeline/advice.h"

#include "base/sort.h"
#include "geometry/angles.h"
#include "geometry/redundancy.h"

/* An arc may fall this far short before it shows. */
static const double ARC_SLACK = 1 * M_PI / 180;

/* Whether the sample runs off the detector's narrower side, and that side alone. */
static bool leaves_near_side(const scan *from) {
    const rig surveyed = scan_surveyed_rig(from);
    const bool low = from->seen.shadow.first == 0, high = from->seen.shadow.end == surveyed.columns;
    return count_of(from->seen.shadow) > 0 && low != high &&
           low == (rig_orbit(&surveyed).center < (double)surveyed.columns / 2);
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
static const char *or_a_prior(const scan *from) {
    return from->settings->algorithm < ASTRA_ALGORITHM_TV ? ", or try --algorithm tv --min 0" : "";
}

/* Among steps that are mostly even, a run of three views or more that is missing. */
static astra_status advise_on_lost_views(const scan *from, astra_error *error) {
    const int64_t count = from->rig.views - 1;
    float *angles = NULL;
    ALLOCATE(angles, 2 * count + 1, error);
    float *steps = angles + count + 1;
    for (int64_t view = 0; view <= count; ++view)
        angles[view] = (float)(from->rig.angles[view] / DEGREE);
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
        WARN(from->observer,
             "the views leave a gap from %.5g to %.5g degrees, where their step is %.3g, which may "
             "draw streaks; check %s%s",
             angles[widest], angles[widest + 1], usual,
             from->settings->exclude_views ? "--exclude-views" : "for lost frames",
             or_a_prior(from));
    free(angles);
    return ASTRA_OK;
}

static astra_status judge_arc(const scan *from, const astra_geometry *geometry,
                              astra_error *error) {
    astra_weighting w;
    TRY(weighting_or_none(geometry, &w, error));
    /* A parallel half turn of a wide sample is a scan of its inside, and no offset scan. */
    const bool is_half_turn = !geometry->divergent && w.arc < 200 * DEGREE;
    if (w.is_offset && w.wedges > 0 && !is_half_turn && from->rig.angles && leaves_near_side(from))
        WARN(from->observer,
             "the sample runs off one side of an offset detector, which takes a full turn to make "
             "up, and the views cover %.1f degrees; expect shading in its outer parts",
             w.arc / DEGREE);
    if (from->rig.angles && !geometry->divergent && !w.is_laminography) {
        angle_gaps gaps;
        TRY(angles_gaps(from->rig.angles, from->rig.views, M_PI, &gaps, error));
        if (!angles_gap_is_wedge(gaps.widest, M_PI / (double)from->rig.views))
            return advise_on_lost_views(from, error);
        WARN(from->observer,
             "the views leave a gap of %.1f in the 180 degrees that a slice needs, so some edges "
             "will blur; check the angles%s",
             gaps.widest / DEGREE, or_a_prior(from));
    } else if (w.arc < w.needed_arc - ARC_SLACK) {
        WARN(from->observer,
             "the arc is too short: the views cover %.1f degrees%s, and this geometry needs %.1f, "
             "so some edges will blur; check the angles%s",
             w.arc / DEGREE, w.wedges > 1 ? " without a gap" : "", w.needed_arc / DEGREE,
             or_a_prior(from));
    } else if (angles_gap_is_wedge(w.widest_step, 1.5 * w.arc / (double)geometry->views)) {
        WARN(from->observer,
             "some views are up to %.1f degrees apart, far more than the rest, which draws "
             "streaks; check the angles%s",
             w.widest_step / DEGREE, or_a_prior(from));
    } else if (from->rig.angles) {
        return advise_on_lost_views(from, error);
    }
    return ASTRA_OK;
}

/* Padding widens the fan, but adds nothing that a longer arc could measure. */
astra_status advise_on_arc(const scan *from, astra_error *error) {
    const rig measured = rig_unpadded(&from->rig);
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&measured, true, &geometry, error));
    const astra_status status = judge_arc(from, geometry, error);
    astra_geometry_destroy(geometry);
    return status;
}

astra_status advise_on_weights(const scan *from, const astra_geometry *geometry, const char **name,
                               astra_error *error) {
    static const char *const WORDS[][2] = {
        [ASTRA_REDUNDANCY_HALF_TURN] = {"half-turn", "a half turn"},
        [ASTRA_REDUNDANCY_FULL_TURN] = {"full-turn", "a full turn"},
        [ASTRA_REDUNDANCY_SHORT_SCAN] = {"short-scan", "a short scan (Parker's)"},
        [ASTRA_REDUNDANCY_OFFSET_DETECTOR] = {"offset-detector", "an offset detector"},
    };
    astra_weighting w;
    TRY(astra_fbp_weighting(geometry, &w, error));
    *name = WORDS[w.redundancy][0];
    char repeats[64] = "";
    if (w.repeated_views > 0)
        text_format(repeats, sizeof repeats, "; views that repeat an angle: %" PRId64,
                    w.repeated_views);
    const bool is_broken = w.redundancy == ASTRA_REDUNDANCY_SHORT_SCAN && w.wedges > 1;
    NOTE(from->observer, "weights for %s%s, over %.4g degrees%s%s",
         is_broken ? "several arcs, the longest" : WORDS[w.redundancy][1],
         w.is_laminography ? " in laminography" : "", w.arc / DEGREE,
         w.is_uneven ? " of uneven steps" : "", repeats);
    return ASTRA_OK;
}

void note_magnification(const scan *from, const astra_geometry *geometry, const char *length_unit) {
    const astra_setup *setup = &from->settings->setup;
    if (rig_diverges(&from->rig))
        NOTE(from->observer, "magnification %.6g, so a pixel is %.6g %s at the axis",
             1 + setup->detector_distance / setup->source_distance, geometry->pixel_width,
             length_unit);
}

void note_device(const astra_observer *observer, const astra_context *context,
                 astra_kernel kernel) {
    NOTE(observer, "device %s (%s), %s kernel", astra_context_name(context),
         astra_context_description(context), astra_kernel_name(kernel));
}
