/* The curve that undoes beam hardening, from the scan alone.
 *
 * FBP is linear, so the slice of a polynomial of the views is that mix of the slices of their
 * powers. The fit takes the mix in which voxels of one material differ least. A sample whose
 * density really rises toward its surface would be flattened too, so the views then get their say:
 * unless the sample is round, they agree on its mass only under the true curve. */
#pragma once

#include "calibrate/artefacts/regions.h"
#include "prep/working/hardening.h"

typedef enum hardening_verdict {
    HARDENING_UNKNOWN = 0, /* there is no trial slice, or nothing even in it */
    HARDENING_ABSENT,
    HARDENING_REFUTED,   /* the slice is cupped, but the views say that the sample is */
    HARDENING_PLAUSIBLE, /* they cannot tell */
    HARDENING_CONFIRMED
} hardening_verdict;

typedef struct hardening_fit {
    hardening_verdict verdict;
    hardening_curve curve; /* for the last two verdicts */
    double cupping;        /* that it takes out of the main material, as a share of its value */
} hardening_fit;

/* `slices` are those of the trial's sinogram, and `regions` theirs. */
astra_status hardening_fit_to(hardening_fit *made, trial_slices *trial, const float *slices,
                              const slice_regions *regions, astra_error *error);
