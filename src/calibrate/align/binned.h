/* Small, smooth copies of some of a scan's views, for a trial reconstruction. */
#pragma once

#include "base/heartbeat.h"
#include "base/size.h"
#include "base/span.h"

typedef struct view_list {
    const int64_t *views; /* in rising order */
    int64_t count;
} view_list;

/* The attenuation of a scan's views, wherever it comes from. */
typedef struct view_source {
    /* Fills `out` as [row][view][column]. */
    astra_status (*read)(void *user, view_list views, row_choice rows, float *out,
                         astra_error *error);
    void *user;
    astra_shape shape;    /* of all that it has */
    int64_t batch_values; /* that it is best asked for at once, which changes no result */
    int threads;
    heartbeat *beat;
} view_source;

/* The bins along one axis of the detector. */
typedef struct bin_axis {
    int64_t count;
    double width, middle; /* of one bin, and of all; in the source's pixels */
} bin_axis;

static inline double bin_position(bin_axis axis, double bin) {
    return axis.middle + (bin - (double)(axis.count - 1) / 2) * axis.width;
}

static inline double bin_at(bin_axis axis, double position) {
    return (position - axis.middle) / axis.width + (double)(axis.count - 1) / 2;
}

/* `count` bins that cover these pixels. */
static inline bin_axis bins_over(astra_range pixels, int64_t count) {
    return (bin_axis){count, (double)count_of(pixels) / (double)count,
                      (double)(pixels.first + pixels.end - 1) / 2};
}

/* Along an axis that has as many pixels. */
enum { FEWEST_BINS = 16 };

typedef struct binning {
    bin_axis up, across;
    int64_t row_step; /* between the rows that are read; no more than a bin's height */
} binning;

/* A bin is a Gaussian mean, of this standard deviation in bins. Plain means would alias, and what
 * aliases does not move with the view. */
static const double BIN_BLUR = 0.55;

/* It starts zeroed, and needs binned_release even after a failure. */
typedef struct binned_views {
    binning bins;
    int64_t count, *views;
    float *values; /* [view][row][column] */
    double noise;  /* that of one pixel, over the root of how many a bin's area holds */
} binned_views;

astra_status binned_read(binned_views *made, const view_source *source, view_list views,
                         binning bins, astra_error *error);
/* The same views in bins that are twice as large. */
astra_status binned_halve(binned_views *made, const binned_views *from, int threads,
                          astra_error *error);
/* The same views, with rows for columns. */
astra_status binned_transpose(binned_views *made, const binned_views *from, astra_error *error);
void binned_release(binned_views *self);

static inline view_list binned_list(const binned_views *self) {
    return (view_list){self->views, self->count};
}

static inline int64_t binning_pixels(binning bins) {
    return bins.up.count * bins.across.count;
}

static inline const float *binned_frame(const binned_views *self, int64_t index) {
    return self->values + index * binning_pixels(self->bins);
}
