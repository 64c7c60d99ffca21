/* Values that a detector, or its software, has clipped. */
#include "calibrate/check.h"

/* All ones in 8 bits or more, which may be shifted to the top of 16. */
static bool is_full_scale(float value) {
    const uint64_t whole = value >= 255 && value <= 0x1p32F ? (uint64_t)value : 0,
                   lowest_bit = whole & -whole;
    return whole > 0 && (float)whole == value &&
           (value == 0x1p32F || value == 0x1p31F || (whole & (whole + 1)) == 0 ||
            (whole + lowest_bit == 1 << 16 && lowest_bit <= 64));
}

/* Whether the values in the upper half of the range, but not at its top, are noisy: their second
 * differences, over neighbours `stride` apart, change sign. White noise does so three times in
 * four. */
static bool is_noisy(raw_rows raw, float top, int64_t stride) {
    enum { MOST_TRIED = 100000, MOST_BY_ROUNDING = 4 };
    const int64_t count = raw.rows * raw.frames * raw.columns;
    int64_t tried = 0, turns = 0;
    for (int64_t i = 0; i < count - 3 * stride; i += count / MOST_TRIED | 1) {
        const float a = raw.values[i], b = raw.values[i + stride], c = raw.values[i + 2 * stride],
                    d = raw.values[i + 3 * stride];
        if (!(b > top / 2 && fmaxf(fmaxf(a, b), fmaxf(c, d)) < top))
            continue;
        ++tried;
        turns += (a - 2 * b + c) * (b - 2 * c + d) < -MOST_BY_ROUNDING;
    }
    return tried >= 20 && 2 * turns > tried;
}

static bool spans_columns(raw_rows raw, float top) {
    int64_t seen = 0;
    for (int64_t c = 0; c < raw.columns && seen < 3; ++c)
        for (int64_t line = 0; line < raw.rows * raw.frames; ++line)
            if (raw.values[line * raw.columns + c] == top) {
                ++seen;
                break;
            }
    return seen == 3;
}

/* Counts the values that equal the highest one below `top`. */
static int64_t count_runners_up(raw_rows raw, float top) {
    float next = -INFINITY;
    int64_t count = 0;
    for (int64_t i = 0; i < raw.rows * raw.frames * raw.columns; ++i)
        if (raw.values[i] < top && raw.values[i] >= next) {
            count = raw.values[i] > next ? 1 : count + 1;
            next = raw.values[i];
        }
    return count;
}

/* At any other level, clipping shows as a pile of equal values at the top of noisy ones. A computed
 * scan's air is as flat, but has no noise below it. */
static bool is_clipped(scan_stack stack, raw_rows raw, float top, int64_t at_top) {
    return at_top > 4 * count_runners_up(raw, top) && is_noisy(raw, top, 1) &&
           (stack == STACK_FLATS || is_noisy(raw, top, raw.columns)) && spans_columns(raw, top);
}

void check_saturation(const open_scan *scan, scan_stack stack, raw_rows raw) {
    const int64_t count = raw.rows * raw.frames * raw.columns;
    float top = 0;
    int64_t at_top = 0;
#pragma omp parallel for num_threads(scan->request->threads) reduction(max : top)
    for (int64_t i = 0; i < count; ++i)
        top = raw.values[i] > top && isfinite(raw.values[i]) ? raw.values[i] : top;
#pragma omp parallel for num_threads(scan->request->threads) reduction(+ : at_top)
    for (int64_t i = 0; i < count; ++i)
        at_top += raw.values[i] == top;
    if (at_top > 3 && at_top > count / 1000 &&
        (is_full_scale(top) ||
         (at_top > max64(count / 100, 4 * raw.frames) && is_clipped(stack, raw, top, at_top))))
        WARN(scan->observer,
             "the %s are saturated: %.3g%% of the values read are at %.0f, which skews the "
             "attenuation there; take them again with a shorter exposure, or crop with --columns",
             stack == STACK_VIEWS ? "views" : "flats", 100 * (double)at_top / (double)count, top);
}
