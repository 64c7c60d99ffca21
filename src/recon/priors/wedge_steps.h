/* The dual step of a total variation that is lighter in one direction. */
#pragma once

#include "recon/priors/total_variation_steps.h"

/* Over the field, which stays within a ball that is flattened to `ease` along `hidden`. */
typedef struct ascend_wedge_step {
    ascend_step plain;
    span mask;
    voxel_slope hidden;
    float ease;
} ascend_wedge_step;

SHARED_INLINE void ascend_wedge_at(const ascend_wedge_step *w, int64_t z, int64_t y, int64_t x) {
    const ascend_step *s = &w->plain;
    const voxel_slope none = {0, 0, 0},
                      rise = slope_at(&s->volume, &s->above, s->field.scale, z, y, x),
                      eased = slope_step(rise, (w->ease * w->ease - 1) * slope_dot(rise, w->hidden),
                                         w->hidden),
                      moved = slope_step(dual_at(&s->field, z, y, x), *span_at(&s->steps, z, 0, 0),
                                         eased);
    const float along = slope_dot(moved, w->hidden),
                squared = slope_squared(moved) + (1 / (w->ease * w->ease) - 1) * along * along,
                shrink = is_kept(&w->mask, z, y, x) ? quick_over_root(1, larger(squared, 1)) : 0;
    dual_put(&s->field, z, y, x, within_faces(s, slope_step(none, shrink, moved), z, y, x));
}
