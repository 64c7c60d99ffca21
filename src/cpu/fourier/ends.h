/* The first and the last stage of a nufft_job: FFTs along the lines of voxels, and of rays. */
#pragma once

#include "cpu/fourier/lines.h"
#include "cpu/fourier/stores.h"
#include "cpu/fourier/tasks.h"

INLINE vector *scratch_of(scratch room, int thread) {
    return (vector *)(room.values + thread * room.floats);
}

/* One slice of a job, or one pair. */
typedef struct plane {
    const nufft_job *job;
    nufft_layout layout;
    int64_t index; /* in the job's input */
    int frequency;
    vector *grid, *samples, *scratch;
    int task;
} plane;

/* Slices vary fastest, so that the tasks near the origin, which are the longest, come first. */
INLINE plane plane_of(const nufft_job *job, int64_t task, int thread) {
    const fourier_plan *plan = job->plan;
    const nufft_layout layout = nufft_layout_of(&plan->terms, &plan->sizes);
    const int64_t own = task % job->count;
    return (plane){job,
                   layout,
                   job->first + own,
                   plan->terms.is_stack ? 0 : job->first_frequency + (int)(job->first + own),
                   (vector *)(job->grid + own * layout.grid_floats) + layout.lines,
                   (vector *)(job->samples + own * layout.sample_floats),
                   scratch_of(job->room, thread),
                   (int)(task / job->count)};
}

/* Which line of which slice a task's line `i` is. The line is -1 past the last. */
typedef struct line_place {
    int64_t slice, line;
} line_place;

INLINE line_place line_place_of(const plane *p, int i, bool of_rays) {
    const fourier_plan *plan = p->job->plan;
    const int at_once = p->layout.lines_at_once, line = p->task * at_once + i % at_once;
    return (line_place){plan->terms.is_stack ? p->index : 2 * p->index + i / at_once,
                        line >= (of_rays ? plan->terms.sinogram : plan->terms.volume).lines ? -1
                        : of_rays ? plan->views[line].view
                                  : line};
}

/* Column `middle` becomes element 0, and those before it wrap around. */
static void transform_input(const plane *p, const fft_plan *fft, bool of_rays, int middle,
                            const float *factors) {
    const int columns = (int)p->job->in.columns;
    float *zeros = (float *)(p->scratch + fft->length);
    const float *lines[FLOATS];
    for (int i = 0; i < FLOATS; ++i) {
        const line_place at = line_place_of(p, i, of_rays);
        lines[i] = at.line < 0 ? memset(zeros, 0, sizeof *zeros * (size_t)columns)
                               : span_at(&p->job->in, at.slice, at.line, 0);
    }
    lines_load(p->scratch + fft->length - middle, lines, 0, middle, factors);
    lines_load(p->scratch, lines, middle, columns, factors);
    vectors_clear(p->scratch + columns - middle, fft->length - columns);
    fft_run(fft, p->scratch);
}

static void transform_output(const plane *p, const fft_plan *fft, bool of_rays, int middle,
                             const float *factors) {
    const int columns = (int)p->job->store->out.columns;
    float *lines[FLOATS];
    for (int i = 0; i < FLOATS; ++i)
        lines[i] = (float *)(p->scratch + fft->length) + (ptrdiff_t)i * columns;
    fft_run(fft, p->scratch);
    lines_unload(lines, 0, middle, fft, p->scratch, fft->length - middle, factors);
    lines_unload(lines, middle, columns, fft, p->scratch, 0, factors);
    for (int i = 0; i < FLOATS; ++i) {
        const line_place at = line_place_of(p, i, of_rays);
        if (at.line >= 0)
            store_line(p->job->store, at.slice, at.line, 0, lines[i], columns);
    }
}

/* The task's lines in one vector of columns. They lie far from those of the next. */
INLINE vector *cells_of(const plane *p, int columns) {
    return p->grid + (ptrdiff_t)columns * p->layout.lines +
           (ptrdiff_t)p->task * p->layout.lines_at_once;
}

INLINE void prefetch_cells(const plane *p, int columns) {
    enum { AHEAD = 8 };
    const vector *cells = cells_of(p, (int)min64(columns + AHEAD, p->layout.column_vectors));
    for (int line = 0; line < p->layout.lines_at_once; line += 2)
        __builtin_prefetch(cells + line);
}

INLINE void voxels_to_grid(const plane *p, const bool is_real) {
    const fft_plan *fft = p->job->along_x;
    transform_input(p, fft, false, (int)p->job->in.columns / 2, p->job->plan->correction[0]);
    for (int columns = -1; columns <= p->layout.column_vectors; ++columns) {
        vector cells[2][COMPLEXES];
        prefetch_cells(p, columns);
        for (int c = 0; c < COMPLEXES; ++c) {
            const spectra s = spectra_at(fft, p->scratch, columns * COMPLEXES + c, is_real);
            cells[0][c] = s.of[0];
            cells[1][c] = s.of[1];
        }
        for (int four = 0; four <= is_real; ++four) {
            transpose_complexes(cells[four]);
            for (int line = 0; line < COMPLEXES; ++line)
                cells_of(p, columns)[four * COMPLEXES + line] = cells[four][line];
        }
    }
}

