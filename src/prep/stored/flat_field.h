/* astra_correct, with what only a scan knows. */
#pragma once

#include "prep/correction/correction.h"

#include <astra_c/prep.h>

/* In rows. The widest gaps between the modules of counting detectors have 38. */
enum { TALLEST_GAP = 40 };

/* Whether its values add up along a ray, so that they take no logarithm. */
static inline bool kind_is_linear(astra_input_kind kind) {
    return kind == ASTRA_INPUT_ATTENUATION || kind == ASTRA_INPUT_SIGNAL;
}

typedef struct flat_field {
    astra_input_kind kind;
    astra_fields fields;
    const astra_array *mask; /* its zeros are filled in too, and count as no repair; or NULL */
    bool has_measured_flats; /* rather than one level, which shows no dead pixels */
    /* Gaps of up to this many rows are filled from above and below. With as many more rows on each
     * side, a row gets the same values in any sinogram. */
    int64_t reach;
} flat_field;

astra_status flat_field_correct(astra_array *sinogram, flat_field how, astra_repairs *repairs,
                                const astra_progress *progress, astra_error *error);

/* fields.c */

enum { GAP_BAND = 16 }; /* columns that share one of a scan_gaps' floors */

static inline int64_t gap_bands(const open_scan *scan) {
    return ceil_div(count_of(scan->acquisition.across.kept), GAP_BAND);
}

/* Puts NaN in a row of a flat where it is dead, beyond what that row can tell. `dark` may be NULL.
 */
void blank_blind_pixels(const open_scan *scan, const scan_gaps *gaps, int64_t stored_row,
                        float *flat, const float *dark);

/* The means of each set of flats, or of the darks, as [row][set][column]; NULL if none are used. */
astra_status read_field_means(const correction_chain *chain, scan_stack stack, row_choice rows,
                              float **means, astra_error *error);

/* eigenflats.c: by what share each flat differs from the mean of its set, as [row][flat][column].
 */
astra_status read_flat_deviations(const correction_chain *chain, row_choice rows,
                                  float **deviations, astra_error *error);
