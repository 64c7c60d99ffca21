/* What the histogram of a volume's values says of where to cut them. */
#include "analysis/stages.h"
#include "analysis/steps/filter_steps.h"

#include <math.h>

static astra_status extremes_of(workspace *work, span values, span mask, extremes *found) {
    extreme_keys *there = NULL, keys;
    RESERVE_ZEROS(work, there, 1);
    WORK(work, extremes, work->shape, {values, mask, there});
    TRY(workspace_copy(work, &keys, there, sizeof keys));
    DROP(work, there);
    *found =
        (extremes){keys.highest ? value_of_key((uint64_t)~keys.lowest << 32) : 0,
                   keys.highest ? value_of_key((uint64_t)keys.highest << 32) : 0, keys.has_others};
    return ASTRA_OK;
}

astra_status check_finite(workspace *work, span mask, extremes *found) {
    TRY(extremes_of(work, work->input->span, mask, found));
    REQUIRE(!found->has_others, work->error,
            "the volume holds a NaN or an infinity; every voxel must be finite");
    return ASTRA_OK;
}

astra_status histogram_between(workspace *work, span values, double low, double high,
                               histogram *made) {
    device *dev = work->input->context->device;
    *made = (histogram){low, high, (high - low) / HISTOGRAM_BINS};
    const histogram_request request = {values, low, high, high > low ? 1 / made->width : 0};
    TRY(dev->backend->histogram(dev, &request, made->counts, work->error));
    for (int bin = 0; bin < HISTOGRAM_BINS; ++bin)
        made->total += made->counts[bin];
    return ASTRA_OK;
}

astra_status histogram_of(workspace *work, span values, histogram *made) {
    extremes found;
    TRY(extremes_of(work, values, (span){0}, &found));
    return histogram_between(work, values, found.low, found.high, made);
}

/* Of some bins, each of which counts at its middle. */
typedef struct moments {
    double count, sum, squares;
} moments;

static moments with_bin(moments so_far, const histogram *self, int bin) {
    const double count = (double)self->counts[bin], middle = bin + 0.5;
    return (moments){so_far.count + count, so_far.sum + count * middle,
                     so_far.squares + count * middle * middle};
}

static moments moments_below(const histogram *self, int end) {
    moments found = {0};
    for (int bin = 0; bin < end; ++bin)
        found = with_bin(found, self, bin);
    return found;
}

static double variance_between(moments lower, moments all) {
    if (lower.count == 0 || lower.count == all.count)
        return 0;
    const double gap = (all.sum - lower.sum) / (all.count - lower.count) - lower.sum / lower.count;
    return lower.count / all.count * (1 - lower.count / all.count) * gap * gap;
}

/* Where empty bins make several cuts as good, it takes their middle. */
double histogram_otsu(const histogram *self) {
    const moments all = moments_below(self, HISTOGRAM_BINS);
    moments lower = {0};
    double best = 0;
    int first = 0, last = 0;
    for (int cut = 1; cut < HISTOGRAM_BINS; ++cut) {
        lower = with_bin(lower, self, cut - 1);
        const double between = variance_between(lower, all);
        if (between > best) {
            best = between;
            first = last = cut;
        } else if (last == cut - 1 && self->counts[last] == 0) {
            last = cut;
        }
    }
    return best > 0 ? self->low + self->width * (first + last) / 2 : self->high;
}

double histogram_median(const histogram *self) {
    int bin = 0;
    for (int64_t below = self->counts[0]; 2 * below < self->total; below += self->counts[bin])
        ++bin;
    return self->low + self->width * (bin + 0.5);
}

double histogram_mean(const histogram *self) {
    const moments all = moments_below(self, HISTOGRAM_BINS);
    return self->low + self->width * all.sum / all.count;
}

double histogram_deviation(const histogram *self) {
    const moments all = moments_below(self, HISTOGRAM_BINS);
    return self->width * sqrt(fmax(all.squares / all.count - pow(all.sum / all.count, 2), 0));
}

parting histogram_part(const histogram *self, double threshold) {
    if (self->width == 0)
        return (parting){0};
    const double cut = fmin(fmax((threshold - self->low) / self->width, 0), HISTOGRAM_BINS);
    const moments all = moments_below(self, HISTOGRAM_BINS),
                  lower = moments_below(self, (int)lround(cut));
    const double between = variance_between(lower, all);
    if (between == 0)
        return (parting){0};
    const double variance = all.squares / all.count - pow(all.sum / all.count, 2),
                 upper_mean = (all.sum - lower.sum) / (all.count - lower.count);
    return (parting){self->width * fmin(cut - lower.sum / lower.count, upper_mean - cut),
                     between / variance, self->width * sqrt(fmax(variance - between, 0)),
                     1 - lower.count / all.count};
}

static double lesser_share(parting parts) {
    return fmin(parts.upper_share, 1 - parts.upper_share);
}

/* A few voxels that lie far out can outweigh all the rest. They may be a small sample in much air;
 * but not if the rest falls into two clear classes, of which even the lesser is far larger. */
astra_status drop_outliers(workspace *work, span values, double threshold, histogram *self) {
    enum { MOST_TURNS = 4, LARGER = 10 };
    histogram rest = *self;
    for (int turn = 0; turn < MOST_TURNS; ++turn) {
        const double cut = histogram_otsu(&rest);
        const parting parts = histogram_part(&rest, cut);
        if (parts.separation == 0 || lesser_share(parts) >= FEW_VOXELS) {
            if (parts.separation >= CLEAR_SEPARATION &&
                lesser_share(parts) >= LARGER * FEW_VOXELS &&
                !(threshold < rest.low || threshold > rest.high))
                *self = rest;
            break;
        }
        const bool are_high = parts.upper_share < FEW_VOXELS;
        int first = are_high ? 0 : (int)((cut - rest.low) / rest.width),
            end = are_high ? (int)ceil((cut - rest.low) / rest.width) : HISTOGRAM_BINS;
        while (rest.counts[first] == 0)
            ++first;
        while (rest.counts[end - 1] == 0)
            --end;
        TRY(histogram_between(work, values, rest.low + first * rest.width,
                              rest.low + end * rest.width, &rest));
    }
    return ASTRA_OK;
}

static astra_status find_otsu(workspace *work, const astra_array *given_mask, double *threshold) {
    span mask;
    TRY(array_as_operand(given_mask, work->input, "the mask", &mask, work->error));
    extremes range;
    TRY(check_finite(work, mask, &range));
    float *kept = NULL;
    if (given_mask)
        TRY(copy_masked(work, mask, &kept));
    histogram values;
    TRY(histogram_between(work, kept ? dense_span(kept, work->shape) : work->input->span, range.low,
                          range.high, &values));
    *threshold = histogram_otsu(&values);
    return ASTRA_OK;
}

astra_status astra_otsu(const astra_array *in, const astra_array *mask, double *threshold,
                        const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(threshold, error);
    workspace work;
    TRY(workspace_open(&work, in, progress, error));
    return workspace_close(&work, find_otsu(&work, mask, threshold));
}
