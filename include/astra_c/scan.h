/* A scan that stays open, for a program that wants its frames or its corrected views in memory. It
 * is read, checked, aligned and cured as by astra_reconstruct. All of these calls block. */
#ifndef ASTRA_C_SCAN_H
#define ASTRA_C_SCAN_H

#include <astra_c/reconstruct.h>

ASTRA_BEGIN_C

typedef struct astra_scan astra_scan;

/* It reads the settings of astra_preprocess_options, and their arrays. Their texts and arrays must
 * outlive it. The observer is copied, and also hears the notes and warnings of astra_scan_read.
 * Both may be NULL. */
ASTRA_API astra_status astra_scan_open(const char *path, const astra_settings *settings,
                                       const astra_observer *observer, astra_scan **scan,
                                       astra_error *error);
ASTRA_API void astra_scan_destroy(astra_scan *scan);

/* What is given by these two belongs to the scan. The sinogram has the shape `used`. */
ASTRA_API const astra_scan_info *astra_scan_get_info(const astra_scan *scan);

/* The rays of the corrected views, which are upright and flat. */
typedef struct astra_scan_rays {
    astra_orbit orbit; /* one of these two has no views */
    astra_vectors vectors;
    astra_grid grid;      /* the volume that astra_reconstruct would write */
    astra_range measured; /* the columns that are not padding */
    int64_t reserved[8];
} astra_scan_rays;

ASTRA_API const astra_scan_rays *astra_scan_get_rays(const astra_scan *scan);
ASTRA_API astra_status astra_geometry_create_scan(const astra_scan *scan, astra_geometry **geometry,
                                                  astra_error *error);

/* Fills an array of any context with the corrected sinogram's rows from `first_row` on. They are
 * computed on its device. */
ASTRA_API astra_status astra_scan_read(astra_scan *scan, int64_t first_row, astra_array *sinogram,
                                       const astra_progress *progress, astra_error *error);

typedef enum astra_frame_kind {
    ASTRA_FRAMES_VIEWS = 0,
    ASTRA_FRAMES_FLATS,
    ASTRA_FRAMES_DARKS
} astra_frame_kind;

/* Some stored rows of the frames that are in use, with no correction, crop or flip. `values` is
 * unpadded host memory, as [row][frame][column]. */
ASTRA_API astra_status astra_scan_read_raw(astra_scan *scan, astra_frame_kind kind,
                                           astra_range frames, astra_range rows, float *values,
                                           const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
