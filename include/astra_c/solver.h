/* Iterative solvers for A x = b. A solver is an object: ten runs of one iteration give the same
 * bits as one run of ten. In a stack, step sizes are per slice, so no slice depends on another.
 *
 * A solver borrows its operator, data, volume and masks. They must outlive it, and nothing else
 * may write to them between runs. The volume holds the first guess, then each whole iterate. */
#ifndef ASTRA_C_SOLVER_H
#define ASTRA_C_SOLVER_H

#include <astra_c/operator.h>

ASTRA_BEGIN_C

typedef struct astra_solver astra_solver;

/* Masks hold 0 and 1. They may be NULL, and one slice serves a whole stack. */
typedef struct astra_sirt_options {
    float relaxation;                 /* above 0 and below 2 */
    float min, max;                   /* bounds on every voxel, masked or not */
    const astra_array *volume_mask;   /* voxels at 0 keep their first guess */
    const astra_array *sinogram_mask; /* rays at 0 are ignored; their data must still be finite */
} astra_sirt_options;

/* Relaxation 1, no bounds and no masks. */
ASTRA_API astra_sirt_options astra_sirt_defaults(void);

/* x += relaxation C A' R (b - A x), with R and C the inverse row and column sums of A. No sum
 * counts as less than a thousandth of the largest, which in a stack is its slice's. `options` may
 * be NULL. */
ASTRA_API astra_status astra_sirt_create(astra_operator *op, const astra_array *sinogram,
                                         astra_array *volume, const astra_sirt_options *options,
                                         astra_solver **solver, astra_error *error);

/* Conjugate gradients on the normal equations. */
ASTRA_API astra_status astra_cgls_create(astra_operator *op, const astra_array *sinogram,
                                         astra_array *volume, astra_solver **solver,
                                         astra_error *error);

ASTRA_API void astra_solver_destroy(astra_solver *solver);

/* Runs `iterations` more, and blocks. After a cancel the volume holds the last whole iterate, and
 * a further run goes on as if unbroken. */
ASTRA_API astra_status astra_solver_run(astra_solver *solver, int64_t iterations,
                                        const astra_progress *progress, astra_error *error);

/* Whole iterations so far. */
ASTRA_API int64_t astra_solver_iterations(const astra_solver *solver);

/* |b - A x| after the last whole iteration, over the unmasked rays; NaN before the first. */
ASTRA_API double astra_solver_residual(const astra_solver *solver);

ASTRA_END_C
#endif
