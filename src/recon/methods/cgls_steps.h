/* The step length of damped CGLS. */
#pragma once

#include "recon/solver/solver_steps.h"

/* Damped CGLS, over its scalars: alpha = (alpha - damping <x, p>) / (|q|^2 + damping |p|^2). */
typedef struct damped_step {
    span alpha, q_norm, p_norm, overlap, damping;
} damped_step;

SHARED_INLINE void damped_at(const damped_step *s, int64_t part, int64_t line, int64_t column) {
    float *alpha = span_at(&s->alpha, part, line, column);
    const double q = *span_at(&s->q_norm, part, line, column),
                 p = *span_at(&s->p_norm, part, line, column),
                 damping = *span_at(&s->damping, part, 0, 0), curvature = q * q + damping * p * p,
                 descent = *alpha - damping * *span_at(&s->overlap, part, line, column);
    *alpha = curvature == 0 ? 0 : (float)(descent / curvature);
}
