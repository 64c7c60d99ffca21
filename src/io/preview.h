/* One slice as an 8-bit grey PNG, with y index 0 on top. */
#ifndef IO_PREVIEW_H
#define IO_PREVIEW_H

#include "io/draft.h"

/* A preview is disposable, so an earlier one is replaced unasked. Any other file is kept. */
astra_status preview_begin(draft *file, const char *path, astra_error *error);

/* Black and white are the slice's 0.5th and 99.5th percentiles. The draft is not yet published. */
astra_status preview_write(const draft *file, const float *slice, int64_t height, int64_t width,
                           astra_error *error);

#endif
