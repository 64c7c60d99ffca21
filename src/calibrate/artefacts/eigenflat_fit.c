#include "calibrate/artefacts/eigenflat_fit.h"

#include "base/math/normal.h"
#include "base/math/sort.h"
#include "prep/stored/flat_field.h"

enum { MOST_ROWS = 64, MOST_BINS = 64, MOST_PIXELS = MOST_ROWS * MOST_BINS };

typedef struct eigenflat_fitter {
    eigenflat_model *model;
    row_choice rows;
    int64_t bins, pixels, flat_count, view_count;
    float *flats, *views; /* the small frames, as [frame][row][bin] */
    float *eigenflats;    /* likewise */
} eigenflat_fitter;

static void eigenflat_fitter_release(eigenflat_fitter *self) {
    free(self->flats);
    free(self->views);
    free(self->eigenflats);
}

/* `lines` are [row][frame][column], and the rows begin with that of the small frames. */
static void bin_lines(const eigenflat_fitter *self, const float *lines, astra_shape shape,
                      int64_t first_row, float *small) {
    const int64_t width = shape.columns / self->bins;
    for (int64_t line = 0; line < shape.slices * shape.lines; ++line) {
        float *to = small + line % shape.lines * self->pixels +
                    (first_row + line / shape.lines) * self->bins;
        for (int64_t bin = 0; bin < self->bins; ++bin) {
            const float *from = lines + line * shape.columns + bin * shape.columns / self->bins;
            for (int64_t c = 0; c < width; ++c)
                to[bin] += from[c] / (float)width;
        }
    }
}

static astra_status read_some(const eigenflat_fitter *self, correction_chain *chain, int64_t first,
                              float *room, const astra_progress *progress, astra_error *error) {
    const row_choice rows = {self->rows.first + first * self->rows.step,
                             min64(SAMPLE_ROWS, self->rows.count - first), self->rows.step};
    const astra_shape shape = chain_shape(chain, rows.count);
    OWNED(free) float *deviations = NULL;
    OWNED(astra_array_destroy) astra_array *views = NULL;
    TRY(read_flat_deviations(chain, rows, &deviations, error));
    bin_lines(self, deviations, (astra_shape){rows.count, self->flat_count, shape.columns}, first,
              self->flats);
    TRY(astra_array_wrap(chain->context, ASTRA_SINOGRAM, shape, (astra_memory){room}, &views,
                         error));
    TRY(chain_read_raw(chain, rows, progress, error));
    TRY(astra_array_upload(views, chain_raw(chain), error));
    TRY(FLAT_FIELD_CORRECTION.apply(chain, &(correction_pass){views, rows, .progress = progress},
                                    error));
    bin_lines(self, room, shape, first, self->views);
    return ASTRA_OK;
}

static double dot(const float *a, const float *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; ++i)
        sum += (double)a[i] * b[i];
    return sum;
}

static void add_scaled(float *to, double factor, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; ++i)
        to[i] += (float)factor * from[i];
}

/* By power iteration. It gives the mix of unit length, and that mix of the flats. */
static void find_strongest(const eigenflat_fitter *self, float *mix, float *pattern) {
    enum { ROUNDS = 30 };
    const int64_t pixels = self->pixels;
    memset(pattern, 0, sizeof *pattern * (size_t)pixels);
    for (int64_t i = 0; i < self->flat_count; ++i)
        add_scaled(pattern, sin((double)(i * i + 1)), self->flats + i * pixels, pixels);
    for (int round = 0; round < ROUNDS; ++round) {
        for (int64_t i = 0; i < self->flat_count; ++i)
            mix[i] = (float)dot(self->flats + i * pixels, pattern, pixels);
        const double length = sqrt(dot(mix, mix, self->flat_count)) + 1e-30;
        memset(pattern, 0, sizeof *pattern * (size_t)pixels);
        for (int64_t i = 0; i < self->flat_count; ++i) {
            mix[i] /= (float)length;
            add_scaled(pattern, mix[i], self->flats + i * pixels, pixels);
        }
    }
}

