/* What the frames show of a helix that a file records: its sense, and its centre. */
#include "calibrate/center/center.h"
#include "calibrate/check.h"

/* The rows by which the sample sinks from one view to the next. */
static double rows_per_view(const acquisition_geometry *a) {
    return (a->heights[a->views - 1] - a->heights[0]) / (double)max64(a->views - 1, 1) *
           acquisition_magnification(a) / acquisition_orbit(a).pixel_size;
}

static astra_status take_rows_apart(sampler *s, double apart, astra_error *error) {
    const int64_t rows = s->chain.acquisition.rows,
                  step = max64(min64(llround(apart), rows - 1), 1),
                  count = min64((rows - 1) / step + 1, SAMPLE_ROWS);
    return sampler_take(s, (row_choice){(rows - 1 - (count - 1) * step) / 2, count, step},
                        acquisition_is_tilted(&s->chain.acquisition), error);
}

static double row_total(const sampler *s, int64_t row, int64_t view) {
    return mean_of_columns(sampled_line(s, row, view),
                           (astra_range){0, s->chain.acquisition.columns});
}

/* A slice casts the same total in every view, on whichever row it has reached. */
astra_status orient_helix(sampler *s, astra_error *error) {
    enum { SINKS, STAYS, RISES, WAYS };
    const acquisition_geometry *a = &s->chain.acquisition;
    const double sinking = rows_per_view(a);
    TRY(take_rows_apart(
        s, fmin(fabs(sinking) * (double)a->views / 3, (double)a->rows / SAMPLE_ROWS), error));
    const int64_t later = llround(fmin((double)s->rows.step / fabs(sinking), (double)a->views));
    double misses[WAYS] = {0};
    for (int64_t row = 1; row + 1 < s->rows.count; ++row)
        for (int64_t view = 0; view + later < a->views; ++view)
            for (int way = 0; way < WAYS; ++way)
                misses[way] +=
                    pow(row_total(s, row, view) - row_total(s, row + way - STAYS, view + later), 2);
    const double recorded = misses[sinking > 0 ? SINKS : RISES],
                 opposite = misses[sinking > 0 ? RISES : SINKS];
    REQUIRE(!(4 * misses[STAYS] < fmin(recorded, opposite)), error,
            "%s records a helix, but the sample stays on its rows; give --no-translations",
            s->scan->file.path);
    for (int64_t view = 0; view < a->views && 1.5 * opposite < recorded; ++view)
        a->heights[view] = -a->heights[view];
    return ASTRA_OK;
}

/* The first of the `count` views in a row that show the most of the sample. */
static int64_t fullest_turn(const sampler *s, int64_t count) {
    double sum = 0, most = -INFINITY;
    int64_t best = 0;
    for (int64_t view = 0; view < s->chain.acquisition.views; ++view) {
        for (int64_t row = 0; row < s->rows.count; ++row)
            sum += row_total(s, row, view) - (view < count ? 0 : row_total(s, row, view - count));
        if (view + 1 >= count && sum > most) {
            most = sum;
            best = view + 1 - count;
        }
    }
    return best;
}

/* A ray's opposite comes half a turn later, and half a turn's climb away. So the two halves of a
 * turn, from two such rows, pair up as a circle's do. */
astra_status search_helix(sampler *s, astra_center *found, astra_error *error) {
    astra_orbit orbit = acquisition_upright_orbit(&s->chain.acquisition);
    double turned = 0;
    for (int64_t view = 1; view < orbit.views; ++view)
        turned += remainder(orbit.angles[view] - orbit.angles[view - 1], 2 * M_PI);
    const double half = fmin(M_PI / fabs(turned), 1) * (double)(orbit.views - 1),
                 sinking = half * rows_per_view(&s->chain.acquisition);
    TRY(take_rows_apart(s, fabs(sinking), error));
    const int64_t count = min64(max64(llround(2 * half), 1), orbit.views),
                  first = fullest_turn(s, count);
    const bool has_pairs = s->rows.count > 1;
    orbit.rows = s->rows.count - has_pairs;
    orbit.views = count;
    orbit.angles += first;
    orbit.heights = NULL;
    OWNED(free) float *sinogram = NULL;
    ALLOCATE(sinogram, orbit.rows * count * orbit.columns, error);
    for (int64_t line = 0; line < orbit.rows * count; ++line) {
        const bool is_higher = has_pairs && ((double)(line % count) < half) == (sinking > 0);
        memcpy(sinogram + line * orbit.columns,
               sampled_line(s, line / count + is_higher, first + line % count),
               sizeof *sinogram * (size_t)orbit.columns);
    }
    const search_means means = {s->chain.context->threads, s->chain.context->device->beat};
    return center_of_orbit(&orbit, sinogram, means, found, error);
}
