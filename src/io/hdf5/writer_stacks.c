/* A writer's data sets of three axes. */
#include "io/hdf5/paths.h"
#include "io/hdf5/writer_parts.h"

#include <math.h>

static void compress(writer *file, hid_t creation, hid_t type, astra_shape shape) {
    const hsize_t chunk[] = {1, (hsize_t)min64(shape.lines, CHUNK_LINES),
                             (hsize_t)min64(shape.columns, CHUNK_COLUMNS)};
    checked(file, H5Pset_chunk(creation, 3, chunk));
    checked(file, H5Pset_shuffle(creation));
    /* gzip reads a level. LZF's terms are its filter's version, its own, and the chunk's size. */
    const unsigned terms[] = {1, 0x0105, (unsigned)(chunk[1] * chunk[2] * H5Tget_size(type))};
    const size_t count =
        file->filter == FILTER_LZF ? COUNT_OF(terms) : file->filter == H5Z_FILTER_DEFLATE;
    /* Optional, or a chunk that does not shrink would be an error. */
    checked(file, H5Pset_filter(creation, file->filter, H5Z_FLAG_OPTIONAL, count, terms));
}

static hid_t stored_type(astra_output_type type) {
    return type == ASTRA_OUTPUT_UINT8    ? H5T_NATIVE_UINT8
           : type == ASTRA_OUTPUT_UINT16 ? H5T_NATIVE_UINT16
           : type == ASTRA_OUTPUT_INT32  ? H5T_NATIVE_INT32
                                         : H5T_NATIVE_FLOAT;
}

static hid_t new_box(writer *file, astra_shape shape) {
    const hsize_t sizes[] = {(hsize_t)shape.slices, (hsize_t)shape.lines, (hsize_t)shape.columns};
    return checked(file, H5Screate_simple(3, sizes, NULL));
}

/* It closes `space` and `creation`. */
static hid_t create_stack(writer *file, const char *path, astra_output_type type, hid_t space,
                          hid_t creation) {
    const hid_t set = checked(file, H5Dcreate2(file->file, path, stored_type(type), space,
                                               file->with_groups, creation, H5P_DEFAULT));
    h5_close(creation);
    h5_close(space);
    return set;
}

void write_stack(writer *file, const char *path, astra_output_type type, astra_shape shape) {
    if (!begin(file))
        return;
    const hid_t creation = checked(file, H5Pcopy(file->timeless));
    if (file->filter)
        compress(file, creation, stored_type(type), shape);
    end(file, create_stack(file, path, type, new_box(file, shape), creation));
}

/* It closes `space`, and ends the call. */
static void create_around(writer *file, int descriptor, const char *path, astra_output_type type,
                          hid_t space) {
    const hid_t creation = checked(file, H5Pcopy(file->timeless));
    checked(file, H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    checked(file, H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    const hid_t set = create_stack(file, path, type, space, creation);
    text_format(file->guard.cause, sizeof file->guard.cause,
                "this HDF5 lays out files in a new way");
    /* Nothing may reach the values' file unless it is sure to leave them alone. */
    if (checked(file, set > 0 && H5Dget_offset(set) == VALUES_OFFSET ? 0 : -1) == 0)
        checked(file, h5_move_into(file->file, descriptor, &file->guard));
    end(file, set);
}

void write_stack_around(writer *file, int descriptor, const char *path, astra_output_type type,
                        astra_shape shape) {
    if (begin(file))
        create_around(file, descriptor, path, type, new_box(file, shape));
}

void write_stacks_around(writer *file, int descriptor, const char *path, int64_t count,
                         astra_shape shape) {
    const hsize_t sizes[] = {(hsize_t)count, (hsize_t)shape.slices, (hsize_t)shape.lines,
                             (hsize_t)shape.columns};
    if (begin(file))
        create_around(file, descriptor, path, ASTRA_OUTPUT_FLOAT32,
                      checked(file, H5Screate_simple(4, sizes, NULL)));
}

void write_virtual_stack(writer *file, const char *path, astra_output_type type, astra_shape shape,
                         const name_list *sources, const char *source_path, int64_t lines) {
    if (!begin(file))
        return;
    const hid_t creation = checked(file, H5Pcopy(file->timeless)), whole = new_box(file, shape);
    const float missing = NAN;
    if (type == ASTRA_OUTPUT_FLOAT32)
        checked(file, H5Pset_fill_value(creation, H5T_NATIVE_FLOAT, &missing));
    for (int64_t i = 0; i < sources->count; ++i) {
        const astra_shape band = {shape.slices, min64(lines, shape.lines - i * lines),
                                  shape.columns};
        const hsize_t start[] = {0, (hsize_t)(i * lines), 0},
                      sizes[] = {(hsize_t)band.slices, (hsize_t)band.lines, (hsize_t)band.columns};
        const hid_t part = new_box(file, band);
        checked(file, H5Sselect_hyperslab(whole, H5S_SELECT_SET, start, NULL, sizes, NULL));
        checked(file, H5Pset_virtual(creation, whole, sources->names[i], source_path, part));
        h5_close(part);
    }
    h5_close(whole);
    end(file, create_stack(file, path, type, new_box(file, shape), creation));
}

void write_chunk(writer *file, const char *path, const stored_chunk *chunk, const void *bytes) {
    if (!begin(file))
        return;
    const hid_t set = checked(file, H5Dopen2(file->file, path, file->uncached));
    const hsize_t corner[] = {(hsize_t)chunk->slice, (hsize_t)chunk->line, (hsize_t)chunk->column};
    const uint32_t all_but_the_shuffle = 2;
    checked(file, H5Dwrite_chunk(set, H5P_DEFAULT, chunk->is_packed ? 0 : all_but_the_shuffle,
                                 corner, (size_t)chunk->bytes, bytes));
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

void write_slice(writer *file, const char *path, int64_t slice, const float *values) {
    write_box(file, path, (astra_range){slice, slice + 1}, (astra_range){0}, values);
}

void write_attenuation_stack(writer *file, astra_shape shape) {
    write_stack(file, VIEWS_PATH, ASTRA_OUTPUT_FLOAT32,
                (astra_shape){shape.lines, shape.slices, shape.columns});
    label_text(file, VIEWS_PATH, "axes", "theta:y:x");
    label_text(file, VIEWS_PATH, "units", "attenuation");
}

astra_status write_attenuation_rows(writer *file, int64_t first, astra_shape shape,
                                    const float *sinogram, float *image,
                                    const astra_progress *progress, astra_error *error) {
    for (int64_t view = 0; view < shape.lines; ++view) {
        for (int64_t row = 0; row < shape.slices; ++row)
            memcpy(image + row * shape.columns,
                   sinogram + (row * shape.lines + view) * shape.columns,
                   sizeof(float) * (size_t)shape.columns);
        write_box(file, VIEWS_PATH, (astra_range){view, view + 1},
                  (astra_range){first, first + shape.slices}, image);
        TRY(writer_status(file, error));
        TRY(progress_report(progress, (double)(view + 1) / (double)shape.lines, error));
    }
    return ASTRA_OK;
}
