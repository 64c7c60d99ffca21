/* Our HDF5 formats, and how a file is known to be of one. */
#include "io/hdf5/h5_values.h"
#include "io/hdf5/writer.h"
#include "io/text/text.h"

#include <ctype.h>
#include <string.h>

bool is_hdf5_of_kind(const char *path, const char *kind) {
    char name[32] = "";
    H5_ENTERED(guard);
    OWNED(h5_close) const hid_t file = h5_open(path);
    if (file >= 0)
        h5_text(file, "@format", name, sizeof name);
    return strcmp(name, kind) == 0;
}

const file_format ANALYSIS_FORMAT = {"astra_c analysis", 1};
const file_format SWEEP_FORMAT = {"astra_c sweep", 1};
const file_format PART_FORMAT = {"astra_c volume part", 1};
const file_format VOLUME_FORMAT = {"astra_c volume", 1};
const file_format SCAN_FORMAT = {"astra_c scan", 1};

/* A suffix of a few letters names a format, unless it is one of HDF5's or a temporary file's. */
astra_status check_hdf5_name(const char *path, const char *remedy, astra_error *error) {
    static const char *const FITTING[] = {".h5",  ".hdf5", ".hdf", ".he5",  ".hd5", ".nx",  ".nxs",
                                          ".nx5", ".out",  ".tmp", ".temp", ".new", ".part"};
    const char *name = base_name(path), *suffix = strrchr(name, '.');
    bool fits = !suffix || suffix == name || strlen(suffix) > 5 ||
                !isalpha((unsigned char)suffix[1]) || is_digit(suffix[2]);
    for (int i = 0; i < COUNT_OF(FITTING); ++i)
        fits |= has_suffix(path, FITTING[i]);
    fits &= !has_suffix(path, ".nifti") && !has_suffix(path, ".dicom");
    REQUIRE(fits, error, "%s would be HDF5, though its name says %s; %s", path, suffix, remedy);
    return ASTRA_OK;
}
