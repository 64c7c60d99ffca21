/* A SOURCE is a data set of the scan's file, some files, or FILES::PATH. */
#include "base/number.h"
#include "io/frame_names.h"
#include "io/layout.h"
#include "io/tiff.h"

#include <float.h>
#include <stdlib.h>
#include <unistd.h>

astra_status split_source(const scan_file *scan, const char *flag, const char *source,
                          source_parts *parts, astra_error *error) {
    const char *colons = access(source, F_OK) == 0 ? NULL : strstr(source, "::");
    const bool is_own = !colons && scan->h5 > 0 && h5_has_link(scan->h5, source);
    text_format(parts->files, sizeof parts->files, "%.*s",
                colons ? (int)(colons - source) : INT_MAX, is_own ? scan->path : source);
    parts->path = is_own ? source : colons ? colons + 2 : NULL;
    REQUIRE(parts->path || access(source, F_OK) == 0 || is_pattern(source), error,
            "%s %s: there is no such file, and no such data set in %s", flag, source, scan->path);
    return ASTRA_OK;
}

typedef struct search {
    int found;
    h5_path first;
    char list[ASTRA_NAME_SIZE];
} search;

static herr_t note_frames(hid_t group, const char *name, const H5L_info_t *info, void *data) {
    search *so_far = data;
    const hid_t set = info->type == H5L_TYPE_SOFT ? -1 : H5Dopen2(group, name, H5P_DEFAULT),
                space = set < 0 ? -1 : H5Dget_space(set);
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = space < 0 ? 0 : H5Sget_simple_extent_dims(space, sizes, NULL);
    /* Short tables, such as a camera's region, are no frames. */
    if (rank >= 3 || (rank == 2 && sizes[1] > 4)) {
        const size_t used = strlen(so_far->list);
        text_format(so_far->list + used, sizeof so_far->list - used, "%s/%s", used ? ", " : "",
                    name);
        if (so_far->found++ == 0)
            so_far->first = path_in("/", name);
    }
    h5_close(space);
    h5_close(set);
    return 0;
}

astra_status find_only_frames(hid_t file, const char *name, const char *remedy, h5_path *path,
                              astra_error *error) {
    search so_far = {0};
    REQUIRE(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_frames, &so_far) >= 0, error,
            "%s is damaged: its groups cannot be listed", name);
    REQUIRE(so_far.found == 1, error, "%s: no known layout was found; %s. Its images: %s", name,
            remedy, so_far.found ? so_far.list : "none");
    *path = so_far.first;
    return ASTRA_OK;
}

/* A file of a known layout gives its own flats or darks, or its views if it has none. */
static astra_status borrow_fields(scan_file *scan, scan_stack stack, const char *name,
                                  astra_error *error) {
    const astra_settings plain = {.setup = setup_defaults()};
    scan_file *other = NULL;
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
    free(other);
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
    if (has_tiff_suffix(*name)) {
        frame_store *store = NULL;
        TRY(open_tiff_store(scan, *name, name, 1, &store, error));
        return add_fields(scan, stack, store, time_by_name(*name), error);
    }
    hid_t file = H5I_INVALID_HID;
    TRY(open_h5_file(*name, &file, error));
    const astra_status status = add_h5_fields(scan, stack, *name, file, path, error);
    h5_close(file);
    return status;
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
    source_parts parts;
    TRY(split_source(scan, flag, source, &parts, error));
    name_list files = {0};
    astra_status status = names_find_files(parts.files, &files, error);
    scan_stack *stacks = NULL;
    if (status == ASTRA_OK)
        status = stacks_by_names(&files, &stacks, error);
    bool some_are_named = false;
    for (int64_t i = 0; i < files.count && status == ASTRA_OK && is_folder(parts.files); ++i)
        some_are_named |= stacks[i] == stack;
    for (int64_t i = 0; i < files.count && status == ASTRA_OK; ++i)
        if (!some_are_named || stacks[i] == stack)
            status = add_file_of_fields(scan, stack, &files.names[i], parts.path, error);
    free(stacks);
    names_release(&files);
    return status;
}
