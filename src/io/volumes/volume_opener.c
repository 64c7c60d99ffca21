/* Finding a volume in its files, and what they say of it. */
#include "base/text/units.h"
#include "geometry/geometry.h"
#include "io/containers/mrc.h"
#include "io/containers/zarr.h"
#include "io/files/temp_file.h"
#include "io/readers/hdf5/h5_layout.h"
#include "io/text/text.h"
#include "io/tiff/tiff.h"
#include "io/volumes/volume_reader.h"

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

#define READ_TEXT(file, set, attribute, words)                                                     \
    h5_text(file, path_in(set, attribute).text, words, sizeof(words))

static void read_facts(hid_t file, const char *set, volume_facts *facts) {
    h5_triple(file, path_in(set, "@voxel_size").text, facts->voxel_size);
    h5_triple(file, path_in(set, "@origin").text, facts->origin);
    READ_TEXT(file, set, "@length_units", facts->length_unit);
    READ_TEXT(file, set, "@units", facts->units);
    READ_TEXT(file, set, "@orientation", facts->orientation);
    facts->factor = or_else(h5_measure(file, path_in(set, "@scale_factor").text).value, 1);
    facts->offset = or_else(h5_measure(file, path_in(set, "@add_offset").text).value, 0);
    if (isnan(facts->voxel_size[0])) { /* as Fiji and ilastik have it */
        h5_triple(file, path_in(set, "@element_size_um").text, facts->voxel_size);
        if (!isnan(facts->voxel_size[0]))
            text_format(facts->length_unit, sizeof facts->length_unit, "um");
    }
}

static astra_status find_set(hid_t file, const char *name, bool may_be_scan, h5_path *set,
                             astra_error *error) {
    const bool has_truth = !may_be_scan && h5_has_link(file, TRUTH_PATH),
               has_usual = has_truth || h5_has_link(file, VOLUME_PATH);
    bool is_scan = h5_has_link(file, ANGLES_PATH) || h5_has_link(file, VECTORS_PATH);
    if (!has_usual)
        TRY(look_for_layout(file, &is_scan, error));
    REQUIRE(may_be_scan || has_truth || !is_scan, error,
            "%s: this is a scan; give a volume, such as the one that it reconstructs to", name);
    *set = path_in(has_truth ? TRUTH_PATH : VOLUME_PATH, "");
    return has_usual ? ASTRA_OK
                     : find_only_frames(file, name, "name the data set, as FILE::PATH", set, error);
}

static astra_status open_hdf5(const char *named, bool may_be_scan, stored_volume *volume,
                              astra_error *error) {
    const char *name = volume->path.text;
    REQUIRE(access(name, R_OK) == 0, error, "%s: %s", name, strerror(errno));
    H5_ENTERED(guard);
    OWNED(h5_close) const hid_t file = h5_open(name);
    if (file < 0)
        return refuse_as_h5(name, guard.cause, error);
    h5_path path = path_in(named ? named : "", "");
    if (!named)
        TRY(find_set(file, name, may_be_scan, &path, error));
    const hid_t set = H5Dopen2(file, path.text, H5P_DEFAULT);
    REQUIRE(set >= 0, error,
            "%s: no volume can be opened at %s (%s); name another data set as FILE::PATH", name,
            path.text, guard.cause);
    const hid_t space = H5Dget_space(set);
    const int rank = H5Sget_simple_extent_ndims(space);
    h5_close(space);
    h5_close(set);
    REQUIRE(rank == 2 || rank == 3, error, "%s: %s has %d axes; a volume needs 3 (z, y, x), or 2",
            name, path.text, rank);
    read_facts(file, path.text, &volume->facts);
    return h5_store_open(file, name, path.text, 0, &volume->store, error);
}

static astra_status open_tiffs(stored_volume *volume, astra_error *error) {
    SCOPED(names_release) name_list files = {0};
    const char *path = volume->path.text;
    TRY(is_folder(path) ? names_find_in_folder(path, has_tiff_suffix, &files, error)
                        : names_find_files(path, &files, error));
    REQUIRE(files.count > 0, error,
            "%s: the folder holds no .tif or .tiff file; give one that does", path);
    name_numbers numbers;
    const astra_status status = names_sort_by_number(&files, &numbers, error);
    const int64_t skip = numbers.are_series ? numbers_find_skip(&numbers, files.count) : 0;
    free(numbers.values);
    TRY(status);
    REQUIRE(skip == 0, error,
            "%s: the slices' numbers skip from %s to %s; put back those that are missing, or pick "
            "an unbroken run with a quoted glob",
            volume->path.text, base_name(files.names[skip - 1]), base_name(files.names[skip]));
    TRY(tiff_store_open(volume->path.text, files.names, files.count, true, &volume->store, error));
    return tiff_read_facts(files.names, files.count, &volume->facts, error);
}

