/* Views that go on beyond the detector. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

/* Over the sinogram: each end goes on as the chord of a circle does. */
typedef struct extend_step {
    span x;
    int64_t first, end; /* the measured columns */
    float center, radius;
} extend_step;

SHARED_INLINE void extend_at(const extend_step *s, int64_t row, int64_t view, int64_t c) {
    if (c >= s->first && c < s->end)
        return;
    /* One pixel's noise would be drawn out across the whole extension. */
    const int64_t width = min64(4, s->end - s->first),
                  first = c < s->first ? s->first : s->end - width;
    float *line = span_at(&s->x, row, view, 0), edge = 0;
    for (int64_t k = first; k < first + width; ++k)
        edge += line[k] / (float)width;
    const float here = (float)c - s->center,
                there = (float)first + (float)(width - 1) / 2 - s->center;
    const float chord = (s->radius - here) * (s->radius + here),
                known = (s->radius - there) * (s->radius + there);
    line[c] = chord > 0 && known > 0 ? edge * sqrtf(chord / known) : 0;
}
