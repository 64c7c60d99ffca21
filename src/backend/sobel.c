#include "backend/sobel.h"

/* The lines about one, by slice and then by line. */
typedef struct lines_around {
    const float *at[3][3];
} lines_around;

static inline __attribute__((always_inline)) float
magnitude(const lines_around *lines, bool per_slice, int64_t left, int64_t x, int64_t right) {
#define PATCH(z) sobel_patch_at(lines->at[z][0], lines->at[z][1], lines->at[z][2], left, x, right)
    return per_slice ? sobel_of_image(PATCH(1)) : sobel_of_volume(PATCH(0), PATCH(1), PATCH(2));
#undef PATCH
}

void sobel_stretch(const span *in, bool per_slice, int64_t slice, int64_t line, astra_range columns,
                   float *restrict out) {
    lines_around lines;
    for (int z = 0; z < 3; ++z)
        for (int y = 0; y < 3; ++y)
            lines.at[z][y] = span_at(in, clamped(slice + z - 1, in->slices),
                                     clamped(line + y - 1, in->lines), 0);
    const int64_t last = in->columns - 1, first = columns.first;
    const astra_range inner = overlap_of(columns, (astra_range){1, last});
    if (per_slice)
        for (int64_t x = inner.first; x < inner.end; ++x)
            out[x - first] = magnitude(&lines, true, x - 1, x, x + 1);
    else
        for (int64_t x = inner.first; x < inner.end; ++x)
            out[x - first] = magnitude(&lines, false, x - 1, x, x + 1);
    if (first == 0)
        out[0] = magnitude(&lines, per_slice, 0, 0, min64(1, last));
    if (columns.end > last)
        out[last - first] = magnitude(&lines, per_slice, max64(last - 1, 0), last, last);
}
