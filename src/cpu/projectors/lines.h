/* The passes along z that the kernels for upright views are made of. A blend adds two lines of the
 * input to a run of outputs, as geometry/rays/sheet.h describes, and a spread is its transpose.
 * Steps too wide for lanes.h, and processors without it, take the scalar loops.
 *
 * Runs are aligned to a cache line, have room for a whole number of them, and hold at most
 * TILE_RUN outputs. */
#pragma once

#include "cpu/projectors/projector.h"

#ifdef __AVX2__
#include "cpu/projectors/lanes.h"
#endif

/* Passes are planned many at once, in SIMD lanes: one by one, planning would take a third as long
 * as the pass. */
typedef struct passes {
    int line[TILE_SIDE];
    int first[TILE_SIDE], end[TILE_SIDE]; /* the outputs that it changes */
    float left[TILE_SIDE], right[TILE_SIDE], slices_per_row[TILE_SIDE];
    double start[TILE_SIDE], step[TILE_SIDE]; /* output i reads at  start + i step */
} passes;

/* Keeps the outputs, of `count`, whose position is less than `reach` off a line of `length`. */
static inline void plan_pass(passes *all, int i, blend how, track at, double per_step, double reach,
                             int length, int count) {
    const double a = (-reach - at.start) * per_step, b = (length - 1 + reach - at.start) * per_step;
    const double low = a < b ? a : b, high = a < b ? b : a;
    all->first[i] = (int)(low < 0 ? 0 : (low < count ? low + 1 : count));
    all->end[i] = (int)(high <= 0 ? 0 : (high < count ? high + 1 : count));
    all->line[i] = how.line;
    all->left[i] = how.left;
    all->right[i] = how.right;
    all->slices_per_row[i] = (float)fabs(how.step);
    all->start[i] = at.start;
    all->step[i] = at.per_plane;
}

static inline void plan_blend(passes *all, int i, blend how, const run_tile *t, int elements) {
    const track at = {how.start + t->first_slice * how.step, how.step};
    plan_pass(all, i, how, at, 1 / how.step, 1, elements, t->slices);
}

static inline void plan_spread(passes *all, int i, blend how, const run_tile *t, int rows) {
    const double rows_per_slice = 1 / how.step;
    const track at = {(t->first_slice - how.start) * rows_per_slice, rows_per_slice};
    plan_pass(all, i, how, at, how.step, fabs(rows_per_slice), rows, t->slices);
}

/* One pass out of a set that was planned together. */
typedef struct pass {
    int_range outputs;
    float left, right, slices_per_row;
    track at;
} pass;

static inline pass pass_of(const passes *all, int i) {
    return (pass){{all->first[i], all->end[i]},
                  all->left[i],
                  all->right[i],
                  all->slices_per_row[i],
                  {all->start[i], all->step[i]}};
}

static inline void blend_scalars(float *out, const float *a, const float *b, pass p) {
    for (int i = p.outputs.first; i < p.outputs.end; ++i) {
        const double position = track_at(p.at, i);
        const int below = (int)(position + 2) - 2;
        const float low = p.left * a[below] + p.right * b[below],
                    high = p.left * a[below + 1] + p.right * b[below + 1];
        out[i] += low + (float)(position - below) * (high - low);
    }
}

static inline void spread_scalars(float *left, float *right, const float *rays, int rows, pass p) {
    const double reach = fabs(p.at.per_plane);
    for (int i = p.outputs.first; i < p.outputs.end; ++i) {
        const double position = track_at(p.at, i);
        float sum = 0;
        for (int row = position > reach ? (int)(position - reach) + 1 : 0;
             row < position + reach && row < rows; ++row) {
            const float weight = 1 - fabsf((float)(row - position)) * p.slices_per_row;
            sum += (weight > 0 ? weight : 0) * rays[row];
        }
        left[i] += p.left * sum;
        right[i] += p.right * sum;
    }
}

#ifdef __AVX2__
INLINE void add_interpolated(float *out, int_range outputs, const float *line, cursor c,
                             const float *ahead, bool wide) {
    for (int i = outputs.first; i < outputs.end; i += LANES) {
        const spots at = cursor_next(&c);
        __builtin_prefetch(ahead + at.window);
        const floats low = pick(line + at.window, at.index, wide),
                     high = pick(line + at.window + 1, at.index, wide);
        *(floats *)(out + i) += low + (at.past - 1) * (high - low);
    }
}

