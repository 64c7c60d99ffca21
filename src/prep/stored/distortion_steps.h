/* Undoes the radial distortion of a lens. */
#pragma once

#include "base/math/cubic.h"

enum { STEP_LENS_FACTORS = 12 };

/* Over the output. */
typedef struct undistort_step {
    span in, out;
    int64_t first_row; /* of the output, in the input */
    float left, bottom,
        unit; /* its first pixel, from the lens's centre; and a pixel, as a radius */
    float factors[STEP_LENS_FACTORS]; /* of such radii, for the stretch less 1 */
} undistort_step;

SHARED_INLINE void undistort_at(const undistort_step *s, int64_t row, int64_t view, int64_t c) {
    const float x = s->left + (float)c, y = s->bottom + (float)row,
                radius = s->unit * sqrtf(x * x + y * y);
    float change = 0;
    for (int k = STEP_LENS_FACTORS - 1; k >= 0; --k)
        change = change * radius + s->factors[k];
    const cubic_taps up = cubic_taps_of(change * y), across = cubic_taps_of(change * x);
    *span_at(&s->out, row, view, c) =
        shifted_value(&s->in, s->first_row + row, view, c, &up, &across);
}
