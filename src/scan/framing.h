/* How one axis of the stored frames becomes that of the frames we work on: it is cropped, binned,
 * flipped and padded, in that order. A bin that is not full is dropped. */
#pragma once

#include "io/frames/frames.h"

typedef struct framing {
    int64_t stored;
    astra_range kept;
    int64_t bin;
    bool is_flipped;
    int64_t before, after; /* the padding */
    int64_t flare[2];      /* those of it that a curved detector fills once it is made flat */
} framing;

static inline framing framing_plain(int64_t stored) {
    return (framing){stored, {0, stored}, 1};
}

static inline framing framing_unpadded(framing f) {
    return (framing){f.stored, f.kept, f.bin, f.is_flipped};
}

static inline framing framing_unbinned(framing f) {
    return (framing){f.stored, f.kept, 1, f.is_flipped};
}

static inline int64_t framing_measured(framing f) {
    return count_of(f.kept) / f.bin;
}

static inline double stored_position(framing f, double working) {
    const double measured = working - (double)f.before,
                 bin = f.is_flipped ? (double)(framing_measured(f) - 1) - measured : measured;
    return (double)f.kept.first + (bin + 0.5) * (double)f.bin - 0.5;
}

static inline double working_position(framing f, double stored) {
    const double bin = (stored + 0.5 - (double)f.kept.first) / (double)f.bin - 0.5;
    return (double)f.before + (f.is_flipped ? (double)(framing_measured(f) - 1) - bin : bin);
}

/* The stored pixels of some that are not padding. Those a step apart must be unbinned. */
static inline row_choice stored_choice(framing f, row_choice working) {
    const int64_t last = working.first + (working.count - 1) * working.step,
                  bin = f.is_flipped ? framing_measured(f) - 1 - last : working.first;
    return (row_choice){f.kept.first + bin * f.bin, working.count * f.bin, working.step};
}
