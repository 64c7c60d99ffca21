/* A fan's ray at view angle a, and at the angle g to the ray through the axis, is the parallel ray
 * of the view a - g that passes the axis at a distance in proportion to sin g. It comes back along
 * the same line in the view a + pi - 2 g, at -g.
 *
 * So a fan is sorted into a parallel beam, about a guess of its centre, and that beam's centre is a
 * much better guess. A cone is taken for the fan that its rows add up to. */
#include "calibrate/center/turn.h"
#include "geometry/geometry.h"

#include <stdlib.h>

enum { MOST_ROUNDS = 5 };
static const double SETTLED_COLUMNS = 0.05;

typedef struct fan {
    astra_orbit orbit;
    turn rows_summed;
    float *sum;
    bool is_full_turn;
    double span, step; /* from the first view to the last, and the mean between two */
} fan;

static astra_status fan_init(fan *f, const astra_orbit *orbit, const float *sinogram,
                             astra_error *error) {
    *f = (fan){.orbit = *orbit};
    const int64_t count = orbit->views * orbit->columns;
    ALLOCATE(f->sum, count, error);
    for (int64_t row = 0; row < orbit->rows; ++row)
        for (int64_t i = 0; i < count; ++i)
            f->sum[i] += sinogram[row * count + i];
    f->rows_summed = (turn){{1, orbit->views, orbit->columns}, f->sum};
    TRY(turn_order(&f->rows_summed, orbit->angles, error));
    angle_gaps gaps;
    TRY(angles_gaps(orbit->angles, orbit->views, 2 * M_PI, &gaps, error));
    f->is_full_turn = angles_are_full_turn(&gaps);
    f->span = f->rows_summed.views[orbit->views - 1].angle;
    f->step = f->span / (double)max64(orbit->views - 1, 1);
    return ASTRA_OK;
}

static void fan_release(fan *f) {
    free(f->sum);
    free(f->rows_summed.views);
}

static double angle_of_column(const astra_orbit *o, double column) {
    const double offset = o->axis_offset / o->source_distance;
    return atan((column - o->center) * o->pixel_size / (o->source_distance + o->detector_distance) +
                offset) -
           atan(offset);
}

static double column_of_angle(const astra_orbit *o, double angle) {
    const double offset = o->axis_offset / o->source_distance;
    return o->center + (tan(angle + atan(offset)) - offset) *
                           (o->source_distance + o->detector_distance) / o->pixel_size;
}

static double line_at(const turn *scan, int64_t i, double column) {
    const double inside = fmin(fmax(column, 0), (double)(scan->shape.columns - 1));
    const int64_t left = (int64_t)inside, right = min64(left + 1, scan->shape.columns - 1);
    const float *line = turn_line(scan, 0, i);
    return line[left] + (inside - (double)left) * (line[right] - line[left]);
}

/* Between views and columns. The angle is measured from the first view, and stops at the ends of a
 * short scan. */
static double fan_at(const fan *f, double angle, double column) {
    const turn *scan = &f->rows_summed;
    const int64_t views = scan->shape.lines;
    angle = f->is_full_turn ? within_turn(angle) : fmin(fmax(angle, 0), f->span);
    int64_t before = 0, after = views;
    while (after - before > 1) {
        const int64_t middle = (before + after) / 2;
        *(scan->views[middle].angle <= angle ? &before : &after) = middle;
    }
    const double gap =
        (after < views ? scan->views[after].angle : 2 * M_PI) - scan->views[before].angle;
    const double share = gap > 0 ? (angle - scan->views[before].angle) / gap : 0;
    return (1 - share) * line_at(scan, before, column) +
           share * line_at(scan, after % views, column);
}

