/* The steps that measure labelled objects. A call takes a stretch of a line, and adds each run of
 * one label to that label's sums. */
#pragma once

#include "backend/lattice.h"
#include "backend/racing.h"

enum { RUN_STRETCH = 32 };

SHARED_INLINE astra_shape stretches_of(astra_shape shape) {
    shape.columns = ceil_div(shape.columns, RUN_STRETCH);
    return shape;
}

/* From `first` to the end of its run, within its stretch. It is empty past the end of that. */
SHARED_INLINE astra_range run_from(const uint32_t *line, int64_t columns, int64_t stretch,
                                   int64_t first) {
    const int64_t limit = min64((stretch + 1) * RUN_STRETCH, columns);
    astra_range run = {first, first};
    while (run.end < limit && line[run.end] == line[first])
        ++run.end;
    return run;
}

// NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared takes none
#define FOR_EACH_RUN(run, line, columns, stretch)                                                  \
    for (astra_range run = run_from(line, columns, stretch, (stretch)*RUN_STRETCH);                \
         run.first < run.end; run = run_from(line, columns, stretch, run.end))
// NOLINTEND(bugprone-macro-parentheses)

typedef struct sizes_step {
    astra_shape shape;
    const uint32_t *labels;
    uint32_t *sizes;
} sizes_step;

SHARED_INLINE void sizes_at(const sizes_step *s, int64_t z, int64_t y, int64_t stretch) {
    const uint32_t *line = s->labels + voxel_at(s->shape, z, y, 0);
    FOR_EACH_RUN (run, line, s->shape.columns, stretch)
        if (line[run.first])
            racing_add(s->sizes + line[run.first] - 1, (uint32_t)(run.end - run.first));
}

/* Turns the sizes into a forest, in which those that are large enough are roots. */
typedef struct keep_large_step {
    uint32_t *sizes;
    int64_t least;
} keep_large_step;

SHARED_INLINE void keep_large_at(const keep_large_step *s, int64_t z, int64_t y, int64_t object) {
    s->sizes[object] = s->sizes[object] >= s->least ? (voxel_id)object : NO_VOXEL;
}

typedef struct object_sums {
    wide_word voxels, places[3], values;
    uint32_t firsts[3], ends[3]; /* the former as complements */
    uint32_t largest; /* the bits of its greatest magnitude, among which NaN is the top */
} object_sums;

/* Each object's values have a fixed point of their own, so a far brighter one costs it no digits.
 * It is NaN if one of them is not finite. */
SHARED_INLINE double scale_of_values(const object_sums *sums) {
    float largest;
    memcpy(&largest, &sums->largest, sizeof largest);
    return isfinite(largest) ? fixed_point_scale((double)largest * (double)sums->voxels) : NAN;
}

/* The first step finds all but the sums of the values, and so their scales. */
typedef struct census {
    astra_shape shape;
    const uint32_t *labels;
    span values;
    object_sums *objects;
    uint32_t first, count; /* of the labels that are taken */
} census;
typedef census measure_step, add_values_step;

SHARED_INLINE object_sums *sums_of(const census *s, uint32_t label) {
    return label - s->first < s->count ? s->objects + (label - s->first) : NULL;
}

SHARED_INLINE void measure_at(const census *s, int64_t z, int64_t y, int64_t stretch) {
    const uint32_t *line = s->labels + voxel_at(s->shape, z, y, 0);
    FOR_EACH_RUN (run, line, s->shape.columns, stretch) {
        object_sums *sums = sums_of(s, line[run.first]);
        if (!sums)
            continue;
        const int64_t length = run.end - run.first;
        const astra_range sides[] = {{z, z + 1}, {y, y + 1}, run};
        racing_add_wide(&sums->voxels, (wide_word)length);
        for (int axis = 0; axis < 3; ++axis) {
            racing_add_wide(&sums->places[axis],
                            (wide_word)(length * (sides[axis].first + sides[axis].end - 1) / 2));
            racing_raise(&sums->firsts[axis], ~(uint32_t)sides[axis].first);
            racing_raise(&sums->ends[axis], (uint32_t)sides[axis].end);
        }
        for (int64_t x = run.first; x < run.end && s->values.data; ++x) {
            uint32_t bits;
            memcpy(&bits, span_at(&s->values, z, y, x), sizeof bits);
            racing_raise(&sums->largest, bits & INT32_MAX);
        }
    }
}

SHARED_INLINE void add_values_at(const census *s, int64_t z, int64_t y, int64_t stretch) {
    const uint32_t *line = s->labels + voxel_at(s->shape, z, y, 0);
    FOR_EACH_RUN (run, line, s->shape.columns, stretch) {
        object_sums *sums = sums_of(s, line[run.first]);
        const double scale = sums ? scale_of_values(sums) : NAN;
        if (isnan(scale))
            continue;
        double sum = 0;
        for (int64_t x = run.first; x < run.end; ++x)
            sum += *span_at(&s->values, z, y, x);
        racing_add_rounded(&sums->values, sum * scale);
    }
}
