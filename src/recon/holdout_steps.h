/* How far a volume's projections are from views that it was not made from. */
#pragma once

#include "recon/solver/solver_steps.h"

/* A x loses the data, in which each of a ray's neighbours has this share. */
typedef struct miss_step {
    subset_rays rays;
    float across, up;
} miss_step;

SHARED_INLINE float rise_to(const subset_rays *r, float from, int64_t row, int64_t view,
                            int64_t c) {
    const bool is_there = row >= 0 && row < r->data.slices && c >= 0 && c < r->data.columns;
    return is_there && is_kept(&r->mask, row, view, c) ? *span_at(&r->data, row, view, c) - from
                                                       : 0;
}

SHARED_INLINE void miss_at(const miss_step *s, int64_t row, int64_t view, int64_t c) {
    const subset_rays *r = &s->rays;
    const float own = *span_at(&r->data, row, view, c);
    *span_at(&r->values, row, view, c) -=
        own + s->across * (rise_to(r, own, row, view, c - 1) + rise_to(r, own, row, view, c + 1)) +
        s->up * (rise_to(r, own, row - 1, view, c) + rise_to(r, own, row + 1, view, c));
}

/* Summed: the values times their ramp-filtered selves. The ramp's taps fall as 1 / lag^2 at odd
 * lags; those past the third count as if the values were unrelated so far apart. */
typedef subset_rays ramp_energy_step;

SHARED_INLINE double ramp_energy_at(const subset_rays *r, int64_t row, int64_t view, int64_t c) {
    if (!is_kept(&r->mask, row, view, c))
        return 0;
    const float *value = span_at(&r->values, row, view, c);
    double energy = (double)*value * *value / 4;
    for (int lag = 1; lag <= 3 && c + lag < r->values.columns; lag += 2) {
        const double slope = (double)(value[lag] - *value) / lag;
        energy += is_kept(&r->mask, row, view, c + lag) ? slope * slope : 0;
    }
    return energy;
}