/* A beam that only dims shows in no difference between pixels, and is left to BEAM_LEVELS. */
static void remove_levels(const eigenflat_fitter *self) {
    for (int64_t flat = 0; flat < self->flat_count; ++flat) {
        float *values = self->flats + flat * self->pixels;
        double level = 0;
        for (int64_t i = 0; i < self->pixels; ++i)
            level += values[i] / (double)self->pixels;
        for (int64_t i = 0; i < self->pixels; ++i)
            values[i] -= (float)level;
    }
}

/* Noise alone gives each mix about the same energy, which the weakest of those found shows. The
 * eigenflats are scaled so that the flats' own weights have a variance of 1. */
static astra_status find_eigenflats(eigenflat_fitter *self, int64_t sets, astra_error *error) {
    const int64_t pixels = self->pixels, flats = self->flat_count, freedom = flats - sets,
                  tried = min64(MOST_EIGENFLATS + 1, freedom);
    eigenflat_model *model = self->model;
    ALLOCATE(model->mixes, (MOST_EIGENFLATS + 1) * flats, error);
    ALLOCATE(self->eigenflats, (MOST_EIGENFLATS + 1) * pixels, error);
    remove_levels(self);
    double energies[MOST_EIGENFLATS + 1] = {0};
    for (int64_t k = 0; k < tried; ++k) {
        float *mix = model->mixes + k * flats, *pattern = self->eigenflats + k * pixels;
        find_strongest(self, mix, pattern);
        energies[k] = dot(pattern, pattern, pixels);
        for (int64_t i = 0; i < flats; ++i) {
            add_scaled(self->flats + i * pixels, -mix[i], pattern, pixels);
            mix[i] /= sqrtf((float)freedom);
        }
        for (int64_t i = 0; i < pixels; ++i)
            pattern[i] /= sqrtf((float)freedom);
    }
    const double root = sqrt(fmin((double)freedom / (double)pixels, 0.25)),
                 by_chance = pow((1 + root) / (1 - root), 2); /* Marchenko and Pastur */
    while (model->count + 1 < tried &&
           energies[model->count] > fmax(1.5 * by_chance * energies[tried - 1], 1e-6 * energies[0]))
        ++model->count;
    return ASTRA_OK;
}

/* Between bins that lie so far apart, along a row or across the rows. */
typedef struct bin_pairs {
    int64_t lag, stride;
} bin_pairs;

/* A little above the smaller steps, which are those in air if there is any. */
static double scale_of_steps(const eigenflat_fitter *self, const float *frame, int64_t apart) {
    enum { SORTED = 256 };
    float sizes[SORTED];
    for (int k = 0; k < SORTED; ++k) {
        const int64_t i = (int64_t)(fmod(k * M_SQRT2, 1) * (double)(self->pixels - apart));
        sizes[k] = fabsf(frame[i + apart] - frame[i]);
    }
    sort_floats(sizes, SORTED);
    return 5 * sizes[SORTED / 4] + 1e-6;
}

/* Steps far above their scale are the sample's edges, and hardly count. If even the scale is above
 * the noise, it is the sample's slope, which neighbours share, so many steps say no more than few.
 */
static void add_steps(const eigenflat_fitter *self, const float *left, bin_pairs pairs,
                      double noise, normal_equations *equations) {
    const int64_t apart = pairs.lag * pairs.stride;
    if (apart >= self->pixels)
        return;
    const double scale = scale_of_steps(self, left, apart), share = fmin(noise / scale, 1);
    for (int64_t i = 0; i < self->pixels - apart; ++i) {
        if (pairs.stride == 1 && i % self->bins + apart >= self->bins)
            continue;
        const double step = left[i + apart] - left[i],
                     trust = share * scale / (scale * scale + step * step);
        double terms[MOST_EIGENFLATS];
        for (int k = 0; k < self->model->count; ++k)
            terms[k] = self->eigenflats[k * self->pixels + i + apart] -
                       self->eigenflats[k * self->pixels + i];
        normal_add(equations, terms, -step, trust * trust);
    }
}

