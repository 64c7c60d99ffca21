/* Finds an HDF5 file's scans, chooses one, and sorts its frames into the stacks. */
#include "io/files/files.h"
#include "io/hdf5/writer.h"
#include "io/readers/hdf5/h5_layout.h"
#include "io/text/text.h"

enum { KEY_INVALID = 3, KEY_ALIGNMENT = -1 };

static const h5_layout *layout_at(hid_t file, const char *group) {
    static const h5_layout *const LAYOUTS[] = {&EXCHANGE_LAYOUT, &CIL_LAYOUT,     &NXTOMO_LAYOUT,
                                               &DIAD_LAYOUT,     &OLD_ALS_LAYOUT, &FXI_LAYOUT,
                                               &TDF_LAYOUT};
    for (int i = 0; i < COUNT_OF(LAYOUTS); ++i)
        if (LAYOUTS[i]->is_at(file, group))
            return LAYOUTS[i];
    return NULL;
}

/* Adds the members of `group` that are scans to `entries`, and the rest to `others` if given. */
static astra_status sort_members(hid_t file, const char *group, name_list *entries,
                                 name_list *others, astra_error *error) {
    SCOPED(names_release) name_list members = {0};
    TRY(h5_members(file, group, &members, error));
    for (int64_t i = 0; i < members.count; ++i) {
        const h5_path path = path_in(path_in(group, "/").text, members.names[i]);
        const hid_t member = H5Gopen2(file, path.text, H5P_DEFAULT);
        name_list *list = member < 0 ? NULL : layout_at(file, path.text) ? entries : others;
        h5_close(member);
        if (list)
            TRY(names_add(list, path.text, error));
    }
    return ASTRA_OK;
}

/* The root, its groups, or as at Diamond the groups in those. */
static astra_status list_entries(hid_t file, name_list *entries, astra_error *error) {
    if (layout_at(file, ""))
        return names_add(entries, "", error);
    SCOPED(names_release) name_list others = {0};
    TRY(sort_members(file, "", entries, &others, error));
    for (int64_t i = 0; i < others.count; ++i)
        TRY(sort_members(file, others.names[i], entries, NULL, error));
    names_sort(entries);
    return ASTRA_OK;
}

astra_status look_for_layout(hid_t file, bool *is_found, astra_error *error) {
    SCOPED(names_release) name_list entries = {0};
    TRY(answer_of(list_entries(file, &entries, NULL), is_found, error));
    *is_found &= entries.count > 0;
    return ASTRA_OK;
}

/* A scan of several channels is an entry for each. */
static astra_status list_channels(hid_t file, const char *group, name_list *names,
                                  astra_error *error) {
    const h5_layout *layout = layout_at(file, group);
    const int64_t count = layout->count_channels ? layout->count_channels(file, group) : 1;
    for (int64_t channel = 0; channel < count && count > 1; ++channel) {
        char name[32];
        text_format(name, sizeof name, "channel_%" PRId64, channel);
        TRY(names_add(names, name, error));
    }
    return ASTRA_OK;
}

astra_status list_h5_entries(const char *path, name_list *entries, astra_error *error) {
    SCOPED(names_release) name_list files = {0}, own = {0};
    bool is_file = false;
    TRY(answer_of(names_find_files(path, &files, NULL), &is_file, error));
    H5_ENTERED(guard);
    OWNED(h5_close) const hid_t file = is_file ? h5_open(files.names[0]) : H5I_INVALID_HID;
    if (file >= 0)
        TRY(list_entries(file, &own, error));
    if (own.count == 1)
        return list_channels(file, own.names[0], entries, error);
    for (int64_t i = 0; i < own.count; ++i)
        TRY(names_add(entries, own.names[i], error));
    return ASTRA_OK;
}

/* Leaves `chosen` at -1 for a file that is to be read by its flags alone. */
static astra_status choose_entry(const scan_file *scan, const name_list *entries, const char *data,
                                 int64_t *chosen, astra_error *error) {
    *chosen = -1;
    if (scan->settings->entry)
        return find_wanted_entry(scan, entries, chosen, error);
    for (int64_t i = 0; i < entries->count; ++i)
        if (entries->count == 1 || (data && entry_lies_in(data, entries->names[i])))
            *chosen = i;
    REQUIRE(*chosen >= 0 || data || entries->count == 0, error,
            "%s holds %" PRId64 " scans; choose one with --entry, by its number or its name: %s",
            scan->path, entries->count, entries_in_words(entries).text);
    return ASTRA_OK;
}

static astra_status find_layout(scan_file *scan, const h5_layout **layout, astra_error *error) {
    SCOPED(names_release) name_list entries = {0}, channels = {0};
    int64_t chosen = 0;
    TRY(list_entries(scan->h5, &entries, error));
    if (entries.count == 1)
        TRY(list_channels(scan->h5, entries.names[0], &channels, error));
    TRY(channels.count ? choose_entry(scan, &channels, NULL, &scan->channel, error)
                       : choose_entry(scan, &entries, scan->settings->data, &chosen, error));
    if (chosen >= 0) {
        scan->entry = path_in(entries.names[chosen], "");
        *layout = layout_at(scan->h5, scan->entry.text);
    }
    return ASTRA_OK;
}

