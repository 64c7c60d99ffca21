#include "io/writer.h"

#include "io/draft.h"
#include "io/scan_file.h"

#include <stdlib.h>
#include <string.h>

enum { METADATA_BYTES = 128 << 10 };

struct writer {
    draft draft;
    hid_t file, with_groups, text_type, uncached;
    H5Z_filter_t filter; /* of the stacks, or 0 */
    h5_guard guard;
    astra_error failure;
};

static bool has_format(const char *path, const file_format *format) {
    char name[32] = "";
    h5_guard guard;
    h5_enter(&guard);
    const hid_t file = h5_open(path);
    if (file >= 0)
        h5_text(file, "@format", name, sizeof name);
    h5_close(file);
    h5_leave(&guard);
    return strcmp(name, format->name) == 0;
}

static bool is_volume(const char *path) {
    return has_format(path, &VOLUME_FORMAT);
}

static bool is_scan(const char *path) {
    return has_format(path, &SCAN_FORMAT);
}

const file_format VOLUME_FORMAT = {"astra_c volume", 1, is_volume};
const file_format SCAN_FORMAT = {"astra_c scan", 1, is_scan};

/* Whether to go on; if so, `end` must follow. */
static bool begin(writer *file) {
    if (file->failure.status != ASTRA_OK)
        return false;
    h5_enter(&file->guard);
    return true;
}

/* Passes on an id or a status from HDF5, and remembers the first failure. */
static hid_t checked(writer *file, hid_t result) {
    if (result < 0 && file->failure.status == ASTRA_OK)
        error_set(&file->failure, ASTRA_IO_FAILED, "cannot write %s: %s", file->draft.path,
                  file->guard.cause);
    return result;
}

/* Closing a written object may be what flushes it, and so may fail. */
static void end(writer *file, hid_t written) {
    if (written > 0)
        checked(file, H5Idec_ref(written));
    h5_leave(&file->guard);
}

static hid_t new_space(writer *file, int64_t count) {
    const hsize_t size = (hsize_t)count;
    return checked(file, count ? H5Screate_simple(1, &size, NULL) : H5Screate(H5S_SCALAR));
}

