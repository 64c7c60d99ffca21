#include "io/containers/ole.h"

#include "io/files/files.h"

#include <endian.h>
#include <errno.h>
#include <libolecf.h>
#include <strings.h>
#include <unistd.h>

/* libolecf allocates whatever the header's counts of its tables' sectors ask for, and leaks a
 * sector if the mini table lies beyond the end. */
static bool has_room_for_tables(const char *path) {
    enum {
        SECTOR_SHIFT = 7,
        TABLE = 11,
        MINI_START = 15,
        MINI_TABLE = 16,
        INDEX = 18,
        LARGEST_SHIFT = 12
    };
    uint32_t words[INDEX + 1];
    if (!read_from(path, words, sizeof words, 0))
        return false;
    const uint32_t shift = le32toh(words[SECTOR_SHIFT]) >> 16;
    const int64_t sectors =
        (int64_t)le32toh(words[TABLE]) + le32toh(words[MINI_TABLE]) + le32toh(words[INDEX]);
    const int64_t mini_end = words[MINI_TABLE] ? (int64_t)le32toh(words[MINI_START]) + 2 : 0;
    return shift <= LARGEST_SHIFT && max64(sectors, mini_end) << shift <= size_of_file(path);
}

astra_status ole_open(const char *path, ole_file **made, astra_error *error) {
    libolecf_file_t *file = NULL;
    REQUIRE(access(path, R_OK) == 0, error, "%s: %s", path, strerror(errno));
    if (libolecf_file_initialize(&file, NULL) != 1)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    *made = (ole_file *)file;
    REQUIRE(has_room_for_tables(path) &&
                libolecf_file_open(file, path, LIBOLECF_OPEN_READ, NULL) == 1,
            error, "%s is cut short or damaged, or is no OLE2 file; copy it again", path);
    return ASTRA_OK;
}

void ole_close(ole_file *file) {
    if (file) /* it was only read */
        (void)libolecf_file_free(&(libolecf_file_t *){(libolecf_file_t *)file}, NULL);
}

void ole_stream_close(ole_stream *stream) {
    if (stream)
        (void)libolecf_item_free(&(libolecf_item_t *){(libolecf_item_t *)stream}, NULL);
}

/* It closes `parent`. */
static libolecf_item_t *child_named(libolecf_item_t *parent, const char *name, size_t length) {
    OWNED(ole_stream_close) ole_stream *closed = (ole_stream *)parent;
    int count = 0;
    if (!closed || libolecf_item_get_number_of_sub_items(parent, &count, NULL) != 1)
        return NULL;
    for (int i = 0; i < count; ++i) {
        libolecf_item_t *child = NULL;
        char own[128] = "";
        if (libolecf_item_get_sub_item(parent, i, &child, NULL) == 1 &&
            libolecf_item_get_utf8_name(child, (uint8_t *)own, sizeof own - 1, NULL) == 1 &&
            strlen(own) == length && strncasecmp(own, name, length) == 0)
            return child;
        ole_stream_close((ole_stream *)child);
    }
    return NULL;
}

ole_stream *ole_find(ole_file *file, const char *path) {
    libolecf_item_t *item = NULL;
    if (libolecf_file_get_root_item((libolecf_file_t *)file, &item, NULL) != 1)
        return NULL;
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        item = child_named(item, path, length);
    }
    return (ole_stream *)item;
}

int64_t ole_size(ole_stream *stream) {
    uint32_t size = 0;
    return stream && libolecf_item_get_size((libolecf_item_t *)stream, &size, NULL) == 1
               ? (int64_t)size
               : -1;
}

bool ole_read(ole_stream *stream, void *data, int64_t bytes, int64_t offset) {
    return offset + bytes <= ole_size(stream) &&
           libolecf_stream_read_buffer_at_offset((libolecf_item_t *)stream, data, (size_t)bytes,
                                                 offset, NULL) == bytes;
}
