/* How a detector line is padded for FBP's filter, on every device. */
#ifndef BACKEND_PADDING_H
#define BACKEND_PADDING_H

#include "base/size.h"

/* Element `index` of the circular line of `length`, which is at least twice `columns`.
 *
 * Each end's value fades to zero over half a detector. Where the line ends in air that is zero
 * padding, and exact. Where it does not, the filter meets no step to turn into a bright rim. */
SHARED_INLINE float padded_value(const float *line, int columns, int length, int index) {
    if (index < columns)
        return line[index];
    const int past_last = index - (columns - 1), before_first = length - index;
    const bool after = past_last <= before_first;
    const float left = 1 - (float)(2 * (after ? past_last : before_first)) / (float)columns;
    return left > 0 ? line[after ? columns - 1 : 0] * left * left * (3 - 2 * left) : 0;
}

/* Where a column from -length up to length - 1 lies on that circular line. */
SHARED_INLINE int64_t padded_index(int64_t column, int64_t length) {
    return column < 0 ? column + length : column;
}

#endif
