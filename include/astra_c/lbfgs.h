/* Bounded L-BFGS, for any smooth energy of an array on any device.
 *
 * Each iteration evaluates the energy once. A trial that does not lower it is not taken, but its
 * curvature is learnt, and the next is shorter. So many problems can go through one call side by
 * side, and none depends on another. */
#ifndef ASTRA_C_LBFGS_H
#define ASTRA_C_LBFGS_H

#include <astra_c/array.h>

ASTRA_BEGIN_C

typedef struct astra_lbfgs astra_lbfgs;

/* Fills `gradient`, on the device, and `energies`, on the host, with one value for each problem.
 * An energy that is not finite rejects the trial. Any status but ASTRA_OK ends the run with it. */
typedef astra_status astra_energy_function(void *user, const astra_array *x, astra_array *gradient,
                                           double *energies, const astra_progress *progress,
                                           astra_error *error);

enum { ASTRA_LONGEST_HISTORY = 32 };

/* Start from astra_lbfgs_defaults. */
typedef struct astra_lbfgs_options {
    int history;             /* steps to remember; it takes 2 history + 3 arrays like x */
    float min, max;          /* bounds on every element */
    const astra_array *mask; /* elements at 0 stand still; may be NULL, and repeats */
    bool per_slice;          /* each slice is a problem of its own; else all are one */
    /* A guess at the diagonal of the inverse Hessian, of 0 or more, so that the first trial is the
     * gradient times it. It may be NULL, repeats, and may be changed between runs. */
    const astra_array *preconditioner;
    int64_t reserved[7];
} astra_lbfgs_options;

/* A history of 5, no bounds, no mask, and one problem. */
ASTRA_API astra_lbfgs_options astra_lbfgs_defaults(void);

/* It borrows `x`, which holds the first guess and then the best point so far, and the options'
 * arrays. `options` may be NULL. */
ASTRA_API astra_status astra_lbfgs_create(astra_array *x, astra_energy_function *energy, void *user,
                                          const astra_lbfgs_options *options, astra_lbfgs **lbfgs,
                                          astra_error *error);
ASTRA_API void astra_lbfgs_destroy(astra_lbfgs *lbfgs);

/* Runs up to `iterations` more, and blocks. The first run also evaluates the first guess, whose
 * energy must be finite. After a cancel a further run goes on as if unbroken. */
ASTRA_API astra_status astra_lbfgs_run(astra_lbfgs *lbfgs, int64_t iterations,
                                       const astra_progress *progress, astra_error *error);

/* At x; NaN before the first run, and for a problem that there is not. */
ASTRA_API double astra_lbfgs_energy(const astra_lbfgs *lbfgs, int64_t problem);

/* Whether no problem has a step left that would gain 1e-12 of its energy, or that float32 can tell
 * from none. Further runs then do nothing. */
ASTRA_API bool astra_lbfgs_has_converged(const astra_lbfgs *lbfgs);

ASTRA_END_C
#endif
