/* Whether a data set can be read whole. HDF5 reads a missing virtual source as its fill value, and
 * says nothing. */
#include "io/h5_values.h"
#include "io/text.h"

#include <limits.h>
#include <stdlib.h>

enum { DEEPEST_SOURCE = 8 };

static const struct {
    H5Z_filter_t id;
    const char *name, *package;
} FILTERS[] = {
    {307, "bzip2", "hdf5-filter-plugin"},
    {32001, "Blosc", "hdf5-filter-plugin-blosc-serial"},
    {FILTER_LZ4, "LZ4", "hdf5-filter-plugin"},
    {32008, "bitshuffle", NULL},
    {32013, "ZFP", "hdf5-filter-plugin-zfp-serial"},
    {32015, "Zstandard", NULL},
    {32026, "Blosc2", NULL},
};

astra_status h5_check_filter(H5Z_filter_t id, const char *name, const char *path,
                             astra_error *error) {
    if (H5Zfilter_avail(id) > 0 || (id == FILTER_LZF && h5_register_lzf()))
        return ASTRA_OK;
    for (int i = 0; i < COUNT_OF(FILTERS); ++i) {
        REQUIRE(FILTERS[i].id != id || !FILTERS[i].package, error,
                "%s: %s needs HDF5 filter %d (%s); install its plug-in, which is %s on Debian, or "
                "name the folder that has it in HDF5_PLUGIN_PATH",
                name, path, id, FILTERS[i].name, FILTERS[i].package);
        REQUIRE(
            FILTERS[i].id != id, error,
            "%s: %s needs HDF5 filter %d (%s); pip install hdf5plugin, and set HDF5_PLUGIN_PATH "
            "to the folder in hdf5plugin.PLUGIN_PATH",
            name, path, id, FILTERS[i].name);
    }
    return FAIL(error, ASTRA_BAD_INPUT,
                "%s: %s needs HDF5 filter %d; install its plug-in, and name its folder in "
                "HDF5_PLUGIN_PATH",
                name, path, id);
}

static hid_t open_under(const char *folder, int folder_length, const char *source) {
    char path[PATH_MAX];
    text_format(path, sizeof path, "%.*s/%s", folder_length, folder, source);
    return h5_open(path);
}

/* In HDF5's own order: an absolute name as it is; then the name, or an absolute one's last part,
 * under HDF5_VDS_PREFIX, beside the virtual file, in the working folder, and beside the file that
 * the virtual one is a symbolic link to. */
static hid_t open_source(hid_t set, const char *source) {
    if (strcmp(source, ".") == 0)
        return H5Iget_file_id(set);
    char home[PATH_MAX] = "", real[PATH_MAX];
    hid_t file = *source == '/' ? h5_open(source) : H5I_INVALID_HID;
    source = *source == '/' ? base_name(source) : source;
    for (const char *prefix = getenv("HDF5_VDS_PREFIX"); file < 0 && prefix && *prefix;) {
        const int length = (int)strcspn(prefix, ":");
        file = open_under(prefix, length, source);
        prefix += length + (prefix[length] == ':');
    }
    if (file < 0 && H5Fget_name(set, home, sizeof home) > 0 && folder_length(home) > 0)
        file = open_under(home, folder_length(home), source);
    if (file < 0)
        file = h5_open(source);
    return file < 0 && realpath(home, real) ? open_under(real, folder_length(real), source) : file;
}

/* Turns %% into %. False for a pattern with %b, whose sources end wherever the first is missing. */
static bool unescape(char *name) {
    for (char *mark = name; (mark = strchr(mark, '%')); ++mark) {
        if (mark[1] != '%')
            return false;
        memmove(mark, mark + 1, strlen(mark));
    }
    return true;
}

