/* Whether a data set can be read whole. HDF5 reads a missing virtual source as its fill value, and
 * says nothing. */
#include "io/files/files.h"
#include "io/frames/frames.h"
#include "io/hdf5/h5_values.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* In a prefix, the folder of the virtual file. */
#define ORIGIN "${ORIGIN}"

enum { DEEPEST_SOURCE = 8 };

/* What HDF5 keeps: for an open file, and for a chunk cache; of an index, for each chunk and at
 * most; and for each chunk in one read. */
enum {
    FILE_BYTES = 1 << 20,
    CHUNK_CACHE_BYTES = 1 << 20,
    INDEX_BYTES = 400,
    MOST_INDEX_BYTES = 256 << 20,
    SELECTION_BYTES = 20 << 10
};

static const struct {
    H5Z_filter_t id;
    const char *name, *package;
} FILTERS[] = {
    {307, "bzip2", "hdf5-filter-plugin"},
    {32013, "ZFP", "hdf5-filter-plugin-zfp-serial"},
    {32026, "Blosc2", NULL},
};

astra_status h5_check_filter(H5Z_filter_t id, const char *name, const char *path,
                             astra_error *error) {
    if (H5Zfilter_avail(id) > 0 || h5_register_filter(id))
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
hid_t h5_open_source(hid_t set, const char *source) {
    if (strcmp(source, ".") == 0)
        return H5Iget_file_id(set);
    char home[PATH_MAX] = "", real[PATH_MAX];
    hid_t file = *source == '/' ? h5_open(source) : H5I_INVALID_HID;
    source = *source == '/' ? base_name(source) : source;
    const bool has_home = H5Fget_name(set, home, sizeof home) > 0 && folder_length(home) > 0;
    for (const char *prefix = getenv("HDF5_VDS_PREFIX"); file < 0 && prefix && *prefix;) {
        const int length = (int)strcspn(prefix, ":"),
                  origin = strncmp(prefix, ORIGIN, strlen(ORIGIN)) == 0 ? (int)strlen(ORIGIN) : 0;
        char folder[PATH_MAX];
        text_format(folder, sizeof folder, "%s%s%.*s", origin ? home_of(home).text : "",
                    origin ? "/" : "", length - origin, prefix + origin);
        file = open_under(folder, INT_MAX, source);
        prefix += length + (prefix[length] == ':');
    }
    if (file < 0 && has_home)
        file = open_under(home, folder_length(home), source);
    if (file < 0)
        file = h5_open(source);
    return file < 0 && realpath(home, real) ? open_under(real, folder_length(real), source) : file;
}

bool h5_expand_source(const char *pattern, int64_t block, char *name, size_t size) {
    bool is_numbered = false;
    for (*name = '\0'; *pattern; pattern += 1 + (*pattern == '%' && pattern[1])) {
        const size_t used = strlen(name);
        const bool is_number = strncmp(pattern, "%b", 2) == 0;
        if (is_number)
            text_format(name + used, size - used, "%" PRId64, block);
        else
            text_format(name + used, size - used, "%c", *pattern);
        is_numbered |= is_number;
    }
    return is_numbered;
}

static bool source_exists(hid_t set, const char *source, const char *inside) {
    const hid_t file = h5_open_source(set, source);
    const bool exists = file >= 0 && h5_has_link(file, inside);
    h5_close(file);
    return exists;
}

static astra_status add_once(name_list *list, const char *name, bool *is_new, astra_error *error) {
    *is_new = true;
    for (int64_t i = list->count - 1; i >= 0 && *is_new; --i)
        *is_new = strcmp(list->names[i], name) != 0;
    return *is_new ? names_add(list, name, error) : ASTRA_OK;
}

static void note_chunks(hid_t set, hid_t creation, h5_storage *found) {
    hsize_t chunk[2 + H5S_MAX_RANK] = {0};
    const int rank = H5Pget_layout(creation) == H5D_CHUNKED
                         ? H5Pget_chunk(creation, H5S_MAX_RANK, chunk + 2)
                         : 0;
    if (rank < 1)
        return;
    for (int axis = 0; axis < 3; ++axis)
        found->chunk[axis] =
            max64(found->chunk[axis], (int64_t)(chunk[rank - 1 + axis] & UINT32_MAX));
    found->is_packed |= H5Pget_nfilters(creation) > 0;
    const hid_t space = H5Dget_space(set);
    double count = fmax((double)H5Sget_simple_extent_npoints(space), 0);
    h5_close(space);
    for (int axis = 0; axis < rank; ++axis)
        count /= (double)chunk[2 + axis];
    found->cache_bytes += CHUNK_CACHE_BYTES + fmin(count * INDEX_BYTES, MOST_INDEX_BYTES);
    found->chunks += count;
}

static astra_status note_storage(hid_t set, hid_t creation, const char *path, h5_storage *found,
                                 astra_error *error) {
    char name[PATH_MAX] = "", both[PATH_MAX + ASTRA_NAME_SIZE];
    bool is_new = false;
    if (H5Fget_name(set, name, sizeof name) > 0)
        TRY(add_once(found->files, name, &is_new, error));
    found->cache_bytes += is_new * FILE_BYTES;
    text_format(both, sizeof both, "%s::%s", name, path);
    TRY(add_once(&found->sets, both, &is_new, error));
    if (is_new)
        note_chunks(set, creation, found);
    for (int i = 0; i < H5Pget_external_count(creation); ++i)
        if (H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, NULL, NULL) >= 0)
            TRY(add_once(found->files, name, &is_new, error));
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
    OWNED(h5_close) const hid_t file = h5_open_source(set, source);
    REQUIRE(
        file >= 0, error,
        "%s: %s is a virtual data set, and its source %s is missing or unreadable; put it back, "
        "as seen from the scan's folder",
        name, path, source);
    OWNED(h5_close) hid_t part = H5I_INVALID_HID;
    astra_error why;
    astra_status status = h5_open_set(file, source, inside, &part, &why);
    if (status == ASTRA_OK)
        status = check_set(part, source, inside, depth + 1, found, &why);
    if (status != ASTRA_OK && depth > 0)
        return FAIL(error, status, "%s", why.message);
    return status == ASTRA_OK
               ? status
               : FAIL(error, status, "%s: %s is a virtual data set; in its source %s", name, path,
                      why.message);
}

