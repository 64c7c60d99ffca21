/* A scan's centre, from the rows that show it best, and whether a fan turned as its angles say. */
#include "pipeline/survey.h"

#include "prep/center.h"

#include <stdlib.h>

/* The other way round must fit opposite rays this much better, and they must be this far off. */
static const double CLEARLY_BETTER = 0.6, LEAST_MISMATCH = 0.01;

static astra_status read_rows(sampler *s, row_choice rows, astra_error *error) {
    return sampler_take(s, rows, rig_is_tilted(&s->feed.rig), error);
}

static search_means means_of(const sampler *s) {
    return (search_means){s->feed.context->threads, s->feed.context->device->beat};
}

static astra_orbit orbit_of(const sampler *s) {
    astra_orbit orbit = rig_upright_orbit(&s->feed.rig);
    orbit.rows = s->rows.count;
    return orbit;
}

/* In a cone, only these have opposite rays. */
static row_choice rows_at_source(const rig *cone) {
    const double level = (double)(cone->rows - 1) / 2 + rig_orbit(cone).row_shift;
    const int64_t count = min64(cone->rows, max64(2, min64(cone->rows / 32, SAMPLE_ROWS)));
    const double first = round(level - (double)(count - 1) / 2);
    return (row_choice){(int64_t)fmin(fmax(first, 0), (double)(cone->rows - count)), count, 1};
}

static astra_status check_direction(const sampler *s, bool center_is_given, astra_error *error) {
    astra_orbit orbit = orbit_of(s);
    double as_given = NAN, reversed = NAN, *angles = NULL;
    TRY(mismatch_of_orbit(&orbit, s->sinogram, means_of(s).beat, &as_given, error));
    if (!(as_given > LEAST_MISMATCH))
        return ASTRA_OK;
    ALLOCATE(angles, orbit.views, error);
    for (int64_t view = 0; view < orbit.views; ++view)
        angles[view] = -orbit.angles[view];
    orbit.angles = angles;
    astra_center center = {orbit.center};
    astra_status status = center_is_given
                              ? ASTRA_OK
                              : center_of_orbit(&orbit, s->sinogram, means_of(s), &center, error);
    orbit.center = center.column;
    if (status == ASTRA_OK)
        status = mismatch_of_orbit(&orbit, s->sinogram, means_of(s).beat, &reversed, error);
    free(angles);
    if (reversed < CLEARLY_BETTER * as_given)
        WARN(s->from->observer,
             "the scan seems to turn the other way: opposite rays differ by %.1f%%, and would by "
             "%.1f%%; %s --reverse-rotation",
             100 * as_given, 100 * reversed,
             s->from->settings->reverse_rotation ? "leave out" : "try");
    return status;
}

static void tell_center(const scan *from, astra_center center, double seed) {
    static const char *const DOUBTS[] = {
        [ASTRA_CENTER_VAGUE] = "fits opposite views little better than others do",
        [ASTRA_CENTER_CENTROID] =
            "is from centres of mass, as opposite views are missing or do not match",
        [ASTRA_CENTER_ASSUMED] = "is only the middle, as the views show no axis",
    };
    if (!isnan(seed) && (center.method == ASTRA_CENTER_ASSUMED || fabs(center.column - seed) < 1))
        NOTE(from->observer,
             "centre taken from the file, at column %g; the views do not settle it, so "
             "check the picture and the angles",
             seed);
    else if (!isnan(seed))
        WARN(from->observer,
             "the centre is doubtful: column %g is the file's, but the views hint at %g; check the "
             "picture and the angles, or give --center",
             seed, center.column);
    else if (center.method != ASTRA_CENTER_MIRROR)
        WARN(from->observer,
             "the centre is doubtful: column %g %s; check the picture and the angles, or give "
             "--center",
             center.column, DOUBTS[center.method]);
    else
        NOTE(from->observer, "centre found at column %g, with a confidence of %.2f", center.column,
             center.confidence);
}

/* A short sample can lie between the first rows, so `others` are tried where those leave
 * a doubt. */
static astra_status find_center(sampler *s, astra_range others, astra_error *error) {
    const rig *stage = &s->feed.rig;
    astra_orbit orbit = orbit_of(s);
    astra_center center;
    TRY(center_of_orbit(&orbit, s->sinogram, means_of(s), &center, error));
    if (center.method != ASTRA_CENTER_MIRROR && others.first < others.end) {
        astra_center second;
        TRY(read_rows(s, rows_spread_over(others), error));
        orbit = orbit_of(s);
        TRY(center_of_orbit(&orbit, s->sinogram, means_of(s), &second, error));
        if (second.method < center.method) {
            center = second;
            TRY(measure_shadow(s, error));
        }
    }
    /* Tilted frames were turned about the guess, and the axis crosses their centre row aslant. */
    const double stored =
        stored_position(stage->across, orbit.center + (center.column - orbit.center) /
                                                          cos(rig_orbit(stage).detector_tilt));
    const double seed = center.method == ASTRA_CENTER_MIRROR ? NAN : stage->seed_center;
    center.column = round(100 * stored) / 100;
    tell_center(s->from, center, seed);
    s->from->center_confidence = center.confidence;
    stage->setup->center = or_else(seed, center.column);
    return ASTRA_OK;
}

astra_status settle_center(sampler *s, astra_range asked, astra_error *error) {
    const rig *stage = &s->feed.rig;
    const bool is_given = !isnan(stage->setup->center),
               is_level = rig_orbit(stage).lamino_angle == 0,
               is_cone = stage->setup->geometry == ASTRA_GEOMETRY_CONE && is_level,
               checks_direction = rig_diverges(stage) && is_level;
    if (is_given && !checks_direction)
        return ASTRA_OK;
    if (is_cone || rig_is_tilted(stage))
        TRY(read_rows(s, rows_at_source(stage), error));
    const astra_range all = {0, stage->rows}, none = {0, 0};
    if (!is_given)
        TRY(find_center(s,
                        is_cone || rig_is_tilted(stage)         ? all
                        : asked.end - asked.first < stage->rows ? asked
                                                                : none,
                        error));
    return checks_direction ? check_direction(s, is_given, error) : ASTRA_OK;
}
