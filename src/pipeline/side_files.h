/* The files that an iterative run may take beside its scan: a first guess, and masks. Like the
 * scan, they are read one slab at a time. */
#ifndef PIPELINE_SIDE_FILES_H
#define PIPELINE_SIDE_FILES_H

#include "io/volume_reader.h"
#include "pipeline/box.h"
#include "pipeline/feed.h"

typedef struct side_volume {
    stored_volume stored;
    int64_t first_slice; /* of the grid, that the file begins with */
} side_volume;

typedef struct side_files {
    side_volume guess, volume_mask;
    stored_volume sinogram_mask;
    bool masks_circle;
} side_files;

static inline bool starts_from_fbp(const astra_settings *s) {
    return s->init && (strcmp(s->init, "fbp") == 0 || strcmp(s->init, "fdk") == 0);
}

/* Refuses a file that is the output itself. Even after a failure, close them. */
astra_status side_files_open(side_files *made, const astra_settings *settings, const char *output,
                             astra_error *error);
void side_files_close(side_files *self);

/* Refuses those that do not fit the frames, or the slices that are `needed`. */
astra_status side_files_place(side_files *self, const feed *source, const box *voxels,
                              astra_range needed, astra_error *error);

/* Of the masks' arrays, for a problem of this shape; all zero where there is no mask. */
astra_shape side_volume_mask_shape(const side_files *self, astra_shape volume);
astra_shape side_sinogram_mask_shape(const side_files *self, astra_shape sinogram);

/* Each fills an array with these slices, or these working rows. */
astra_status side_read_guess(const side_files *self, const ring *way, row_choice slices,
                             astra_array *out, const astra_progress *progress, astra_error *error);
astra_status side_read_volume_mask(const side_files *self, const ring *way, row_choice slices,
                                   astra_array *out, const astra_progress *progress,
                                   astra_error *error);
astra_status side_read_sinogram_mask(const side_files *self, const feed *source, row_choice rows,
                                     astra_array *out, const astra_progress *progress,
                                     astra_error *error);

#endif