/* One round: sorts the rays into `parallel`, at `angles`, and moves the orbit's centre. */
static astra_status improve_center(fan *f, float *parallel, double *angles, search_means means,
                                   astra_center *center, astra_error *error) {
    const astra_orbit *o = &f->orbit;
    double low = angle_of_column(o, 0), high = angle_of_column(o, (double)(o->columns - 1));
    /* In a short scan only the rays near the axis may have been seen over a half turn. */
    const double spare = (f->span + f->step - M_PI) / 2;
    if (!f->is_full_turn && high - low > 2 * spare && 8 * spare > high - low && low < 0 &&
        high > 0) {
        low = fmax(low, -spare);
        high = fmin(high, spare);
    }
    const double first = f->is_full_turn ? 0 : -low,
                 arc = f->is_full_turn ? 2 * M_PI : fmax(f->span + f->step - (high - low), f->step);
    const astra_shape shape = {
        1, min64(llround(arc / f->step), o->views),
        (int64_t)fmin(fmax(round(column_of_angle(o, high) - column_of_angle(o, low)) + 1, 1),
                      (double)o->columns)};
    const double per_column = (sin(high) - sin(low)) / (double)max64(shape.columns - 1, 1);
    for (int64_t view = 0; view < shape.lines; ++view)
        angles[view] = first + arc * (double)view / (double)shape.lines;
#pragma omp parallel for num_threads(means.threads)
    for (int64_t c = 0; c < shape.columns; ++c) {
        if (!heartbeat_goes_on(means.beat))
            continue;
        const double g = asin(sin(low) + (double)c * per_column), column = column_of_angle(o, g);
        for (int64_t view = 0; view < shape.lines; ++view)
            parallel[view * shape.columns + c] = (float)fan_at(f, angles[view] + g, column);
    }
    TRY(heartbeat_check(means.beat, error));
    TRY(center_of_parallel(shape, parallel, angles, means, center, error));
    center->column = center->method == ASTRA_CENTER_ASSUMED
                         ? (double)(o->columns - 1) / 2
                         : column_of_angle(o, asin(sin(low) + center->column * per_column));
    f->orbit.center = center->column;
    return ASTRA_OK;
}

astra_status center_of_fan(const astra_orbit *orbit, const float *sinogram, search_means means,
                           astra_center *center, astra_error *error) {
    *center = (astra_center){(double)(orbit->columns - 1) / 2, ASTRA_CENTER_ASSUMED};
    SCOPED(fan_release) fan f = {0};
    TRY(fan_init(&f, orbit, sinogram, error));
    OWNED(free) float *parallel = NULL;
    OWNED(free) double *angles = NULL;
    ALLOCATE(parallel, orbit->views * orbit->columns, error);
    ALLOCATE(angles, orbit->views, error);
    for (int round = 0; round < MOST_ROUNDS && f.span > DEGREE; ++round) {
        const double guess = f.orbit.center =
            fmin(fmax(f.orbit.center, 0), (double)(orbit->columns - 1));
        TRY(improve_center(&f, parallel, angles, means, center, error));
        if (fabs(center->column - guess) < SETTLED_COLUMNS)
            break;
    }
    return ASTRA_OK;
}

static astra_status mismatch_of_orbit(const astra_orbit *orbit, const float *sinogram,
                                      heartbeat *beat, double *mismatch, astra_error *error) {
    TRY(orbit_check(orbit, error));
    REQUIRE(orbit->beam != ASTRA_BEAM_PARALLEL, error,
            "opposite rays tell nothing of which way a parallel beam turned");
    SCOPED(fan_release) fan f = {0};
    TRY(fan_init(&f, orbit, sinogram, error));
    const astra_orbit *o = &f.orbit;
    double difference = 0, size = 0;
    for (int64_t c = 0; c < o->columns; ++c) {
        TRY(heartbeat_check(beat, error));
        const double g = angle_of_column(o, (double)c), mirrored = column_of_angle(o, -g);
        for (int64_t i = 0; i < o->views && mirrored >= 0 && mirrored <= (double)(o->columns - 1);
             ++i) {
            const double angle = f.rows_summed.views[i].angle + M_PI - 2 * g;
            if (!f.is_full_turn && angle > f.span)
                break;
            const double there = turn_line(&f.rows_summed, 0, i)[c],
                         back = fan_at(&f, angle, mirrored);
            difference += (there - back) * (there - back);
            size += there * there + back * back;
        }
    }
    *mismatch = size > 0 ? sqrt(difference / size) : NAN;
    return ASTRA_OK;
}

astra_status astra_measure_mismatch(const astra_orbit *orbit, const float *sinogram,
                                    double *mismatch, const astra_progress *progress,
                                    astra_error *error) {
    REQUIRE_GIVEN(sinogram, error);
    REQUIRE_GIVEN(mismatch, error);
    heartbeat beat;
    TRY(progress_report(heartbeat_start(&beat, progress), 0, error));
    TRY(mismatch_of_orbit(orbit, sinogram, &beat, mismatch, error));
    return progress_finish(progress);
}
