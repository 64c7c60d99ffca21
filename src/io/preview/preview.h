/* One slice as an 8-bit PNG, with y index 0 on top. */
#pragma once

#include "io/files/temp_file.h"

/* Whether we wrote this PNG. `kind` is ignored. */
bool is_preview(const char *path, const char *kind);

typedef struct grey_scale {
    double black, white;
} grey_scale;

typedef struct grey_image {
    const float *values;
    int64_t height, width, pitch; /* the last in floats */
    grey_scale scale;
} grey_image;

/* The 0.5th and 99.5th percentiles of some values. */
grey_scale grey_scale_of_sorted(const float *values, int64_t count);
astra_status grey_scale_of(const float *values, int64_t count, grey_scale *scale,
                           astra_error *error);

/* A whole PNG file. Even after a failure, free its data. */
astra_status preview_encode(grey_image image, byte_buffer *png, astra_error *error);

/* A preview is disposable, so an earlier one is replaced unasked. Any other file is kept. */
astra_status preview_begin(temp_file *file, const char *path, astra_error *error);

/* Draws a slice on its own grey scale, into the temporary file, which is not yet published. */
astra_status preview_write(const temp_file *file, const float *slice, int64_t height, int64_t width,
                           astra_error *error);

/* preview_write in colour, for a slice of int32 labels. 0 is black. */
astra_status preview_write_labels(const temp_file *file, const void *labels, int64_t height,
                                  int64_t width, astra_error *error);
