/* The cards that a run may use, and how much of each. */
#ifndef PIPELINE_CARDS_H
#define PIPELINE_CARDS_H

#include "pipeline/problem.h"

/* What CUDA and cuFFT take on a card for themselves. It was 540 MiB on an H100. */
#define CARD_OVERHEAD (INT64_C(640) << 20)

/* One that is named twice counts as two, which share its memory. With none, a run is on the CPU. */
typedef struct card_set {
    int count, most_named;
    int indices[ASTRA_MOST_CARDS];
    int64_t bytes;      /* for each of them, beyond the overhead */
    bool is_limited;    /* by the flag, rather than by what is free */
    char model[128];    /* of the first */
    int other_users;    /* processes that are about to take as much of each */
    astra_error absent; /* why there are none, where none were ruled out */
} card_set;

/* Those that the settings ask for, as if they had all the memory that is allowed. */
card_set cards_asked(const astra_settings *settings);

/* Starts them and measures them, and loads cuFFT if the problem needs it. This takes most of a
 * second, so do something else meanwhile. Where there are none to be had, it leaves none. */
astra_status cards_start(card_set *cards, const problem *job, astra_error *error);

/* For work on the card in this place of the set, or on the CPU if there are none. */
astra_context_options cards_place(const card_set *cards, int place, int threads);

#endif
