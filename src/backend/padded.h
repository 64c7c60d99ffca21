/* The copy that kernels for coupled slices read: a volume as [plane][line][element], or a sinogram
 * as [view][column][row], with zeros all round it that stand for whatever lies outside. */
#pragma once

#include "base/span.h"
#include "geometry/view_rays.h"

enum { BORDER = 2, PADDED_ALIGNMENT = 16 }; /* planes and lines of zeros at each end */
/* The zeros before and after a line. One clamp of an index then stands for border mode, and a GPU's
 * lines begin where the L2 cache's sectors do. */
enum { GPU_LINE_GAP = 8, CPU_LINE_GAP = 64 };
/* The kernels for upright views are fastest on runs of this many slices or rows. */
enum { UPRIGHT_RUN = 256 };

typedef struct padded {
    float *data; /* element 0 of line 0 of plane 0 */
    int planes, lines, elements;
    int64_t plane_stride, line_stride;
} padded;

SHARED_INLINE float *padded_line(const padded *p, int plane, int line) {
    return p->data + plane * p->plane_stride + line * p->line_stride;
}

/* How an array that is already in that order lies in `memory`. `gap` zeros or more come before each
 * line and after it; those before the first are never written, so `memory` must start zeroed. */
static inline padded padded_layout(float *memory, int gap, astra_shape shape) {
    const int64_t line_stride = round_up(shape.columns + gap, PADDED_ALIGNMENT),
                  plane_stride = (shape.lines + BORDER + BORDER) * line_stride;
    const padded layout = {memory ? memory + gap + BORDER * (plane_stride + line_stride) : NULL,
                           (int)shape.slices,
                           (int)shape.lines,
                           (int)shape.columns,
                           plane_stride,
                           line_stride};
    return layout;
}

static inline int64_t padded_floats(int gap, astra_shape shape) {
    return min64(size_product(padded_layout(NULL, gap, shape).plane_stride,
                              shape.slices + BORDER + BORDER),
                 INT64_MAX - gap) +
           gap;
}

/* At least the bytes of padded_floats for an upright copy; and with `may_be_turned`, for one whose
 * planes are slices, or a GPU's in strips of eight lines. Unlike that count it grows smoothly, so
 * searches can bisect it. */
static inline double padded_most_bytes(int gap, astra_shape shape, bool may_be_turned) {
    const double slices = (double)shape.slices, lines = (double)shape.lines,
                 beside = gap + PADDED_ALIGNMENT, border = 2 * BORDER;
    const double columns = (double)shape.columns, strip = 8,
                 upright = (slices + beside) * (lines + border) * (columns + border),
                 turned = (slices + border) * (lines + beside) * (columns + border),
                 in_strips = slices * (lines * columns + strip * fmax(lines, columns)) + gap;
    return fmax(fmax(upright, may_be_turned * turned), (gap == GPU_LINE_GAP) * in_strips) *
           sizeof(float);
}

/* An upright copy serves both kinds of plane. */
SHARED_INLINE padded padded_as(padded rows, int kind) {
    const padded columns = {rows.data,     rows.lines,       rows.planes,
                            rows.elements, rows.line_stride, rows.plane_stride};
    return kind == PLANES_ARE_ROWS ? rows : columns;
}

/* A volume with its axes in the order of a kind of plane. A sinogram takes PLANES_ARE_ROWS. */
static inline span span_in_planes(span s, int kind) {
    const span rows = {s.data,        s.lines,         s.columns,     s.slices,
                       s.line_stride, s.column_stride, s.slice_stride};
    const span columns = {s.data,          s.columns,     s.lines,       s.slices,
                          s.column_stride, s.line_stride, s.slice_stride};
    return kind == PLANES_ARE_ROWS      ? rows
           : kind == PLANES_ARE_COLUMNS ? columns
                                        : span_transposed(s);
}

static inline astra_shape shape_in_planes(astra_shape shape, int kind) {
    const span whole = {NULL, shape.slices, shape.lines, shape.columns, 0, 0, 0};
    return span_shape(span_in_planes(whole, kind));
}
