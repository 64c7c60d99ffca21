/* From raw frames to line integrals. These calls work on unpadded host memory, with the context's
 * CPU threads, and block. Sinograms are [row][view][column]. */
#ifndef ASTRA_C_PREP_H
#define ASTRA_C_PREP_H

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

typedef enum astra_input_kind {
    ASTRA_INPUT_AUTO = 0, /* only as a setting: decided from the file */
    ASTRA_INPUT_COUNTS,
    ASTRA_INPUT_TRANSMISSION,
    ASTRA_INPUT_ATTENUATION
} astra_input_kind;

typedef struct astra_repairs {
    int64_t dead_pixels; /* detector pixels whose flat is not above their dark */
    int64_t bad_samples; /* other values that are not finite, or not above the dark */
} astra_repairs;

/* Turns a sinogram into attenuation, in place: -log((counts - dark) / (flat - dark)).
 *
 * `flat` and `dark` are [row][column] means, read for counts only. Without a dark it is zero;
 * without a flat, white is the open beam at the brighter edge of each row. Dead pixels and bad
 * samples are interpolated along their row and added to `repairs`, so the result is finite. A line
 * with nothing to interpolate from becomes zeros. */
ASTRA_API astra_status astra_correct(astra_context *context, astra_input_kind kind,
                                     astra_shape shape, float *sinogram, const float *flat,
                                     const float *dark, astra_repairs *repairs, astra_error *error);

/* From the most trusted to the least. */
typedef enum astra_center_method {
    ASTRA_CENTER_MIRROR,   /* opposite views match about it */
    ASTRA_CENTER_VAGUE,    /* they match nearly as well more than a column away */
    ASTRA_CENTER_CENTROID, /* from centres of mass, which is right only with air on both sides */
    ASTRA_CENTER_ASSUMED   /* the middle of the detector */
} astra_center_method;

typedef struct astra_center {
    double column; /* to a hundredth */
    astra_center_method method;
} astra_center;

/* Finds the rotation axis of an attenuation sinogram, from all its rows together. The orbit's own
 * centre is only where the search of a fan or a cone starts, and its tilt and row shift are not
 * read. A cone's rows should be those nearest to the source's plane. */
ASTRA_API astra_status astra_find_center(const astra_orbit *orbit, const float *sinogram,
                                         astra_center *center, astra_error *error);

/* How much the rays of a fan or a cone differ from those that run the other way along the same
 * lines, against their size: near 0 for the right orbit, and NaN where there are no such pairs.
 * It is much smaller with the angles negated if the scan turned the other way. */
ASTRA_API astra_status astra_opposite_mismatch(const astra_orbit *orbit, const float *sinogram,
                                               double *mismatch, astra_error *error);

ASTRA_END_C
#endif
