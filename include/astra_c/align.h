/* Checks a scan against a small trial volume, and fits its geometry by projection matching.
 * docs/alignment.md says what is fitted, and its limits. */
#ifndef ASTRA_C_ALIGN_H
#define ASTRA_C_ALIGN_H

#include <astra_c/geometry.h>

ASTRA_BEGIN_C

typedef enum astra_align {
    ASTRA_ALIGN_AUTO = 0, /* as much of the two below as the misfit calls for */
    ASTRA_ALIGN_OFF,      /* only measures the misfit */
    ASTRA_ALIGN_AXIS,     /* what all views share */
    ASTRA_ALIGN_VIEWS     /* and each view's shift */
} astra_align;

/* What an alignment can fit. A set of them is a mask with the bit 1 << fit for each. */
typedef enum astra_fit {
    ASTRA_FIT_CENTER = 0, /* these five are numbers of an astra_orbit */
    ASTRA_FIT_DETECTOR_TILT,
    ASTRA_FIT_ROW_SHIFT,
    ASTRA_FIT_AXIS_OFFSET,
    ASTRA_FIT_LAMINO_ANGLE,
    ASTRA_FIT_SHIFTS,
    ASTRA_FIT_REVERSE_ROTATION,
    ASTRA_FIT_TRANSPOSE_FRAMES
} astra_fit;

enum { ASTRA_FITTED_NUMBERS = 5, ASTRA_MISFIT_BANDS = 8 };

typedef struct astra_estimate {
    double value, uncertainty; /* a standard deviation; NaN for a value that was not fitted */
} astra_estimate;

/* A misfit is how far views are from the trial volume's reprojections, over what their noise and
 * the trial's own error explain. It is about 1 where the geometry is right and the views are line
 * integrals, and NaN where the scan is too small or too empty to tell. */
typedef struct astra_alignment {
    double misfit_before, misfit;
    double band_misfits[ASTRA_MISFIT_BANDS]; /* of equal bands of rows, from row 0 on */
    int64_t views;
    double *view_misfits;

    /* Two sets of astra_fit: what was changed, and what would have been if it were not pinned. */
    int64_t fitted, advised;
    astra_estimate numbers[ASTRA_FITTED_NUMBERS]; /* by astra_fit, in the orbit's units */
    double *shifts; /* for each view, as astra_reframing takes them; all zero unless fitted */
    double shifts_rms, shifts_uncertainty;
    int64_t reserved[16];
} astra_alignment;

/* All zero is the default. */
typedef struct astra_align_options {
    astra_align mode;
    int64_t pinned; /* a set of astra_fit, which stay as the orbit has them */
    int threads;    /* 0 is one for each core; the result does not depend on it */
    int64_t reserved[8];
} astra_align_options;

/* Takes attenuation in unpadded host memory, as [row][view][column], and blocks. It searches for
 * the centre too, and starts from the orbit's where that leaves a doubt. If the result is
 * that the frames are transposed, it says nothing else: transpose them, and call again.
 * `options` may be NULL. After a success, `alignment` needs astra_alignment_release. */
ASTRA_API astra_status astra_align_views(const astra_orbit *orbit, const float *sinogram,
                                         const astra_align_options *options,
                                         astra_alignment *alignment, const astra_progress *progress,
                                         astra_error *error);
ASTRA_API void astra_alignment_release(astra_alignment *alignment);

ASTRA_END_C
#endif