/* Numbered sources end wherever the first is missing. */
static astra_status check_sources(hid_t set, const char *file_pattern, const char *set_pattern,
                                  const char *name, const char *path, int depth, h5_storage *found,
                                  astra_error *error) {
    bool is_numbered = true;
    for (int64_t block = 0; is_numbered; ++block) {
        char source[PATH_MAX], inside[ASTRA_NAME_SIZE];
        is_numbered = h5_expand_source(file_pattern, block, source, sizeof source);
        is_numbered |= h5_expand_source(set_pattern, block, inside, sizeof inside);
        if (is_numbered && !source_exists(set, source, inside))
            break;
        TRY(check_source(set, source, inside, name, path, depth, found, error));
    }
    return ASTRA_OK;
}

static astra_status check_set(hid_t set, const char *name, const char *path, int depth,
                              h5_storage *found, astra_error *error) {
    OWNED(h5_close) const hid_t creation = H5Dget_create_plist(set);
    REQUIRE(creation >= 0, error, "%s: %s is damaged: its storage cannot be read", name, path);
    for (int i = 0; i < H5Pget_nfilters(creation); ++i)
        TRY(h5_check_filter(H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL),
                            name, path, error));
    if (found)
        TRY(note_storage(set, creation, path, found, error));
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
        if (strcmp(both, last) != 0)
            TRY(check_sources(set, source, inside, name, path, depth, found, error));
        memcpy(last, both, sizeof last);
    }
    return ASTRA_OK;
}
// NOLINTEND(misc-no-recursion)

astra_status h5_check_readable(hid_t set, const char *name, const char *path, h5_storage *storage,
                               astra_error *error) {
    const astra_status status = check_set(set, name, path, 0, storage, error);
    if (storage) {
        storage->cache_bytes += fmin(storage->chunks, MOST_CHUNKS_IN_READ) * SELECTION_BYTES;
        names_release(&storage->sets);
    }
    return status;
}
