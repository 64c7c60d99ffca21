/* Filtered back projection. Views are weighted by the angular gaps around them, so they may be
 * uneven, shuffled or repeated, over a half turn or more. */
#ifndef ASTRA_C_FBP_H
#define ASTRA_C_FBP_H

#include <astra_c/operator.h>

ASTRA_BEGIN_C

typedef struct astra_fbp astra_fbp;

/* From the sharpest to the smoothest. docs/conventions.md has the formulas. */
typedef enum astra_filter {
    ASTRA_FILTER_RAMP = 0,
    ASTRA_FILTER_SHEPP_LOGAN,
    ASTRA_FILTER_COSINE,
    ASTRA_FILTER_HAMMING,
    ASTRA_FILTER_HANN,
    ASTRA_FILTER_PARZEN
} astra_filter;

/* The other arguments are those of astra_operator_create. On CUDA this loads cuFFT. */
ASTRA_API astra_status astra_fbp_create(astra_context *context, const astra_geometry *geometry,
                                        const astra_grid *grid, astra_filter filter,
                                        const astra_operator_options *options, astra_fbp **fbp,
                                        astra_error *error);
ASTRA_API void astra_fbp_destroy(astra_fbp *fbp);

ASTRA_API astra_kernel astra_fbp_kernel(const astra_fbp *fbp);

/* Queues. The arrays, `store` and `progress` are as for astra_operator_adjoint. */
ASTRA_API astra_status astra_fbp_run(astra_fbp *fbp, const astra_array *sinogram,
                                     astra_array *volume, const astra_store *store,
                                     const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
