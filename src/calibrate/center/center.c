#include "calibrate/center/center.h"

#include "base/math/sort.h"
#include "calibrate/center/turn.h"
#include "core/bytes.h"
#include "geometry/geometry.h"

#include <stdlib.h>

static const double CENTROID_CONFIDENCE = 0.1;
/* The confidence of a clear match of opposite views, within half a column. */
static const double NEEDS_NO_SECOND = 0.76;
static const double WIDEST_DOUBT = 0.1; /* of the columns */

astra_status turn_order(turn *scan, const double *angles, astra_error *error) {
    const int64_t count = scan->shape.lines;
    sorted_view *sorted = NULL;
    ALLOCATE(scan->views, count, error);
    TRY(angles_sort(angles, count, 2 * M_PI, &sorted, error));
    const int64_t start = angles_after_widest_gap(sorted, count, 2 * M_PI);
    for (int64_t i = 0; i < count; ++i) {
        scan->views[i] = sorted[(start + i) % count];
        scan->views[i].angle += (start + i >= count ? 2 * M_PI : 0) - sorted[start].angle;
    }
    free(sorted);
    return ASTRA_OK;
}

void turn_stripes(const turn *scan, int64_t row, float *stripes) {
    enum { MEDIAN_WIDTH = 5, BAND = 128 };
    const astra_shape shape = scan->shape;
    float *mean = memset(stripes + shape.columns, 0, sizeof(float) * (size_t)shape.columns);
#pragma omp parallel for num_threads(scan->means.threads)
    for (int64_t first = 0; first < shape.columns; first += BAND)
        for (int64_t i = 0; i < shape.lines; ++i)
            for (int64_t c = first; c < min64(first + BAND, shape.columns); ++c)
                mean[c] += turn_line(scan, row, i)[c] / (float)shape.lines;
    for (int64_t c = 0; c < shape.columns; ++c) {
        float near[MEDIAN_WIDTH];
        for (int k = 0; k < MEDIAN_WIDTH; ++k)
            near[k] = mean[min64(max64(c + k - MEDIAN_WIDTH / 2, 0), shape.columns - 1)];
        sort_floats(near, MEDIAN_WIDTH);
        stripes[c] = mean[c] - near[MEDIAN_WIDTH / 2];
    }
}

