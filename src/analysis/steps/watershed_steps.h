/* The steps of the watershed: those that give every voxel a way down, and those that merge basins.
 *
 * Plateaus are searched breadth first, so the work follows their area and not their width.
 * Merging is Boruvka's method with no graph: each round finds the passes in the voxels. */
#pragma once

#include "analysis/steps/forest_steps.h"
#include "backend/order.h"

typedef struct relief {
    astra_shape shape;
    const float *heights;   /* NaN where there is no land */
    const int32_t *markers; /* or NULL */
} relief;

SHARED_INLINE uint32_t marker_at(const relief *land, voxel_id voxel) {
    return land->markers && land->markers[voxel] > 0 && !isnan(land->heights[voxel])
               ? (uint32_t)land->markers[voxel]
               : 0;
}

/* Voxels that have no way down once the plateaus are searched are minima. */
#define STRANDED NO_VOXEL

typedef struct drainage {
    relief land;
    voxel_id *parents;
    uint32_t *strides; /* over level ground to a way down or a marker; or STRANDED */
    voxel_id *queue;   /* the voxels of plateaus, in the order of their strides */
    uint32_t *queued;
    int64_t first; /* of the queue's voxels that are in this front */
} drainage;
typedef drainage downhill_step, shore_step, search_plateau_step;

/* Each voxel points to its lowest neighbour. A marker's points along its run instead. */
SHARED_INLINE void downhill_at(const drainage *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(s->land.shape, z, y, x);
    const uint32_t marker = marker_at(&s->land, own);
    float lowest = s->land.heights[own];
    voxel_id parent = own;
    if (isnan(lowest))
        parent = NO_VOXEL;
    else if (marker)
        parent -= x > 0 && marker_at(&s->land, own - 1) == marker;
    else
        FOR_EACH_NEIGHBOUR (other, s->land.shape, z, y, x) {
            const float height = s->land.heights[other];
            parent = height < lowest ? other : parent;
            lowest = height < lowest ? height : lowest;
        }
    s->parents[own] = parent;
    s->strides[own] = parent == own && !marker ? STRANDED : 0;
}

SHARED_INLINE void enqueue(const drainage *s, voxel_id voxel, uint32_t strides) {
    if (racing_load(s->strides + voxel) == STRANDED &&
        racing_replace(s->strides + voxel, STRANDED, strides))
        s->queue[racing_add(s->queued, 1)] = voxel;
}

/* The first neighbour that is level with a voxel and has so many strides to go, or NO_VOXEL. */
SHARED_INLINE voxel_id level_neighbour(const drainage *s, int64_t z, int64_t y, int64_t x,
                                       uint32_t strides) {
    const float height = s->land.heights[voxel_at(s->land.shape, z, y, x)];
    FOR_EACH_NEIGHBOUR (other, s->land.shape, z, y, x)
        if (s->land.heights[other] == height && racing_load(s->strides + other) == strides)
            return other;
    return NO_VOXEL;
}

SHARED_INLINE void shore_at(const drainage *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(s->land.shape, z, y, x);
    if (s->strides[own] == STRANDED && level_neighbour(s, z, y, x, 0) != NO_VOXEL)
        enqueue(s, own, 1);
}

/* One front of a breadth-first search. Whichever voxel queues another, that picks its own parent in
 * the next front, so the order of the queue leaves no trace. Two neighbours with no way down are
 * level. */
SHARED_INLINE void search_plateau_at(const drainage *s, int64_t z, int64_t y, int64_t place) {
    const voxel_id own = s->queue[s->first + place];
    const voxel_place at = place_of(s->land.shape, own);
    const uint32_t strides = s->strides[own];
    s->parents[own] = level_neighbour(s, at.z, at.y, at.x, strides - 1);
    FOR_EACH_NEIGHBOUR (other, s->land.shape, at.z, at.y, at.x)
        enqueue(s, other, strides + 1);
}

/* A lake is a set of basins, and its root speaks for it. Heights are the complements of their
 * sort_key, so the lowest is the largest, and 0 is none. */
typedef struct basin {
    wide_word pass; /* with the lake beyond it */
    uint32_t floor, marker;
    uint32_t is_resolved, is_absorbed; /* the first, once it is known that it will never spill */
} basin;

/* Boruvka's method: in each round, every lake that is shallow, or with markers every one that lacks
 * a marker, spills over its lowest pass. So their number halves. */
typedef struct lakes {
    relief land;
    const uint32_t *labels; /* of the basins, from 1 */
    basin *basins;
    voxel_id *parents;
    double min_depth;
    uint32_t *spills, *highest_marker;
} lakes;
typedef lakes own_lake_step, sound_step, find_pass_step, spill_step, absorb_step, take_marker_step;

SHARED_INLINE void own_lake_at(const lakes *s, int64_t z, int64_t y, int64_t index) {
    s->parents[index] = (voxel_id)index;
}

SHARED_INLINE void sound_at(const lakes *s, int64_t z, int64_t y, int64_t voxel) {
    if (!s->labels[voxel])
        return;
    basin *own = s->basins + s->labels[voxel] - 1;
    racing_raise(&own->floor, (uint32_t)(~sort_key(s->land.heights[voxel], 0) >> 32));
    const uint32_t marker = marker_at(&s->land, (voxel_id)voxel);
    racing_raise(&own->marker, marker);
    racing_raise(s->highest_marker, marker);
}

SHARED_INLINE void find_pass_at(const lakes *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(s->land.shape, z, y, x);
    const uint32_t label = s->labels[own];
    if (!label)
        return;
    const voxel_id lake = s->parents[label - 1];
    if (s->basins[lake].is_resolved || s->basins[lake].marker)
        return;
    wide_word lowest = 0;
    FOR_EACH_NEIGHBOUR (other, s->land.shape, z, y, x) {
        const uint32_t there = s->labels[other];
        if (there == label || !there || s->parents[there - 1] == lake)
            continue;
        const float height = larger(s->land.heights[own], s->land.heights[other]) + 0; /* no -0 */
        const wide_word pass = ~sort_key(height, s->parents[there - 1]);
        lowest = pass > lowest ? pass : lowest;
    }
    racing_raise_wide(&s->basins[lake].pass, lowest);
}

SHARED_INLINE void spill_at(const lakes *s, int64_t z, int64_t y, int64_t index) {
    basin *own = s->basins + index;
    if (own->is_absorbed || own->is_resolved)
        return;
    const double depth =
        (double)value_of_key(~own->pass) - value_of_key((uint64_t)~own->floor << 32);
    own->is_resolved = !own->pass || (!s->land.markers && depth >= s->min_depth);
    if (!own->is_resolved) {
        forest_unite(s->parents, (voxel_id)index, (voxel_id)view_of_key(~own->pass));
        racing_raise(s->spills, 1);
    }
}

/* What spills into a deep lake can give it no lower pass than it had, so it stays resolved. */
SHARED_INLINE void absorb_at(const lakes *s, int64_t z, int64_t y, int64_t index) {
    basin *own = s->basins + index, *root = s->basins + forest_flatten(s->parents, (voxel_id)index);
    own->pass = 0;
    if (own == root || own->is_absorbed)
        return;
    own->is_absorbed = true;
    racing_raise(&root->floor, own->floor);
    racing_raise(&root->marker, own->marker);
    racing_raise(&root->is_resolved, own->is_resolved);
}

/* In place of each basin's parent. */
SHARED_INLINE void take_marker_at(const lakes *s, int64_t z, int64_t y, int64_t index) {
    s->parents[index] = s->basins[s->parents[index]].marker;
}
