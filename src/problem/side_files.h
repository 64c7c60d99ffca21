/* The volumes that an iterative run may take beside its scan: a first guess, and a mask. Like the
 * scan, they are read one slab at a time. */
#pragma once

#include "calibrate/calibration.h"
#include "problem/box.h"
#include "request/request.h"

typedef struct side_volume {
    stored_volume stored;
    int64_t first_slice; /* of the grid, that the file begins with */
} side_volume;

/* The parts of the calls below, for the file of any flag. */
astra_status side_volume_open(const char *flag, const char *source, const char *output,
                              side_volume *file, astra_error *error);
void side_volume_place(side_volume *file, const voxel_box *voxels, astra_range needed);
astra_status side_volume_fit(const char *flag, const side_volume *file, const voxel_box *voxels,
                             astra_range needed, astra_error *error);
astra_status side_volume_check(const side_volume *file, astra_range needed, bool *is_empty,
                               const astra_progress *progress, astra_error *error);

/* Where it has this slice of the grid. */
static inline int64_t side_volume_slice(const side_volume *file, int64_t slice) {
    return file->stored.shape.slices == 1 ? 0 : slice - file->first_slice;
}

typedef struct side_files {
    side_volume guess, volume_mask;
    bool masks_circle;
    astra_support support; /* which makes the mask in place of those */
    int64_t before[3];     /* how far the solver's box begins before theirs, in x, y and z */
} side_files;

/* Refuses an output, if there is one, that is one of them or the scan's mask. Even after a failure,
 * close them. */
astra_status side_files_open(side_files *made, const astra_settings *s, const open_scan *beside,
                             const char *output, astra_error *error);
void side_files_close(side_files *self);
void side_files_place(side_files *self, const voxel_box *voxels, astra_range needed);

/* Refuses those that do not fit the slices that are `needed`; and then, by reading those slices,
 * values that are not finite and a mask that leaves nothing. */
astra_status side_files_fit(const side_files *self, const voxel_box *voxels, astra_range needed,
                            astra_error *error);
astra_status side_files_check(const side_files *self, astra_range needed,
                              const astra_progress *progress, astra_error *error);

/* The shape of the mask's array, beside this volume; all zero where there is no mask. */
astra_shape side_volume_mask_shape(const side_files *self, astra_shape volume);

/* Each fills an array with these slices of the solver's box, in which the files' faces repeat. */
astra_status side_read_guess(const side_files *self, const staging_buffers *staging,
                             row_choice slices, astra_array *out, const astra_progress *progress,
                             astra_error *error);
/* One slice that is 1 within a disc, whose radius is changed by `margin`. */
astra_status side_draw_disc(const staging_buffers *staging, const astra_grid *grid,
                            sample_disc disc, double margin, astra_array *out, astra_error *error);
astra_status side_read_volume_mask(const side_files *self, const staging_buffers *staging,
                                   row_choice slices, astra_array *out,
                                   const astra_progress *progress, astra_error *error);
