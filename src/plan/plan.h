/* Cuts a problem to fit the memory that it may use. Planning needs no device. */
#pragma once

#include "plan/gpus.h"

/* With three slab workers on a device, one reads, one solves and one writes. */
enum { MOST_WORKERS = 3, MOST_WORKERS_IN_ALL = MOST_WORKERS * ASTRA_MOST_CARDS };

/* The variants that a sweep batches in each slab; see commands/sweep/variants.h. Else all zero. */
typedef struct variant_load {
    int64_t at_once, in_family, spread;
    bool holds_out;
} variant_load;

typedef struct plan_budget {
    gpu_set gpus;
    int threads;
    int64_t host_bytes;
    int64_t unpacked_bytes; /* of those, what the unpacked frames take */
    int other_ranks;        /* that take as many of the slabs */
    variant_load variants;
} plan_budget;

/* A stack has only slabs. The last bits of other results depend on all three. */
typedef struct slab_cuts {
    int64_t slices;     /* in a slab */
    int64_t band_rows;  /* FDK adds up a slab from this many rows at a time */
    int64_t tile_bytes; /* above 0, the arrays stay on the host, for a tiled operator */
} slab_cuts;

typedef struct slab_plan {
    plan_budget budget; /* that it keeps to */
    slab_cuts cuts;
    int64_t slabs, seen_rows; /* about the most rows that see a slab */
    int workers, io_threads;
    double gpu_bytes, host_bytes; /* upper bounds: for each GPU of the set, and for the process */
    /* Whether a solver's scans and its last whole iterate lie in scratch files, and their size. */
    bool uses_scratch;
    double scratch_bytes;
    int64_t tile_slab_slices; /* that a tiled operator backprojects at once */
    bool avoids_fourier;      /* since that projector's arrays do not fit */
} slab_plan;

/* Whether a team's members each hold a slab of one solver's volume. */
static inline bool plan_is_shared(const recon_problem *problem, const slab_plan *plan) {
    return problem_is_one_slab(problem) && plan->budget.other_ranks > 0;
}

/* The trials of different weights that share a worker's stack, at no more than one's price. */
int64_t plan_trial_copies(const recon_problem *problem, const slab_plan *plan);

/* It keeps to `cuts`, unless that is NULL. If nothing fits, it says what the least would need. */
astra_status plan_make(const recon_problem *problem, const plan_budget *budget,
                       const slab_cuts *cuts, slab_plan *plan, astra_error *error);

/* What a run of it reads from the scan. */
astra_status plan_reads(const recon_problem *problem, const slab_plan *plan, scan_reads *reads,
                        astra_error *error);

/* bytes.c */

/* One worker's slab, on the device that projects it. */
method_load plan_load(const recon_problem *problem, const slab_plan *plan);
/* Fills in a plan's bytes. */
astra_status plan_estimate_bytes(const recon_problem *problem, slab_plan *plan, astra_error *error);
/* What each thread that reads or writes takes, in one worker. */
double io_thread_bytes(const recon_problem *problem);
/* What CUDA takes of the host's memory for so many. */
double gpus_host_bytes(int gpus);

/* seconds.c */

/* For one rank's run, roughly, and as if they did not overlap. */
typedef struct stage_seconds {
    double reading, solving, writing;
} stage_seconds;
stage_seconds plan_seconds(const recon_problem *problem, const slab_plan *plan);

/* What scratch files add to that. */
double plan_scratch_seconds(const recon_problem *problem, const slab_plan *plan);

/* As a report has it, once these frames are unpacked. */
astra_plan plan_summary(const recon_problem *problem, const slab_plan *plan,
                        const unpacking *unpacked);

/* For all the operators of a run. They name its projector, which a slab could not judge. */
astra_operator_options plan_options(const recon_problem *problem, const slab_plan *plan);
