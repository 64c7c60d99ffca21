/* Steps for a column whose response is not linear, as with a wrong dark level. Its error follows
 * the attenuation, so it draws an arc that no offset removes. */
#pragma once

#include "prep/stored/rings_steps.h"

/* The lines of a row's responses: an error is a parabola in the column's own value, and stays as it
 * is beyond the values that it was fitted to. */
enum {
    RESPONSE_MEAN,
    RESPONSE_LOWEST, /* less the mean, like the next */
    RESPONSE_HIGHEST,
    RESPONSE_CONSTANT,
    RESPONSE_SLOPE,
    RESPONSE_BEND,
    RESPONSE_LINES
};

/* Over {1, rows, columns}. */
typedef struct fit_response_step {
    span means, responses; /* the first is that of stripe_measures */
} fit_response_step;

enum { RESPONSE_REACH = 2, RESPONSE_TAPS = 2 * RESPONSE_REACH + 1 };

/* For each group of views: the error in one column that best explains the fourth differences about
 * it, and how rough those are without it, as where an edge of the sample passes. */
typedef struct column_errors {
    float errors[MOST_GROUPS], roughness[MOST_GROUPS];
} column_errors;

SHARED_INLINE column_errors column_errors_of(const span *means, int64_t row, int64_t c) {
    const float TAPS[RESPONSE_TAPS] = {1, -4, 6, -4, 1}, SQUARED_TAPS = 70;
    column_errors found = {{0}, {0}};
    for (int k = 0; k < RESPONSE_TAPS; ++k) {
        float differences[MOST_GROUPS], sorted[MOST_GROUPS];
        for (int group = 0; group < MOST_GROUPS; ++group) {
            const float *at = span_at(means, row, group, c + k - RESPONSE_REACH);
            sorted[group] = differences[group] =
                (at[-2] + at[2]) - 4 * (at[-1] + at[1]) + 6 * at[0];
        }
        const float steady = median_of_few(sorted, MOST_GROUPS);
        for (int group = 0; group < MOST_GROUPS; ++group) {
            const float change = differences[group] - steady;
            found.errors[group] += TAPS[k] * change / SQUARED_TAPS;
            found.roughness[group] += change * change / SQUARED_TAPS;
        }
    }
    for (int group = 0; group < MOST_GROUPS; ++group)
        found.roughness[group] =
            larger(found.roughness[group] - found.errors[group] * found.errors[group], 0);
    return found;
}

SHARED_INLINE float weighted_sum(const float *weights, const float *a, const float *b) {
    float sum = 0;
    for (int group = 0; group < MOST_GROUPS; ++group)
        sum += weights[group] * a[group] * (b ? b[group] : 1);
    return sum;
}

/* They add up to 1. */
SHARED_INLINE void weigh_groups(const column_errors *found, float *weights) {
    for (int group = 0; group < MOST_GROUPS; ++group)
        weights[group] = found->roughness[group];
    const float usual = 4 * median_of_few(weights, MOST_GROUPS) + 1e-7F;
    float sum = 0;
    for (int group = 0; group < MOST_GROUPS; ++group)
        sum += weights[group] = usual / (usual + found->roughness[group]);
    for (int group = 0; group < MOST_GROUPS; ++group)
        weights[group] /= sum;
}

SHARED_INLINE void fit_response_at(const fit_response_step *s, int64_t slice, int64_t row,
                                   int64_t c) {
    /* In attenuation. Only a column that sees a range of it can show its response. */
    const float LEAST_SPREAD = 0.02F, LEAST_ERROR = 0.002F, STEEPEST_ERROR = 0.3F;
    const int64_t rim = 2 * (int64_t)RESPONSE_REACH;
    if (s->means.lines < MOST_GROUPS || c < rim || c >= s->means.columns - rim)
        return;
    const column_errors found = column_errors_of(&s->means, row, c);
    float weights[MOST_GROUPS], values[MOST_GROUPS], bent[MOST_GROUPS], lowest = 0, highest = 0;
    weigh_groups(&found, weights);
    for (int group = 0; group < MOST_GROUPS; ++group)
        values[group] = *span_at(&s->means, row, group, c);
    const float mean = weighted_sum(weights, values, NULL);
    for (int group = 0; group < MOST_GROUPS; ++group) {
        const float t = values[group] -= mean;
        lowest = smaller(lowest, t);
        highest = larger(highest, t);
        bent[group] = t * t;
    }
    const float variance = weighted_sum(weights, bent, NULL);
    if (!(variance > LEAST_SPREAD * LEAST_SPREAD))
        return;

    /* The parabola t^2 - skew t - variance is orthogonal to 1 and to t. */
    const float skew = weighted_sum(weights, bent, values) / variance;
    for (int group = 0; group < MOST_GROUPS; ++group)
        bent[group] -= skew * values[group] + variance;
    const float level = weighted_sum(weights, found.errors, NULL),
                norm = weighted_sum(weights, bent, bent) + 0.01F * variance * variance,
                slope = weighted_sum(weights, found.errors, values) / variance,
                bend = weighted_sum(weights, found.errors, bent) / norm,
                explained = slope * slope * variance + bend * bend * norm,
                all = weighted_sum(weights, found.errors, found.errors) - level * level +
                      weighted_sum(weights, found.roughness, NULL);
    /* An edge that wavers there fits a parabola as well, but is rough in more than one column. */
    if (explained < larger(0.8F * all, LEAST_ERROR * LEAST_ERROR) ||
        fabsf(slope) + fabsf(bend) * (highest - lowest) / 2 > STEEPEST_ERROR)
        return;
    const float response[RESPONSE_LINES] = {
        mean, lowest, highest, -bend * variance, slope - bend * skew, bend};
    for (int line = 0; line < RESPONSE_LINES; ++line)
        *span_at(&s->responses, row, line, c) = response[line];
}

/* Over the sinogram. */
typedef struct undo_response_step {
    span x, responses;
} undo_response_step;

SHARED_INLINE void undo_response_at(const undo_response_step *s, int64_t row, int64_t view,
                                    int64_t c) {
    const float *response = span_at(&s->responses, row, 0, c);
    const int64_t line = s->responses.line_stride;
    float *x = span_at(&s->x, row, view, c);
    const float t =
        smaller(larger(*x - response[RESPONSE_MEAN * line], response[RESPONSE_LOWEST * line]),
                response[RESPONSE_HIGHEST * line]);
    *x -= response[RESPONSE_CONSTANT * line] +
          t * (response[RESPONSE_SLOPE * line] + t * response[RESPONSE_BEND * line]);
}
