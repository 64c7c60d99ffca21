#include "calibrate/artefacts/ring_share.h"

#include "prep/working/soft_rings.h"

/* In proportion to the squared norm of the slice that a view would give, if all were like it: the
 * ramp filter weighs each octave by its frequency. What white noise would give is left out. */
static double slice_energy(const float *line, int64_t columns, int64_t least_lag, double noise) {
    double sum = 0;
    for (int64_t lag = least_lag; lag < columns; lag *= 2) {
        double octave = 0;
        for (int64_t c = lag; c < columns; ++c)
            octave += pow(line[c] - line[c - lag], 2) - 2 * noise * noise;
        sum += fmax(octave, 0) / (double)lag;
    }
    return sum;
}

/* Without the finest octaves, in which one view's noise would pass for the sample. */
static double sample_energy(const float *sinogram, const astra_orbit *orbit) {
    enum { VIEWS = 8, LEAST_LAG = 8 };
    double sum = 0;
    for (int64_t i = 0; i < VIEWS; ++i)
        sum += slice_energy(sinogram + i * orbit->views / VIEWS * orbit->columns, orbit->columns,
                            LEAST_LAG, 0);
    return sum / VIEWS;
}

/* Of the offsets that have a mirror image on the detector, from their unmirrored half. */
static double stripe_energy(const float *offsets, const astra_orbit *orbit, double noise,
                            float *odd) {
    const int64_t columns = orbit->columns;
    int64_t count = 0;
    for (int64_t c = 0; c < columns; ++c) {
        const double image = 2 * orbit->center - (double)c, left = floor(image), t = image - left;
        if (left >= 0 && left + 1 < (double)columns)
            odd[count++] = offsets[c] - (float)((1 - t) * offsets[(int64_t)left] +
                                                t * offsets[(int64_t)left + 1]);
    }
    return slice_energy(odd, count, 1, M_SQRT2 * noise) / 2;
}

static double roughness(const float *line, int64_t columns) {
    double sum = 0;
    for (int64_t lag = 1; lag <= 4; lag *= 2)
        for (int64_t c = lag; c < columns - lag; ++c)
            sum += fabsf(line[c - lag] - 2 * line[c] + line[c + lag]) / (double)lag;
    return sum;
}

/* True stripes are in every part of the turn. What the sample lent the offsets is only in some, and
 * taking it out roughens the others. */
static bool are_in_all_views(const float *offsets, const float *sinogram, const astra_orbit *orbit,
                             float *mean) {
    enum { GROUPS = 6 };
    const int64_t columns = orbit->columns, each = orbit->views / GROUPS;
    double least_gain = INFINITY;
    for (int64_t group = 0; group < GROUPS; ++group) {
        memset(mean, 0, sizeof *mean * (size_t)columns);
        for (int64_t view = group * each; view < (group + 1) * each; ++view)
            for (int64_t c = 0; c < columns; ++c)
                mean[c] += sinogram[view * columns + c] / (float)each;
        const double before = roughness(mean, columns);
        for (int64_t c = 0; c < columns; ++c)
            mean[c] -= offsets[c];
        least_gain = fmin(least_gain, before - roughness(mean, columns));
    }
    return least_gain > 0.15 * roughness(offsets, columns);
}

/* Of the errors beyond those offsets, in columns that are dead or not linear. They count if the
 * views are smoother without them, by half of their own roughness. */
static double arc_energy(const float *sinogram, const float *mended, const float *offsets,
                         const astra_orbit *orbit, float *errors) {
    enum { VIEWS = 32 };
    const int64_t columns = orbit->columns;
    double sum = 0, surplus = 0;
    for (int64_t i = 0; i < VIEWS; ++i) {
        const int64_t first = i * orbit->views / VIEWS * columns;
        for (int64_t c = 0; c < columns; ++c)
            errors[c] = sinogram[first + c] - mended[first + c] - offsets[c];
        sum += slice_energy(errors, columns, 1, 0);
        surplus += roughness(sinogram + first, columns) - 0.5 * roughness(errors, columns);
        for (int64_t c = 0; c < columns; ++c)
            errors[c] = sinogram[first + c] - errors[c];
        surplus -= roughness(errors, columns);
    }
    return surplus > 0 ? sum / VIEWS : 0;
}

/* Soft rings take a slice to find, which every run would wait for. Those about the axis show most.
 */
static astra_orbit about_axis(astra_orbit orbit, int64_t *first) {
    enum { MOST_COLUMNS = 512 };
    const int64_t columns = min64(orbit.columns, MOST_COLUMNS);
    *first = clamped(llround(orbit.center) - columns / 2, orbit.columns - columns + 1);
    orbit.center -= (double)*first;
    orbit.columns = columns;
    return orbit;
}

astra_status ring_share_of(astra_context *context, const plane_rows *rows, double noise,
                           double *share, astra_error *error) {
    astra_orbit orbit = rows->orbit;
    orbit.center = rows->centers[0];
    const int64_t columns = orbit.columns;
    OWNED(free) float *mended = NULL;
    OWNED(free) float *offsets = NULL;
    OWNED(astra_array_destroy) astra_array *array = NULL;
    DUPLICATE(mended, rows->values[0], orbit.views * columns, error);
    ALLOCATE(offsets, 2 * columns, error);
    TRY(astra_array_wrap(context, ASTRA_SINOGRAM, (astra_shape){1, orbit.views, columns},
                         (astra_memory){mended}, &array, error));
    TRY(astra_remove_rings(array, ASTRA_RINGS_AUTO, 0, NULL, error));
    int64_t first = 0;
    const astra_orbit inner = about_axis(orbit, &first);
    astra_array middle = array_part(array, 2, first, inner.columns);
    TRY(soft_rings_remove(&middle, &inner, error));
    for (int64_t i = 0; i < orbit.views * columns; i += columns)
        for (int64_t c = 0; c < columns; ++c)
            offsets[c] += (rows->values[0][i + c] - mended[i + c]) / (float)orbit.views;
    float *work = offsets + columns;
    const double sample = sample_energy(mended, &orbit),
                 arcs = arc_energy(rows->values[0], mended, offsets, &orbit, work),
                 rings = are_in_all_views(offsets, rows->values[0], &orbit, work)
                             ? stripe_energy(offsets, &orbit, noise, work)
                             : 0;
    *share = sample > 0 && rings + arcs > 1e-6 * sample ? sqrt((rings + arcs) / sample) : 0;
    return ASTRA_OK;
}

double ring_share_bytes(const astra_orbit *orbit, int threads) {
    enum { LINES_OF_NARROW = 128 }; /* what the fit of the narrow stripes takes, for each thread */
    const astra_orbit inner = about_axis(*orbit, &(int64_t){0});
    const correction_bytes soft = soft_rings_bytes(&inner, 1, threads, false);
    return array_bytes((astra_shape){1, orbit->views + (int64_t)LINES_OF_NARROW * threads,
                                     orbit->columns}) +
           soft.device + soft.host;
}
