/* Both kernels read a line at evenly spaced positions. While those are at most two elements apart,
 * all that a vector of outputs needs lies in one or two vectors of the input, so a plain load and a
 * permutation do the work of a gather, at several times its speed. The bound is the rate of those
 * permutations. Wider spacings, and processors without them, take the scalar loops. */
#include "cpu/lines.h"

static inline float hat(float distance) {
    const float weight = 1 - fabsf(distance);
    return weight > 0 ? weight : 0;
}

/* The outputs, of `count`, whose position is less than `reach` off a line of `length`. */
static inline int_range outputs_met(track at, double per_step, double reach, int length,
                                    int count) {
    const double a = (-reach - at.start) * per_step, b = (length - 1 + reach - at.start) * per_step;
    const double low = a < b ? a : b, high = a < b ? b : a;
    return (int_range){low < 0 ? 0 : (low < count ? (int)low + 1 : count),
                       high <= 0 ? 0 : (high < count ? (int)high + 1 : count)};
}

static void blend_scalars(float *out, int_range outputs, const float *a, const float *b,
                          const blend *how, track at) {
    for (int i = outputs.first; i < outputs.end; ++i) {
        const double position = track_at(at, i);
        const int below = (int)(position + 2) - 2;
        const float low = how->left * a[below] + how->right * b[below],
                    high = how->left * a[below + 1] + how->right * b[below + 1];
        out[i] += low + (float)(position - below) * (high - low);
    }
}

static void spread_scalars(float *left, float *right, int_range outputs, const float *rays,
                           int rows, const blend *how, track at) {
    const double reach = fabs(at.per_plane);
    for (int i = outputs.first; i < outputs.end; ++i) {
        const double position = track_at(at, i);
        float sum = 0;
        for (int row = position > reach ? (int)(position - reach) + 1 : 0;
             row < position + reach && row < rows; ++row)
            sum += hat((float)((row - position) * how->step)) * rays[row];
        left[i] += how->left * sum;
        right[i] += how->right * sum;
    }
}

#ifdef __AVX2__
#include <immintrin.h>

#ifdef __AVX512F__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
enum { WIDEST_STEP = 2, FRACTION_BITS = 24, ONE = 1 << FRACTION_BITS };

typedef float floats __attribute__((vector_size(LANES * sizeof(float)), may_alias));
typedef float loose_floats
    __attribute__((vector_size(LANES * sizeof(float)), may_alias, aligned(4)));
typedef int ints __attribute__((vector_size(LANES * sizeof(int))));

#define INLINE static inline __attribute__((always_inline))

INLINE floats load(const float *from) {
    return *(const loose_floats *)from;
}

/* window[index] in each lane. Indices are below LANES, or if `wide` below twice that. */
INLINE floats pick(const float *window, ints index, bool wide) {
#ifdef __AVX512F__
    return wide ? _mm512_permutex2var_ps(load(window), (__m512i)index, load(window + LANES))
                : _mm512_permutexvar_ps((__m512i)index, load(window));
#else
    const floats near = _mm256_permutevar8x32_ps(load(window), (__m256i)index);
    return wide ? _mm256_blendv_ps(near,
                                   _mm256_permutevar8x32_ps(load(window + LANES), (__m256i)index),
                                   (floats)(index >= LANES))
                : near;
#endif
}

INLINE floats at_least_zero(floats x) {
#ifdef __AVX512F__
    return _mm512_max_ps(x, _mm512_setzero_ps());
#else
    return _mm256_max_ps(x, _mm256_setzero_ps());
#endif
}

/* Goes along the positions a vector at a time, in fixed point. */
typedef struct cursor {
    int64_t lowest, step; /* of the vector's positions */
    ints fraction;        /* of the lowest, in every lane */
    ints lanes;           /* how far past the lowest each is */
} cursor;

INLINE cursor cursor_at(track at, int output) {
    const int lowest_lane = at.per_plane < 0 ? LANES - 1 : 0;
    const int step = (int)(at.per_plane * ONE);
    cursor c = {.lowest = (int64_t)(track_at(at, output + lowest_lane) * ONE),
                .step = (int64_t)rint(at.per_plane * ONE * LANES)};
    for (int lane = 0; lane < LANES; ++lane)
        c.lanes[lane] = lane;
    c.lanes = (c.lanes - lowest_lane) * step;
    c.fraction += (int)(c.lowest & (ONE - 1));
    return c;
}

/* A vector's positions are  window + index + fraction / ONE. */
typedef struct spots {
    int64_t window;
    ints index;
    floats fraction;
} spots;

INLINE spots cursor_next(cursor *c) {
    const ints within = c->fraction + c->lanes;
    const spots now = {c->lowest >> FRACTION_BITS, within >> FRACTION_BITS,
                       __builtin_convertvector(within & (ONE - 1), floats)};
    c->lowest += c->step;
    c->fraction = (c->fraction + (int)c->step) & (ONE - 1);
    return now;
}

