#include "calibrate/align/binned.h"

#include "base/math/sort.h"

#include <math.h>

/* For each bin along an axis, the weights of the pixels that are read, which add up to 1. */
typedef struct bin_weights {
    int64_t taps, *first; /* the first counts those pixels, not the detector's */
    float *weights;       /* [bin][tap] */
} bin_weights;

static void bin_weights_release(bin_weights *self) {
    free(self->first);
    free(self->weights);
}

static astra_status weigh_pixels(bin_weights *made, bin_axis bins, row_choice read,
                                 astra_error *error) {
    const double sigma = BIN_BLUR * bins.width / (double)read.step;
    made->taps = min64((int64_t)ceil(7 * sigma) + 1, read.count);
    ALLOCATE(made->first, bins.count, error);
    ALLOCATE(made->weights, bins.count * made->taps, error);
    for (int64_t bin = 0; bin < bins.count; ++bin) {
        const double middle =
            (bin_position(bins, (double)bin) - (double)read.first) / (double)read.step;
        const int64_t first = made->first[bin] = min64(
            max64(llround(middle - (double)(made->taps - 1) / 2), 0), read.count - made->taps);
        float *weights = made->weights + bin * made->taps, sum = 0;
        for (int64_t tap = 0; tap < made->taps; ++tap)
            sum += weights[tap] = (float)exp(-pow(((double)(first + tap) - middle) / sigma, 2) / 2);
        for (int64_t tap = 0; tap < made->taps; ++tap)
            weights[tap] /= sum;
    }
    return ASTRA_OK;
}

static row_choice rows_to_read(binning bins) {
    const int64_t height = llround(bins.up.width * (double)bins.up.count),
                  count = ceil_div(height, bins.row_step);
    return (row_choice){llround(bins.up.middle - (double)((count - 1) * bins.row_step) / 2 - 0.25),
                        count, bins.row_step};
}

enum { NOISE_SAMPLES = 4096 };

typedef struct binner {
    binned_views *out;
    const view_source *source;
    row_choice rows;
    bin_weights up, across;
    float *batch, *lines; /* the second has one binned line for each view */
    float second_differences[NOISE_SAMPLES];
} binner;

static void binner_release(binner *self) {
    bin_weights_release(&self->up);
    bin_weights_release(&self->across);
    free(self->batch);
    free(self->lines);
}

/* Adds the line of one view in the `row`th of the rows that are read. */
static void add_line(const binner *self, int64_t index, int64_t row, const float *line) {
    const binning bins = self->out->bins;
    float *binned = self->lines + index * bins.across.count;
    for (int64_t bin = 0; bin < bins.across.count; ++bin) {
        const float *weights = self->across.weights + bin * self->across.taps,
                    *pixels = line + self->across.first[bin];
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t tap = 0; tap < self->across.taps; ++tap)
            sum += weights[tap] * pixels[tap];
        binned[bin] = sum;
    }
    float *to = self->out->values + index * binning_pixels(bins);
    for (int64_t bin = 0; bin < bins.up.count; ++bin, to += bins.across.count) {
        const int64_t tap = row - self->up.first[bin];
        if (tap < 0 || tap >= self->up.taps)
            continue;
        const float weight = self->up.weights[bin * self->up.taps + tap];
#pragma omp simd
        for (int64_t c = 0; c < bins.across.count; ++c)
            to[c] += weight * binned[c];
    }
}

/* The samples are spread over all the rows, by steps that share no factor with any size. */
static void sample_noise(binner *self, astra_range rows) {
    const int64_t views = self->out->count, columns = self->source->shape.columns;
    const int64_t first = ceil_div(rows.first * NOISE_SAMPLES, self->rows.count),
                  end = ceil_div(rows.end * NOISE_SAMPLES, self->rows.count);
    for (int64_t i = first; i < end && columns > 2; ++i) {
        const int64_t row = i * self->rows.count / NOISE_SAMPLES,
                      view = (int64_t)(fmod((double)i * M_SQRT2, 1) * (double)views),
                      column = (int64_t)(fmod((double)i * M_E, 1) * (double)(columns - 2));
        const float *at = self->batch + ((row - rows.first) * views + view) * columns + column;
        self->second_differences[i] = fabsf(at[0] - 2 * at[1] + at[2]);
    }
}

