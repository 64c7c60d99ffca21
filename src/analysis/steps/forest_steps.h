/* The steps that join items into sets, and number those. In a forest each item holds its parent,
 * a root holds itself, and an item in no set holds NO_VOXEL. A root is only ever hung under a lower
 * one, so whatever the order of the work, each set ends under its lowest.
 *
 * A forest grows in the labels' own memory, and hence the limit of 2^32 - 1 voxels: wider
 * indices would nearly double it. */
#pragma once

#include "backend/lattice.h"
#include "backend/racing.h"

/* The root of an item's tree, found with path halving. */
SHARED_INLINE voxel_id forest_find(voxel_id *parents, voxel_id item) {
    for (voxel_id parent = racing_load(parents + item); parent != item;) {
        const voxel_id above = racing_load(parents + parent);
        if (above != parent)
            racing_store(parents + item, above);
        item = parent;
        parent = above;
    }
    return item;
}

SHARED_INLINE void forest_unite(voxel_id *parents, voxel_id a, voxel_id b) {
    do {
        a = forest_find(parents, a);
        b = forest_find(parents, b);
    } while (a != b && !racing_replace(parents + (a > b ? a : b), a > b ? a : b, a > b ? b : a));
}

/* Pointer jumping: the item takes its parent's parent until that is the root. Then the rest of its
 * path gets the root too, or a CPU, which has few items under way, would walk it again for each. */
SHARED_INLINE voxel_id forest_flatten(voxel_id *parents, voxel_id item) {
    voxel_id on_path = racing_load(parents + item), root = on_path;
    for (voxel_id above = racing_load(parents + root); above != root;
         above = racing_load(parents + root))
        racing_store(parents + item, root = above);
    while (on_path != root) {
        const voxel_id above = racing_load(parents + on_path);
        if (above != root)
            racing_store(parents + on_path, root);
        on_path = above;
    }
    return root;
}

/* Makes each voxel of the foreground a root; or with `is_background`, each of the others. */
typedef struct plant_step {
    span values;
    double threshold;
    bool is_inverted, is_background;
    voxel_id *parents;
} plant_step;

SHARED_INLINE void plant_at(const plant_step *s, int64_t z, int64_t y, int64_t x) {
    const float value = *span_at(&s->values, z, y, x);
    const bool is_foreground = s->is_inverted ? value <= s->threshold : value > s->threshold;
    const voxel_id own = voxel_at(span_shape(s->values), z, y, x);
    s->parents[own] = is_foreground != s->is_background ? own : NO_VOXEL;
}

/* Makes each voxel that has no label a root, in place. */
typedef struct plant_gaps_step {
    astra_shape shape;
    span mask;
    uint32_t *labels;
} plant_gaps_step;

SHARED_INLINE void plant_gaps_at(const plant_gaps_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(s->shape, z, y, x);
    s->labels[own] = s->labels[own] == 0 && is_kept(&s->mask, z, y, x) ? own : NO_VOXEL;
}

/* Joins the neighbours among the members. Those are the voxels that have a parent; or if there is a
 * `choice`, those for which it holds NO_VOXEL. */
typedef struct join_step {
    astra_shape shape;
    voxel_id *parents;
    const uint32_t *choice;
    bool faces_only;
} join_step;

SHARED_INLINE bool is_member(const join_step *s, voxel_id voxel) {
    return s->choice ? s->choice[voxel] == NO_VOXEL : racing_load(s->parents + voxel) != NO_VOXEL;
}

/* Where two runs along x touch, one of them begins, so only those places need a union. */
SHARED_INLINE void join_at(const join_step *s, int64_t z, int64_t y, int64_t x) {
    const voxel_id own = voxel_at(s->shape, z, y, x);
    if (!is_member(s, own))
        return;
    const bool begins = x == 0 || !is_member(s, own - 1);
    if (!begins && !racing_replace(s->parents + own, own, own - 1))
        forest_unite(s->parents, own, own - 1);
    const int reach = s->faces_only ? 0 : 1;
    for (int earlier = 0; earlier < 4; ++earlier) {
        voxel_place move = {earlier / 3 - 1, earlier % 3 - 1, begins ? -reach : reach};
        for (; move.x <= reach && (reach || !move.z || !move.y); ++move.x) {
            const voxel_id other = voxel_beside(s->shape, z, y, x, move);
            if (other != NO_VOXEL && is_member(s, other) && (begins || !is_member(s, other - 1)))
                forest_unite(s->parents, own, other);
        }
    }
}

enum { ROOTS_IN_WORD = 32, WORDS_IN_GROUP = 64 };

typedef struct root_word {
    uint32_t bits, before; /* the second counts those of its group */
} root_word;

/* Three steps turn a forest into labels, which count its roots from 1. */
typedef struct root_count {
    voxel_id *parents;
    root_word *words;
    uint32_t *groups; /* how many each has; and for the last step, how many come before it */
} root_count;
typedef root_count mark_roots_step, count_roots_step, number_step;

SHARED_INLINE uint32_t bits_set(uint32_t bits) {
    return (uint32_t)ON_GPU_OR_HOST(__popc(bits), __builtin_popcount(bits));
}

SHARED_INLINE void mark_roots_at(const root_count *s, int64_t z, int64_t y, int64_t item) {
    if (racing_load(s->parents + item) != NO_VOXEL &&
        forest_flatten(s->parents, (voxel_id)item) == item)
        racing_or(&s->words[item / ROOTS_IN_WORD].bits, 1U << item % ROOTS_IN_WORD);
}

SHARED_INLINE void count_roots_at(const root_count *s, int64_t z, int64_t y, int64_t group) {
    uint32_t count = 0;
    for (int64_t word = group * WORDS_IN_GROUP; word < (group + 1) * WORDS_IN_GROUP; ++word) {
        s->words[word].before = count;
        count += bits_set(s->words[word].bits);
    }
    s->groups[group] = count;
}

SHARED_INLINE uint32_t roots_up_to(const root_count *s, voxel_id item) {
    const root_word word = s->words[item / ROOTS_IN_WORD];
    return s->groups[item / ROOTS_IN_WORD / WORDS_IN_GROUP] + word.before +
           bits_set(word.bits << (ROOTS_IN_WORD - 1 - item % ROOTS_IN_WORD));
}

SHARED_INLINE void number_at(const root_count *s, int64_t z, int64_t y, int64_t item) {
    const voxel_id root = s->parents[item];
    s->parents[item] = root == NO_VOXEL ? 0 : roots_up_to(s, root);
}

/* Label k becomes names[k - 1]. */
typedef struct rename_step {
    uint32_t *labels;
    const uint32_t *names;
} rename_step;

SHARED_INLINE void rename_at(const rename_step *s, int64_t z, int64_t y, int64_t voxel) {
    if (s->labels[voxel])
        s->labels[voxel] = s->names[s->labels[voxel] - 1];
}
