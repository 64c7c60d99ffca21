/* Checking this machine's kernels on a geometry. */
#ifndef ASTRA_C_ACCURACY_H
#define ASTRA_C_ACCURACY_H

#include <astra_c/operator.h>

ASTRA_BEGIN_C

typedef struct astra_accuracy {
    astra_kernel kernel;
    double forward_error; /* on white noise x, against rays traced in double */
    double adjoint_gap;   /* |<Ax, Ax> - <x, A'Ax>| / <Ax, Ax> */
    double fbp_error;     /* in the middle of a ball; NaN where FBP cannot give its true value */
    bool passed;          /* all are within the kernel's bounds, and FBP within 1% */
    int64_t reserved[4];
} astra_accuracy;

/* Takes the default grid, cut to its middle 32 slices, and 16 of the views; FBP takes them all.
 * The kernel is direct unless `options` name the Fourier or the warp projector. Those are compared
 * with the CPU's code in ASTRA_PRECISION_FP32, so the warp's forward error tells only of a GPU.
 * `options` and `progress` may be NULL. Blocks. */
ASTRA_API astra_status astra_measure_accuracy(astra_context *context,
                                              const astra_geometry *geometry,
                                              const astra_operator_options *options,
                                              const astra_progress *progress,
                                              astra_accuracy *accuracy, astra_error *error);

ASTRA_END_C
#endif
