#include "commands/sweep/file.h"

#include "io/hdf5/h5_values.h"

#define RECORD_PATH "/entry/sweep"

void sweep_file_describe(writer *file, int descriptor, int64_t points, const volume_spec *volume,
                         const char *scan, const char *stamp) {
    write_stacks_around(file, descriptor, VOLUME_PATH, points,
                        (astra_shape){volume->shape[0], volume->shape[1], volume->shape[2]});
    write_format(file, &SWEEP_FORMAT);
    volume_file_label(file, VOLUME_PATH, attenuation_per(volume->length_unit), volume->voxel_size,
                      volume->origin, volume->length_unit);
    volume_file_plot(file);

    write_group(file, RECORD_PATH, "NXprocess");
    write_text(file, RECORD_PATH "/program", "astra_c");
    write_text(file, RECORD_PATH "/version", astra_version());
    write_text(file, RECORD_PATH "/scan", scan);
    write_text(file, RECORD_PATH "/stamp", stamp);
    write_group(file, SWEEP_POINTS_PATH, "NXcollection");
    write_group(file, SWEEP_SETTINGS_PATH, "NXparameters");
}

bool sweep_file_is_of(const char *path, const char *stamp) {
    char own[32] = "";
    H5_ENTERED(guard);
    OWNED(h5_close)
    const hid_t file = h5_open(path), set = H5Dopen2(file, VOLUME_PATH, H5P_DEFAULT);
    if (set >= 0 && H5Dget_offset(set) == VALUES_OFFSET)
        h5_text(file, RECORD_PATH "/stamp", own, sizeof own);
    return strcmp(own, stamp) == 0;
}
