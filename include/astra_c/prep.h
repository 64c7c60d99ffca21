/* From raw frames to clean line integrals, on any device. The calls are listed in the order that
 * suits them, and all but the first take attenuation. They block. docs/corrections.md has the
 * methods. Only astra_reframe, astra_retrieve_phase and astra_correct's repair of a wide gap let
 * one detector row change another.
 * They report no fraction between 0 and 1, and a cancel leaves the output partly corrected. */
#ifndef ASTRA_C_PREP_H
#define ASTRA_C_PREP_H

#include <astra_c/array.h>
#include <astra_c/option.h>

ASTRA_BEGIN_C

typedef enum astra_input_kind {
    ASTRA_INPUT_AUTO = 0, /* only as a setting: decided from the file */
    ASTRA_INPUT_COUNTS,
    ASTRA_INPUT_TRANSMISSION,
    ASTRA_INPUT_ATTENUATION,
    ASTRA_INPUT_SIGNAL /* linear in the sample, on a pedestal, as in dark-field electron images */
} astra_input_kind;

/* Mean flats and the mean dark, in host memory. Each pointer may be NULL. */
typedef struct astra_fields {
    const float *flats; /* [row][set][column]; without them, white is each row's brighter edge */
    int64_t flat_sets;
    /* For each view, where it lies among the sets: 1.25 is a quarter of the way from the second to
     * the third. Without them, the sets are spread evenly from the first view to the last. */
    const double *places;
    const float *dark; /* [row][column]; zero without it */
    int64_t reserved[4];
} astra_fields;

typedef struct astra_repairs {
    int64_t dead_pixels;     /* detector pixels whose flat shows next to no beam */
    int64_t bad_samples;     /* other values that are not finite, or cannot be a count */
    int64_t starved_samples; /* rays that counted nothing behind something dense */
    int64_t reserved[3];
} astra_repairs;

/* Turns a sinogram into attenuation: -log((counts - dark) / (flat - dark)). `fields` may be NULL,
 * and is read for counts only. A signal keeps its pedestal. Dead pixels and bad samples are
 * interpolated from the nearest rows or columns, starved samples get one count, and all are added
 * to `repairs`, so the result is finite. A line with nothing to go on becomes zeros. */
ASTRA_API astra_status astra_correct(astra_array *sinogram, astra_input_kind kind,
                                     const astra_fields *fields, astra_repairs *repairs,
                                     const astra_progress *progress, astra_error *error);

/* Replaces values that are brighter, by the share `threshold`, than their neighbours in their row
 * and in the views before and after. */
ASTRA_API astra_status astra_remove_zingers(astra_array *sinogram, double threshold,
                                            const astra_progress *progress, astra_error *error);

/* Subtracts from each line its mean over the columns that see only air. One range may be empty. */
ASTRA_API astra_status astra_remove_drift(astra_array *sinogram, astra_range air,
                                          astra_range more_air, const astra_progress *progress,
                                          astra_error *error);

typedef enum astra_rings {
    ASTRA_RINGS_OFF = 0,
    ASTRA_RINGS_AUTO, /* the next two, and a fit of every column's offset that spares edges */
    ASTRA_RINGS_DEAD, /* interpolates columns that do not follow the sample */
    ASTRA_RINGS_WIDE, /* and levels bands with sharp sides */
    ASTRA_RINGS_SORT /* and takes the median across columns, of each one's values in sorted order */
} astra_rings;

enum { ASTRA_WIDEST_RING_WINDOW = 63 };

/* `window` is the median's odd number of columns, for ASTRA_RINGS_SORT. */
ASTRA_API astra_status astra_remove_rings(astra_array *sinogram, astra_rings method, int window,
                                          const astra_progress *progress, astra_error *error);

/* All zero copies the first rows, views and columns. */
typedef struct astra_reframing {
    int64_t first_row, first_column;
    int64_t row_bin, column_bin; /* 0 is 1 */
    bool bins_intensity;         /* averages exp(-p), as a larger pixel would, rather than p */
    bool flip_rows, flip_columns;
    const int64_t *views; /* for each view of the output, the input's; or NULL */
    /* For each view of the output, how far its content has drifted along the input's columns and
     * then its rows; or NULL. It is moved back by cubic interpolation, and the edges repeat. */
    const double *shifts;
    int64_t reserved[4];
} astra_reframing;

/* Crops, picks, shifts, bins and then flips `in` into all of `out`. They must not overlap. */
ASTRA_API astra_status astra_reframe(const astra_array *in, astra_array *out,
                                     const astra_reframing *how, const astra_progress *progress,
                                     astra_error *error);

/* A plane wave. For a cone, divide both lengths by the magnification. */
typedef struct astra_propagation {
    double delta_over_beta;
    double energy;                              /* keV */
    double distance, pixel_width, pixel_height; /* mm */
    int64_t reserved[4];
} astra_propagation;

/* How many rows on each side of a row reach it, to 1e-4. */
ASTRA_API int64_t astra_phase_margin(const astra_propagation *beam);

/* Paganin's phase retrieval of each view. The result is the attenuation that the sample would show
 * without propagation. On CUDA this loads cuFFT. */
ASTRA_API astra_status astra_retrieve_phase(astra_array *sinogram, const astra_propagation *beam,
                                            const astra_progress *progress, astra_error *error);

/* p becomes factors[0] p + factors[1] p^2 + ..., with up to ASTRA_MOST_NUMBERS terms. */
ASTRA_API astra_status astra_correct_hardening(astra_array *sinogram, const double *factors,
                                               int count, const astra_progress *progress,
                                               astra_error *error);

/* Fills the columns on both sides of `measured` as if the sample were a cylinder of `radius`
 * columns about the column `center`. */
ASTRA_API astra_status astra_extend_views(astra_array *sinogram, astra_range measured,
                                          double center, double radius,
                                          const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