static astra_status sort_by_keys(scan_file *scan, frame_store *store, const char *source,
                                 const stored_values *keys, astra_error *error) {
    REQUIRE_OF(store, keys->count == frames_in(store), error,
               "has %" PRId64 " frames, but %s has %" PRId64
               " keys; the scan may have stopped early, so give --image-key with one for each",
               frames_in(store), source, keys->count);
    for (int64_t i = 0; i < keys->count; ++i) {
        const double key = keys->values[i];
        REQUIRE(key == floor(key) && key >= KEY_ALIGNMENT && key <= KEY_INVALID, error,
                "%s: %s is %g at frame %" PRId64
                "; a key is 0 for a view, 1 for a flat, 2 for a dark, or 3 for none of them",
                scan->path, source, key, i);
        if (key >= STACK_VIEWS && key <= STACK_DARKS)
            TRY(stack_add(&scan->stacks[(int)key],
                          (frame_ref){store, i, scan->stacks[STACK_VIEWS].count}, error));
    }
    scan->keyed_frames = keys->count;
    return ASTRA_OK;
}

static astra_status add_frames(scan_file *scan, hid_t file, const char *name, astra_error *error) {
    const char *path = scan->views_path.text, *source = scan->settings->image_key
                                                            ? scan->settings->image_key
                                                            : scan->keys_path.text;
    frame_store *store = NULL;
    TRY(open_h5_store(scan, file, name, path, &store, error));
    TRY(orient_views(scan, store, error));
    h5_text(file, path_in(path, "@units").text, scan->view_unit, sizeof scan->view_unit);
    if (!*source)
        return stack_add_all(&scan->stacks[STACK_VIEWS], store, 0, error);
    SCOPED(values_release) stored_values keys = {0};
    TRY(read_values_from(scan, "--image-key", source, &keys, error));
    return sort_by_keys(scan, store, source, &keys, error);
}

/* Leaves the first file open, and `layout` at NULL if it has none that we know. */
static astra_status open_frames(scan_file *scan, const h5_layout **layout, astra_error *error) {
    TRY(open_h5_file(scan->path, &scan->h5, error));
    char format[32];
    h5_text(scan->h5, "@format", format, sizeof format);
    REQUIRE(strcmp(format, VOLUME_FORMAT.name) != 0, error,
            "%s: this is a reconstructed volume; give the scan that it came from", scan->path);
    TRY(find_layout(scan, layout, error));
    scan->layout = *layout ? (*layout)->name : scan->layout;
    if (*layout)
        TRY((*layout)->locate(scan, error));
    if (scan->settings->data)
        scan->views_path = path_in(scan->settings->data, "");
    else if (!*layout)
        TRY(find_only_frames(
            scan->h5, scan->path,
            "name its parts with --data, --flats, --darks, --image-key and --angles",
            &scan->views_path, error));
    return *scan->views_path.text ? add_frames(scan, scan->h5, scan->path, error) : ASTRA_OK;
}

astra_status read_h5_fields(scan_file *scan, const char *name, astra_error *error) {
    const h5_layout *layout = NULL;
    text_format(scan->path, sizeof scan->path, "%s", name);
    TRY(open_frames(scan, &layout, error));
    scan->views = scan->stacks[STACK_VIEWS].count;
    return layout && layout->complete && scan->views > 0 ? layout->complete(scan, error) : ASTRA_OK;
}

static astra_status open_scan(scan_file *scan, const name_list *files, astra_error *error) {
    const h5_layout *layout = NULL;
    TRY(open_frames(scan, &layout, error));
    REQUIRE(files->count == 1 || (*scan->views_path.text && scan->keyed_frames == 0), error,
            "%s is a whole scan, and %s another; give one, or files of views alone",
            files->names[0], files->names[1]);
    for (int64_t i = 1; i < files->count; ++i) {
        OWNED(h5_close) hid_t file = H5I_INVALID_HID;
        TRY(open_h5_file(files->names[i], &file, error));
        TRY(add_frames(scan, file, files->names[i], error));
    }
    scan->views = scan->stacks[STACK_VIEWS].count;
    REQUIRE(scan->views > 0, error,
            "%s holds only flats, darks or invalid frames; give it as --flats or --darks, with the "
            "file of the views",
            scan->path);
    return layout && layout->complete ? layout->complete(scan, error) : ASTRA_OK;
}

/* It also claims a file that is empty or damaged, since trying to open that gives the best
 * message. */
static bool probe(const char *path) {
    return size_of_file(path) == 0 || H5Fis_hdf5(path) != 0;
}

const scan_reader HDF5_READER = {{"HDF5"}, NULL, probe, open_scan, .takes_hdf5_flags = true};
