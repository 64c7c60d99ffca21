/* Values that a detector, or its software, has clipped. */
#include "pipeline/survey.h"

/* All ones in 8 bits or more, which may be shifted to the top of 16. */
static bool is_full_scale(float value) {
    const uint64_t whole = value >= 255 && value <= 0x1p32F ? (uint64_t)value : 0,
                   lowest_bit = whole & -whole;
    return whole > 0 && (float)whole == value &&
           (value == 0x1p32F || value == 0x1p31F || (whole & (whole + 1)) == 0 ||
            (whole + lowest_bit == 1 << 16 && lowest_bit <= 64));
}

/* Of the values in the upper half of the range that are not at its top: whether they zigzag, as
 * noise makes them, between neighbours that lie `stride` apart. */
static bool is_noisy(raw_rows raw, float top, int64_t stride) {
    enum { MOST_TRIED = 100000 };
    const int64_t count = raw.rows * raw.frames * raw.columns;
    int64_t tried = 0, turns = 0;
    for (int64_t i = stride; i < count - stride; i += count / MOST_TRIED | 1) {
        const float before = raw.values[i - stride], own = raw.values[i],
                    after = raw.values[i + stride];
        if (!(own > top / 2 && fmaxf(fmaxf(before, after), own) < top))
            continue;
        ++tried;
        turns += (own - before) * (own - after) > 4;
    }
    return tried >= 20 && 3 * turns > tried;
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

/* At any other level, clipping shows as many equal values at the top of noisy ones. A computed
 * scan's air is as flat, but has no noise below it. */
static bool is_clipped(scan_stack stack, raw_rows raw, float top) {
    return is_noisy(raw, top, 1) && (stack == STACK_FLATS || is_noisy(raw, top, raw.columns)) &&
           spans_columns(raw, top);
}

void check_saturation(const scan *from, scan_stack stack, raw_rows raw) {
    const int64_t count = raw.rows * raw.frames * raw.columns;
    float top = 0;
    int64_t at_top = 0;
#pragma omp parallel for num_threads(from->io_threads) reduction(max : top)
    for (int64_t i = 0; i < count; ++i)
        top = raw.values[i] > top && isfinite(raw.values[i]) ? raw.values[i] : top;
#pragma omp parallel for num_threads(from->io_threads) reduction(+ : at_top)
    for (int64_t i = 0; i < count; ++i)
        at_top += raw.values[i] == top;
    if (at_top > 3 && at_top > count / 1000 &&
        (is_full_scale(top) ||
         (at_top > max64(count / 100, 4 * raw.frames) && is_clipped(stack, raw, top))))
        WARN(from->observer,
             "the %s are saturated: %.3g%% of the values read are at %.0f, which skews the "
             "attenuation there; take them again with a shorter exposure, or crop with --columns",
             stack == STACK_VIEWS ? "views" : "flats", 100 * (double)at_top / (double)count, top);
}
