#include "io/volume_reader.h"

#include "base/progress.h"
#include "geometry/geometry.h"
#include "io/h5.h"
#include "io/scan_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char *colons_in(const char *source) {
    return access(source, F_OK) == 0 ? NULL : strstr(source, "::");
}

file_path volume_source_file(const char *source) {
    const char *colons = colons_in(source);
    file_path path;
    text_format(path.text, sizeof path.text, "%.*s", colons ? (int)(colons - source) : INT_MAX,
                source);
    return path;
}

static astra_status describe(stored_volume *volume, const h5_guard *guard, astra_error *error) {
    const char *path = volume->path.text, *name = volume->name;
    const hid_t file = volume->file, set = volume->set = H5Dopen2(file, name, H5P_DEFAULT);
    REQUIRE(set >= 0, error,
            "%s: no volume can be opened at %s (%s); name another data set as FILE::PATH", path,
            name, guard->cause);
    TRY(names_add(&volume->files, path, error));
    h5_storage storage = {&volume->files};
    TRY(h5_check_readable(set, path, name, &storage, error));
    const hid_t type = H5Dget_type(set);
    volume->has_integers = H5Tget_class(type) != H5T_FLOAT;
    h5_close(type);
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
    volume->chunk_slices = max64(storage.chunk[0], 1);
    h5_triple(file, path_in(name, "@voxel_size").text, volume->voxel_size);
    h5_triple(file, path_in(name, "@origin").text, volume->origin);
    h5_text(file, path_in(name, "@length_units").text, volume->length_unit,
            sizeof volume->length_unit);
    volume->factor = or_else(h5_measure(file, path_in(name, "@scale_factor").text).value, 1);
    volume->offset = or_else(h5_measure(file, path_in(name, "@add_offset").text).value, 0);
    return ASTRA_OK;
}

static astra_status open_file(const char *named, bool may_be_scan, stored_volume *volume,
                              const h5_guard *guard, astra_error *error) {
    const char *path = volume->path.text;
    const hid_t file = volume->file = h5_open(path);
    REQUIRE(file >= 0, error, "%s: not an HDF5 file, or a damaged one (%s)", path, guard->cause);
    const bool has_truth = !may_be_scan && h5_has_link(file, TRUTH_PATH);
    REQUIRE(named || may_be_scan || has_truth ||
                !(h5_has_link(file, ANGLES_PATH) || h5_has_link(file, VECTORS_PATH)),
            error, "%s: this is a scan; give a volume, such as the one that it reconstructs to",
            path);
    text_format(volume->name, sizeof volume->name, "%s",
                named       ? named
                : has_truth ? TRUTH_PATH
                            : VOLUME_PATH);
    return describe(volume, guard, error);
}

astra_status volume_open(const char *source, bool may_be_scan, stored_volume *volume,
                         astra_error *error) {
    *volume = (stored_volume){volume_source_file(source), .file = -1, .set = -1};
    const char *colons = colons_in(source);
    REQUIRE(access(volume->path.text, R_OK) == 0, error, "%s: %s", volume->path.text,
            strerror(errno));
    h5_guard guard;
    h5_enter(&guard);
    const astra_status status =
        open_file(colons ? colons + 2 : NULL, may_be_scan, volume, &guard, error);
    h5_leave(&guard);
    return status;
}

void volume_close(stored_volume *volume) {
    if (!volume_is_open(volume))
        return;
    h5_guard guard;
    h5_enter(&guard);
    h5_close(volume->set);
    h5_close(volume->file);
    h5_leave(&guard);
    names_release(&volume->files);
    *volume = (stored_volume){0};
}

static astra_status read_box(const stored_volume *volume, const astra_range box[3], float *values,
                             astra_error *error) {
    hsize_t start[3], count[3];
    for (int axis = 0; axis < 3; ++axis) {
        start[axis] = (hsize_t)box[axis].first;
        count[axis] = (hsize_t)count_of(box[axis]);
    }
    h5_guard guard;
    h5_enter(&guard);
    const hid_t stored = H5Dget_space(volume->set);
    const int lacking = H5Sget_simple_extent_ndims(stored) == 2;
    const hid_t wanted = H5Screate_simple(3 - lacking, count + lacking, NULL);
    const bool is_read =
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, start + lacking, NULL, count + lacking, NULL) >=
            0 &&
        H5Dread(volume->set, H5T_NATIVE_FLOAT, wanted, stored, H5P_DEFAULT, values) >= 0;
    const astra_status status =
        is_read ? ASTRA_OK
                : FAIL(error, ASTRA_BAD_INPUT, "%s: %s cannot be read as numbers: %s",
                       volume->path.text, volume->name, guard.cause);
    h5_close(wanted);
    h5_close(stored);
    h5_leave(&guard);
    return status;
}

astra_status volume_read(const stored_volume *volume, const astra_range box[3], float *values,
                         astra_error *error) {
    TRY(read_box(volume, box, values, error));
    const int64_t ny = count_of(box[1]), nx = count_of(box[2]);
    const bool is_scaled = volume->factor != 1 || volume->offset != 0;
    for (int64_t i = 0; i < count_of(box[0]) * ny * nx; ++i) {
        values[i] = is_scaled ? (float)(volume->offset + volume->factor * values[i]) : values[i];
        REQUIRE(isfinite(values[i]), error,
                "%s: voxel (%" PRId64 ", %" PRId64 ", %" PRId64
                ") is %g; every voxel must be finite",
                volume->path.text, box[0].first + i / nx / ny, box[1].first + i / nx % ny,
                box[2].first + i % nx, values[i]);
    }
    return ASTRA_OK;
}

static astra_status check_pieces(const stored_volume *volume, const astra_range box[3],
                                 int64_t lines, float *values, bool *is_empty,
                                 const astra_progress *progress, astra_error *error) {
    for (int64_t z = box[0].first; z < box[0].end; ++z)
        for (int64_t y = box[1].first; y < box[1].end; y += lines) {
            const astra_range piece[] = {{z, z + 1}, {y, min64(y + lines, box[1].end)}, box[2]};
            TRY(volume_read(volume, piece, values, error));
            for (int64_t i = 0; i < count_of(piece[1]) * count_of(piece[2]) && *is_empty; ++i)
                *is_empty = values[i] == 0;
            TRY(progress_report(progress, 0, error));
            if (volume->has_integers && !*is_empty) /* the rest cannot fail to be finite */
                return ASTRA_OK;
        }
    return ASTRA_OK;
}

astra_status volume_check(const stored_volume *volume, const astra_range box[3], bool *is_empty,
                          const astra_progress *progress, astra_error *error) {
    enum { VALUES_AT_ONCE = 1 << 19 };
    const int64_t lines = min64(ceil_div(VALUES_AT_ONCE, count_of(box[2])), count_of(box[1]));
    float *values = NULL;
    ALLOCATE(values, lines * count_of(box[2]), error);
    *is_empty = true;
    const astra_status status = check_pieces(volume, box, lines, values, is_empty, progress, error);
    free(values);
    return status;
}
