/* Finding the rotation axis.
 *
 * A view from behind is the mirror image, about the axis, of the view from the front. So a half
 * turn and its mirror image make a whole turn, which is smooth at the joins only for the right
 * axis. A sample of radius R puts nothing into the angular harmonics k > R w of detector frequency
 * w, and a step at the joins does; the axis is where that energy is least. With F(k, w) the
 * spectrum of the half turn alone, the part of the energy that depends on the axis c is
 *
 *     Re sum over w of exp(2 i w c) G(w),   G(w) = sum over |k| > R w of (-1)^k F(k, w) F(-k, w),
 *
 * so one more transform tries every c at once, with no interpolation between columns. */
#include "core/core.h"
#include "geometry/angles.h"

#include <astra_c/prep.h>
#include <complex.h>
#include <kiss_fft.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_MIRROR_VIEWS = 8, HARMONIC_MARGIN = 2 };

/* The views in order round the circle, starting after its widest gap, with angles from there. */
typedef struct turn {
    astra_shape shape;
    const float *sinogram;
    sorted_view *views;
} turn;

static astra_status order_views(turn *scan, const double *angles, astra_error *error) {
    const int64_t count = scan->shape.lines;
    sorted_view *sorted = NULL;
    ALLOCATE(scan->views, count, error);
    TRY(angles_sort(angles, count, 2 * M_PI, &sorted, error));
    int64_t start = 0;
    double widest = sorted[0].angle + 2 * M_PI - sorted[count - 1].angle;
    for (int64_t i = 1; i < count; ++i)
        if (sorted[i].angle - sorted[i - 1].angle > widest) {
            widest = sorted[i].angle - sorted[i - 1].angle;
            start = i;
        }
    for (int64_t i = 0; i < count; ++i) {
        scan->views[i] = sorted[(start + i) % count];
        scan->views[i].angle += (start + i >= count ? 2 * M_PI : 0) - sorted[start].angle;
    }
    free(sorted);
    return ASTRA_OK;
}

static const float *line_of(const turn *scan, int64_t row, int64_t i) {
    return scan->sinogram + (row * scan->shape.lines + scan->views[i].view) * scan->shape.columns;
}

static double arc_of(const turn *scan) {
    return scan->views[scan->shape.lines - 1].angle;
}

typedef struct mirror_search {
    int steps;       /* even angles over the half turn */
    int length;      /* of the transform along the detector */
    int frequencies; /* those with some harmonic above R w */
    double harmonics_per_frequency;
    kiss_fft_cfg along_detector, along_angle;
    kiss_fft_cpx *in, *out, *spectra; /* the last is [frequency][step] */
    double complex *cross;            /* G */
} mirror_search;

static double complex to_complex(kiss_fft_cpx value) {
    return (double)value.r + I * (double)value.i;
}

/* Transforms the slope along each view, which has no step where a wide sample leaves the detector.
 */
static void transform_views(mirror_search *search, const turn *scan, int64_t row) {
    const double step = M_PI / search->steps,
                 start = (fmin(arc_of(scan), M_PI) - (M_PI - step)) / 2;
    int64_t i = 0;
    for (int m = 0; m < search->steps; ++m) {
        const double angle = start + m * step;
        while (i + 2 < scan->shape.lines && scan->views[i + 1].angle < angle)
            ++i;
        const double gap = scan->views[i + 1].angle - scan->views[i].angle;
        const float share =
            gap > 0 ? (float)fmin(fmax((angle - scan->views[i].angle) / gap, 0), 1) : 0;
        const float *a = line_of(scan, row, i), *b = line_of(scan, row, i + 1);
        memset(search->in, 0, sizeof *search->in * (size_t)search->length);
        for (int64_t c = 0; c + 1 < scan->shape.columns; ++c)
            search->in[c].r = (1 - share) * (a[c + 1] - a[c]) + share * (b[c + 1] - b[c]);
        kiss_fft(search->along_detector, search->in, search->out);
        for (int64_t f = 0; f < search->frequencies; ++f)
            search->spectra[f * search->steps + m] = search->out[f];
    }
}

static void add_cross_terms(mirror_search *search) {
    const size_t half_bytes = sizeof *search->in * (size_t)search->steps;
    const int harmonics = 2 * search->steps;
    memset(search->in + search->steps, 0, half_bytes);
    for (int f = 1; f < search->frequencies; ++f) {
        memcpy(search->in, search->spectra + (int64_t)f * search->steps, half_bytes);
        kiss_fft(search->along_angle, search->in, search->out);
        double complex sum = 0;
        for (int k = (int)(f * search->harmonics_per_frequency) + HARMONIC_MARGIN + 1;
             k < search->steps; ++k)
            sum += (k % 2 ? -1 : 1) * to_complex(search->out[k]) *
                   to_complex(search->out[harmonics - k]);
        /* A mirrored slope changes sign. The 1 / f is a compromise: without it noise rules the
         * sum, and with its square the slow shading of a sample wider than the view does. */
        search->cross[f] -= sum / f;
    }
}