static astra_status note_storage(hid_t set, hid_t creation, h5_storage *found, astra_error *error) {
    hsize_t chunk[2 + H5S_MAX_RANK] = {0};
    const int rank = H5Pget_layout(creation) == H5D_CHUNKED
                         ? H5Pget_chunk(creation, H5S_MAX_RANK, chunk + 2)
                         : 0;
    for (int axis = 0; axis < 3 && rank > 0; ++axis)
        found->chunk[axis] =
            max64(found->chunk[axis], (int64_t)(chunk[rank - 1 + axis] & UINT32_MAX));
    found->is_packed |= H5Pget_nfilters(creation) > 0;
    char name[PATH_MAX] = "";
    if (H5Fget_name(set, name, sizeof name) > 0)
        TRY(names_add(found->files, name, error));
    for (int i = 0; i < H5Pget_external_count(creation); ++i)
        if (H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, NULL, NULL) >= 0)
            TRY(names_add(found->files, name, error));
    return ASTRA_OK;
}

// NOLINTBEGIN(misc-no-recursion): a source may be virtual itself, to a bounded depth
static astra_status check_set(hid_t set, const char *name, const char *path, int depth,
                              h5_storage *found, astra_error *error);

static astra_status check_source(hid_t set, const char *source, const char *inside,
                                 const char *name, const char *path, int depth, h5_storage *found,
                                 astra_error *error) {
    REQUIRE(depth < DEEPEST_SOURCE, error,
            "%s: %s has virtual sources over %d deep, or is its own source", name, path,
            DEEPEST_SOURCE);
    const hid_t file = open_source(set, source);
    REQUIRE(
        file >= 0, error,
        "%s: %s is a virtual data set, and its source %s is missing or unreadable; put it back, "
        "as seen from the scan's folder",
        name, path, source);
    hid_t part = H5I_INVALID_HID;
    astra_error why;
    astra_status status = h5_open_set(file, source, inside, &part, &why);
    if (status == ASTRA_OK)
        status = check_set(part, source, inside, depth + 1, found, &why);
    h5_close(part);
    h5_close(file);
    if (status != ASTRA_OK && depth > 0)
        return FAIL(error, status, "%s", why.message);
    return status == ASTRA_OK
               ? status
               : FAIL(error, status, "%s: %s is a virtual data set; in its source %s", name, path,
                      why.message);
}

static astra_status check_storage(hid_t set, hid_t creation, const char *name, const char *path,
                                  int depth, h5_storage *found, astra_error *error) {
    for (int i = 0; i < H5Pget_nfilters(creation); ++i)
        TRY(h5_check_filter(H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL),
                            name, path, error));
    if (found)
        TRY(note_storage(set, creation, found, error));
    size_t count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        REQUIRE(H5Pget_virtual_count(creation, &count) >= 0, error,
                "%s: the sources of %s cannot be listed", name, path);
    char source[PATH_MAX], inside[ASTRA_NAME_SIZE], last[sizeof source + sizeof inside] = "";
    for (size_t i = 0; i < count; ++i) {
        char both[sizeof last];
        REQUIRE(H5Pget_virtual_filename(creation, i, source, sizeof source) >= 0 &&
                    H5Pget_virtual_dsetname(creation, i, inside, sizeof inside) >= 0,
                error, "%s: the sources of %s cannot be listed", name, path);
        source[sizeof source - 1] = inside[sizeof inside - 1] = '\0';
        text_format(both, sizeof both, "%s%s", source, inside);
        if (strcmp(both, last) != 0 && unescape(source) && unescape(inside))
            TRY(check_source(set, source, inside, name, path, depth, found, error));
        memcpy(last, both, sizeof last);
    }
    return ASTRA_OK;
}

static astra_status check_set(hid_t set, const char *name, const char *path, int depth,
                              h5_storage *found, astra_error *error) {
    const hid_t creation = H5Dget_create_plist(set);
    REQUIRE(creation >= 0, error, "%s: %s is damaged: its storage cannot be read", name, path);
    const astra_status status = check_storage(set, creation, name, path, depth, found, error);
    h5_close(creation);
    return status;
}
// NOLINTEND(misc-no-recursion)

astra_status h5_check_readable(hid_t set, const char *name, const char *path, h5_storage *storage,
                               astra_error *error) {
    return check_set(set, name, path, 0, storage, error);
}