INLINE void grid_to_voxels(const plane *p, const bool is_real) {
    const fft_plan *fft = p->job->along_x;
    const int last = p->layout.last_column;
    vectors_clear(p->scratch, fft->length);
    for (int columns = 0; columns < p->layout.column_vectors; ++columns) {
        vector cells[2][COMPLEXES] = {0};
        prefetch_cells(p, columns);
        for (int four = 0; four <= is_real; ++four) {
            for (int line = 0; line < COMPLEXES; ++line)
                cells[four][line] = cells_of(p, columns)[four * COMPLEXES + line];
            transpose_complexes(cells[four]);
        }
        for (int c = 0, k = columns * COMPLEXES; c < COMPLEXES && k <= last; ++c, ++k)
            spectra_add(fft, p->scratch, k, (spectra){{cells[0][c], cells[1][c]}},
                        k > 0 && k < last, is_real);
    }
    transform_output(p, fft, false, (int)p->job->store->out.columns / 2,
                     p->job->plan->correction[0]);
}

/* What turns four views' samples of the grid into their spectra. The two lanes of a view hold its
 * two hats, or the phases of a cosine and a sine. */
typedef struct response {
    vector hat, hat_per_k, gain;
    unsigned_vector turn, turn_per_k;
} response;

static response response_of(const plane *p, int first_view) {
    const fourier_plan *plan = p->job->plan;
    const int m = p->frequency;
    response r = {0};
    for (int i = 0; i < FLOATS && first_view + i / 2 < plan->terms.sinogram.lines; ++i) {
        const fourier_view *view = &plan->views[first_view + i / 2];
        r.hat[i] = view->hat_per_m[i % 2] * (float)m;
        r.hat_per_k[i] = view->hat_per_k[i % 2];
        r.gain[i] = view->gain * frequency_weight(&plan->sizes, m);
        r.turn[i] = (i % 2 ? 0 : 1U << 30) - view->turn_per_m * (uint32_t)m;
        r.turn_per_k[i] = 0 - view->turn_per_k;
    }
    return r;
}

/* sin(pi x) / x for |x| <= 1/2, by its Taylor series. */
INLINE vector sine_over(vector x) {
    const vector q = x * x;
    return 3.14159265F +
           q * (-5.16771278F +
                q * (2.55016404F + q * (-0.59926453F + q * (0.08214589F + q * -0.00737043F))));
}

INLINE vector response_at(const response *r, int k, float weight) {
    const float rounder = 0x1.8p23F;
    const vector cycles = r->hat + r->hat_per_k * (float)k,
                 within = cycles - ((cycles + rounder) - rounder),
                 sinc = sine_over(within) * (float)M_1_PI *
                        where(within == cycles, (vector){0} + 1, within / cycles),
                 hats = sinc * swap_parts(sinc);
    /* A phase in the left half of the circle has the sine of its mirror image in the right. */
    const unsigned_vector turn = r->turn + r->turn_per_k * (uint32_t)k,
                          is_left = (unsigned_vector)((int_vector)(turn + (1U << 30)) >> 31);
    const vector half_turns =
        __builtin_convertvector((int_vector)(turn ^ is_left >> 1), vector) * 0x1p-31F;
    return half_turns * sine_over(half_turns) * (hats * hats * (r->gain * weight));
}

INLINE void samples_with_rays(const plane *p, const bool forward, const bool is_real) {
    const fourier_sizes *sizes = &p->job->plan->sizes;
    const fft_plan *fft = p->job->along_view;
    const int first_view = p->task * p->layout.lines_at_once, count = p->layout.samples;
    const response responses[2] = {response_of(p, first_view),
                                   response_of(p, first_view + COMPLEXES)};
    const float per_period = 1 / (float)sizes->period;
    vector *samples = p->samples + (ptrdiff_t)first_view / COMPLEXES * count;
    if (forward)
        vectors_clear(p->scratch, fft->length);
    else
        transform_input(p, fft, true, 0, NULL);
    for (int i = 0, k = p->layout.first_k; i < count; ++i, ++k) {
        const float weight = band_weight(sizes, (float)k * per_period);
        spectra s = forward ? (spectra){0} : spectra_at(fft, p->scratch, k, is_real);
        for (int four = 0; four <= is_real; ++four) {
            const vector factor = response_at(&responses[four], k, weight);
            if (forward) /* the lanes past the last view hold anything, even NaN */
                s.of[four] = where(responses[four].gain != 0,
                                   complex_product(samples[four * count + i], factor), (vector){0});
            else
                samples[four * count + i] = complex_product(s.of[four], conjugate(factor));
        }
        if (forward)
            spectra_add(fft, p->scratch, k, s, k > 0, is_real);
    }
    if (forward)
        transform_output(p, fft, true, 0, NULL);
}
