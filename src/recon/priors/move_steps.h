/* Proximal maps that follow a step of the primal-dual method, voxel by voxel. */
#pragma once

#include "recon/solver/solver_steps.h"

typedef struct voxel_move {
    span x, extrapolated; /* the second is 2 x - last x */
    span steps, weights;  /* for each slice */
    voxel_limits limits;
} voxel_move;

/* The weight times the step, or 0 for a voxel that is masked. */
SHARED_INLINE float move_reach(const voxel_move *m, int64_t z, int64_t y, int64_t x) {
    return is_kept(&m->limits.mask, z, y, x)
               ? *span_at(&m->steps, z, 0, 0) * *span_at(&m->weights, z, 0, 0)
               : 0;
}

SHARED_INLINE void move_by(const voxel_move *m, int64_t z, int64_t y, int64_t x, float change) {
    float *own = span_at(&m->x, z, y, x);
    const float next = within_limits(&m->limits, *own + change);
    *span_at(&m->extrapolated, z, y, x) += 2 * (next - *own);
    *own = next;
}

/* Over the volume: for half the squared distance from `anchor`. */
typedef struct pull_step {
    voxel_move move;
    span anchor;
    span limits; /* for each slice: this times LONGEST_PULL bounds the force, unless it is 0; or
                    absent */
} pull_step;

enum { LONGEST_PULL = 3 };

SHARED_INLINE void pull_at(const pull_step *s, int64_t z, int64_t y, int64_t x) {
    const float reach = move_reach(&s->move, z, y, x),
                change = reach / (1 + reach) *
                         (*span_at(&s->anchor, z, y, x) - *span_at(&s->move.x, z, y, x)),
                most = s->limits.data ? LONGEST_PULL * *span_at(&s->limits, z, 0, 0) *
                                            *span_at(&s->move.steps, z, 0, 0)
                                      : 0;
    move_by(&s->move, z, y, x, most > 0 ? smaller(larger(change, -most), most) : change);
}

/* Over the volume: takes the anchor's values. */
typedef pull_step take_values_step;

SHARED_INLINE void take_values_at(const pull_step *s, int64_t z, int64_t y, int64_t x) {
    if (is_kept(&s->move.limits.mask, z, y, x))
        move_by(&s->move, z, y, x, *span_at(&s->anchor, z, y, x) - *span_at(&s->move.x, z, y, x));
}
