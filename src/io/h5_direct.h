/* Reading a data set without HDF5, whose calls run one at a time. HDF5 only says where the bytes
 * are, and any number of threads fetch and unpack them. */
#ifndef IO_H5_DIRECT_H
#define IO_H5_DIRECT_H

#include "io/frames.h"
#include "io/h5.h"

typedef struct h5_direct h5_direct;

/* Between h5_enter and h5_leave. It borrows `set` and `store`, and gives NULL for a data set that
 * only HDF5 can read. Release it with free. */
h5_direct *h5_direct_open(hid_t set, const frame_store *store);

/* After a failure of any kind, H5Dread can try, and give the reason. */
bool h5_direct_read(h5_direct *self, const row_choice box[3], box_target out, read_space *space);

#endif
