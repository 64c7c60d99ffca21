/* K-means in one dimension has an exact solution, by dynamic programming over a histogram. */
#include "recon/methods/levels.h"

enum { BINS = 256, MERGED = HISTOGRAM_BINS / BINS };

/* Over the bins before each. */
typedef struct running_sums {
    double counts[BINS + 1], values[BINS + 1];
} running_sums;

/* By how much the squared distances fall, if these bins have their mean for a level and not 0. */
static double gain_of(const running_sums *s, int first, int end) {
    const double count = s->counts[end] - s->counts[first], sum = s->values[end] - s->values[first];
    return count > 0 ? sum * sum / count : 0;
}

static void cluster(const running_sums *s, int count, double *levels) {
    double gains[ASTRA_MOST_LEVELS][BINS + 1] = {{0}};
    int firsts[ASTRA_MOST_LEVELS][BINS + 1] = {{0}};
    for (int level = 1; level < count; ++level)
        for (int end = level + 1; end <= BINS; ++end)
            for (int first = level; first < end; ++first) {
                const double gain = gains[level - 1][first] + gain_of(s, first, end);
                if (gain >= gains[level][end]) {
                    gains[level][end] = gain;
                    firsts[level][end] = first;
                }
            }
    levels[0] = 0;
    for (int level = count - 1, end = BINS; level > 0; end = firsts[level--][end]) {
        const int first = firsts[level][end];
        const double taken = s->counts[end] - s->counts[first];
        levels[level] =
            taken > 0 ? (s->values[end] - s->values[first]) / taken : (first + end) / 2.0;
    }
}

astra_status levels_cluster(const astra_array *volume, int count, double *levels,
                            astra_error *error) {
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX, volume, NULL, &peak, error));
    memset(levels, 0, sizeof *levels * (size_t)count);
    if (!(peak > 0 && isfinite(peak)))
        return ASTRA_OK;
    OWNED(free) int64_t *counts = NULL;
    ALLOCATE(counts, HISTOGRAM_BINS, error);
    device *dev = volume->context->device;
    TRY(dev->backend->histogram(
        dev, &(histogram_request){volume->span, 0, peak, HISTOGRAM_BINS / peak}, counts, error));
    running_sums sums = {{0}};
    for (int bin = 0; bin < BINS; ++bin) {
        sums.counts[bin + 1] = sums.counts[bin];
        sums.values[bin + 1] = sums.values[bin];
        for (int i = bin * MERGED; i < (bin + 1) * MERGED; ++i) {
            sums.counts[bin + 1] += (double)counts[i];
            sums.values[bin + 1] += (double)counts[i] * (i + 0.5) / MERGED;
        }
    }
    cluster(&sums, count, levels);
    for (int level = 0; level < count; ++level)
        levels[level] *= peak / BINS;
    return ASTRA_OK;
}
