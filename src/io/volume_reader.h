/* Reading a volume: one of ours, a simulated scan's truth, any at VOLUME_PATH, or FILE::PATH. */
#ifndef IO_VOLUME_READER_H
#define IO_VOLUME_READER_H

#include "io/files.h"
#include "io/names.h"
#include "io/volume_file.h"

#define SHAPE_FORMAT "%" PRId64 " x %" PRId64 " x %" PRId64

typedef struct stored_volume {
    file_path path; /* empty until it is open */
    char name[ASTRA_NAME_SIZE];
    int64_t file, set; /* HDF5's */
    name_list files;   /* it, and all others that hold its values */
    bool has_integers;
    astra_shape shape;
    int64_t chunk_slices;            /* that are stored together */
    double voxel_size[3], origin[3]; /* z, y, x; NaN where the file does not say */
    char length_unit[16];
    double factor, offset;
} stored_volume;

/* The file that a source names. */
file_path volume_source_file(const char *source);

/* With `may_be_scan`, a scan's frames are taken as they are stored. Even after a failure, close it;
 * a zeroed one is fine. */
astra_status volume_open(const char *source, bool may_be_scan, stored_volume *volume,
                         astra_error *error);
void volume_close(stored_volume *volume);

static inline bool volume_is_open(const stored_volume *volume) {
    return volume->path.text[0];
}

/* A box of it, without padding, from any thread. It refuses a value that is not finite. */
astra_status volume_read(const stored_volume *volume, const astra_range box[3], float *values,
                         astra_error *error);

/* Refuses now what volume_read would later, and says whether the box holds only zeros. */
astra_status volume_check(const stored_volume *volume, const astra_range box[3], bool *is_empty,
                          const astra_progress *progress, astra_error *error);

#endif