static double determinant(const double a[3], const double b[3], const double c[3]) {
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* The centre of mass of a view is c + x cos a + y sin a. NaN where that fit has no answer. */
static double center_by_centroid(const turn *scan) {
    double normal[3][3] = {{0}}, moments[3] = {0};
    for (int64_t i = 0; i < scan->shape.lines; ++i) {
        double mass = 0, moment = 0;
        for (int64_t row = 0; row < scan->shape.slices; ++row)
            for (int64_t c = 0; c < scan->shape.columns; ++c) {
                mass += turn_line(scan, row, i)[c];
                moment += (double)c * turn_line(scan, row, i)[c];
            }
        const double basis[3] = {1, cos(scan->views[i].angle), sin(scan->views[i].angle)};
        for (int j = 0; j < 3; ++j) {
            moments[j] += basis[j] * moment / mass;
            for (int k = 0; k < 3; ++k)
                normal[j][k] += basis[j] * basis[k] / (double)scan->shape.lines;
        }
    }
    const double spread = determinant(normal[0], normal[1], normal[2]);
    const double column =
        determinant(moments, normal[1], normal[2]) / spread / (double)scan->shape.lines;
    const bool found = spread > 1e-9 && column >= 0 && column <= (double)(scan->shape.columns - 1);
    return found ? column : NAN;
}

static void turn_release(turn *scan) {
    free(scan->views);
}

astra_status center_of_parallel(astra_shape shape, const float *sinogram, const double *angles,
                                search_means means, astra_center *center, astra_error *error) {
    static center_search *const SEARCHES[] = {center_by_mirror, center_by_overlap, center_by_focus};
    SCOPED(turn_release) turn scan = {shape, sinogram, NULL, means};
    *center = (astra_center){NAN};
    TRY(turn_order(&scan, angles, error));
    for (int i = 0; i < COUNT_OF(SEARCHES) && center->confidence < NEEDS_NO_SECOND; ++i) {
        astra_center found = {NAN};
        TRY(SEARCHES[i](&scan, &found, error));
        /* A match that is hardly better than those far from it says less than the middle does. */
        if (found.confidence > fmax(center->confidence,
                                    center_confidence(WIDEST_DOUBT * (double)shape.columns, 1) / 2))
            *center = found;
    }
    if (isnan(center->column))
        *center =
            (astra_center){center_by_centroid(&scan), ASTRA_CENTER_CENTROID, CENTROID_CONFIDENCE};
    if (isnan(center->column))
        *center = (astra_center){(double)(shape.columns - 1) / 2, ASTRA_CENTER_ASSUMED};
    return ASTRA_OK;
}

double center_search_bytes(astra_shape shape) {
    enum { ROWS_FOR_THE_MIRROR = 6 };
    return fmax(array_bytes((astra_shape){ROWS_FOR_THE_MIRROR, shape.lines, shape.columns}),
                array_bytes((astra_shape){2, shape.lines, shape.columns}) + focus_bytes(shape));
}

/* Over a full turn, each row's mean view is its own mirror image, however the rays are tipped. It
 * is what every view of a sample that had been smeared round the axis would be. */
static astra_status center_by_mean_view(const astra_orbit *o, const float *sinogram,
                                        search_means means, astra_center *center,
                                        astra_error *error) {
    enum { COPIES = 256 };
    double angles[COPIES];
    OWNED(free) double *arcs = NULL;
    OWNED(free) float *smeared = NULL;
    ALLOCATE(smeared, o->rows * COPIES * o->columns, error);
    TRY(angles_arcs(o->angles, o->views, 2 * M_PI, &arcs, error));
    for (int64_t row = 0; row < o->rows; ++row) {
        float *mean = smeared + row * COPIES * o->columns;
        for (int64_t view = 0; view < o->views; ++view)
            for (int64_t c = 0; c < o->columns; ++c)
                mean[c] += (float)arcs[view] * sinogram[(row * o->views + view) * o->columns + c];
        for (int copy = 0; copy < COPIES; ++copy) {
            memmove(mean + copy * o->columns, mean, sizeof *mean * (size_t)o->columns);
            angles[copy] = M_PI * copy / COPIES;
        }
    }
    return center_of_parallel((astra_shape){o->rows, COPIES, o->columns}, smeared, angles, means,
                              center, error);
}

astra_status center_of_orbit(const astra_orbit *orbit, const float *sinogram, search_means means,
                             astra_center *center, astra_error *error) {
    TRY(orbit_check(orbit, error));
    angle_gaps gaps;
    TRY(angles_gaps(orbit->angles, orbit->views, 2 * M_PI, &gaps, error));
    if (orbit->lamino_angle != 0 && angles_are_full_turn(&gaps))
        TRY(center_by_mean_view(orbit, sinogram, means, center, error));
    else if (orbit->beam != ASTRA_BEAM_PARALLEL)
        TRY(center_of_fan(orbit, sinogram, means, center, error));
    else
        TRY(center_of_parallel((astra_shape){orbit->rows, orbit->views, orbit->columns}, sinogram,
                               orbit->angles, means, center, error));
    center->column = round(100 * center->column) / 100;
    return ASTRA_OK;
}

astra_status astra_find_center(const astra_orbit *orbit, const float *sinogram,
                               astra_center *center, const astra_progress *progress,
                               astra_error *error) {
    REQUIRE_GIVEN(sinogram, error);
    REQUIRE_GIVEN(center, error);
    TRY(orbit_check_plain(orbit, error));
    heartbeat beat;
    TRY(progress_report(heartbeat_start(&beat, progress), 0, error));
    TRY(center_of_orbit(orbit, sinogram, (search_means){1, &beat}, center, error));
    return progress_finish(progress);
}
