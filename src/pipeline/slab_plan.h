/* Cuts a problem to fit the memory that it may use. Planning needs no device. */
#ifndef PIPELINE_SLAB_PLAN_H
#define PIPELINE_SLAB_PLAN_H

#include "pipeline/cards.h"

/* With three lanes on a device, one reads, one solves and one writes. */
enum { MOST_LANES = 3, MOST_LANES_IN_ALL = MOST_LANES * ASTRA_MOST_CARDS };

typedef struct budget {
    const card_set *cards;
    int threads;
    int64_t host_bytes;
    int64_t unpacked_bytes; /* of those, what the unpacked frames take */
    int64_t output_bytes;   /* for each thread that writes */
    int other_ranks;        /* that take as many of the slabs */
} budget;

/* A lane reads, reconstructs and writes one slab after another. Several lanes overlap. */
typedef struct slab_plan {
    slab_cuts cuts;
    int64_t slabs, seen_rows; /* about the most rows that see a slab */
    int lanes, io_threads;
    double card_bytes, host_bytes; /* upper bounds: for each card of the set, and for the process */
} slab_plan;

/* It keeps to `cuts`, unless that is NULL. If nothing fits, it says what the least would need. */
astra_status slab_plan_make(const problem *job, const budget *limits, const slab_cuts *cuts,
                            slab_plan *plan, astra_error *error);

/* slab_bytes.c */

/* Fills in a plan's bytes. */
astra_status slab_plan_weigh(const problem *job, const budget *limits, slab_plan *plan,
                             astra_error *error);

/* What each thread that reads or writes takes, in one lane. */
double io_thread_bytes(const problem *job, const budget *limits);

/* What the saved iterates take on the disk, at most. */
double slab_plan_iterate_bytes(const problem *job, const slab_plan *plan);

/* slab_seconds.c */

/* For the whole run, roughly, and as if they did not overlap. */
typedef struct stage_seconds {
    double reading, solving, writing;
} stage_seconds;
stage_seconds slab_plan_seconds(const problem *job, const budget *limits, const slab_plan *plan);

#endif