/* Mixing the two lines first halves the permutations. */
INLINE void blend_vectors(float *out, const float *a, const float *b, const float *ahead, pass p) {
    float mixed[WIDEST_STEP * TILE_RUN + 6 * LANES] __attribute__((aligned(64)));
    p.outputs.first &= -LANES;
    cursor c = cursor_at(track_at(p.at, p.outputs.first), p.at.per_plane);
    const int64_t last = c.lowest + c.stride * ((p.outputs.end - 1 - p.outputs.first) / LANES);
    const int64_t from = min64(c.lowest, last) >> 32 & -LANES,
                  to = (max64(c.lowest, last) >> 32) + LANES + LANES;
#pragma GCC unroll 2
    for (int64_t e = from; e <= to; e += LANES)
        *(floats *)(mixed + (e - from)) = p.left * load(a + e) + p.right * load(b + e);
    c.lowest -= from * ((int64_t)1 << 32);
    if (fabs(p.at.per_plane) <= 1)
        add_interpolated(out, p.outputs, mixed, c, ahead + from, false);
    else
        add_interpolated(out, p.outputs, mixed, c, ahead + from, true);
}

/* The hat reaches 1 / slope rows each way. Two taps are the rows on either side of its top. More
 * are counted from its foot, so that the first lies before the top, and the last after it. */
INLINE floats weigh_rows(const float *rays, spots at, float slope, const int taps) {
    const float *window = rays + at.window;
    if (taps == 2)
        return at_least_zero((1 + slope) - at.past * slope) * pick(window, at.index, false) +
               at_least_zero(at.past * slope + (1 - 2 * slope)) * pick(window + 1, at.index, false);
    floats sum = (2 * slope - at.past * slope) * pick(window, at.index, true);
    for (int tap = 1; tap < taps - 1; ++tap) {
        const floats weight = 1 - magnitude(((float)(tap + 2) * slope - 1) - at.past * slope);
        sum += weight * pick(window + tap, at.index, true);
    }
    return sum + at_least_zero(at.past * slope + (2 - (float)(taps + 1) * slope)) *
                     pick(window + taps - 1, at.index, true);
}

INLINE void spread_taps(float *left, float *right, const float *rays, const float *ahead, pass p,
                        const int taps) {
    const double lead = taps > 2 ? 1 - fabs(p.at.per_plane) : 0;
    p.outputs.first &= -LANES;
    cursor c = cursor_at(track_at(p.at, p.outputs.first) + lead, p.at.per_plane);
    for (int i = p.outputs.first; i < p.outputs.end; i += LANES) {
        const spots at = cursor_next(&c);
        __builtin_prefetch(ahead + at.window);
        const floats sum = weigh_rows(rays, at, p.slices_per_row, taps);
        *(floats *)(left + i) += p.left * sum;
        *(floats *)(right + i) += p.right * sum;
    }
}
#endif

/* Adds pass `i`, from `plane` of the input. Meanwhile it fetches the line that pass i + 1 lacks. */
static inline void add_blend(float *out, const padded *in, int plane, const passes *all, int i) {
    const pass p = pass_of(all, i);
    const int line = all->line[i];
    if (line < -1 || line >= in->lines || p.outputs.first >= p.outputs.end)
        return;
    const float *a = padded_line(in, plane, line), *b = a + in->line_stride;
#ifdef __AVX2__
    if (fabs(p.at.per_plane) <= WIDEST_STEP) {
        const bool rising = all->line[0] < all->line[TILE_SIDE - 1];
        blend_vectors(out, a, b, rising ? b + in->line_stride : a - in->line_stride, p);
        return;
    }
#endif
    blend_scalars(out, a, b, p);
}

/* Adds to two lines of voxels what the rays of one detector column would have read from them. */
static inline void add_spread(float *left, float *right, const padded *in, int view, int column,
                              pass p) {
    if (p.outputs.first >= p.outputs.end)
        return;
    const float *rays = padded_line(in, view, column);
#ifdef __AVX2__
    const double rows_per_slice = fabs(p.at.per_plane);
    const float *ahead = rays + in->line_stride;
    if (rows_per_slice <= 1)
        spread_taps(left, right, rays, ahead, p, 2);
    else if (rows_per_slice <= 1.5)
        spread_taps(left, right, rays, ahead, p, 3);
    else if (rows_per_slice <= WIDEST_STEP)
        spread_taps(left, right, rays, ahead, p, 4);
    else
#endif
        spread_scalars(left, right, rays, in->elements, p);
}
