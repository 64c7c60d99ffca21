/* The kinds of frame_store. Each sets `made` as soon as there is something to close. */
#ifndef IO_STORES_H
#define IO_STORES_H

#include "io/frames.h"
#include "io/h5_values.h"

/* A data set of two or three axes, in the order that its attributes give. Call it between h5_enter
 * and h5_leave; the store then keeps its own hold on the file. */
astra_status h5_store_open(hid_t file, const char *name, const char *path, frame_store **made,
                           astra_error *error);

/* All the pages of `count` files, one after another. `name` is for messages. Unless it
 * `is_volume`, it refuses the slices of one of ours. */
astra_status tiff_store_open(const char *name, char *const *paths, int64_t count, bool is_volume,
                             frame_store **made, astra_error *error);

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

#endif
