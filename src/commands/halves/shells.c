#include "commands/halves/shells.h"

#include <kiss_fftnd.h>

enum { WIDEST = 256, MOST_VOXELS = 1 << 21, FEWEST_WINDOWED = 8 };

/* The two as the parts of one complex volume. */
typedef struct shell_box {
    int sides[3];
    int64_t count;
    kiss_fft_cpx *values;
} shell_box;

/* Without it, the box's faces would be edges that both volumes share. */
static double window_at(const shell_box *box, int64_t i) {
    double window = 1;
    for (int axis = 2; axis >= 0; i /= box->sides[axis--])
        if (box->sides[axis] >= FEWEST_WINDOWED)
            window *= pow(sin(M_PI * ((double)(i % box->sides[axis]) + 0.5) / box->sides[axis]), 2);
    return window;
}

static astra_status read_part(const shell_box *box, const stored_volume *volume, bool is_imaginary,
                              astra_error *error) {
    const int64_t all[] = {SHAPE_VALUES(volume->shape)};
    astra_range middle[3];
    for (int axis = 0; axis < 3; ++axis)
        middle[axis] = (astra_range){(all[axis] - box->sides[axis]) / 2,
                                     (all[axis] - box->sides[axis]) / 2 + box->sides[axis]};
    OWNED(free) float *values = NULL;
    ALLOCATE(values, box->count, error);
    TRY(volume_read(volume, middle, values, error));
    for (int64_t i = 0; i < box->count; ++i)
        *(is_imaginary ? &box->values[i].i : &box->values[i].r) =
            (float)(values[i] * window_at(box, i));
    return ASTRA_OK;
}

/* In cycles for each length. Also gives the place of its negative. */
static double frequency_at(const shell_box *box, const double voxel[3], int64_t i,
                           int64_t *opposite) {
    double squared = 0;
    int64_t stride = 1;
    *opposite = 0;
    for (int axis = 2; axis >= 0; stride *= box->sides[axis--]) {
        const int64_t side = box->sides[axis], k = i / stride % side;
        squared += pow((double)min64(k, side - k) / ((double)side * voxel[axis]), 2);
        *opposite += (side - k) % side * stride;
    }
    return sqrt(squared);
}

static astra_status sum_shells(const shell_box *box, const double voxel[3], astra_curve *curve,
                               astra_error *error) {
    const int shells = (int)max64(max64(box->sides[1], box->sides[2]) / 4, 1);
    const double width = 0.5 / fmax(voxel[1], voxel[2]) / shells;
    double sums[WIDEST / 4 + 1][3] = {{0}};
    for (int64_t i = 0, opposite = 0; i < box->count; ++i) {
        const int64_t shell = llround(frequency_at(box, voxel, i, &opposite) / width);
        if (shell > shells)
            continue;
        const kiss_fft_cpx p = box->values[i], q = box->values[opposite];
        const double a[] = {p.r + q.r, p.i - q.i}, b[] = {p.i + q.i, q.r - p.r};
        sums[shell][0] += a[0] * b[0] + a[1] * b[1];
        sums[shell][1] += a[0] * a[0] + a[1] * a[1];
        sums[shell][2] += b[0] * b[0] + b[1] * b[1];
    }
    for (int shell = 1; shell <= shells; ++shell) {
        const double both = sqrt(sums[shell][1] * sums[shell][2]);
        TRY(curve_add(curve, shell * width, both > 0 ? sums[shell][0] / both : 0, error));
    }
    return ASTRA_OK;
}

astra_status shells_correlate(const stored_volume *a, const stored_volume *b, const double voxel[3],
                              astra_curve *curve, astra_error *error) {
    const int64_t lines = min64(a->shape.lines, WIDEST), columns = min64(a->shape.columns, WIDEST),
                  slices = min64(a->shape.slices, MOST_VOXELS / (lines * columns));
    shell_box box = {{(int)slices, (int)lines, (int)columns}, slices * lines * columns};
    OWNED(free) kiss_fft_cpx *values = NULL;
    ALLOCATE(values, box.count, error);
    box.values = values;
    TRY(read_part(&box, a, false, error));
    TRY(read_part(&box, b, true, error));
    size_t bytes = 0;
    OWNED(free) char *room = NULL;
    (void)kiss_fftnd_alloc(box.sides, 3, 0, NULL, &bytes);
    ALLOCATE(room, (int64_t)bytes, error);
    kiss_fftnd(kiss_fftnd_alloc(box.sides, 3, 0, room, &bytes), values, values);
    return sum_shells(&box, voxel, curve, error);
}

/* Where the whole has as much signal as a third of its noise, after Rosenthal and Henderson. */
static const double LEAST_CORRELATION = 1.0 / 7;

/* One shell may dip, as where a round sample's spectrum has a zero. */
double shells_resolution(const astra_curve *curve) {
    const double *correlations = curve->errors;
    int64_t shell = 0;
    while (shell < curve->count &&
           fmax(correlations[shell], correlations[min64(shell + 1, curve->count - 1)]) >=
               LEAST_CORRELATION)
        ++shell;
    if (shell == 0 || shell == curve->count)
        return 1 / curve->values[max64(shell - 1, 0)];
    const double share = (correlations[shell - 1] - LEAST_CORRELATION) /
                         (correlations[shell - 1] - correlations[shell]);
    return 1 /
           (curve->values[shell - 1] + share * (curve->values[shell] - curve->values[shell - 1]));
}
