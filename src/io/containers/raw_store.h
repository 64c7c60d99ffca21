/* Frames that lie one after another in files, after a header of a known size. */
#pragma once

#include "io/frames/frames.h"

typedef struct raw_frames {
    const sample_type *type;
    astra_shape shape; /* in each file */
    int64_t offset;
} raw_frames;

/* `name` is for messages. It refuses a file that is too short. */
astra_status raw_store_open(const char *name, char *const *paths, int64_t count, raw_frames frames,
                            frame_store **made, astra_error *error);

/* Its header and its frames; INT64_MAX if that would be more. */
int64_t raw_file_bytes(raw_frames frames);
