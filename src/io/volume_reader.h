/* Reading a volume whole: one of ours, a simulated scan's truth, or any at VOLUME_PATH. */
#ifndef IO_VOLUME_READER_H
#define IO_VOLUME_READER_H

#include "io/volume_file.h"

typedef struct stored_volume {
    astra_shape shape;
    double voxel_size[3], origin[3]; /* z, y, x; NaN where the file does not say */
    char length_unit[16];
    float *values;
} stored_volume;

/* Even after a failure, free the values. */
astra_status volume_file_read(const char *path, stored_volume *volume, astra_error *error);

#endif
