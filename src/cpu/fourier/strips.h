/* The middle stage of a nufft_job: FFTs along y of one strip of the grid, and the samples in it.
 *
 * A sample's window lies within two neighbouring vectors of columns. Each strip takes all the
 * samples that touch it, in the order of the views, so no two threads add to the same cell. */
#pragma once

#include "cpu/fourier/ends.h"

/* Windows that begin in the last lines run on into these, which repeat the first. */
enum { GHOST_LINES = WINDOW_TAPS - 1 };

typedef struct strip {
    vector *cells; /* [vector of columns][line] */
    ptrdiff_t pitch;
    int first;        /* the vector of columns that `cells` begins with */
    int_range starts; /* the columns in which the windows of its samples begin */
} strip;

/* Of eight cells, for a window whose first tap is the one after those `skipped`. */
INLINE vector window_weights(const fourier_window *window, uint32_t fraction, int skipped) {
    const float *c = window->cubic, unit = 2.0F / WINDOW_TAPS;
    const vector taps = {-1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 3.5F, 4.5F, 5.5F},
                 z = taps * unit -
                     (float)(skipped << 24 | (int)(fraction >> 8)) * (unit * 0x1p-24F),
                 inside = 1 - z * z, s = where(inside > 0, inside, (vector){0}),
                 root = c[0] + s * (c[1] + s * (c[2] + s * c[3])), square = root * root;
    return s * square * square;
}

/* `x` and `y` are where the window begins, from the strip's corner. */
INLINE void grid_sample(const strip *s, const fourier_window *window, fixed x, fixed y,
                        float sample[2], vector signs, const bool forward) {
    const int column = fixed_floor(x);
    const vector across = window_weights(window, (uint32_t)x, column & (COMPLEXES - 1)),
                 left_weights = SHUFFLE(across, across, 0, 0, 1, 1, 2, 2, 3, 3),
                 right_weights = SHUFFLE(across, across, 4, 4, 5, 5, 6, 6, 7, 7),
                 down = window_weights(window, (uint32_t)y, 0);
    vector *left = s->cells + (column >> 2) * s->pitch + fixed_floor(y), *right = left + s->pitch;
    if (forward) {
        vector left_sum = left[0] * down[0], right_sum = right[0] * down[0];
        for (int line = 1; line < WINDOW_TAPS; ++line) {
            left_sum += left[line] * down[line];
            right_sum += right[line] * down[line];
        }
        vector sum = (left_sum * left_weights + right_sum * right_weights) * signs;
        sum += SHUFFLE(sum, sum, 4, 5, 6, 7, 0, 1, 2, 3);
        sum += SHUFFLE(sum, sum, 2, 3, 0, 1, 6, 7, 4, 5);
        memcpy(sample, &sum, 2 * sizeof *sample);
        return;
    }
    const vector value = repeat_pair(sample) * signs, left_value = value * left_weights,
                 right_value = value * right_weights;
    for (int line = 0; line < WINDOW_TAPS; ++line) {
        left[line] += left_value * down[line];
        right[line] += right_value * down[line];
    }
}

/* For a positive divisor. */
INLINE int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

INLINE fixed wrapped(fixed position, fixed period) {
    return position - floor_div(position, period) * period;
}

/* The k within the band for which  start + k step  is from 0 up to `width`. */
INLINE int_range crossing(fixed start, fixed step, fixed width, int band) {
    const fixed size = step < 0 ? -step : step;
    if (start + size * band < 0 || start - size * band >= width)
        return (int_range){0, 0};
    if (step == 0)
        return (int_range){1 - band, band};
    const int64_t low = max64(-floor_div(start, size), 1 - band),
                  high = min64(floor_div(width - 1 - start, size), band - 1);
    return step > 0 ? (int_range){(int)low, (int)high + 1} : (int_range){(int)-high, 1 - (int)low};
}

/* Takes the samples of one view whose x, less `period_start`, is in the strip. A real slice keeps
 * those of negative k as their conjugates at -k. */