INLINE void add_interpolated(float *out, int_range outputs, const float *line, cursor c,
                             bool wide) {
    for (int i = outputs.first; i < outputs.end; i += LANES) {
        const spots at = cursor_next(&c);
        const floats low = pick(line + at.window, at.index, wide),
                     high = pick(line + at.window + 1, at.index, wide);
        *(floats *)(out + i) += low + at.fraction * (1.0F / ONE) * (high - low);
    }
}

/* Mixing the two lines first halves the permutations. */
INLINE void blend_vectors(float *out, int_range outputs, const float *a, const float *b,
                          const blend *how, track at) {
    float mixed[WIDEST_STEP * 512 + 6 * LANES] __attribute__((aligned(64)));
    outputs.first &= -LANES;
    cursor c = cursor_at(at, outputs.first);
    const int64_t last = c.lowest + c.step * ((outputs.end - 1 - outputs.first) / LANES);
    const int64_t from = min64(c.lowest, last) >> FRACTION_BITS & -LANES,
                  to = (max64(c.lowest, last) >> FRACTION_BITS) + LANES + LANES;
    const float left = how->left, right = how->right;
#pragma GCC unroll 2
    for (int64_t e = from; e <= to; e += LANES)
        *(floats *)(mixed + (e - from)) = left * load(a + e) + right * load(b + e);
    c.lowest -= from * ONE;
    if (fabs(at.per_plane) <= 1)
        add_interpolated(out, outputs, mixed, c, false);
    else
        add_interpolated(out, outputs, mixed, c, true);
}

INLINE floats magnitude(floats x) {
    return (floats)((ints)x & INT32_MAX);
}

/* The hat reaches 1 / sharpness rows each way. Two taps are the rows on either side of its top.
 * More are counted from its foot, so that the first lies before the top, and the last after it. */
INLINE floats weigh_rows(const float *rays, spots at, float sharpness, const int taps) {
    const floats moved = at.fraction * (sharpness / ONE);
    const float *window = rays + at.window;
    if (taps == 2)
        return at_least_zero(1 - moved) * pick(window, at.index, false) +
               at_least_zero(moved + (1 - sharpness)) * pick(window + 1, at.index, false);
    floats sum = (sharpness - moved) * pick(window, at.index, true);
    for (int tap = 1; tap < taps - 1; ++tap) {
        const floats weight = 1 - magnitude(((float)(tap + 1) * sharpness - 1) - moved);
        sum += weight * pick(window + tap, at.index, true);
    }
    return sum + at_least_zero(moved + (2 - (float)taps * sharpness)) *
                     pick(window + taps - 1, at.index, true);
}

INLINE void spread_taps(float *left, float *right, int_range outputs, const float *rays,
                        const blend *how, track at, const int taps) {
    const float sharpness = (float)fabs(how->step), to_left = how->left, to_right = how->right;
    if (taps > 2)
        at.start += 1 - fabs(at.per_plane);
    cursor c = cursor_at(at, outputs.first);
    for (int i = outputs.first; i < outputs.end; i += LANES) {
        const floats sum = weigh_rows(rays, cursor_next(&c), sharpness, taps);
        *(floats *)(left + i) += to_left * sum;
        *(floats *)(right + i) += to_right * sum;
    }
}

INLINE void spread_vectors(float *left, float *right, int_range outputs, const float *rays,
                           const blend *how, track at) {
    outputs.first &= -LANES;
    if (fabs(at.per_plane) <= 1)
        spread_taps(left, right, outputs, rays, how, at, 2);
    else if (fabs(at.per_plane) <= 1.5)
        spread_taps(left, right, outputs, rays, how, at, 3);
    else
        spread_taps(left, right, outputs, rays, how, at, 4);
}
#endif

static inline void add_blend(float *out, int first, int count, const padded *in, int plane,
                             const blend *how) {
    const track at = {how->start + first * how->step, how->step};
    const int_range outputs = outputs_met(at, 1 / how->step, 1, in->elements, count);
    if (how->line < -1 || how->line >= in->lines || outputs.first >= outputs.end)
        return;
    const float *a = padded_line(in, plane, how->line), *b = a + in->line_stride;
#ifdef __AVX2__
    if (fabs(at.per_plane) <= WIDEST_STEP) {
        blend_vectors(out, outputs, a, b, how, at);
        return;
    }
#endif
    blend_scalars(out, outputs, a, b, how, at);
}

static void add_blends(float *out, int first, int count, const padded *in, int_range planes,
                       const blend *how) {
    for (int plane = planes.first; plane < planes.end; ++plane)
        add_blend(out, first, count, in, plane, &how[plane - planes.first]);
}

static void add_spread(float *left, float *right, int first, int count, const float *rays, int rows,
                       const blend *how) {
    const double rows_per_slice = 1 / how->step;
    const track at = {(first - how->start) * rows_per_slice, rows_per_slice};
    const int_range outputs = outputs_met(at, how->step, fabs(rows_per_slice), rows, count);
    if (outputs.first >= outputs.end)
        return;
#ifdef __AVX2__
    if (fabs(at.per_plane) <= WIDEST_STEP) {
        spread_vectors(left, right, outputs, rays, how, at);
        return;
    }
#endif
    spread_scalars(left, right, outputs, rays, rows, how, at);
}

const line_kernels LINES = {add_blends, add_spread};
