#include "io/writers/volume_parts.h"

#include "base/math/random.h"
#include "io/writers/volume_file.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A volume in parts holds little but their names. */
enum { LARGEST_JOINED_FILE = 64 << 20 };

h5_path parts_new_link(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now); /* that clock is always there */
    h5_path link;
    text_format(link.text, sizeof link.text, "/volume_%016" PRIx64,
                hash_more((uint64_t)getpid(), &now, sizeof now));
    return link;
}

/* The first source of a volume. Both are "" for a file that has none. */
typedef struct first_part {
    file_path file;
    h5_path set;
    bool is_there;
} first_part;

static first_part first_part_of(const char *path) {
    first_part part = {{""}, {""}};
    file_path pattern = {""};
    h5_guard guard;
    h5_enter(&guard);
    const hid_t file = h5_open(path), set = H5Dopen2(file, VOLUME_PATH, H5P_DEFAULT),
                creation = H5Dget_create_plist(set);
    if (H5Pget_layout(creation) == H5D_VIRTUAL &&
        H5Pget_virtual_filename(creation, 0, pattern.text, sizeof pattern.text - 1) > 0 &&
        H5Pget_virtual_dsetname(creation, 0, part.set.text, sizeof part.set.text - 1) > 0) {
        (void)h5_expand_source(pattern.text, 0, part.file.text, sizeof part.file.text);
        const hid_t source = h5_open_source(set, part.file.text);
        part.is_there = source >= 0 && h5_has_link(source, part.set.text);
        h5_close(source);
    }
    h5_close(creation);
    h5_close(set);
    h5_close(file);
    h5_leave(&guard);
    return part;
}

bool volume_has_parts(const char *path) {
    return *first_part_of(path).file.text;
}

static astra_status check_neighbour(const char *output, const char *path, astra_error *error) {
    struct stat found;
    if (strcmp(base_name(path), base_name(output)) == 0 || lstat(path, &found) != 0 ||
        !S_ISREG(found.st_mode) || found.st_size > LARGEST_JOINED_FILE)
        return ASTRA_OK;
    const first_part part = first_part_of(path);
    file_path folder;
    text_format(folder.text, sizeof folder.text, "%s" PARTS_SUFFIX "/", base_name(output));
    /* A volume with no link of its own takes any parts for its own. */
    const bool is_harmed = part.is_there || strcmp(part.set.text, VOLUME_PATH) == 0;
    REQUIRE(!is_harmed || strcmp(home_of(part.file.text).text, folder.text) != 0, error,
            "%s has its voxels in %s, where they would be replaced; move both to another folder, "
            "or choose another name for the output",
            path, folder.text);
    return ASTRA_OK;
}

astra_status parts_check_unclaimed(const char *output, astra_error *error) {
    SCOPED(names_release) name_list names = {0};
    (void)names_in_folder(home_of(output).text, &names, NULL); /* it may be for writing alone */
    for (int64_t i = 0; i < names.count; ++i) {
        file_path path;
        text_format(path.text, sizeof path.text, "%.*s%s", folder_length(output), output,
                    names.names[i]);
        TRY(check_neighbour(output, path.text, error));
    }
    return ASTRA_OK;
}
