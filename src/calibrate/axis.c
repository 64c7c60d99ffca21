/* A scan's centre, from the rows that show it best, and whether a fan turned as its angles say. */
#include "calibrate/center/center.h"
#include "calibrate/check.h"

#include <stdlib.h>

/* To call a rotation reversed, opposite rays must fit this much better that way, and be this far
 * off as they are. */
static const double CLEARLY_BETTER = 0.6, LEAST_MISMATCH = 0.01;

static astra_status read_rows(sampler *s, row_choice rows, astra_error *error) {
    return sampler_take(s, rows, acquisition_is_tilted(&s->chain.acquisition), error);
}

static search_means means_of(const sampler *s) {
    return (search_means){s->chain.context->threads, s->chain.context->device->beat};
}

static astra_orbit orbit_of(const sampler *s) {
    astra_orbit orbit = acquisition_upright_orbit(&s->chain.acquisition);
    orbit.rows = s->rows.count;
    return orbit;
}

/* The rows level with the source, which in a cone are the only ones that have opposite rays. */
static row_choice rows_at_source(const acquisition_geometry *cone) {
    const double level = (double)(cone->rows - 1) / 2 + acquisition_orbit(cone).row_shift;
    const int64_t count = min64(cone->rows, max64(2, min64(cone->rows / 32, SAMPLE_ROWS)));
    const double first = round(level - (double)(count - 1) / 2);
    return (row_choice){(int64_t)fmin(fmax(first, 0), (double)(cone->rows - count)), count, 1};
}

static astra_status check_direction(const sampler *s, bool center_is_given, astra_error *error) {
    astra_orbit orbit = orbit_of(s);
    double as_given = NAN, reversed = NAN;
    TRY(mismatch_of_orbit(&orbit, s->sinogram, means_of(s).beat, &as_given, error));
    if (!(as_given > LEAST_MISMATCH))
        return ASTRA_OK;
    OWNED(free) double *angles = NULL;
    ALLOCATE(angles, orbit.views, error);
    for (int64_t view = 0; view < orbit.views; ++view)
        angles[view] = -orbit.angles[view];
    orbit.angles = angles;
    astra_center center = {orbit.center};
    if (!center_is_given)
        TRY(center_of_orbit(&orbit, s->sinogram, means_of(s), &center, error));
    orbit.center = center.column;
    TRY(mismatch_of_orbit(&orbit, s->sinogram, means_of(s).beat, &reversed, error));
    if (reversed < CLEARLY_BETTER * as_given)
        WARN(s->scan->observer,
             "the scan seems to turn the other way: opposite rays differ by %.1f%%, and would by "
             "%.1f%%; %s --reverse-rotation",
             100 * as_given, 100 * reversed,
             s->scan->request->reverse_rotation ? "leave out" : "try");
    return ASTRA_OK;
}

static void tell_center(const open_scan *scan, astra_center center, double seed) {
    static const char *const DOUBTS[] = {
        [ASTRA_CENTER_VAGUE] = "fits opposite views little better than others do",
        [ASTRA_CENTER_CENTROID] =
            "is from centres of mass, as opposite views are missing or do not match",
        [ASTRA_CENTER_ASSUMED] = "is only the middle, as the views show no axis",
    };
    if (!isnan(seed) && (center.method == ASTRA_CENTER_ASSUMED || fabs(center.column - seed) < 1))
        NOTE(scan->observer,
             "centre taken from the file, at column %g; the views do not resolve it, so "
             "check the picture and the angles",
             seed);
    else if (!isnan(seed))
        WARN(scan->observer,
             "the centre is doubtful: column %g is the file's, but the views hint at %g; check the "
             "picture and the angles, or give --center",
             seed, center.column);
    else if (center.method != ASTRA_CENTER_MIRROR)
        WARN(scan->observer,
             "the centre is doubtful: column %g %s; check the picture and the angles, or give "
             "--center",
             center.column, DOUBTS[center.method]);
    else
        NOTE(scan->observer, "centre found at column %g, with a confidence of %.2f", center.column,
             center.confidence);
}

static bool is_surer(astra_center_method a, astra_center_method b) {
    static const int DOUBT[] = {[ASTRA_CENTER_MIRROR] = 0,
                                [ASTRA_CENTER_VAGUE] = 1,
                                [ASTRA_CENTER_CENTROID] = 2,
                                [ASTRA_CENTER_ASSUMED] = 3};
    return DOUBT[a] < DOUBT[b];
}

/* A short sample can lie between the first rows, so `others` are tried where those leave
 * a doubt. */
static astra_status find_center(sampler *s, astra_range others, astra_error *error) {
    const acquisition_geometry *acquisition = &s->chain.acquisition;
    astra_orbit orbit = orbit_of(s);
    astra_center center;
    TRY(center_of_orbit(&orbit, s->sinogram, means_of(s), &center, error));
    if (center.method != ASTRA_CENTER_MIRROR && others.first < others.end) {
        astra_center second;
        TRY(read_rows(s, rows_spread_over(others), error));
        orbit = orbit_of(s);
        TRY(center_of_orbit(&orbit, s->sinogram, means_of(s), &second, error));
        if (is_surer(second.method, center.method)) {
            center = second;
            TRY(measure_shadow(s, error));
        }
    }
    /* Tilted frames were turned about the guess, and the axis crosses their centre row aslant. */
    const double stored = stored_position(
        acquisition->across, orbit.center + (center.column - orbit.center) /
                                                cos(acquisition_orbit(acquisition).detector_tilt));
    const double seed = center.method == ASTRA_CENTER_MIRROR ? NAN : acquisition->seed_center;
    center.column = round(100 * stored) / 100;
    tell_center(s->scan, center, seed);
    s->calibration->center_confidence = center.confidence;
    s->scan->acquisition.setup.center = s->chain.acquisition.setup.center =
        or_else(seed, center.column);
    return ASTRA_OK;
}

astra_status resolve_center(sampler *s, astra_range asked, astra_error *error) {
    const acquisition_geometry *acquisition = &s->chain.acquisition;
    const bool is_given = !isnan(acquisition->setup.center),
               is_level = acquisition_orbit(acquisition).lamino_angle == 0,
               is_cone = acquisition->setup.geometry == ASTRA_GEOMETRY_CONE && is_level,
               checks_direction = acquisition_diverges(acquisition) && is_level;
    if (is_given && !checks_direction)
        return ASTRA_OK;
    if (is_cone || acquisition_is_tilted(acquisition))
        TRY(read_rows(s, rows_at_source(acquisition), error));
    const astra_range all = {0, acquisition->rows}, none = {0, 0};
    if (!is_given)
        TRY(find_center(s,
                        is_cone || acquisition_is_tilted(acquisition) ? all
                        : asked.end - asked.first < acquisition->rows ? asked
                                                                      : none,
                        error));
    return checks_direction ? check_direction(s, is_given, error) : ASTRA_OK;
}
