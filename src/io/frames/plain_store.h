/* A frame store over a plain array. */
#pragma once

#include "io/frames/frames.h"

typedef struct plain_store {
    frame_store base; /* whose file, for a scratch copy, is the folder that it lies in */
    plain_array values;
    char *own_memory; /* it frees this, and closes the descriptor of its values */
} plain_store;

/* Of frames, rows and columns. The caller then says where its values are. */
astra_status plain_store_create(const sample_type *type, astra_shape sizes, plain_store **made,
                                astra_error *error);

/* For a scratch file, with the reason in errno. */
astra_status plain_store_failure(const plain_store *self, const char *verb, astra_error *error);