static void label(writer *file, const char *path, const char *name, hid_t type, const void *values,
                  int64_t count) {
    const hid_t space = new_space(file, count);
    const hid_t attribute = checked(file, H5Acreate_by_name(file->file, path, name, type, space,
                                                            H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    checked(file, H5Awrite(attribute, type, values));
    h5_close(space);
    end(file, attribute);
}

void label_texts(writer *file, const char *path, const char *name, const char *const *texts,
                 int64_t count) {
    if (begin(file))
        label(file, path, name, file->text_type, (const void *)texts, count);
}

void label_text(writer *file, const char *path, const char *name, const char *text) {
    label_texts(file, path, name, &text, 0);
}

void label_numbers(writer *file, const char *path, const char *name, const double *values,
                   int64_t count) {
    if (begin(file))
        label(file, path, name, H5T_NATIVE_DOUBLE, values, count);
}

/* It closes `space`. */
static void write_set(writer *file, const char *path, hid_t type, hid_t space, const void *values) {
    const hid_t set = checked(file, H5Dcreate2(file->file, path, type, space, file->with_groups,
                                               H5P_DEFAULT, H5P_DEFAULT));
    checked(file, H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    h5_close(space);
    end(file, set);
}

void write_text(writer *file, const char *path, const char *text) {
    if (begin(file))
        write_set(file, path, file->text_type, new_space(file, 0), (const void *)&text);
}

void write_numbers(writer *file, const char *path, const double *values, int64_t count) {
    if (begin(file))
        write_set(file, path, H5T_NATIVE_DOUBLE, new_space(file, count), values);
}

void write_table(writer *file, const char *path, const double *values, int64_t rows,
                 int64_t columns) {
    const hsize_t sizes[] = {(hsize_t)rows, (hsize_t)columns};
    if (begin(file))
        write_set(file, path, H5T_NATIVE_DOUBLE, checked(file, H5Screate_simple(2, sizes, NULL)),
                  values);
}

static void compress(writer *file, hid_t creation, hid_t type, astra_shape shape) {
    const hsize_t chunk[] = {1, (hsize_t)min64(shape.lines, CHUNK_LINES),
                             (hsize_t)min64(shape.columns, 1 << 16)};
    checked(file, H5Pset_chunk(creation, 3, chunk));
    checked(file, H5Pset_shuffle(creation));
    /* gzip reads a level, and those above 1 gain next to nothing on noisy volumes. LZF's terms are
     * its filter's version, its own, and the chunk's size. */
    const unsigned terms[] = {1, 0x0105, (unsigned)(chunk[1] * chunk[2] * H5Tget_size(type))};
    const size_t count =
        file->filter == FILTER_LZF ? COUNT_OF(terms) : file->filter == H5Z_FILTER_DEFLATE;
    /* Optional, or a chunk that does not shrink would be an error. */
    checked(file, H5Pset_filter(creation, file->filter, H5Z_FLAG_OPTIONAL, count, terms));
}

void write_stack(writer *file, const char *path, astra_output_type type, astra_shape shape) {
    if (!begin(file))
        return;
    const hsize_t sizes[] = {(hsize_t)shape.slices, (hsize_t)shape.lines, (hsize_t)shape.columns};
    const hid_t stored = type == ASTRA_OUTPUT_UINT8    ? H5T_STD_U8LE
                         : type == ASTRA_OUTPUT_UINT16 ? H5T_STD_U16LE
                                                       : H5T_IEEE_F32LE;
    const hid_t space = checked(file, H5Screate_simple(3, sizes, NULL)),
                creation = checked(file, H5Pcreate(H5P_DATASET_CREATE));
    if (file->filter)
        compress(file, creation, stored, shape);
    const hid_t set = checked(file, H5Dcreate2(file->file, path, stored, space, file->with_groups,
                                               creation, H5P_DEFAULT));
    h5_close(creation);
    h5_close(space);
    end(file, set);
}

/* Of each slice, all the lines if `lines` is empty. */
static void write_box(writer *file, const char *path, astra_range slices, astra_range lines,
                      const float *values) {
    if (!begin(file))
        return;
    const hid_t set = checked(file, H5Dopen2(file->file, path, file->uncached));
    const hid_t stored = checked(file, H5Dget_space(set));
    hsize_t start[3] = {(hsize_t)slices.first, (hsize_t)lines.first}, sizes[3] = {0};
    checked(file, H5Sget_simple_extent_dims(stored, sizes, NULL));
    sizes[0] = (hsize_t)count_of(slices);
    sizes[1] = lines.end ? (hsize_t)count_of(lines) : sizes[1];
    const hid_t memory = checked(file, H5Screate_simple(3, sizes, NULL));
    if (checked(file, H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, sizes, NULL)) >= 0)
        checked(file, H5Dwrite(set, H5T_NATIVE_FLOAT, memory, stored, H5P_DEFAULT, values));
    h5_close(memory);
    h5_close(stored);
    end(file, set);
}

void write_slices(writer *file, const char *path, int64_t first, int64_t count,
                  const float *values) {
    write_box(file, path, (astra_range){first, first + count}, (astra_range){0}, values);
}

void write_attenuation_stack(writer *file, astra_shape shape) {
    write_stack(file, VIEWS_PATH, ASTRA_OUTPUT_FLOAT32,
                (astra_shape){shape.lines, shape.slices, shape.columns});
    label_text(file, VIEWS_PATH, "axes", "theta:y:x");
    label_text(file, VIEWS_PATH, "units", "attenuation");
}

void write_attenuation_rows(writer *file, int64_t first, astra_shape shape, const float *sinogram,
                            float *image) {
    for (int64_t view = 0; view < shape.lines; ++view) {
        for (int64_t row = 0; row < shape.slices; ++row)
            memcpy(image + row * shape.columns,
                   sinogram + (row * shape.lines + view) * shape.columns,
                   sizeof(float) * (size_t)shape.columns);
        write_box(file, VIEWS_PATH, (astra_range){view, view + 1},
                  (astra_range){first, first + shape.slices}, image);
    }
}

void write_group(writer *file, const char *path, const char *nexus_class) {
    if (begin(file))
        end(file, checked(file, H5Gcreate2(file->file, path, file->with_groups, H5P_DEFAULT,
                                           H5P_DEFAULT)));
    label_text(file, path, "NX_class", nexus_class);
}

void write_link(writer *file, const char *path, const char *target) {
    if (!begin(file))
        return;
    checked(file,
            H5Lcreate_hard(file->file, target, file->file, path, file->with_groups, H5P_DEFAULT));
    end(file, H5I_INVALID_HID);
}

astra_status writer_create(const char *path, const file_format *format, int64_t bytes,
                           astra_compression compression, bool overwrite, writer **made,
                           astra_error *error) {
    ALLOCATE(*made, 1, error);
    writer *file = *made;
    static const H5Z_filter_t FILTERS[] = {0, H5Z_FILTER_DEFLATE, FILTER_LZF, FILTER_LZ4};
    file->filter = FILTERS[compression];
    h5_enter(&file->guard);
    const astra_status usable =
        file->filter ? h5_check_filter(file->filter, path, "--compression", error) : ASTRA_OK;
    h5_leave(&file->guard);
    TRY(usable);
    TRY(draft_begin(
        &file->draft, path,
        (draft_terms){min64(bytes, INT64_MAX / 2) + METADATA_BYTES, overwrite, format->is_ours},
        error));
    h5_enter(&file->guard);
    file->file = checked(file, h5_create(file->draft.temporary));
    file->with_groups = checked(file, H5Pcreate(H5P_LINK_CREATE));
    checked(file, H5Pset_create_intermediate_group(file->with_groups, 1));
    /* A cached chunk would fail in its data set's close, which HDF5 does not survive. */
    file->uncached = checked(file, H5Pcreate(H5P_DATASET_ACCESS));
    checked(file, H5Pset_chunk_cache(file->uncached, 0, 0, 1));
    file->text_type = checked(file, H5Tcopy(H5T_C_S1));
    checked(file, H5Tset_size(file->text_type, H5T_VARIABLE));
    checked(file, H5Tset_cset(file->text_type, H5T_CSET_UTF8));
    h5_leave(&file->guard);

    label_text(file, "/", "format", format->name);
    if (begin(file))
        label(file, "/", "format_version", H5T_NATIVE_INT, &format->version, 0);
    label_text(file, "/", "creator", "astra_c");
    label_text(file, "/", "creator_version", astra_version());
    return writer_status(file, error);
}

astra_status writer_status(const writer *file, astra_error *error) {
    if (file->failure.status != ASTRA_OK && error)
        *error = file->failure;
    return file->failure.status;
}

astra_status writer_publish(writer *file, astra_error *error) {
    if (begin(file)) {
        checked(file, h5_save(file->file, &file->guard));
        h5_close_created(file->file);
        file->file = H5I_INVALID_HID;
        end(file, H5I_INVALID_HID);
    }
    TRY(writer_status(file, error));
    return draft_publish(&file->draft, error);
}

void writer_destroy(writer *file) {
    if (!file)
        return;
    h5_enter(&file->guard);
    h5_close(file->uncached);
    h5_close(file->text_type);
    h5_close(file->with_groups);
    h5_close_created(file->file);
    h5_leave(&file->guard);
    draft_discard(&file->draft);
    free(file);
}
