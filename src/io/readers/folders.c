/* What a name stands for: a folder's images or its scanner's own file, and a multi-scan's parts. */
#include "io/containers/zarr.h"
#include "io/readers/hdf5/h5_layout.h"
#include "io/readers/readers.h"
#include "io/text/text.h"

/* So many images may be only previews. */
enum { MOST_PREVIEWS = 9 };

astra_status find_scan_files(const char *name, name_list *files, astra_error *error) {
    if (!is_folder(name))
        return names_find_files(name, files, error);
    REQUIRE(size_of_file(file_in(name, ZARR_METADATA).text) < 0, error, IS_A_VOLUME, name);
    const int64_t before = files->count;
    for (int i = 0; reader_at(i); ++i) {
        const int64_t found = files->count - before;
        SCOPED(names_release) name_list others = {0};
        if (reader_at(i)->open_frames)
            TRY(names_find_in_folder(name, reader_at(i)->probe, found ? &others : files, error));
        REQUIRE(others.count <= max64(found, MOST_PREVIEWS), error,
                "%s holds %s, but more files such as %s; pick the frames with a quoted glob", name,
                base_name(files->names[before]), base_name(others.names[0]));
    }
    REQUIRE(files->count > before, error,
            "%s: the folder holds no frames (%s); give one that does, or the scan's own file", name,
            suffixes_read(true).text);
    return ASTRA_OK;
}

static bool is_image(const char *path) {
    return image_reader_of(path);
}

astra_status folder_has_frames(const char *folder, bool *has, astra_error *error) {
    SCOPED(names_release) name_list images = {0};
    TRY(names_find_in_folder(folder, is_image, &images, error));
    *has = images.count > MOST_PREVIEWS;
    return ASTRA_OK;
}

static bool stands_for_folder(const char *path) {
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->stands_for_folder && reader_at(i)->stands_for_folder(path))
            return true;
    return false;
}

static astra_status list_parts(const char *path, name_list *parts, astra_error *error) {
    for (int i = 0; reader_at(i); ++i)
        if (reader_at(i)->list_parts && reader_at(i)->probe(path))
            return reader_at(i)->list_parts(path, parts, error);
    return ASTRA_OK;
}

static astra_status add_scan(scan_list *scans, const char *path, size_t folder,
                             astra_error *error) {
    char name[PATH_MAX];
    text_format(name, sizeof name, "%s", path + folder + strspn(path + folder, "/"));
    *strrchr(name, '.') = '\0';
    if (names_find(&scans->paths, path) >= 0)
        return ASTRA_OK;
    TRY(names_add(&scans->paths, path, error));
    return names_add(&scans->names, name, error);
}

/* Among frames, a stack of another kind is more likely to be their volume than a scan. */
static astra_status list_folder(const char *folder, scan_list *scans, astra_error *error) {
    SCOPED(names_release) name_list files = {0}, images = {0};
    TRY(names_find_in_folder(folder, stands_for_folder, &files, error));
    TRY(names_find_in_folder(folder, is_image, &images, error));
    bool has_frames = images.count > MOST_PREVIEWS;
    for (int64_t i = 0; i < images.count; ++i)
        has_frames |= reader_of(images.names[i]) != &PNG_READER;
    if (files.count == 0 && !has_frames)
        TRY(names_find_in_subfolders(folder, stands_for_folder, &files, error));
    for (int64_t i = 0; i < files.count; ++i) {
        SCOPED(names_release) name_list parts = {0};
        const scan_reader *reader = reader_of(files.names[i]);
        if (images.count > MOST_PREVIEWS && reader->may_be_volume &&
            reader->may_be_volume(files.names[i]))
            continue;
        TRY(list_parts(files.names[i], &parts, error));
        scans->is_multi_scan |= parts.count > 0;
        for (int64_t k = 0; k < max64(parts.count, 1); ++k)
            TRY(add_scan(scans, parts.count ? parts.names[k] : files.names[i], strlen(folder),
                         error));
    }
    return ASTRA_OK;
}

astra_status scan_list_find(const char *name, scan_list *scans, astra_error *error) {
    if (is_folder(name))
        return list_folder(name, scans, error);
    SCOPED(names_release) name_list parts = {0};
    TRY(list_parts(name, &parts, error));
    scans->is_multi_scan = parts.count > 0;
    for (int64_t i = 0; i < parts.count; ++i) {
        const size_t folder = (size_t)folder_length(name);
        TRY(add_scan(scans, parts.names[i],
                     folder || strncmp(parts.names[i], "./", 2) != 0 ? folder : 2, error));
    }
    return ASTRA_OK;
}

void scan_list_release(scan_list *scans) {
    names_release(&scans->paths);
    names_release(&scans->names);
}

astra_status scan_file_list_entries(const char *name, name_list *entries, astra_error *error) {
    SCOPED(scan_list_release) scan_list scans = {0};
    bool is_listed = false;
    TRY(answer_of(scan_list_find(name, &scans, NULL), &is_listed, error));
    for (int64_t i = 0; i < scans.names.count; ++i)
        TRY(names_add(entries, scans.names.names[i], error));
    return scans.names.count ? ASTRA_OK : list_h5_entries(name, entries, error);
}
