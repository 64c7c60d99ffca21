/* One slab of a stack under several settings at once. A kernel's lanes take slices that share a
 * system matrix, and copies of one slice do. So do copies whose centres are whole pixels apart:
 * each is a stretch of one wider detector, and the rest of that is masked.
 *
 * Where slices are coupled there is one rider, in the engine's own arrays. */
#ifndef CAMPAIGN_RIDERS_H
#define CAMPAIGN_RIDERS_H

#include "pipeline/engine.h"
#include "recon/fbp.h"

enum { MOST_RIDERS = 64 };

/* The riders that could share a slab, whichever of them do. A rider's bits depend on nothing else.
 */
typedef struct rider_family {
    int64_t count;
    double center;  /* of the one that begins at the wide detector's first column; stored pixels */
    int64_t spread; /* the columns that it has more than the scan */
} rider_family;

typedef struct rider_list {
    int count;
    fbp_rider places[MOST_RIDERS];
    double regularizations[MOST_RIDERS];
} rider_list;

/* It points into itself, so it cannot be moved. */
typedef struct ridden_slab {
    engine *lane;
    const rider_list *riders;
    astra_operator *op;
    slab_arrays arrays; /* each rider's slices, or rows, follow the last one's */
    astra_solver_options options;

    astra_operator *own_op;
    astra_array *own_arrays[4];
    double *weights; /* for each slice */
} ridden_slab;

/* For the slab that the engine has loaded. Even after a failure, release it. */
astra_status riders_board(ridden_slab *made, engine *lane, rider_family family,
                          const rider_list *riders, astra_error *error);
void riders_release(ridden_slab *self);

/* Gives the solver these riders' weights, times `factor`. */
void riders_weigh(ridden_slab *self, double factor, astra_solver_options *options);

/* A guesser, whose `user` is the slab: fills the volume with FBP's result, or a solver's first
 * guess.
 */
astra_status riders_start(void *user, const astra_operator *op, const astra_array *sinogram,
                          astra_array *volume, const astra_progress *progress, astra_error *error);

#endif
