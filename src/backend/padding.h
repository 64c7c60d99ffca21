/* How a detector line is weighted and padded for FBP's filter, on every device. */
#pragma once

#include "base/math/quick.h"
#include "base/span.h"

/* A view's rays, in focal lengths: that of pixel (r, c) is  first + c per_column + r per_row. */
typedef struct cone_slant {
    float first[3], per_column[3], per_row[3];
} cone_slant;

typedef struct line_weights {
    const float *values;      /* [view][column] */
    int64_t columns;          /* the detector's, or 1 where a view's rays share a weight */
    const cone_slant *slants; /* for each view, or NULL; a value is divided by its ray's length */
} line_weights;

typedef struct weighted_line {
    const float *values, *weights;
    int columns, weight_step;
    float first[3], per_column[3];
    bool slanted;
} weighted_line;

SHARED_INLINE weighted_line weighted_line_of(const span *in, const line_weights *weights,
                                             int64_t row, int64_t view) {
    weighted_line line = {span_at(in, row, view, 0),
                          weights->values + view * weights->columns,
                          (int)in->columns,
                          weights->columns > 1,
                          {0},
                          {0},
                          weights->slants != NULL};
    for (int axis = 0; axis < 3 && line.slanted; ++axis) {
        const cone_slant *slant = &weights->slants[view];
        line.first[axis] = slant->first[axis] + (float)row * slant->per_row[axis];
        line.per_column[axis] = slant->per_column[axis];
    }
    return line;
}

SHARED_INLINE float weighted_value(const weighted_line *line, int column) {
    const float value = line->values[column] * line->weights[line->weight_step ? column : 0];
    if (!line->slanted)
        return value;
    float squared = 0;
    for (int axis = 0; axis < 3; ++axis) {
        const float part = line->first[axis] + (float)column * line->per_column[axis];
        squared += part * part;
    }
    return quick_over_root(value, squared);
}

/* The share of an end's value that is left `distance` elements past it. */
SHARED_INLINE float fade(int distance, int columns) {
    const float left = larger(1 - quick_divide((float)(2 * distance), (float)columns), 0);
    return left * left * (3 - 2 * left);
}

/* Element `index` of the circular line of `length`, which is at least twice the detector's.
 *
 * Each end's value fades to zero over half a detector. Where the line ends in air that is zero
 * padding, and exact. Where it does not, the filter meets no step to turn into a bright rim. */
SHARED_INLINE float padded_value(const weighted_line *line, int length, int index) {
    const int columns = line->columns;
    if (index < columns)
        return weighted_value(line, index);
    const int past_last = index - (columns - 1), before_first = length - index;
    const bool after = past_last <= before_first;
    const float share = fade(after ? past_last : before_first, columns);
    return share > 0 ? weighted_value(line, after ? columns - 1 : 0) * share : 0;
}

/* All the elements of that line, in loops that a CPU vectorises. */
static inline void padded_line_fill(weighted_line line, int length, float *__restrict to) {
    const int columns = line.columns, reach = (columns - 1) / 2;
    for (int c = 0; c < columns; ++c)
        to[c] = weighted_value(&line, c);
    const float first = to[0], last = to[columns - 1];
    memset(to + columns, 0, sizeof *to * (size_t)(length - columns));
    for (int distance = 1; distance <= reach; ++distance)
        to[columns - 1 + distance] = last * fade(distance, columns);
    for (int index = length - reach; index < length; ++index)
        to[index] = first * fade(length - index, columns);
}

/* Where a column from -length up to length - 1 lies on that circular line. */
SHARED_INLINE int64_t padded_index(int64_t column, int64_t length) {
    return column < 0 ? column + length : column;
}
