/* How far up and down the detector the sample's shadow goes. */
#include "calibrate/check.h"

/* The share of the deepest shadow below which a row holds only air. */
static const double FAINTEST_SHADOW = 0.05;

/* The attenuation of the row's darkest block in any view, beyond what noise could explain. */
static double depth_of_row(const sampler *self, int64_t row) {
    const int64_t columns = self->chain.acquisition.columns;
    double deepest = 0;
#pragma omp parallel for num_threads(self->scan->request->threads) reduction(max : deepest)
    for (int64_t view = 0; view < self->chain.acquisition.views; ++view)
        for (int block = 0; block < BLOCKS; ++block)
            deepest = fmax(
                deepest, mean_of_columns(sampled_line(self, row, view), block_of(columns, block)));
    return deepest - 6 * sampled_noise(self, row) / sqrt((double)count_of(block_of(columns, 0)));
}

row_shadows measure_rows(const sampler *self) {
    row_shadows found = {self->rows};
    for (int64_t row = 0; row < self->rows.count; ++row) {
        found.depths[row] = depth_of_row(self, row) - self->kept_drift;
        found.faintest = fmax(found.faintest, FAINTEST_SHADOW * found.depths[row]);
    }
    return found;
}

/* Rows are counted from one end of the detector, inward. */
typedef struct bracket {
    int end;
    int64_t rows;
    int64_t air, sample; /* the outermost row with sample, and the next one out that has none */
} bracket;

static int64_t from_end(const bracket *b, int64_t row) {
    return b->end ? b->rows - 1 - row : row;
}

static void narrow(bracket *b, const row_shadows *seen, double faintest) {
    for (int pass = 0; pass < 2; ++pass)
        for (int64_t i = 0; i < seen->rows.count; ++i) {
            const int64_t depth = from_end(b, seen->rows.first + i * seen->rows.step);
            if (pass == 0 && seen->depths[i] > faintest)
                b->sample = min64(b->sample, depth);
            if (pass == 1 && depth < b->sample)
                b->air = max64(b->air, depth);
        }
}

/* Takes rows between the two, from the outermost on. */
static astra_status look_between(sampler *self, bracket *b, int64_t most, double faintest,
                                 astra_error *error) {
    const int64_t first = b->air + 1, step = ceil_div(b->sample - first, most),
                  count = ceil_div(b->sample - first, step);
    const row_choice rows = {from_end(b, b->end ? first + (count - 1) * step : first), count, step};
    TRY(sampler_take(self, rows, false, error));
    const row_shadows seen = measure_rows(self);
    narrow(b, &seen, faintest);
    return ASTRA_OK;
}

/* FDK only asks whether the sample runs off, and does not read on for one that seems not to. */
static astra_status find_end(sampler *self, const row_shadows *spread, int end,
                             astra_error *error) {
    const framing up = self->chain.acquisition.up;
    const astra_range sound = self->calibration->fitted.gaps.sound_rows;
    const int64_t blind =
        end != up.is_flipped ? up.kept.end - sound.end : sound.first - up.kept.first;
    const bool is_for_solver = check_serves_solvers(self);
    bracket b = {end, self->chain.acquisition.rows, -1, self->chain.acquisition.rows};
    narrow(&b, spread, spread->faintest);
    if (b.sample < b.rows && (is_for_solver || b.air < blind)) {
        b.air = blind - 1;
        do {
            if (b.sample > b.air + 1)
                TRY(look_between(self, &b, is_for_solver ? SAMPLE_ROWS : 1, spread->faintest,
                                 error));
        } while (is_for_solver && b.sample > b.air + 1);
    }
    self->calibration->seen.runs_off[end] = b.sample <= blind;
    self->calibration->seen.air_rows[end] = from_end(&b, b.air);
    self->calibration->seen.has_ends = b.sample < b.rows;
    return ASTRA_OK;
}

astra_status find_ends(sampler *self, const row_shadows *spread, astra_error *error) {
    TRY(find_end(self, spread, 0, error));
    return find_end(self, spread, 1, error);
}
