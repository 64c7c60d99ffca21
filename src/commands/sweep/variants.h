/* One slab of a stack under several settings at once. A kernel's SIMD lanes take slices that share
 * a system matrix, and copies of one slice do. So do copies whose centres are whole pixels apart:
 * each is a stretch of one wider detector, and the rest of that is masked.
 *
 * Where slices are coupled there is one variant, in the worker's own arrays. */
#pragma once

#include "recon/fbp/fbp.h"
#include "run/worker/worker.h"

enum { MOST_VARIANTS = 64 };

/* The variants that could share a slab, whichever of them do. A variant's bits depend on nothing
 * else.
 */
typedef struct variant_family {
    int64_t count;
    double center;  /* of the one that begins at the wide detector's first column; stored pixels */
    int64_t spread; /* the columns that it has more than the scan */
} variant_family;

typedef struct variant_list {
    int count;
    fbp_variant places[MOST_VARIANTS];
    double regularizations[MOST_VARIANTS];
} variant_list;

/* It points into itself, so it cannot be moved. */
typedef struct variant_slab {
    slab_worker *worker;
    const variant_list *variants;
    astra_operator *op;
    slab_arrays arrays; /* each variant's slices, or rows, follow the last one's */
    astra_solver_options options;

    astra_operator *own_op;
    astra_array *own_arrays[4];
    double *weights; /* for each slice */
} variant_slab;

/* For the slab that the worker has loaded. Even after a failure, release it. */
astra_status variants_init(variant_slab *made, slab_worker *worker, variant_family family,
                           const variant_list *variants, astra_error *error);
void variants_release(variant_slab *self);

/* Gives the solver these variants' weights, times `factor`. */
void variants_set_weights(variant_slab *self, double factor, astra_solver_options *options);

/* A guesser, whose `user` is the slab: fills the volume with FBP's result, or a solver's first
 * guess.
 */
astra_status variants_start(void *user, const astra_operator *op, const astra_array *sinogram,
                            astra_array *volume, const astra_progress *progress,
                            astra_error *error);