astra_status check_volume_version(const stored_volume *volume, double version, astra_error *error) {
    REQUIRE(!(version > VOLUME_FORMAT.version), error,
            "%s is of version %g of its format, from a later release; open it with that",
            volume->path.text, version);
    return ASTRA_OK;
}

typedef astra_status volume_opener(stored_volume *volume, astra_error *error);

/* NULL for HDF5. */
static volume_opener *opener_of(const char *path) {
    if (is_folder(path) &&
        (size_of_file(file_in(path, ZARR_METADATA).text) >= 0 || has_suffix(path, ".zarr")))
        return zarr_open_volume;
    if (has_tiff_suffix(path) || is_folder(path) || is_pattern(path))
        return open_tiffs;
    return has_suffix(path, ".nrrd") || has_suffix(path, ".nhdr") ? nrrd_open_volume
           : has_mrc_suffix(path)                                 ? mrc_open_volume
                                                                  : NULL;
}

/* One side stands for all, and an image's two for y and x. */
static void resolve_facts(volume_facts *facts, bool is_image) {
    double *sides = facts->voxel_size, *origin = facts->origin;
    if (sides[1] == 0 && sides[2] == 0) {
        sides[1] = sides[2] = sides[0];
    } else if (sides[2] == 0 && is_image) {
        memcpy(sides, (double[]){sides[0], sides[0], sides[1]}, sizeof facts->voxel_size);
        memcpy(origin, (double[]){0 * origin[0], origin[0], origin[1]}, sizeof facts->origin);
    }
    const double unit = millimetres_in(facts->length_unit);
    double scale = unit > 0 ? unit : 1;
    for (int axis = 0; axis < 3; ++axis)
        scale = sides[axis] > 0 && isfinite(sides[axis]) ? scale : NAN;
    for (int axis = 0; axis < 3; ++axis) {
        sides[axis] *= scale;
        origin[axis] = isfinite(origin[axis]) ? scale * origin[axis] : NAN;
    }
    facts->is_in_mm = unit > 0 && !isnan(scale);
}

astra_status volume_open(const char *source, bool may_be_scan, stored_volume *volume,
                         astra_error *error) {
    REQUIRE(*source, error, "the volume's name is empty");
    *volume = (stored_volume){volume_source_file(source), .stand_in = NAN, .remedy = ""};
    const char *colons = colons_in(source), *path = volume->path.text;
    volume->facts = (volume_facts){{NAN, NAN, NAN}, {NAN, NAN, NAN}, .factor = 1};
    volume_opener *opener = opener_of(path);
    REQUIRE(!(opener && colons), error, "%s: ::PATH is for one HDF5 file", source);
    TRY(opener ? opener(volume, error)
               : open_hdf5(colons ? colons + 2 : NULL, may_be_scan, volume, error));
    frame_store *store = volume->store;
    store->axes = FRAME_ORDER;
    store->gain = volume->facts.factor;
    store->shift = volume->facts.offset;
    const astra_shape shape = {store->sizes[0], store->sizes[1], store->sizes[2]};
    REQUIRE(min64(shape.slices, min64(shape.lines, shape.columns)) >= 1 &&
                max64(shape.slices, max64(shape.lines, shape.columns)) <= MAX_AXIS,
            error, "%s: each size of %s must be from 1 to %d", path, store->place, MAX_AXIS);
    volume->shape = shape;
    resolve_facts(&volume->facts, shape.slices == 1);
    return ASTRA_OK;
}

void volume_close(stored_volume *volume) {
    if (volume->store)
        volume->store->close(volume->store);
    *volume = (stored_volume){0};
}

bool volume_lies_in(const stored_volume *volume, const char *path) {
    if (!volume->store)
        return false;
    for (int64_t i = 0; i < volume->store->files.count; ++i)
        if (same_file(volume->store->files.names[i], path))
            return true;
    return same_file(volume->path.text, path);
}
