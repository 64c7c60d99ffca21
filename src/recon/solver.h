/* What all iterative solvers share. A solver's own struct begins with an astra_solver. */
#ifndef RECON_SOLVER_H
#define RECON_SOLVER_H

#include "base/progress.h"
#include "base/size.h"

#include <astra_c/process.h>
#include <astra_c/reduce.h>
#include <astra_c/solver.h>

enum { MAX_WORK_ARRAYS = 12 };

typedef struct solver_method {
    size_t size; /* of the solver's own struct */
    astra_status (*init)(astra_solver *self, const void *options, astra_error *error);
    /* One iteration, which leaves b - A x in `residual`. If a projection is cancelled, it must
     * leave the volume as it was and be ready to be called again. */
    astra_status (*step)(astra_solver *self, const astra_progress *progress, astra_error *error);
    /* Lists the arrays that carry over from one iteration to the next, beside the volume, and
     * counts them. It may be NULL if there are none. */
    int (*list_state)(astra_solver *self, astra_array **arrays);
} solver_method;

struct astra_solver {
    const solver_method *method;
    astra_operator *op;
    const astra_array *data, *data_mask;
    astra_array *volume, *residual;
    bool residual_is_current; /* if not, it is recomputed before the next step */
    int64_t iterations;
    double residual_norm;
    astra_array *work[MAX_WORK_ARRAYS];
    int work_count;
};

astra_status solver_create(const solver_method *method, const void *options, astra_operator *op,
                           const astra_array *sinogram, astra_array *volume, astra_solver **solver,
                           astra_error *error);

/* Arrays of zeros that live as long as the solver: some slices, or a scalar for each. Where the
 * operator couples its slices, they share one scalar. */
astra_status solver_new_stack(astra_solver *self, astra_array_kind kind, int64_t slices,
                              astra_array **array, astra_error *error);
astra_status solver_new_scalars(astra_solver *self, int64_t slices, astra_array **array,
                                astra_error *error);

/* The arrays from which a new solver goes on with the same bits. Checkpoints keep them in this
 * order. Fill them, and then tell it how many iterations they are the result of. */
int solver_list_state(astra_solver *self, astra_array *arrays[MAX_WORK_ARRAYS]);
void solver_resume(astra_solver *self, int64_t iterations);

/* residual = (b - A x) under the mask */
astra_status solver_compute_residual(astra_solver *self, const astra_array *x,
                                     const astra_progress *progress, astra_error *error);

#endif