/* The upper quartile, since the sample's shadow is noisier than the air beside it. */
static double noise_of(binner *self) {
    static const double QUARTILE_OF_NORMAL = 1.15;
    const binning bins = self->out->bins;
    sort_floats(self->second_differences, NOISE_SAMPLES);
    return self->second_differences[3 * NOISE_SAMPLES / 4] / (QUARTILE_OF_NORMAL * sqrt(6)) /
           sqrt(bins.across.width * bins.up.width / (double)bins.row_step);
}

astra_status binned_read(binned_views *made, const view_source *source, view_list views,
                         binning bins, astra_error *error) {
    const int64_t columns = source->shape.columns, in_row = views.count * columns;
    *made = (binned_views){bins, views.count};
    DUPLICATE(made->views, views.views, views.count, error);
    ALLOCATE(made->values, views.count * binning_pixels(bins), error);
    SCOPED(binner_release) binner self = {made, source, rows_to_read(bins)};
    const row_choice rows = self.rows;
    const int64_t at_once = min64(max64(source->batch_values / in_row, 1), rows.count);
    TRY(weigh_pixels(&self.up, bins.up, rows, error));
    TRY(weigh_pixels(&self.across, bins.across, (row_choice){0, columns, 1}, error));
    ALLOCATE(self.batch, at_once * in_row, error);
    ALLOCATE(self.lines, views.count * bins.across.count, error);
    for (int64_t first = 0; first < rows.count; first += at_once) {
        const int64_t count = min64(at_once, rows.count - first);
        TRY(heartbeat_check(source->beat, error));
        TRY(source->read(source->user, views,
                         (row_choice){rows.first + first * rows.step, count, rows.step}, self.batch,
                         error));
        sample_noise(&self, (astra_range){first, first + count});
#pragma omp parallel for num_threads(source->threads)
        for (int64_t index = 0; index < views.count; ++index)
            for (int64_t row = 0; row < count; ++row)
                add_line(&self, index, first + row, self.batch + row * in_row + index * columns);
    }
    made->noise = noise_of(&self);
    return ASTRA_OK;
}

static astra_status read_bins(void *user, view_list views, row_choice rows, float *out,
                              astra_error *error) {
    const binned_views *from = user;
    const int64_t columns = from->bins.across.count;
    for (int64_t row = rows.first; row < rows.first + rows.count; ++row)
        for (int64_t index = 0; index < views.count; ++index, out += columns)
            memcpy(out, binned_frame(from, index) + row * columns, sizeof *out * (size_t)columns);
    return ASTRA_OK;
}

/* A thin stack keeps its rows. */
static bin_axis halved(bin_axis axis) {
    const int64_t count =
        axis.count > FEWEST_BINS ? max64(axis.count / 2, FEWEST_BINS) : axis.count;
    return (bin_axis){count, axis.width * (double)axis.count / (double)count, axis.middle};
}

astra_status binned_halve(binned_views *made, const binned_views *from, int threads,
                          astra_error *error) {
    const binning fine = from->bins, coarse = {halved(fine.up), halved(fine.across), fine.row_step};
    const view_source source = {
        read_bins, (void *)from, {fine.up.count, from->count, fine.across.count}, 0, threads};
    TRY(binned_read(made, &source, binned_list(from),
                    (binning){bins_over((astra_range){0, fine.up.count}, coarse.up.count),
                              bins_over((astra_range){0, fine.across.count}, coarse.across.count),
                              1},
                    error));
    made->bins = coarse;
    made->noise = from->noise * sqrt((double)binning_pixels(coarse) / (double)binning_pixels(fine));
    return ASTRA_OK;
}

astra_status binned_transpose(binned_views *made, const binned_views *from, astra_error *error) {
    const binning bins = {from->bins.across, from->bins.up, 1};
    *made = (binned_views){bins, from->count, .noise = from->noise};
    DUPLICATE(made->views, from->views, from->count, error);
    ALLOCATE(made->values, from->count * binning_pixels(bins), error);
    float *to = made->values;
    for (int64_t index = 0; index < from->count; ++index)
        for (int64_t row = 0; row < bins.up.count; ++row)
            for (int64_t c = 0; c < bins.across.count; ++c)
                *to++ = binned_frame(from, index)[c * bins.up.count + row];
    return ASTRA_OK;
}

void binned_release(binned_views *self) {
    free(self->views);
    free(self->values);
    *self = (binned_views){0};
}
