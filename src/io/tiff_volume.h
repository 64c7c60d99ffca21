/* A volume's slices as TIFF pages, with the scale as ImageJ reads it. */
#ifndef IO_TIFF_VOLUME_H
#define IO_TIFF_VOLUME_H

#include "io/tiff.h"
#include "io/volume_file.h"

/* Whether so many bytes need BigTIFF, whose offsets have 64 bits. */
bool needs_big_tiff(int64_t bytes);

/* Adds one slice, of values of its type, to a file that will have `pages`. The
 * first page also gets `record`, which is lines of NAME=VALUE. False, with the file's cause, on
 * failure. */
bool tiff_write_slice(tiff_file *file, const astra_report *report, const volume_meaning *meaning,
                      int64_t slice, int64_t pages, const char *record, void *values);

/* tiff_facts.c */

bool is_tiff_volume(const char *path);
bool is_tiff_analysis(const char *path);

/* Unless its record gives other voxels along x than these settings, which have taken effect. */
bool tiff_has_grid_of(const char *path, const astra_settings *settings);

/* Of the volume whose pages are in these files. */
astra_status tiff_read_facts(char *const *paths, int64_t count, volume_facts *facts,
                             astra_error *error);

#endif
