/* What the detector's edges show: air, or a sample wider than the view. */
#include "backend/order.h"
#include "calibrate/check.h"

#include <stdlib.h>

enum { EDGE_GROUPS = 16, MOST_AIR = 32, BAND = 256 };

/* Shares of the mean view's peak: where the sample ends, and what shows that it leaves an edge. */
static const double FAINTEST_SAMPLE = 0.1, CUT_OFF = 0.15;

/* Attenuations at an edge: what flats may be off by, and what is too much to ignore beside even a
 * dense sample. */
static const double CLEAR_AIR = 0.02, SURE_MATTER = 0.1;

/* The mean line over the views and the rows. Free its values. */
static astra_status mean_view(const sampler *self, profile *mean, astra_error *error) {
    const int64_t columns = self->chain.acquisition.columns, views = self->chain.acquisition.views;
    *mean = (profile){NULL, 0, columns};
    ALLOCATE(mean->values, columns, error);
    for (int64_t row = 0; row < self->rows.count; ++row) {
#pragma omp parallel for num_threads(self->scan->request->threads)
        for (int64_t first = 0; first < columns; first += BAND)
            for (int64_t view = 0; view < views; ++view)
                for (int64_t c = first; c < min64(first + BAND, columns); ++c)
                    mean->values[c] += sampled_line(self, row, view)[c];
    }
    for (int64_t c = 0; c < columns; ++c) {
        mean->values[c] /= (double)(self->rows.count * views);
        mean->peak = fmax(mean->peak, mean->values[c]);
    }
    return ASTRA_OK;
}

/* The mean of the marked rows, each at its median over some views, so that the grains that pass
 * through a column leave no trace. Free its values. */
static astra_status median_view(const sampler *self, const bool *rows, profile *made,
                                astra_error *error) {
    enum { MOST_VIEWS = 64 };
    const int64_t columns = self->chain.acquisition.columns, views = self->chain.acquisition.views,
                  count = min64(views, MOST_VIEWS);
    *made = (profile){NULL, 0, columns};
    ALLOCATE(made->values, columns, error);
    for (int64_t c = 0; c < columns; ++c) {
        int64_t marked = 0;
        for (int64_t row = 0; row < self->rows.count; ++row) {
            if (!rows[row])
                continue;
            float some[MOST_VIEWS];
            for (int64_t i = 0; i < count; ++i)
                some[i] = sampled_line(self, row, i * views / count)[c];
            made->values[c] += median_of_few(some, (int)count);
            ++marked;
        }
        made->values[c] /= (double)marked;
        made->peak = fmax(made->peak, made->values[c]);
    }
    return ASTRA_OK;
}

astra_status measure_shadow(const sampler *self, astra_error *error) {
    profile mean;
    TRY(mean_view(self, &mean, error));
    astra_range *shadow = &self->calibration->seen.shadow;
    *shadow = (astra_range){mean.columns, 0};
    for (int64_t c = 0; c < mean.columns; ++c)
        if (mean.peak > 0 && mean.values[c] > FAINTEST_SAMPLE * mean.peak)
            *shadow = (astra_range){min64(shadow->first, c), c + 1};
    free(mean.values);
    return ASTRA_OK;
}

double mean_near_edge(profile mean, int side, int64_t depth, int64_t count) {
    double sum = 0;
    for (int64_t i = depth; i < depth + count; ++i)
        sum += mean.values[side ? mean.columns - 1 - i : i];
    return sum / (double)count;
}

/* With drift, air is not at zero. It is the lowest level, and stays there for a while. */
int64_t depth_of_air(profile mean, int side) {
    const int64_t width = edge_width(mean.columns);
    const double lowest =
                     fmin(mean_near_edge(mean, 0, 0, width), mean_near_edge(mean, 1, 0, width)),
                 own = mean_near_edge(mean, side, 0, width), rise = mean.peak - lowest;
    int64_t depth = 0;
    while (depth + width <= mean.columns / 2 && own < lowest + 0.05 * rise &&
           mean_near_edge(mean, side, depth, width) < own + 0.02 * rise)
        depth += width;
    return depth >= 2 * width ? depth : 0;
}

astra_status find_air(const sampler *self, astra_error *error) {
    open_scan *scan = self->scan;
    profile mean;
    TRY(mean_view(self, &mean, error));
    for (int side = 0; side < 2; ++side) {
        /* The inner half may hold the sample's faint rim, or in other rows the sample. */
        const int64_t used = min64(depth_of_air(mean, side) / 2, MOST_AIR);
        const bool is_low = (side == 0) != self->chain.acquisition.across.is_flipped;
        self->calibration->fitted.air[side] =
            is_low ? (astra_range){0, used} : (astra_range){mean.columns - used, mean.columns};
    }
    free(mean.values);
    REQUIRE(
        count_of(self->calibration->fitted.air[0]) + count_of(self->calibration->fitted.air[1]) > 0,
        error,
        "--beam-drift needs air beside the sample, and neither edge of %s shows any; name some "
        "with --air-columns, or leave it out",
        scan->file.path);
    return ASTRA_OK;
}

/* The most that a row's edge shows in a group of views, beyond what noise could explain. The flats'
 * share of that noise is the same in every view, so no number of views averages it out. A tube
 * that only just fits leaves the outermost column clear. */
static double level_at_edge(const sampler *self, int64_t row, int side) {
    const int64_t views = self->chain.acquisition.views, groups = min64(views, EDGE_GROUPS);
    const astra_range edge = edge_columns(self->chain.acquisition.columns, side);
    const int64_t flats = self->scan->file.stacks[STACK_FLATS].count;
    const double noise = sampled_noise(self, row), of_flats = flats ? 0.5 / (double)(flats + 1) : 0;
    double most = -INFINITY;
    for (int64_t group = 0; group < groups; ++group) {
        const astra_range own = {group * views / groups, (group + 1) * views / groups};
        double sum = 0, outermost = 0;
        for (int64_t view = own.first; view < own.end; ++view) {
            sum += mean_of_columns(sampled_line(self, row, view), edge);
            outermost += sampled_line(self, row, view)[side ? edge.end - 1 : 0];
        }
        sum = fmin(sum, 2 * outermost);
        most = fmax(most,
                    sum / (double)count_of(own) -
                        5 * noise *
                            sqrt((1 / (double)count_of(own) + of_flats) / (double)count_of(edge)));
    }
    return most;
}

double least_matter(const open_scan *scan, double peak) {
    return kind_is_linear(scan->kind) ? CUT_OFF * peak
                                      : fmin(fmax(CUT_OFF * peak, CLEAR_AIR), SURE_MATTER);
}

astra_status find_truncation(sampler *self, astra_error *error) {
    profile all;
    TRY(mean_view(self, &all, error));
    free(all.values);
    const double least = least_matter(self->scan, all.peak);
    for (int side = 0; side < 2; ++side) {
        bool is_cut[SAMPLE_ROWS], any = false;
        free(self->cut[side].values);
        self->cut[side].values = NULL;
        for (int64_t row = 0; row < self->rows.count; ++row)
            any |= is_cut[row] = level_at_edge(self, row, side) > least + self->kept_drift;
        if (any)
            TRY(median_view(self, is_cut, &self->cut[side], error));
    }
    return ASTRA_OK;
}