INLINE void grid_view(const plane *p, const strip *s, int index, int period_start,
                      const bool forward) {
    const fourier_plan *plan = p->job->plan;
    const fourier_view *view = &plan->views[index];
    const fourier_window window = plan->window;
    const fixed one = (fixed)1 << 32, lead = (WINDOW_TAPS - 2) * one / 2,
                height = plan->sizes.grid[1] * one,
                x_start = view->per_m[0] * p->frequency - lead - period_start * one;
    const int_range all = crossing(x_start - s->starts.first * one, view->per_k[0],
                                   (s->starts.end - s->starts.first) * one, plan->sizes.band);
    if (all.first >= all.end)
        return;
    const fixed x_step = view->per_k[0], y_step = wrapped(view->per_k[1], height);
    fixed x = x_start - (fixed)s->first * COMPLEXES * one + all.first * x_step,
          y = wrapped(view->per_m[1] * p->frequency - lead + all.first * view->per_k[1], height);
    const int first_k = p->layout.first_k;
    float *samples =
        (float *)(p->samples + (ptrdiff_t)index / COMPLEXES * p->layout.samples - first_k) +
        (ptrdiff_t)index % COMPLEXES * 2;
    const ptrdiff_t next_views = (ptrdiff_t)p->layout.samples * FLOATS;
    const vector plain = (vector){0} + 1;
    for (int k = all.first; k < all.end; ++k) {
        float *sample = samples + (ptrdiff_t)(k < first_k ? -k : k) * FLOATS;
        __builtin_prefetch(sample + next_views);
        grid_sample(s, &window, x, y, sample, k < first_k ? conjugate(plain) : plain, forward);
        x += x_step;
        y += y_step;
        y -= y >= height ? height : 0;
    }
}

/* The grid is periodic, and the lines of voxels that are wider than pixels cross several periods.
 */
INLINE void grid_views(const plane *p, strip s, const bool forward) {
    const fourier_plan *plan = p->job->plan;
    const int width = plan->sizes.grid[0], reach = (int)plan->reach[0] + WINDOW_TAPS;
    for (int start = -(reach + s.starts.end) / width * width; start + s.starts.first <= reach;
         start += width)
        for (int view = 0; view < plan->terms.sinogram.lines; ++view)
            grid_view(p, &s, view, start, forward);
}

/* The vectors of columns whose windows a task takes going forward, and which it fills going back.
 */
INLINE int_range strip_vectors(const plane *p) {
    const int first = p->task * STRIP_VECTORS - 1;
    return (int_range){first, (int)min64(first + STRIP_VECTORS, p->layout.column_vectors)};
}

static void grid_to_samples(const plane *p) {
    const fourier_plan *plan = p->job->plan;
    const fft_plan *fft = p->job->along_y;
    const int lines = (int)plan->terms.volume.lines, middle = lines / 2, half = WINDOW_TAPS / 2;
    const int_range own = strip_vectors(p);
    const strip s = {p->scratch + fft->length,
                     fft->length + GHOST_LINES,
                     own.first,
                     {(int)max64((int64_t)own.first * COMPLEXES, -half),
                      (int)min64((int64_t)own.end * COMPLEXES, p->layout.last_column + 1 - half)}};
    for (int columns = own.first; columns <= own.end; ++columns) {
        const vector *from = p->grid + (ptrdiff_t)columns * p->layout.lines;
        vector *to = s.cells + (columns - s.first) * s.pitch;
        for (int line = 0; line < lines; ++line)
            p->scratch[bin_of(fft, line - middle)] = from[line] * plan->correction[1][line];
        vectors_clear(p->scratch + lines - middle, fft->length - lines);
        fft_run(fft, p->scratch);
        for (int k = 0; k < s.pitch; ++k)
            to[k] = p->scratch[fft->place[bin_of(fft, k)]];
    }
    grid_views(p, s, true);
}

static void samples_to_grid(const plane *p) {
    const fourier_plan *plan = p->job->plan;
    const fft_plan *fft = p->job->along_y;
    const int lines = (int)plan->terms.volume.lines, middle = lines / 2;
    const int_range own = {(int)max64(strip_vectors(p).first, 0), strip_vectors(p).end};
    const strip s = {p->scratch,
                     fft->length + GHOST_LINES,
                     own.first - 1,
                     {(own.first - 1) * COMPLEXES, own.end * COMPLEXES}};
    vectors_clear(s.cells, (own.end - own.first + 2) * (int)s.pitch);
    grid_views(p, s, false);
    for (int columns = own.first; columns < own.end; ++columns) {
        vector *from = s.cells + (columns - s.first) * s.pitch,
               *to = p->grid + (ptrdiff_t)columns * p->layout.lines;
        for (int line = 0; line < GHOST_LINES; ++line)
            from[line] += from[fft->length + line];
        fft_run(fft, from);
        for (int line = 0; line < lines; ++line)
            to[line] = from[fft->place[bin_of(fft, middle - line)]] * plan->correction[1][line];
        vectors_clear(to + lines, p->layout.lines - lines);
    }
}
