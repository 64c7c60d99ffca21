/* Steps that give a value to the samples which the logarithm has marked as faulty. */
#pragma once

#include "prep/stored/flat_field_steps.h"

/* Wider gaps in a row are filled from the rows above and below, if those are nearer. */
enum { NARROW_GAP = 2 };

/* Over {1, rows, columns}: whether a pixel has a sound value in any view. */
typedef struct responds_step {
    span x, out;
} responds_step;

SHARED_INLINE void responds_at(const responds_step *s, int64_t slice, int64_t row, int64_t c) {
    int64_t view = 0;
    while (view < s->x.lines && !is_sound(*span_at(&s->x, row, view, c)))
        ++view;
    *span_at(&s->out, row, 0, c) = (float)(view < s->x.lines);
}

/* The attenuation of one count. A beam of under four was scaled to about 1, and has lost its
 * counts, so a usual detector's are assumed. */
SHARED_INLINE float attenuation_of_one_count(const logarithm_step *s, int64_t row, int64_t view,
                                             int64_t c) {
    const float beam = s->beam.data ? beam_in_view(s, row, view, c) : 1;
    return logf(beam >= 4 ? beam : 10000);
}

/* The lines of a row's counts, each with a number for every view. */
enum { COUNT_DEAD, COUNT_BAD, COUNT_STARVED, FAULT_COUNTS };

/* Over {1, rows, views}: tells the rays that something dense has stopped from pixels that failed,
 * makes the first dense, and counts each kind of fault; dead pixels in the first view alone. */
typedef struct starve_step {
    logarithm_step of;
    span responds, counts; /* as from responds_step, and [row][FAULT_COUNTS][view] */
    bool has_measured_flats;
} starve_step;

/* A pixel or two of zero between bright ones has failed. So has a band that never responds, unless
 * the flats show that it can; and a line that is lost in this view alone. */
SHARED_INLINE bool is_shadow(const starve_step *s, int64_t row, int64_t first, int64_t end,
                             bool has_dim_side) {
    bool responds = false;
    for (int64_t c = first; c < end; ++c)
        responds |= *span_at(&s->responds, row, 0, c) != 0;
    if (end - first == s->of.x.columns)
        return s->has_measured_flats && !responds;
    return has_dim_side || (end - first > NARROW_GAP && (responds || s->has_measured_flats));
}

SHARED_INLINE void starve_at(const starve_step *s, int64_t slice, int64_t row, int64_t view) {
    if (view > 0 && *span_at(&s->of.doubtful, row, 0, view) == 0)
        return;
    const float dim = 3; /* within this much of one count, or 20 of them, chance may give none */
    float *line = span_at(&s->of.x, row, view, 0), counts[FAULT_COUNTS] = {0};
    const int64_t columns = s->of.x.columns;
    for (int64_t first = 0, end = 0; first < columns; first = max64(end, first + 1)) {
        for (end = first; end < columns && line[end] == STARVED_MARK;)
            ++end;
        counts[COUNT_DEAD] += (float)(view == 0 && line[first] == DEAD_MARK);
        counts[COUNT_BAD] += isnan(line[first]) ? 1 : 0;
        if (end == first)
            continue;
        const float side = larger(first > 0 && is_sound(line[first - 1]) ? line[first - 1] : 0,
                                  end < columns && is_sound(line[end]) ? line[end] : 0);
        const bool is_dense = is_shadow(
            s, row, first, end, side > attenuation_of_one_count(&s->of, row, view, first) - dim);
        counts[is_dense ? COUNT_STARVED : COUNT_BAD] += (float)(end - first);
        /* A whole line keeps its marks, as a few blind rows look the same until they are filled. */
        for (int64_t c = first; c < end && !(is_dense && end - first == columns); ++c)
            line[c] = is_dense ? larger(attenuation_of_one_count(&s->of, row, view, c), side) : NAN;
    }
    for (int kind = 0; kind < FAULT_COUNTS; ++kind)
        *span_at(&s->counts, row, kind, view) = counts[kind];
}

/* Over {1, rows, views}: draws a straight line across each gap of up to `widest` columns. It leaves
 * in `faulty` the width of the widest that remains, which is FLT_MAX for a whole line. */
typedef struct bridge_step {
    span x, faulty;
    int64_t widest;
} bridge_step;

SHARED_INLINE void bridge_at(const bridge_step *s, int64_t slice, int64_t row, int64_t view) {
    float *remains = span_at(&s->faulty, row, 0, view), *line = span_at(&s->x, row, view, 0);
    if (*remains == 0)
        return;
    *remains = 0;
    const int64_t columns = s->x.columns;
    for (int64_t first = 0, end = 0; first < columns; first = end + 1) {
        for (end = first; end < columns && !is_sound(line[end]);)
            ++end;
        const bool has_left = first > 0, has_right = end < columns;
        if (end - first > s->widest || !(has_left || has_right)) {
            *remains = larger(*remains, has_left || has_right ? (float)(end - first) : FLT_MAX);
        } else if (end > first) {
            const float only = has_left ? line[first - 1] : line[end];
            const float rise = has_left && has_right ? line[end] - only : 0;
            for (int64_t c = first; c < end; ++c)
                line[c] = only + rise * (float)(c - first + 1) / (float)(end - first + 1);
        }
    }
}

/* Over {1, lines, columns}: the same across up to `reach` slices of `x`, where that is the shorter
 * way. Those may be the rows or the views. */
typedef struct bridge_across_step {
    span x, widths; /* the second as bridge_step leaves them, and repeated along the columns */
    int64_t reach;
} bridge_across_step;

SHARED_INLINE void bridge_across_at(const bridge_across_step *s, int64_t slice, int64_t line,
                                    int64_t c) {
    const int64_t count = s->x.slices;
    for (int64_t first = 0, end = 0; first < count; first = end + 1) {
        for (end = first; end < count && !is_sound(*span_at(&s->x, end, line, c));)
            ++end;
        const bool has_before = first > 0, has_after = end < count;
        if (end == first || end - first > s->reach || !(has_before || has_after))
            continue;
        const float only = *span_at(&s->x, has_before ? first - 1 : end, line, c);
        const float rise = has_before && has_after ? *span_at(&s->x, end, line, c) - only : 0;
        for (int64_t i = first; i < end; ++i)
            if ((float)(end - first) < *span_at(&s->widths, i, line, c))
                *span_at(&s->x, i, line, c) =
                    only + rise * (float)(i - first + 1) / (float)(end - first + 1);
    }
}

/* Over the sinogram: what nothing could be drawn across is dense if it is starved, and else air. */
typedef logarithm_step give_up_step;

SHARED_INLINE void give_up_at(const give_up_step *s, int64_t row, int64_t view, int64_t c) {
    float *x = span_at(&s->x, row, view, c);
    if (!is_sound(*x))
        *x = *x == STARVED_MARK ? attenuation_of_one_count(s, row, view, c) : 0;
}
