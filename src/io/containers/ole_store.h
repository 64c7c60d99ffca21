/* Frames that are each a stream of an OLE2 file. */
#pragma once

#include "io/containers/ole.h"
#include "io/frames/frames.h"

typedef struct ole_frames {
    const name_list *streams; /* that each file has */
    const sample_type *type;
    int64_t rows, columns;
} ole_frames;

/* `name` is for messages. It checks the first file's streams, and the others' as it reads them. */
astra_status ole_store_open(const char *name, char *const *paths, int64_t count, ole_frames frames,
                            frame_store **made, astra_error *error);
