/* The flats and darks that --flats and --darks name. */
#include "base/text/number.h"
#include "io/readers/hdf5/h5_layout.h"
#include "io/readers/readers.h"

#include <float.h>
#include <stdlib.h>

/* A file of a known layout gives its own flats or darks, or its views if it has none. */
static astra_status borrow_fields(scan_file *scan, scan_stack stack, const char *name,
                                  astra_error *error) {
    const astra_settings plain = {.setup = setup_defaults()};
    OWNED(free) scan_file *other = NULL;
    ALLOCATE(other, 1, error);
    *other = (scan_file){.setup = plain.setup, .settings = &plain, .stores = scan->stores};
    astra_status status = read_h5_fields(other, name, error);
    const bool has_own = other->stacks[stack].count > 0;
    const frame_stack *taken = &other->stacks[has_own ? stack : STACK_VIEWS];
    scan->stores = other->stores;
    other->stores = NULL;
    for (int64_t i = 0; i < taken->count && status == ASTRA_OK; ++i) {
        const frame_ref one = taken->frames[i];
        status = orient_fields(scan, one.store, error);
        if (status == ASTRA_OK && one.index < frames_in(one.store))
            status = stack_add(&scan->stacks[stack],
                               (frame_ref){one.store, one.index, time_by_name(name)}, error);
    }
    scan_file_close(other);
    return status;
}

static astra_status add_h5_fields(scan_file *scan, scan_stack stack, const char *name, hid_t file,
                                  const char *path, astra_error *error) {
    h5_path only;
    bool has_layout = false;
    if (!path)
        TRY(look_for_layout(file, &has_layout, error));
    if (has_layout)
        return borrow_fields(scan, stack, name, error);
    if (!path)
        TRY(find_only_frames(file, name, "name the data set, as FILE::PATH", &only, error));
    frame_store *store = NULL;
    TRY(open_h5_store(scan, file, name, path ? path : only.text, &store, error));
    return add_fields(scan, stack, store,
                      strcmp(name, scan->path) == 0 ? TIME_UNKNOWN : time_by_name(name), error);
}

static astra_status add_file_of_fields(scan_file *scan, scan_stack stack, char *const *name,
                                       const char *path, astra_error *error) {
    const scan_reader *format = image_reader_of(*name);
    if (!format && scan->reader == &RAW_READER && !HDF5_READER.probe(*name))
        format = &RAW_READER;
    if (format) {
        frame_store *store = NULL;
        TRY(open_image_store(scan, format, *name, name, 1, &store, error));
        return add_fields(scan, stack, store, time_by_name(*name), error);
    }
    OWNED(h5_close) hid_t file = H5I_INVALID_HID;
    TRY(open_h5_file(*name, &file, error));
    return add_h5_fields(scan, stack, *name, file, path, error);
}

astra_status add_fields_from(scan_file *scan, scan_stack stack, const char *source,
                             astra_error *error) {
    const char *flag = stack == STACK_FLATS ? "--flats" : "--darks";
    frame_stack *fields = &scan->stacks[stack];
    char *end = NULL;
    const double number = number_read(source, &end);
    fields->count = 0;
    fields->constant = !*end && !is_folder(source) ? number : NAN;
    if (fabs(fields->constant) <= FLT_MAX)
        return ASTRA_OK;
    if (is_from_array(scan, source))
        return add_fields_in_memory(scan, stack, error);
    source_parts parts;
    TRY(split_source(scan, flag, source, &parts, error));
    SCOPED(names_release) name_list files = {0};
    TRY(find_scan_files(parts.files, &files, error));
    OWNED(free) scan_stack *stacks = NULL;
    TRY(stacks_by_names(&files, &stacks, error));
    bool some_are_named = false;
    for (int64_t i = 0; i < files.count && is_folder(parts.files); ++i)
        some_are_named |= stacks[i] == stack;
    for (int64_t i = 0; i < files.count; ++i)
        if (!some_are_named || stacks[i] == stack)
            TRY(add_file_of_fields(scan, stack, &files.names[i], parts.path, error));
    return ASTRA_OK;
}
