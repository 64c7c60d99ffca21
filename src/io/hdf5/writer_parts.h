/* What writer.c and writer_stacks.c share. */
#pragma once

#include "io/files/temp_file.h"
#include "io/hdf5/h5.h"
#include "io/hdf5/writer.h"

struct writer {
    temp_file temp_file;
    const char *name; /* for messages */
    hid_t file, with_groups, timeless, text_type, uncached;
    H5Z_filter_t filter; /* of the stacks, or 0 */
    h5_guard guard;
    astra_error failure;
};

/* Whether to go on; if so, `end` must follow. */
static inline bool begin(writer *file) {
    if (file->failure.status != ASTRA_OK)
        return false;
    h5_enter(&file->guard);
    return true;
}

/* Passes on an id or a status from HDF5, and remembers the first failure. */
static inline hid_t checked(writer *file, hid_t result) {
    if (result < 0 && file->failure.status == ASTRA_OK)
        error_set(&file->failure, ASTRA_IO_FAILED, "cannot write %s: %s", file->name,
                  file->guard.cause);
    return result;
}

/* Closing a written object may be what flushes it, and so may fail. */
static inline void end(writer *file, hid_t written) {
    if (written > 0)
        checked(file, H5Idec_ref(written));
    h5_leave(&file->guard);
}
