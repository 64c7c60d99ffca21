/* Steps from counts to attenuation. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

#include <astra_c/option.h>
#include <float.h>

enum { EDGE_COLUMNS = 4, NEIGHBOURS = 7, FAR_STEP = 8 };

SHARED_INLINE float span_or_zero(const span *s, int64_t row, int64_t line, int64_t column) {
    return s->data ? *span_at(s, row, line, column) : 0;
}

/* Over {1, 1, rows}: the mean signal at the row's brighter edge, for a scan without flats. */
typedef struct white_step {
    span counts, dark, mask, out;
} white_step;

SHARED_INLINE double edge_signal(const white_step *s, int64_t row, int64_t first, int64_t end) {
    double sum = 0, count = 0;
    for (int64_t view = 0; view < s->counts.lines; ++view)
        for (int64_t c = first; c < end; ++c) {
            const float signal =
                *span_at(&s->counts, row, view, c) - span_or_zero(&s->dark, row, 0, c);
            const bool counts = isfinite(signal) && is_kept(&s->mask, row, view, c);
            sum += counts ? signal : 0;
            count += counts ? 1 : 0;
        }
    return count > 0 ? sum / count : 0;
}

SHARED_INLINE void white_at(const white_step *s, int64_t slice, int64_t line, int64_t row) {
    const int64_t columns = s->counts.columns, width = min64(EDGE_COLUMNS, columns);
    const float white =
        (float)fmax(edge_signal(s, row, 0, width), edge_signal(s, row, columns - width, columns));
    *span_at(&s->out, row, 0, 0) = white > 0 && isfinite(white) ? white : NAN;
}

/* Over the flats: flat - dark, or NaN for a dead pixel. Noise lifts such a pixel above its dark
 * half the time, so it is told by having under a tenth of its neighbours' signal. Those further off
 * show a band of such pixels. */
typedef struct beam_step {
    span flats, dark, out;
} beam_step;

SHARED_INLINE float flat_signal(const beam_step *s, int64_t row, int64_t set, int64_t c) {
    const float signal = *span_at(&s->flats, row, set, c) - span_or_zero(&s->dark, row, 0, c);
    return isfinite(signal) ? signal : 0;
}

SHARED_INLINE void beam_at(const beam_step *s, int64_t row, int64_t set, int64_t c) {
    float near[NEIGHBOURS], far[NEIGHBOURS];
    for (int k = 0; k < NEIGHBOURS; ++k) {
        const int64_t away = k - NEIGHBOURS / 2;
        near[k] = flat_signal(s, row, set, mirrored(c + away, s->flats.columns));
        far[k] = flat_signal(s, row, set, clamped(c + FAR_STEP * away, s->flats.columns));
    }
    const float signal = flat_signal(s, row, set, c),
                usual = larger(median_of_few(near, NEIGHBOURS), median_of_few(far, NEIGHBOURS));
    *span_at(&s->out, row, set, c) = signal > larger(0, 0.1F * usual) ? signal : NAN;
}

/* Until they are repaired, faulty samples hold these marks. A bad one is NaN. */
#define DEAD_MARK (-INFINITY)
#define MASKED_MARK INFINITY
#define STARVED_MARK FLT_MAX

SHARED_INLINE bool is_sound(float p) {
    return fabsf(p) < STARVED_MARK;
}

/* Over the sinogram. It marks faulty samples, and their lines in `faulty`, which is [row][1][view].
 * Lines with a fault that is neither dead nor masked are also marked in `doubtful`. Without a beam
 * the values are attenuation already. */
typedef struct logarithm_step {
    span x, beam, dark, places, mask, faulty, doubtful;
} logarithm_step;

SHARED_INLINE float beam_in_view(const logarithm_step *s, int64_t row, int64_t view, int64_t c) {
    const float place = span_or_zero(&s->places, 0, 0, view);
    const int64_t set = (int64_t)place;
    const float before = *span_at(&s->beam, row, set, c),
                after = *span_at(&s->beam, row, min64(set + 1, s->beam.lines - 1), c);
    if (isnan(before) || isnan(after))
        return isnan(before) ? after : before;
    return before + (place - (float)set) * (after - before);
}

/* Noise takes a ray that counts nothing a little below the dark. A value far below it, or a zero
 * from a detector that never reads near zero, is a fault of the readout. */
SHARED_INLINE bool is_starved(float value, float dark, float beam) {
    return value <= dark && value - dark > -0.05F * beam && (value > 0 || dark < 20);
}

SHARED_INLINE void logarithm_at(const logarithm_step *s, int64_t row, int64_t view, int64_t c) {
    float *x = span_at(&s->x, row, view, c);
    const float beam = s->beam.data ? beam_in_view(s, row, view, c) : 1,
                dark = span_or_zero(&s->dark, row, 0, c);
    float p = s->beam.data ? -logf((*x - dark) / beam) : *x;
    if (!is_sound(p))
        p = isnan(beam)                                                   ? DEAD_MARK
            : (s->beam.data ? is_starved(*x, dark, beam) : p == INFINITY) ? STARVED_MARK
                                                                          : NAN;
    *x = is_kept(&s->mask, row, view, c) ? p : MASKED_MARK;
    if (!is_sound(*x))
        *span_at(&s->faulty, row, 0, view) = 1; /* every writer agrees */
    if (isnan(*x) || *x == STARVED_MARK)
        *span_at(&s->doubtful, row, 0, view) = 1;
}
