/* The centre of a full turn whose axis is near the detector's edge. Few columns then overlap, and
 * the ends of a few half turns say too little. So this correlates many views with their opposites,
 * about each column. Each column's mean is taken out first, and with it stripes and all that is
 * round, which would match about any column. */
#include "calibrate/center/turn.h"

#include <kiss_fft.h>

enum { FEWEST_PAIRS = 24, MOST_PAIRS = 1024, FEWEST_COLUMNS = 5 };

static const double SHORTEST_ARC = 270 * DEGREE;
static const double FAINTEST_MATCH = 0.15;

typedef struct overlap_search {
    const turn *scan;
    int columns, length;
    int64_t pairs; /* of all the rows */
    kiss_fft_cfg fft;
    /* A view is the real part of each, and its opposite the imaginary. */
    kiss_fft_cpx *pair, *mean, *spectrum, *squares;
    /* Summed over the pairs: by column, and by the sum of two columns. */
    double *energy_before, *products;
    double rounding; /* the energy that the means may leave behind */
} overlap_search;

static void overlap_search_release(overlap_search *self) {
    kiss_fft_free(self->fft);
    free(self->pair);
    free(self->mean);
    free(self->spectrum);
    free(self->squares);
    free(self->energy_before);
    free(self->products);
}

/* `before` follows the view before the opposite one, as `i` rises. */
static void take_pair(overlap_search *self, int64_t row, int64_t i, int64_t *before) {
    const sorted_view *views = self->scan->views;
    const double angle = views[i].angle + M_PI;
    while (*before + 2 < self->scan->shape.lines && views[*before + 1].angle < angle)
        ++*before;
    const double gap = views[*before + 1].angle - views[*before].angle;
    const float share = gap > 0 ? (float)fmin((angle - views[*before].angle) / gap, 1) : 0,
                *own = turn_line(self->scan, row, i), *a = turn_line(self->scan, row, *before),
                *b = turn_line(self->scan, row, *before + 1);
    for (int c = 0; c < self->columns; ++c)
        self->pair[c] = (kiss_fft_cpx){own[c], a[c] + share * (b[c] - a[c])};
}

/* Takes `count` of the first `views`. */
static void add_row(overlap_search *self, int64_t row, int64_t views, int64_t count) {
    memset(self->mean, 0, sizeof *self->mean * (size_t)self->columns);
    for (int64_t i = 0, before = 0; i < count; ++i) {
        take_pair(self, row, i * views / count, &before);
        for (int c = 0; c < self->columns; ++c) {
            self->mean[c].r += self->pair[c].r / (float)count;
            self->mean[c].i += self->pair[c].i / (float)count;
        }
    }
    for (int64_t i = 0, before = 0; i < count; ++i) {
        take_pair(self, row, i * views / count, &before);
        double energy = 0;
        for (int c = 0; c < self->columns; ++c) {
            const kiss_fft_cpx z = self->pair[c] = (kiss_fft_cpx){
                self->pair[c].r - self->mean[c].r, self->pair[c].i - self->mean[c].i};
            self->energy_before[c + 1] += energy += z.r * z.r + z.i * z.i;
        }
        /* Convolved with itself, a pair's imaginary part is twice its two views' convolution. */
        kiss_fft(self->fft, self->pair, self->spectrum);
        for (int f = 0; f < self->length; ++f) {
            const kiss_fft_cpx z = self->spectrum[f];
            self->squares[f].r += z.r * z.r - z.i * z.i;
            self->squares[f].i += 2 * z.r * z.i;
        }
    }
    for (int c = 0; c < self->columns; ++c)
        self->rounding += (double)count * pow(1e-4 * self->mean[c].r, 2);
    self->pairs += count;
}

static int overlap_at(const overlap_search *self, int sum) {
    return self->columns - abs(sum - (self->columns - 1));
}

/* About the column that is half of `sum`; 0 where too little overlaps. */
static double correlation_at(const overlap_search *self, int sum) {
    const int first = (int)max64(sum - (self->columns - 1), 0), overlap = overlap_at(self, sum);
    if (overlap < FEWEST_COLUMNS)
        return 0;
    const double energy = self->energy_before[first + overlap] - self->energy_before[first];
    return energy > 1e-4 * self->energy_before[self->columns] + self->rounding
               ? self->products[sum] / energy
               : 0;
}

static void take_best(const overlap_search *self, astra_center *center) {
    int best = 1, farthest = 0;
    for (int sum = 2; sum < 2 * self->columns - 2; ++sum)
        best = correlation_at(self, sum) > correlation_at(self, best) ? sum : best;
    const double before = correlation_at(self, best - 1), peak = correlation_at(self, best),
                 after = correlation_at(self, best + 1), curvature = 2 * peak - before - after;
    if (peak < FAINTEST_MATCH || before == 0 || after == 0 || !(curvature > 0))
        return;
    /* What does not match is noise, or errors of the geometry that no more pairs would lessen. */
    const double chance = 5 / sqrt((double)self->pairs * overlap_at(self, best)),
                 rival = 1 - (1 - peak) * (1.02 + chance);
    for (int sum = 1; sum < 2 * self->columns - 2; ++sum)
        if (correlation_at(self, sum) > rival)
            farthest = (int)max64(farthest, abs(sum - best));
    const double doubt = farthest / 2.0;
    *center = (astra_center){(best + (after - before) / (2 * curvature)) / 2,
                             doubt <= 1 ? ASTRA_CENTER_MIRROR : ASTRA_CENTER_VAGUE,
                             center_confidence(doubt, fmin(peak, 1))};
}

astra_status center_by_overlap(const turn *scan, astra_center *center, astra_error *error) {
    const astra_shape shape = scan->shape;
    const double arc = scan->views[shape.lines - 1].angle;
    int64_t views = 0;
    while (views < shape.lines && scan->views[views].angle < fmin(arc - M_PI, M_PI))
        ++views;
    if (arc < SHORTEST_ARC || views < FEWEST_PAIRS)
        return ASTRA_OK;
    SCOPED(overlap_search_release)
    overlap_search self = {scan, (int)shape.columns,
                           kiss_fft_next_fast_size(2 * (int)shape.columns)};
    self.fft = kiss_fft_alloc(self.length, 0, NULL, NULL);
    if (!self.fft)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "no memory for the FFT that finds the centre");
    ALLOCATE(self.pair, self.length, error);
    ALLOCATE(self.mean, self.columns, error);
    ALLOCATE(self.spectrum, self.length, error);
    ALLOCATE(self.squares, self.length, error);
    ALLOCATE(self.energy_before, shape.columns + 1, error);
    ALLOCATE(self.products, self.length, error);
    for (int64_t row = 0; row < shape.slices; ++row) {
        TRY(heartbeat_check(scan->means.beat, error));
        add_row(&self, row, views, min64(views, max64(MOST_PAIRS / shape.slices, FEWEST_PAIRS)));
    }
    kiss_fft(self.fft, self.squares, self.spectrum);
    for (int sum = 0; sum < self.length; ++sum)
        self.products[sum] =
            self.spectrum[(self.length - sum) % self.length].i / (float)self.length;
    take_best(&self, center);
    return ASTRA_OK;
}
