/* A scan's centre, from the rows that show it best. */
#include "calibrate/center/center.h"
#include "calibrate/check.h"

static astra_status read_rows(sampler *s, row_choice rows, astra_error *error) {
    return sampler_take(s, rows, acquisition_is_tilted(&s->chain.acquisition), error);
}

/* The rows level with the source, which in a cone are the only ones that have opposite rays. */
static row_choice rows_at_source(const acquisition_geometry *cone) {
    const double level = (double)(cone->rows - 1) / 2 + acquisition_orbit(cone).row_shift;
    const int64_t count = min64(cone->rows, max64(2, min64(cone->rows / 32, SAMPLE_ROWS)));
    const double first = round(level - (double)(count - 1) / 2);
    return (row_choice){(int64_t)fmin(fmax(first, 0), (double)(cone->rows - count)), count, 1};
}

static astra_status search_sampled_rows(const sampler *s, astra_center *center,
                                        astra_error *error) {
    astra_orbit orbit = acquisition_upright_orbit(&s->chain.acquisition);
    orbit.rows = s->rows.count;
    const search_means means = {s->chain.context->threads, s->chain.context->device->beat};
    return center_of_orbit(&orbit, s->sinogram, means, center, error);
}

/* A short sample can lie between the first rows, so where those leave a doubt, the rows that
 * differ the most from view to view are tried. */
static astra_status search_circle(sampler *s, astra_center *found, astra_error *error) {
    const acquisition_geometry *acquisition = &s->chain.acquisition;
    const astra_orbit guess = acquisition_orbit(acquisition);
    if ((guess.beam == ASTRA_BEAM_CONE && guess.lamino_angle == 0) || guess.detector_tilt != 0)
        TRY(read_rows(s, rows_at_source(acquisition), error));
    TRY(search_sampled_rows(s, found, error));
    if (!center_is_sure(*found) && s->rows.count < acquisition->rows) {
        astra_range telling;
        astra_center second;
        TRY(find_telling_rows(s, &telling, error));
        TRY(read_rows(s, rows_spread_over(telling), error));
        TRY(search_sampled_rows(s, &second, error));
        if (second.confidence > found->confidence) {
            *found = second;
            TRY(measure_shadow(s, error));
        }
    }
    return ASTRA_OK;
}

astra_status search_center(sampler *s, astra_center *found, astra_error *error) {
    const acquisition_geometry *acquisition = &s->chain.acquisition;
    const astra_orbit guess = acquisition_orbit(acquisition);
    TRY((acquisition->heights ? search_helix : search_circle)(s, found, error));
    /* Tilted frames were turned about the guess, and the axis crosses their centre row aslant. */
    const double column = guess.center + (found->column - guess.center) / cos(guess.detector_tilt);
    found->column = round(100 * stored_position(acquisition->across, column)) / 100;
    return ASTRA_OK;
}

double center_to_take(const open_scan *scan, astra_center found) {
    return center_is_sure(found) ? found.column
                                 : or_else(scan->acquisition.seed_center, found.column);
}

void tell_center(const open_scan *scan, astra_center center) {
    static const char *const DOUBTS[] = {
        [ASTRA_CENTER_MIRROR] = "fits opposite views little better than others do",
        [ASTRA_CENTER_VAGUE] = "fits opposite views little better than others do",
        [ASTRA_CENTER_CENTROID] =
            "is from centres of mass, as opposite views are missing or do not match",
        [ASTRA_CENTER_ASSUMED] = "is only the middle, as the views show no axis",
        [ASTRA_CENTER_FOCUS] = "gives a picture little sharper than others do",
    };
    const double seed = scan->acquisition.seed_center;
    if (center_is_sure(center))
        NOTE(scan->observer, "centre found at column %g, with a confidence of %.2f", center.column,
             center.confidence);
    else if (isnan(seed))
        WARN(scan->observer,
             "the centre is doubtful: column %g %s; check the picture and the angles, or give "
             "--center",
             center.column, DOUBTS[center.method]);
    else if (center.method == ASTRA_CENTER_ASSUMED || fabs(center.column - seed) < 1)
        NOTE(scan->observer,
             "centre taken from the file, at column %g; the views do not resolve it, so "
             "check the picture and the angles",
             seed);
    else
        WARN(scan->observer,
             "the centre is doubtful: column %g is the file's, but the views hint at %g; check the "
             "picture and the angles, or give --center",
             seed, center.column);
}
