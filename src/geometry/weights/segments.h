/* How FBP follows views that climb. The axis is cut into segments that overlap. Each is made from
 * the views that see it, with weights that count each line across it once, and they fade into each
 * other. A segment is one of the stacked circles, or a slab of a helix that is thin beside the
 * detector. */
#pragma once

#include "geometry/weights/redundancy.h"

typedef struct segment {
    astra_range views;
    double low, high, low_fade, high_fade; /* it has half its weight at the first two */
    double first_turn, last_turn;          /* on a helix: where its rays' weights end */
} segment;

/* They follow from the whole detector, so no cut of the volume or of the rows changes them. */
typedef struct segment_list {
    const astra_geometry *geometry;
    coverage seen;
    segment *items;
    int64_t count;

    /* For a helix */
    bool is_offset;
    double feather; /* the angle over which a segment's views fade in */
    double *turns;  /* for each view, from the first */
    struct helix_column {
        float to_opposite; /* the turn to the ray that comes back along the same line */
        float trust, opposite_trust;
    } * columns;
    float *sweeps; /* [view][column], with each view's arc */
} segment_list;

/* For a geometry that climbs, which it borrows. Even after a failure, release it. */
astra_status segments_init(segment_list *made, const astra_geometry *geometry, int threads,
                           astra_error *error);
void segments_release(segment_list *self);

static inline double segment_blend(const segment *self, double z) {
    return rise(z - self->low + self->low_fade / 2, self->low_fade) *
           rise(self->high + self->high_fade / 2 - z, self->high_fade);
}

/* As redundancy_weights, for the segment's views. */
astra_status segment_weights(const segment_list *all, const segment *own, int threads,
                             ray_weights *weights, astra_error *error);
