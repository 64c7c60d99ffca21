#include "commands/sweep/scores.h"

#include "backend/sobel.h"

#include <math.h>

static double sum_edges(grey_image slice, int64_t y) {
    enum { STRETCH = 1024 };
    const span image = {(float *)slice.values, 1, slice.height, slice.width, 0, slice.pitch, 1};
    double sum = 0;
    for (int64_t first = 0; first < slice.width; first += STRETCH) {
        const astra_range columns = {first, min64(first + STRETCH, slice.width)};
        float edges[STRETCH];
        sobel_stretch(&image, true, 0, y, columns, edges);
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < count_of(columns); ++i)
            sum += (double)edges[i] * edges[i];
    }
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
