#include "campaign/scores.h"

#include "base/quick.h"

#include <math.h>

static inline double sobel_squared(const float *above, const float *own, const float *below,
                                   int64_t left, int64_t x, int64_t right) {
    const double across = above[right] - above[left] + 2 * (own[right] - own[left]) + below[right] -
                          below[left],
                 up = below[left] - above[left] + 2 * (below[x] - above[x]) + below[right] -
                      above[right];
    return across * across + up * up;
}

/* Beyond its border, a slice repeats its last voxels. */
static double sum_edges(grey_image slice, int64_t y) {
    const int64_t last = slice.width - 1;
    const float *own = slice.values + y * slice.pitch, *above = y > 0 ? own - slice.pitch : own,
                *below = y + 1 < slice.height ? own + slice.pitch : own;
    double sum = sobel_squared(above, own, below, 0, 0, min64(1, last)) +
                 (last > 0 ? sobel_squared(above, own, below, last - 1, last, last) : 0);
#pragma omp simd reduction(+ : sum)
    for (int64_t x = 1; x < last; ++x)
        sum += sobel_squared(above, own, below, x - 1, x, x + 1);
    return sum;
}

void scores_add(picture_sums *sums, grey_image slice, const float *truth) {
    const double range = slice.scale.white - slice.scale.black;
    const float low = (float)slice.scale.black,
                per_value = range > 0 ? (float)(ENTROPY_BINS / range) : 0;
    for (int64_t y = 0; y < slice.height; ++y) {
        const float *line = slice.values + y * slice.pitch;
        sums->edges += sum_edges(slice, y);
        for (int64_t x = 0; x < slice.width; ++x)
            ++sums->counts[(int)smaller(larger((line[x] - low) * per_value, 0), ENTROPY_BINS - 1)];
        for (int64_t x = 0; x < slice.width && truth; ++x) {
            const double right = truth[y * slice.width + x];
            sums->misses += (line[x] - right) * (line[x] - right);
            sums->truths += right * right;
        }
    }
    sums->voxels += slice.height * slice.width;
}

double scores_sharpness(const picture_sums *sums) {
    return isfinite(sums->edges) ? sqrt(sums->edges / (double)sums->voxels) : NAN;
}

double scores_entropy(const picture_sums *sums) {
    double bits = 0;
    for (int bin = 0; bin < ENTROPY_BINS; ++bin) {
        const double share = (double)sums->counts[bin] / (double)sums->voxels;
        bits -= share > 0 ? share * log2(share) : 0;
    }
    return isfinite(sums->edges) ? bits : NAN;
}

double scores_error(const picture_sums *sums) {
    return isfinite(sums->edges) && sums->truths > 0 ? sqrt(sums->misses / sums->truths) : NAN;
}
