/* A frame between its pixels, whose edges repeat. */
#pragma once

#include "base/size.h"
#include "base/span.h"

#include <math.h>

/* How far its taps lie from the nearest pixel. */
enum { CUBIC_REACH = 2 };

/* The taps of Keys' cubic, which is exact for parabolas. A whole shift needs only one. */
typedef struct cubic_taps {
    int first, count;
    float weights[4];
} cubic_taps;

SHARED_INLINE cubic_taps cubic_taps_of(float shift) {
    const float whole = floorf(shift), t = shift - whole, u = 1 - t;
    const cubic_taps one = {(int)whole, 1, {1, 0, 0, 0}},
                     four = {(int)whole - 1,
                             4,
                             {-0.5F * t * u * u, 1 + t * t * (1.5F * t - 2.5F),
                              1 + u * u * (1.5F * u - 2.5F), -0.5F * u * t * t}};
    return t == 0 ? one : four;
}

SHARED_INLINE float shifted_value(const span *in, int64_t row, int64_t view, int64_t column,
                                  const cubic_taps *up, const cubic_taps *across) {
    float sum = 0;
    for (int i = 0; i < 4; ++i)
        for (int k = 0; k < 4; ++k)
            if (i < up->count && k < across->count)
                sum += up->weights[i] * across->weights[k] *
                       *span_at(in, clamped(row + up->first + i, in->slices), view,
                                clamped(column + across->first + k, in->columns));
    return sum;
}
