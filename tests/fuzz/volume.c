/* The headers and the values of NRRD, MRC and Zarr volumes. */
#include "files.h"
#include "io/volumes/volume_reader.h"

static astra_status read_corner(const char *name, astra_error *error) {
    SCOPED(volume_close) stored_volume volume = {0};
    TRY(volume_open(name, false, &volume, error));
    HOLDS(volume.shape.slices >= 1 && volume.shape.lines >= 1 && volume.shape.columns >= 1);
    return volume_read(&volume, (astra_range[]){{0, 1}, {0, 1}, {0, 1}}, &(float){0}, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const NAMES[] = {"v.nrrd", "v.mrc", "v.zarr"};
    replace_files(bytes, size);
    for (int i = 0; i < COUNT_OF(NAMES); ++i) {
        astra_error error;
        check_outcome(read_corner(NAMES[i], &error), &error);
    }
    return 0;
}
