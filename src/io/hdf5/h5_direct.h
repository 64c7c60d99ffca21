/* Reading a data set without HDF5, whose calls run one at a time. HDF5 only says where the bytes
 * are, and any number of threads fetch and unpack them. */
#pragma once

#include "io/frames/frames.h"
#include "io/hdf5/h5.h"

typedef struct h5_direct h5_direct;
struct h5_direct {
    /* The box's last axis has a step of 1. After a failure of any kind, H5Dread can try, and give
     * the reason. */
    bool (*read)(h5_direct *self, const row_choice box[3], box_target out, read_space *space);
    void (*close)(h5_direct *self);
    int64_t sizes[3]; /* a single image has a first of 1 */
};

/* Opening and closing are between h5_enter and h5_leave. It borrows `set`, and gives NULL for one
 * that only HDF5 can read, or that is not of this type. */
h5_direct *h5_direct_open(hid_t set, const sample_type *type);

/* h5_direct_open for a virtual data set, which h5_check_readable has passed. It opens the
 * sources. */
h5_direct *h5_virtual_open(hid_t set, hid_t creation, const sample_type *type, h5_direct model);
