/* All that a new solver needs to go on with the same bits. Checkpoints keep it in this order. */
#pragma once

#include <astra_c/lbfgs.h>

typedef struct host_block {
    void *data;
    int64_t bytes;
} host_block;

typedef struct solver_state {
    host_block blocks[4];
    astra_array *arrays[2 * ASTRA_LONGEST_HISTORY + 2];
    int block_count, array_count;
} solver_state;

static inline void state_add_block(solver_state *state, void *data, int64_t count, size_t size) {
    state->blocks[state->block_count++] = (host_block){data, count * (int64_t)size};
}

/* It skips NULL. */
static inline void state_add_array(solver_state *state, astra_array *array) {
    if (array)
        state->arrays[state->array_count++] = array;
}
