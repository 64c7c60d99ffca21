/* A volume's slices as TIFF pages, with the scale as ImageJ reads it. */
#pragma once

#include "io/tiff/tiff.h"
#include "io/writers/volume_file.h"

/* Whether so many bytes need BigTIFF, whose offsets have 64 bits. */
bool needs_big_tiff(int64_t bytes);

/* Adds one slice, of values of its type, to a file that will have `pages`. The
 * first page also gets `record`, which is lines of NAME=VALUE. False, with the file's cause, on
 * failure. */
bool tiff_write_slice(tiff_file *file, const volume_spec *volume, int64_t slice, int64_t pages,
                      const char *record, void *values);
