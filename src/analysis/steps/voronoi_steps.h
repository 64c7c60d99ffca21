/* The steps of a Voronoi tessellation. The volume is cut into cubic bricks, and each has a
 * shortlist of the sites that may be nearest to one of its voxels. */
#pragma once

#include "backend/lattice.h"
#include "backend/racing.h"
#include "base/math/random.h"

#include <math.h>

typedef struct density_field {
    span values;
    double threshold;
} density_field;

SHARED_INLINE float density_at(const density_field *field, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&field->values, z, y, x);
    return value > field->threshold ? value : 0;
}

typedef struct ticket {
    double number;
    int64_t voxel;
} ticket;

/* Collects the tickets below a limit. The lowest are a sample of distinct voxels that follows the
 * root of the density, about as the sites will in the end. */
typedef struct draw_step {
    density_field field;
    uint64_t seed;
    double limit;
    ticket *tickets;
    uint32_t room, *drawn;
} draw_step;

SHARED_INLINE void draw_at(const draw_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(span_shape(s->field.values), z, y, x);
    const double weight = sqrtf(density_at(&s->field, z, y, x)), luck = random_share(s->seed + own);
    if (weight == 0 || luck >= s->limit * weight)
        return;
    const ticket won = {luck / weight, own};
    const uint32_t place = racing_add(s->drawn, 1);
    if (place < s->room)
        s->tickets[place] = won;
}

/* As (z, y, x), in the shortest side of a voxel. */
typedef struct spot {
    float along[3];
} spot;

SHARED_INLINE float squared_distance(spot a, spot b) {
    const float z = a.along[0] - b.along[0], y = a.along[1] - b.along[1],
                x = a.along[2] - b.along[2];
    return z * z + y * y + x * x;
}

typedef struct shortlist {
    int64_t first, count;
} shortlist;

typedef struct bricks {
    astra_shape counts;
    int64_t edge;
    shortlist *lists;
    uint32_t *entries; /* or NULL for the one brick that lists every site */
    int64_t room;
} bricks;

typedef struct site_map {
    astra_shape shape;
    spot spacing;
    const spot *sites;
    int64_t count;
    bricks level;
} site_map;

SHARED_INLINE shortlist shortlist_at(const site_map *map, int64_t z, int64_t y, int64_t x) {
    const shortlist all = {0, map->count};
    return map->level.entries ? map->level.lists[voxel_at(map->level.counts, z, y, x)] : all;
}

SHARED_INLINE uint32_t listed_site(const site_map *map, shortlist list, int64_t place) {
    return map->level.entries ? map->level.entries[list.first + place] : (uint32_t)place;
}

SHARED_INLINE spot spot_at(const site_map *map, float z, float y, float x) {
    const float *side = map->spacing.along;
    const spot at = {{z * side[0], y * side[1], x * side[2]}};
    return at;
}

/* Of sites that are equally near, the first wins. */
SHARED_INLINE uint32_t nearest_site(const site_map *map, shortlist list, spot to) {
    uint32_t nearest = listed_site(map, list, 0);
    float least = INFINITY;
    for (int64_t place = 0; place < list.count && list.count > 1; ++place) {
        const uint32_t site = listed_site(map, list, place);
        const float distance = squared_distance(map->sites[site], to);
        nearest = distance < least ? site : nearest;
        least = distance < least ? distance : least;
    }
    return nearest;
}

typedef struct brick_box {
    astra_range z, y, x;
} brick_box;

SHARED_INLINE brick_box brick_at(astra_shape shape, int64_t edge, int64_t z, int64_t y, int64_t x) {
    const brick_box voxels = {{z * edge, min64((z + 1) * edge, shape.slices)},
                              {y * edge, min64((y + 1) * edge, shape.lines)},
                              {x * edge, min64((x + 1) * edge, shape.columns)}};
    return voxels;
}

/* A site can win nowhere in a box if it loses to a rival even at the corner that favours it most
 * (Kanungo and others, 2002). The margin is for rounding. */
SHARED_INLINE bool may_win(spot site, spot rival, spot low, spot high) {
    for (int axis = 0; axis < 3; ++axis)
        low.along[axis] = site.along[axis] > rival.along[axis] ? high.along[axis] : low.along[axis];
    return squared_distance(site, low) <= squared_distance(rival, low) * (1 + 1e-5F);
}

