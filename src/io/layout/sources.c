/* A SOURCE is a data set of the scan's file, some files, or FILES::PATH. */
#include "io/layout/layout.h"

#include <limits.h>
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

static const char *unit_in(const char *heading) {
    static const char *const DEGREES[] = {"deg", "degs", "degree", "degrees", NULL},
                             *const RADIANS[] = {"rad", "rads", "radian", "radians", NULL},
                             *const OTHERS[] = {"mrad", "urad", "mdeg", "grad", "gon", NULL};
    for (const char *const *unit = OTHERS; *unit; ++unit)
        if (has_word(heading, (const char *[]){*unit, NULL}) && !has_word(heading, DEGREES))
            return *unit;
    const bool degrees = has_word(heading, DEGREES) || strstr(heading, "\u00b0"),
               radians = has_word(heading, RADIANS);
    return degrees == radians ? "" : degrees ? "degrees" : "radians";
}

static astra_status read_text_of_values(const scan_file *scan, const char *name,
                                        stored_values *values, astra_error *error) {
    static const char *const NAMES[] = {"angle",    "angles", "theta",   "omega", "phi",
                                        "rotation", "rot",    "tilt",    "deg",   "degree",
                                        "degrees",  "rad",    "radians", NULL};
    REQUIRE(H5Fis_hdf5(name) <= 0, error, "%s is HDF5, so name its data set, as %s::PATH", name,
            name);
    table list;
    astra_status status = table_read_list(name, NAMES, &list, error);
    if (status == ASTRA_OK)
        status = table_follow_files(&list, name, scan->view_files, error);
    *values = (stored_values){list.rows, 1, list.values, .is_text = true,
                              .follows_files = list.files.count > 0};
    text_format(values->unit, sizeof values->unit, "%s", unit_in(list.heading));
    names_release(&list.files);
    return status;
}

static astra_status read_set_of_values(const char *name, const char *path, stored_values *values,
                                       astra_error *error) {
    OWNED(h5_close) hid_t file = H5I_INVALID_HID;
    TRY(open_h5_file(name, &file, error));
    TRY(h5_read_values(file, name, path, values, error));
    REQUIRE(values->count > 0, error, "%s: %s is missing or empty", name, path);
    return ASTRA_OK;
}

astra_status read_values_from(const scan_file *scan, const char *flag, const char *source,
                              stored_values *values, astra_error *error) {
    *values = (stored_values){0};
    source_parts parts;
    TRY(split_source(scan, flag, source, &parts, error));
    REQUIRE(!is_folder(parts.files), error, "%s %s is a folder; give one file", flag, source);
    SCOPED(names_release) name_list files = {0};
    TRY(names_find_files(parts.files, &files, error));
    if (files.count > 1)
        return FAIL(error, ASTRA_BAD_INPUT, "%s %s matches %" PRId64 " files; give one", flag,
                    source, files.count);
    return parts.path ? read_set_of_values(files.names[0], parts.path, values, error)
                      : read_text_of_values(scan, files.names[0], values, error);
}

static astra_status read_angles(const scan_file *scan, stored_angles *angles, astra_error *error) {
    const char *source = scan->settings->angles ? scan->settings->angles : scan->angles_file;
    if (is_from_array(scan, source)) {
        const astra_scan_arrays *arrays = scan->settings->arrays;
        *angles = (stored_angles){{arrays->angle_count, 1},
                                  "the array of angles",
                                  ASTRA_ANGLES_RADIANS,
                                  1,
                                  .may_be_many_radians = true};
        DUPLICATE(angles->list.values, arrays->angles, arrays->angle_count, error);
        return ASTRA_OK;
    }
    if (*source) {
        *angles = (stored_angles){.usual_unit = ASTRA_ANGLES_DEGREES, .sign = 1};
        text_format(angles->source, sizeof angles->source, "%s", source);
        return read_values_from(scan, "--angles", source, &angles->list, error);
    }
    *angles = scan->angles;
    if (angles->list.values) {
        DUPLICATE(angles->list.values, scan->angles.list.values, angles->list.count, error);
        return ASTRA_OK;
    }
    const char *path = scan->angles_path.text;
    REQUIRE(*path, error,
            "%s holds no angles for its %" PRId64 " views; " ANGLE_FLAGS
            ", such as --angle-end 360 for a full turn whose last frame repeats the first",
            scan->path, scan->views);
    TRY(h5_read_values(scan->h5, scan->path, path, &angles->list, error));
    REQUIRE(angles->list.count > 0, error,
            "%s: %s is missing or empty%s, so there are no angles (views: %" PRId64
            "); " ANGLE_FLAGS,
            scan->path, path, angles->source, scan->views);
    memcpy(angles->source, path, sizeof angles->source);
    return ASTRA_OK;
}

/* A list may still have the angles of files that were lost since. */
static void skip_lost_files(const scan_file *file, stored_values *list) {
    const name_numbers *numbers = &file->view_numbers;
    if (!file->view_files || !numbers->are_series || list->count <= file->views ||
        numbers_find_skip(numbers, file->views) == 0 ||
        numbers->values[file->views - 1] - numbers->values[0] + 1 != (double)list->count)
        return;
    for (int64_t view = 0; view < file->views; ++view)
        list->values[view] = list->values[(int64_t)(numbers->values[view] - numbers->values[0])];
    NOTE(file->observer,
         "%" PRId64 " of the numbered files are missing, and their angles are left out",
         list->count - file->views);
    list->count = file->views;
}

astra_status scan_file_read_angles(const scan_file *file, stored_angles *angles,
                                   astra_error *error) {
    *angles = (stored_angles){0};
    H5_ENTERED(guard);
    TRY(read_angles(file, angles, error));
    stored_values *list = &angles->list;
    skip_lost_files(file, list);
    char frames[64] = "";
    if (file->keyed_frames > file->views)
        text_format(frames, sizeof frames, " among %" PRId64 " frames", file->keyed_frames);
    REQUIRE(list->count == file->views || list->count == file->keyed_frames, error,
            "%s: %s has %" PRId64 " angles, but there are %" PRId64 " views%s; " ANGLE_FLAGS,
            file->path, angles->source, list->count, file->views, frames);
    for (int64_t view = 0; view < file->views && list->count != file->views; ++view)
        list->values[view] = list->values[file->stacks[STACK_VIEWS].frames[view].index];
    list->count = file->views;
    return ASTRA_OK;
}
