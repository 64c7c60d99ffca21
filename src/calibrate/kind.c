/* Integers without flats may be a beam that the sample darkens, or a signal that it gives off. */
#include "base/math/sort.h"
#include "calibrate/check.h"

#include <stdlib.h>

static double mean_over_views(raw_rows raw, int64_t row, int64_t c) {
    double sum = 0, count = 0;
    for (int64_t view = 0; view < raw.frames; ++view) {
        const float value = line_of(raw, row, view)[c];
        sum += isfinite(value) ? value : 0;
        count += isfinite(value) ? 1 : 0;
    }
    return sum / fmax(count, 1);
}

/* The lower quartile of the rows' two edges, which passes over those that the sample covers. */
static double level_of_edges(raw_rows raw) {
    float levels[2 * SAMPLE_ROWS] = {0};
    for (int64_t i = 0; i < 2 * raw.rows; ++i) {
        const astra_range edge = edge_columns(raw.columns, (int)(i % 2));
        for (int64_t c = edge.first; c < edge.end; ++c)
            levels[i] += (float)(mean_over_views(raw, i / 2, c) / (double)count_of(edge));
    }
    sort_floats(levels, 2 * raw.rows);
    return levels[raw.rows / 2];
}

/* The skewness of what changes from view to view: above 0 where that is mostly bright on a darker
 * ground. */
static double skewness_of_motion(raw_rows raw) {
    const int64_t step = max64(raw.columns / 256, 1);
    double squares = 0, cubes = 0, count = 0;
    for (int64_t row = 0; row < raw.rows; ++row)
        for (int64_t c = 0; c < raw.columns; c += step) {
            const double mean = mean_over_views(raw, row, c);
            for (int64_t view = 0; view < raw.frames; ++view) {
                const double off = line_of(raw, row, view)[c] - mean;
                squares += off * off;
                cubes += off * off * off;
                count += 1;
            }
        }
    return squares > 0 ? cubes / count / pow(squares / count, 1.5) : 0;
}

/* Whether the mean view rises from a level edge, and nowhere falls far below that. A beam that is
 * brightest in its middle has no level edge. */
static astra_status rises_from_edge(raw_rows raw, bool *rises, astra_error *error) {
    profile mean = {NULL, -INFINITY, raw.columns};
    ALLOCATE(mean.values, raw.columns, error);
    for (int64_t line = 0; line < raw.rows * raw.frames; ++line)
        for (int64_t c = 0; c < raw.columns; ++c)
            mean.values[c] += raw.values[line * raw.columns + c] / (double)(raw.rows * raw.frames);
    const double edge = level_of_edges(raw);
    double above = 0, below = 0;
    for (int64_t c = 0; c < raw.columns; ++c) {
        mean.peak = fmax(mean.peak, mean.values[c]);
        *(mean.values[c] > edge ? &above : &below) += fabs(mean.values[c] - edge);
    }
    const double chance =
        3 * sqrt(fabs(edge) / (double)(raw.rows * raw.frames)) + 0.01 * fabs(edge);
    *rises = above > 10 * below && mean.peak - edge > chance &&
             depth_of_air(mean, 0) + depth_of_air(mean, 1) > 0;
    free(mean.values);
    return ASTRA_OK;
}

static astra_status tell_signal_from_counts(open_scan *scan, raw_rows views, astra_error *error) {
    bool rises = false;
    TRY(rises_from_edge(views, &rises, error));
    if (!rises)
        return ASTRA_OK;
    /* Slits leave dark edges too, and a sample that darkens the beam between them. */
    REQUIRE(skewness_of_motion(views) > -0.5, error,
            "%s has no flats, and is brighter in the middle than at its edges; give --input-kind "
            "signal if the sample gives that light off, or else --flats, or --columns with the "
            "beam's own",
            scan->file.path);
    scan->kind = ASTRA_INPUT_SIGNAL;
    scan->cures |= cure_bit(ASTRA_CURE_SIGNAL);
    NOTE(scan->observer, "the sample is brighter than its surroundings, so the frames are taken as "
                         "a signal; --input-kind overrides that");
    return ASTRA_OK;
}

astra_status check_kind(scan_calibration *calibration, raw_rows views, astra_error *error) {
    open_scan *scan = &calibration->scan;
    if (scan->is_kind_assumed)
        TRY(tell_signal_from_counts(scan, views, error));
    const astra_input_kind kind = scan->kind;
    if (kind == ASTRA_INPUT_SIGNAL) {
        calibration->fitted.pedestal = or_else(scan_given_pedestal(scan), level_of_edges(views));
        NOTE(scan->observer, "the signal's pedestal is %.6g", calibration->fitted.pedestal);
    }
    if (kind == ASTRA_INPUT_COUNTS && !scan_has(scan, STACK_FLATS))
        WARN(scan->observer,
             "there are no flats, so white is the open beam at the detector's edges, and values "
             "are too low if the sample covers both; give --flats if there are some");
    return ASTRA_OK;
}
