/* The two kinds of frame_store. Each sets `made` as soon as there is something to close. */
#ifndef IO_STORES_H
#define IO_STORES_H

#include "io/frames.h"
#include "io/h5_values.h"

/* A data set of two or three axes, in the order that its attributes give. Call it between h5_enter
 * and h5_leave; the store then keeps its own hold on the file. */
astra_status h5_store_open(hid_t file, const char *name, const char *path, frame_store **made,
                           astra_error *error);

/* All the pages of `count` files, one after another. `name` is for messages. */
astra_status tiff_store_open(const char *name, char *const *paths, int64_t count,
                             frame_store **made, astra_error *error);

#endif