/* Slopes lie half a column after their index. */
static double energy_at(const mirror_search *search, double column) {
    const double complex turn_by = cexp(I * 2 * M_PI * (2 * column - 1) / search->length);
    double complex sum = 0;
    for (int f = search->frequencies - 1; f >= 0; --f)
        sum = sum * turn_by + search->cross[f];
    return creal(sum);
}

/* To half a column by a transform, then to a hundredth. NaN where all the views are flat. */
static double least_energy(mirror_search *search, int64_t columns) {
    double largest = 0;
    for (int f = 0; f < search->frequencies; ++f)
        largest = fmax(largest, cabs(search->cross[f]));
    if (!(largest > 0 && isfinite(largest)))
        return NAN;
    memset(search->in, 0, sizeof *search->in * (size_t)search->length);
    for (int f = 0; f < search->frequencies; ++f)
        search->in[f] = (kiss_fft_cpx){(float)(creal(search->cross[f]) / largest),
                                       (float)(-cimag(search->cross[f]) / largest)};
    kiss_fft(search->along_detector, search->in, search->out);
    int64_t coarse = 0;
    for (int64_t i = 0; i < 2 * columns - 2; ++i)
        if (search->out[i].r < search->out[coarse].r)
            coarse = i;
    int64_t best = 50 * coarse;
    for (int64_t hundredths = best; hundredths <= 50 * (coarse + 2); ++hundredths)
        if (energy_at(search, (double)hundredths / 100) < energy_at(search, (double)best / 100))
            best = hundredths;
    return (double)best / 100;
}

static astra_status search_mirror(mirror_search *search, const turn *scan, int views,
                                  double *column, astra_error *error) {
    const int columns = (int)scan->shape.columns;
    for (search->steps = views; kiss_fft_next_fast_size(search->steps) != search->steps;)
        --search->steps;
    search->length = kiss_fft_next_fast_size(2 * columns);
    search->harmonics_per_frequency = M_PI * columns / search->length;
    search->frequencies =
        (int)fmin(search->steps / search->harmonics_per_frequency, search->length / 2.0);
    search->along_detector = kiss_fft_alloc(search->length, 0, NULL, NULL);
    search->along_angle = kiss_fft_alloc(2 * search->steps, 0, NULL, NULL);
    if (!search->along_detector || !search->along_angle)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "no memory for the FFTs that find the centre");
    const int64_t longest = max64(search->length, 2 * (int64_t)search->steps);
    ALLOCATE(search->in, longest, error);
    ALLOCATE(search->out, longest, error);
    ALLOCATE(search->spectra, (int64_t)search->frequencies * search->steps, error);
    ALLOCATE(search->cross, search->frequencies, error);

    for (int64_t row = 0; row < scan->shape.slices; ++row) {
        transform_views(search, scan, row);
        add_cross_terms(search);
    }
    *column = least_energy(search, columns);
    return ASTRA_OK;
}

/* Leaves `column` alone unless the views make up a half turn, or very nearly. */
static astra_status center_by_mirror(const turn *scan, double *column, astra_error *error) {
    int views = 0;
    while (views < scan->shape.lines && scan->views[views].angle < M_PI - 1e-5)
        ++views;
    if (views < FEWEST_MIRROR_VIEWS || M_PI - arc_of(scan) > 1.5 * M_PI / views + DEGREE)
        return ASTRA_OK;
    mirror_search search = {0};
    const astra_status status = search_mirror(&search, scan, views, column, error);
    kiss_fft_free(search.along_detector);
    kiss_fft_free(search.along_angle);
    free(search.in);
    free(search.out);
    free(search.spectra);
    free(search.cross);
    return status;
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
                mass += line_of(scan, row, i)[c];
                moment += (double)c * line_of(scan, row, i)[c];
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
    return found ? round(100 * column) / 100 : NAN;
}

astra_status astra_find_center(astra_shape shape, const float *sinogram, const double *angles,
                               astra_center *center, astra_error *error) {
    REQUIRE_GIVEN(sinogram, error);
    REQUIRE_GIVEN(angles, error);
    REQUIRE_GIVEN(center, error);
    TRY(shape_check(ASTRA_SINOGRAM, shape, error));
    TRY(angles_check(angles, shape.lines, error));
    turn scan = {shape, sinogram, NULL};
    *center = (astra_center){NAN, ASTRA_CENTER_MIRROR};
    astra_status status = order_views(&scan, angles, error);
    if (status == ASTRA_OK)
        status = center_by_mirror(&scan, &center->column, error);
    if (status == ASTRA_OK && isnan(center->column))
        *center = (astra_center){center_by_centroid(&scan), ASTRA_CENTER_CENTROID};
    if (isnan(center->column))
        *center = (astra_center){(double)(shape.columns - 1) / 2, ASTRA_CENTER_ASSUMED};
    free(scan.views);
    return status;
}
