#include "io/hdf5/writer_parts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { METADATA_BYTES = 128 << 10 };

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
                                               file->timeless, H5P_DEFAULT));
    checked(file, H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    h5_close(space);
    end(file, set);
}

void write_texts(writer *file, const char *path, const char *const *texts, int64_t count) {
    if (begin(file))
        write_set(file, path, file->text_type, new_space(file, count), (const void *)texts);
}

void write_text(writer *file, const char *path, const char *text) {
    write_texts(file, path, &text, 0);
}

void write_numbers(writer *file, const char *path, const double *values, int64_t count) {
    if (begin(file))
        write_set(file, path, H5T_NATIVE_DOUBLE, new_space(file, count), values);
}

void write_measure(writer *file, const char *path, const double *values, int64_t count,
                   const char *unit) {
    write_numbers(file, path, values, count);
    label_text(file, path, "units", unit);
}

void write_table(writer *file, const char *path, const double *values, int64_t rows,
                 int64_t columns) {
    const hsize_t sizes[] = {(hsize_t)rows, (hsize_t)columns};
    if (begin(file))
        write_set(file, path, H5T_NATIVE_DOUBLE, checked(file, H5Screate_simple(2, sizes, NULL)),
                  values);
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

astra_status writer_check_compression(astra_compression compression, const char *name,
                                      astra_error *error) {
    if (compression == ASTRA_COMPRESSION_NONE)
        return ASTRA_OK;
    H5_ENTERED(guard);
    return h5_check_filter(h5_filter_for(compression), name, "--compression", error);
}

static void start(writer *file, const char *path, const char *name, astra_compression compression) {
    file->name = name;
    file->filter = h5_filter_for(compression);
    h5_enter(&file->guard);
    file->file = checked(file, h5_create(path));
    /* Without times in it, a file is the same whenever it is made. */
    file->timeless = checked(file, H5Pcreate(H5P_DATASET_CREATE));
    checked(file, H5Pset_obj_track_times(file->timeless, false));
    file->with_groups = checked(file, H5Pcreate(H5P_LINK_CREATE));
    checked(file, H5Pset_create_intermediate_group(file->with_groups, 1));
    /* A cached chunk would fail in its data set's close, which HDF5 does not survive. */
    file->uncached = checked(file, H5Pcreate(H5P_DATASET_ACCESS));
    checked(file, H5Pset_chunk_cache(file->uncached, 0, 0, 1));
    file->text_type = checked(file, H5Tcopy(H5T_C_S1));
    checked(file, H5Tset_size(file->text_type, H5T_VARIABLE));
    checked(file, H5Tset_cset(file->text_type, H5T_CSET_UTF8));
    h5_leave(&file->guard);
}

void write_format(writer *file, const file_format *format) {
    label_text(file, "/", "format", format->name);
    if (begin(file))
        label(file, "/", "format_version", H5T_NATIVE_INT, &format->version, 0);
    label_text(file, "/", "creator", "astra_c");
    label_text(file, "/", "creator_version", astra_version());
}

astra_status writer_create(const char *path, const file_format *format, int64_t bytes,
                           astra_compression compression, bool overwrite, writer **made,
                           astra_error *error) {
    ALLOCATE(*made, 1, error);
    writer *file = *made;
    TRY(check_hdf5_name(path, "end it in .h5", error));
    TRY(writer_check_compression(compression, path, error));
    TRY(temp_file_begin(&file->temp_file, path,
                        (replace_rules){min64(bytes, INT64_MAX / 2) + METADATA_BYTES, overwrite,
                                        is_hdf5_of_kind, format->name},
                        error));
    start(file, file->temp_file.temporary, path, compression);
    write_format(file, format);
    return writer_status(file, error);
}

astra_status writer_open(const char *path, const char *name, astra_compression compression,
                         writer **made, astra_error *error) {
    ALLOCATE(*made, 1, error);
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0 || close(descriptor) != 0)
        return cannot_write(name, error);
    start(*made, path, name, compression);
    return writer_status(*made, error);
}

astra_status writer_status(const writer *file, astra_error *error) {
    if (file->failure.status != ASTRA_OK && error)
        *error = file->failure;
    return file->failure.status;
}

astra_status writer_save(writer *file, astra_error *error) {
    if (begin(file)) {
        checked(file, h5_save(file->file, &file->guard));
        h5_close_created(file->file);
        file->file = H5I_INVALID_HID;
        end(file, H5I_INVALID_HID);
    }
    return writer_status(file, error);
}

astra_status writer_publish(writer *file, astra_error *error) {
    TRY(writer_save(file, error));
    return temp_file_publish(&file->temp_file, error);
}

void writer_destroy(writer *file) {
    if (!file)
        return;
    h5_enter(&file->guard);
    h5_close(file->uncached);
    h5_close(file->timeless);
    h5_close(file->text_type);
    h5_close(file->with_groups);
    h5_close_created(file->file);
    h5_leave(&file->guard);
    temp_file_discard(&file->temp_file);
    free(file);
}