/* Makes the lists of bricks of half the edge. If they run out of room, `used` says how much they
 * need. */
typedef struct sift_step {
    site_map map;
    bricks finer;
    wide_word *used;
} sift_step;

SHARED_INLINE void sift_at(const sift_step *s, int64_t z, int64_t y, int64_t x) {
    const site_map *map = &s->map;
    const shortlist wider = shortlist_at(map, z / 2, y / 2, x / 2);
    const brick_box b = brick_at(map->shape, s->finer.edge, z, y, x);
    const spot low = spot_at(map, (float)b.z.first, (float)b.y.first, (float)b.x.first),
               high = spot_at(map, (float)b.z.end - 1, (float)b.y.end - 1, (float)b.x.end - 1);
    spot middle;
    for (int axis = 0; axis < 3; ++axis)
        middle.along[axis] = (low.along[axis] + high.along[axis]) / 2;
    const spot rival = map->sites[nearest_site(map, wider, middle)];
    shortlist own = {0, 0};
    for (int64_t place = 0; place < wider.count; ++place)
        own.count += may_win(map->sites[listed_site(map, wider, place)], rival, low, high);
    own.first = (int64_t)racing_add_wide(s->used, (wide_word)own.count);
    s->finer.lists[voxel_at(s->finer.counts, z, y, x)] = own;
    if (own.first + own.count > s->finer.room)
        return;
    for (int64_t place = 0; place < wider.count; ++place) {
        const uint32_t site = listed_site(map, wider, place);
        if (may_win(map->sites[site], rival, low, high))
            s->finer.entries[own.first++] = site;
    }
}

/* Of a cell: the sums of density, of density x (voxel - site) along each axis, and of density x
 * that distance squared. */
enum { CELL_MASS, CELL_MOMENTS, CELL_ENERGY = CELL_MOMENTS + 3, CELL_SUMS };

/* Finds each voxel's site, and adds to that cell's energy and gradient, in one pass. A call takes a
 * brick. */
typedef struct weigh_cells_step {
    site_map map;
    density_field field;
    double scales[CELL_SUMS]; /* to fixed point */
    wide_word *sums;
    uint32_t *labels; /* or NULL */
} weigh_cells_step;

SHARED_INLINE void hand_in(const weigh_cells_step *s, int64_t site, double sums[CELL_SUMS]) {
    if (sums[CELL_MASS] == 0)
        return;
    for (int k = 0; k < CELL_SUMS; ++k) {
        racing_add_rounded(s->sums + site * CELL_SUMS + k, sums[k] * s->scales[k]);
        sums[k] = 0;
    }
}

SHARED_INLINE void weigh_cells_at(const weigh_cells_step *s, int64_t brick_z, int64_t brick_y,
                                  int64_t brick_x) {
    const site_map *map = &s->map;
    const shortlist list = shortlist_at(map, brick_z, brick_y, brick_x);
    const brick_box b = brick_at(map->shape, map->level.edge, brick_z, brick_y, brick_x);
    double sums[CELL_SUMS] = {0};
    uint32_t held = 0;
    for (int64_t z = b.z.first; z < b.z.end; ++z)
        for (int64_t y = b.y.first; y < b.y.end; ++y)
            for (int64_t along = b.x.first; along < b.x.end; ++along) {
                /* A serpentine order halves the changes of nearest site, each of which costs
                 * atomics. */
                const int64_t x = y % 2 ? b.x.first + b.x.end - 1 - along : along;
                const double density = density_at(&s->field, z, y, x);
                if (density == 0 && !s->labels)
                    continue;
                const spot at = spot_at(map, (float)z, (float)y, (float)x);
                const uint32_t site = nearest_site(map, list, at);
                if (s->labels)
                    s->labels[voxel_at(map->shape, z, y, x)] = site + 1;
                if (site != held)
                    hand_in(s, held, sums);
                held = site;
                sums[CELL_MASS] += density;
                for (int axis = 0; axis < 3; ++axis)
                    sums[CELL_MOMENTS + axis] +=
                        density * (at.along[axis] - map->sites[site].along[axis]);
                sums[CELL_ENERGY] += density * squared_distance(at, map->sites[site]);
            }
    hand_in(s, held, sums);
}
