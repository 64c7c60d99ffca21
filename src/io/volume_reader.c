#include "io/volume_reader.h"

#include "geometry/geometry.h"
#include "io/h5.h"
#include "io/scan_file.h"

#include <errno.h>
#include <unistd.h>

static astra_status read_set(const char *path, hid_t file, const char *name, hid_t set,
                             const h5_guard *guard, stored_volume *volume, astra_error *error) {
    REQUIRE(set >= 0, error, "%s: no volume can be opened at %s: %s", path, name, guard->cause);
    TRY(h5_check_readable(set, path, name, NULL, error));
    hsize_t sizes[1 + H5S_MAX_RANK] = {1};
    const hid_t space = H5Dget_space(set);
    const int rank = H5Sget_simple_extent_dims(space, sizes + 1, NULL);
    h5_close(space);
    REQUIRE(rank == 2 || rank == 3, error, "%s: %s has %d axes; a volume needs 3 (z, y, x), or 2",
            path, name, rank);
    const astra_shape shape = {(int64_t)sizes[rank - 2], (int64_t)sizes[rank - 1],
                               (int64_t)sizes[rank]};
    REQUIRE(min64(shape.slices, min64(shape.lines, shape.columns)) >= 1 &&
                max64(shape.slices, max64(shape.lines, shape.columns)) <= MAX_AXIS,
            error, "%s: each size of %s must be from 1 to %d", path, name, MAX_AXIS);
    volume->shape = shape;
    h5_triple(file, path_in(name, "@voxel_size").text, volume->voxel_size);
    h5_triple(file, path_in(name, "@origin").text, volume->origin);
    h5_text(file, path_in(name, "@length_units").text, volume->length_unit,
            sizeof volume->length_unit);
    ALLOCATE(volume->values, size_product(shape.slices * shape.lines, shape.columns), error);
    REQUIRE(H5Dread(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, volume->values) >= 0,
            error, "%s: %s cannot be read as numbers: %s", path, name, guard->cause);
    const double factor = or_else(h5_measure(file, path_in(name, "@scale_factor").text).value, 1),
                 offset = or_else(h5_measure(file, path_in(name, "@add_offset").text).value, 0);
    for (int64_t i = 0;
         i < shape.slices * shape.lines * shape.columns && (factor != 1 || offset != 0); ++i)
        volume->values[i] = (float)(offset + factor * volume->values[i]);
    return ASTRA_OK;
}

static astra_status read_file(const char *path, hid_t file, const h5_guard *guard,
                              stored_volume *volume, astra_error *error) {
    REQUIRE(file >= 0, error, "%s: not an HDF5 file, or a damaged one (%s)", path, guard->cause);
    const bool has_truth = h5_has_link(file, TRUTH_PATH);
    REQUIRE(has_truth || !(h5_has_link(file, ANGLES_PATH) || h5_has_link(file, VECTORS_PATH)),
            error, "%s: this is a scan; give a volume, such as the one that it reconstructs to",
            path);
    const char *name = has_truth ? TRUTH_PATH : VOLUME_PATH;
    const hid_t set = H5Dopen2(file, name, H5P_DEFAULT);
    const astra_status status = read_set(path, file, name, set, guard, volume, error);
    h5_close(set);
    return status;
}

astra_status volume_file_read(const char *path, stored_volume *volume, astra_error *error) {
    *volume = (stored_volume){0};
    REQUIRE(access(path, R_OK) == 0, error, "%s: %s", path, strerror(errno));
    h5_guard guard;
    h5_enter(&guard);
    const hid_t file = h5_open(path);
    const astra_status status = read_file(path, file, &guard, volume, error);
    h5_close(file);
    h5_leave(&guard);
    return status;
}
