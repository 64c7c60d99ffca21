/* Sobel's gradient, written once for every device and for a sweep's scores. */
#pragma once

#include "backend/order.h"
#include "base/span.h"

/* What the 3 x 3 voxels of one slice add to each part of the gradient. */
typedef struct sobel_patch {
    float along_x, along_y, level;
} sobel_patch;

SHARED_INLINE float one_two_one(float first, float middle, float last) {
    return first + last + 2 * middle;
}

SHARED_INLINE sobel_patch sobel_patch_at(const float *above, const float *own, const float *below,
                                         int64_t left, int64_t x, int64_t right) {
    const sobel_patch patch = {
        one_two_one(above[right] - above[left], own[right] - own[left], below[right] - below[left]),
        one_two_one(below[left] - above[left], below[x] - above[x], below[right] - above[right]),
        one_two_one(one_two_one(above[left], own[left], below[left]),
                    one_two_one(above[x], own[x], below[x]),
                    one_two_one(above[right], own[right], below[right]))};
    return patch;
}

SHARED_INLINE float sobel_of_image(sobel_patch own) {
    return sqrtf(own.along_x * own.along_x + own.along_y * own.along_y);
}

SHARED_INLINE float sobel_of_volume(sobel_patch before, sobel_patch own, sobel_patch after) {
    const float x = one_two_one(before.along_x, own.along_x, after.along_x),
                y = one_two_one(before.along_y, own.along_y, after.along_y),
                z = after.level - before.level;
    return sqrtf(x * x + y * y + z * z);
}

/* sobel.c. On the host: the magnitudes at some columns of one line, from out[0] on. */
void sobel_stretch(const span *in, bool per_slice, int64_t slice, int64_t line, astra_range columns,
                   float *out);
