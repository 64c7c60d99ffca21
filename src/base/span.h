/* Where an array's values lie in memory. */
#pragma once

#include "base/size.h"

#include <astra_c/array.h>

/* Strides count floats. A stride of 0 repeats an operand along that axis. An operand that is
 * absent has no data. */
typedef struct span {
    float *data;
    int64_t slices, lines, columns;
    int64_t slice_stride, line_stride, column_stride;
} span;

SHARED_INLINE float *span_at(const span *s, int64_t slice, int64_t line, int64_t column) {
    return s->data + slice * s->slice_stride + line * s->line_stride + column * s->column_stride;
}

/* A mask that is absent keeps everything. */
SHARED_INLINE bool is_kept(const span *mask, int64_t slice, int64_t line, int64_t column) {
    return !mask->data || *span_at(mask, slice, line, column) != 0;
}

/* The same from a later slice on; or still absent. */
static inline span span_from(span s, int64_t slice) {
    s.data = s.data ? span_at(&s, slice, 0, 0) : NULL;
    s.slices -= slice;
    return s;
}

SHARED_INLINE astra_shape span_shape(span s) {
    const astra_shape shape = {s.slices, s.lines, s.columns};
    return shape;
}

static inline double shape_values(astra_shape s) {
    return (double)s.slices * (double)s.lines * (double)s.columns;
}

/* The same memory with lines and columns exchanged. */
SHARED_INLINE span span_transposed(span s) {
    const span t = {s.data,         s.slices,        s.columns,    s.lines,
                    s.slice_stride, s.column_stride, s.line_stride};
    return t;
}

/* `count` rows, `step` apart. */
typedef struct row_choice {
    int64_t first, count, step;
} row_choice;

/* Lines of bytes, on the host or on a device. */
typedef struct pitched {
    void *data;
    int64_t line_pitch, slice_pitch;
} pitched;

static inline char *pitched_at(pitched p, int64_t slice, int64_t line) {
    return (char *)p.data + slice * p.slice_pitch + line * p.line_pitch;
}

static inline pitched span_pitched(span s) {
    const pitched p = {s.data, s.line_stride * (int64_t)sizeof(float),
                       s.slice_stride * (int64_t)sizeof(float)};
    return p;
}