static void fit_view(const eigenflat_fitter *self, const float *view, float *weights) {
    enum { ROUNDS = 10 };
    const int count = self->model->count;
    float left[MOST_PIXELS] = {0};
    for (int round = 0; round < ROUNDS; ++round) {
        for (int64_t i = 0; i < self->pixels; ++i) {
            float beam = 1;
            for (int k = 0; k < count; ++k)
                beam += weights[k] * self->eigenflats[k * self->pixels + i];
            left[i] = view[i] + logf(fmaxf(beam, 0.1F));
        }
        normal_equations equations = {count};
        for (int k = 0; k < count; ++k) { /* where a view cannot tell, it is like the flats */
            equations.matrix[k][k] = 1;
            equations.right[k] = -weights[k];
        }
        const double noise = scale_of_steps(self, left, 1);
        for (int64_t lag = 3; lag < MOST_BINS; lag *= 4) {
            add_steps(self, left, (bin_pairs){lag, 1}, noise, &equations);
            add_steps(self, left, (bin_pairs){lag, self->bins}, noise, &equations);
        }
        normal_solve(&equations);
        for (int k = 0; k < count; ++k)
            weights[k] += (float)equations.right[k];
    }
}

astra_status eigenflat_fit(eigenflat_model *made, correction_chain *chain, float *room,
                           const astra_progress *progress, astra_error *error) {
    const frame_stack *stacks = chain->scan->file.stacks, *views = &stacks[STACK_VIEWS];
    const astra_range kept = chain->acquisition.up.kept;
    const int64_t step = ceil_div(count_of(kept), MOST_ROWS), rows = ceil_div(count_of(kept), step),
                  bins = min64(MOST_BINS, chain->acquisition.columns);
    SCOPED(eigenflat_fitter_release)
    eigenflat_fitter self = {made,        {kept.first, rows, step},  bins,
                             rows * bins, stacks[STACK_FLATS].count, views->count};
    if (self.flat_count == 0 || self.pixels < 2 || chain->scan->kind != ASTRA_INPUT_COUNTS)
        return ASTRA_OK;
    ALLOCATE(self.flats, self.flat_count * self.pixels, error);
    ALLOCATE(self.views, self.view_count * self.pixels, error);
    for (int64_t first = 0; first < rows; first += SAMPLE_ROWS)
        TRY(read_some(&self, chain, first, room, progress, error));
    TRY(find_eigenflats(&self, scan_flat_sets(chain->scan), error));
    if (made->count == 0)
        return ASTRA_OK;
    int64_t latest = 0;
    for (int64_t view = 0; view < views->count; ++view)
        latest = max64(latest, views->frames[view].time);
    ALLOCATE(made->weights, (latest + 1) * made->count, error);
    heartbeat *beat = chain->context->device->beat;
#pragma omp parallel for num_threads(chain->context->threads)
    for (int64_t view = 0; view < views->count; ++view)
        if (heartbeat_goes_on(beat))
            fit_view(&self, self.views + view * self.pixels,
                     made->weights + views->frames[view].time * made->count);
    return heartbeat_check(beat, error);
}

double eigenflat_fit_bytes(const open_scan *scan) {
    const int64_t flats = scan->file.stacks[STACK_FLATS].count,
                  frames = flats + scan->acquisition.views + MOST_EIGENFLATS + 1;
    return scan->request->eigenflats
               ? array_bytes((astra_shape){1, frames, MOST_PIXELS}) +
                     array_bytes((astra_shape){SAMPLE_ROWS, 2 * flats, scan->file.columns})
               : 0;
}
