/* Frames with no header that can be read, so that flags describe them. */
#include "io/containers/raw_store.h"
#include "io/files/files.h"
#include "io/readers/readers.h"
#include "io/text/text.h"

static const sample_type *type_of(astra_raw_type type) {
    const char *name = RAW_TYPE_NAMES;
    for (int i = 0; i < (int)type; ++i)
        name = strchr(name, '|') + 1;
    char own[16];
    const size_t length = strcspn(name, "|");
    const bool is_big_endian = strncmp(name + length - 2, "be", 2) == 0;
    text_format(own, sizeof own, "%.*s", (int)length - 2 * is_big_endian, name);
    return sample_type_in_order(own, is_big_endian != (BYTE_ORDER == BIG_ENDIAN));
}

/* Every file must be of the first one's size, which a wrong shape or type seldom fits. */
static astra_status open_frames(const char *name, char *const *paths, int64_t count,
                                const astra_settings *s, frame_store **made, astra_error *error) {
    REQUIRE(
        s->raw_shape[0] > 0 && s->raw_shape[2] == 0, error,
        "%s has no header; give --raw-shape COLUMNS,ROWS, and --raw-type unless it holds uint16",
        paths[0]);
    raw_frames frames = {
        type_of(s->raw_type), {1, s->raw_shape[1], s->raw_shape[0]}, s->raw_offset};
    const int64_t size = size_of_file(paths[0]), one = raw_file_bytes(frames) - frames.offset;
    REQUIRE(one > 0 && size > frames.offset && (size - frames.offset) % one == 0, error,
            "%s has %" PRId64 " bytes, which are not %" PRId64
            " of a header and then whole frames of %" PRId64 " x %" PRId64
            " values of %s; check --raw-shape, --raw-type and --raw-offset",
            paths[0], size, frames.offset, s->raw_shape[0], s->raw_shape[1], frames.type->name);
    for (int64_t i = 1; i < count; ++i)
        REQUIRE(size_of_file(paths[i]) == size, error,
                "%s has %" PRId64 " bytes, but %s has %" PRId64
                "; copy it again, or pick the files with a quoted glob",
                paths[i], size_of_file(paths[i]), paths[0], size);
    frames.shape.slices = (size - frames.offset) / one;
    return raw_store_open(name, paths, count, frames, made, error);
}

static bool probe(const char *path) {
    return has_suffix(path, ".raw") || has_suffix(path, ".bin") || has_suffix(path, ".img");
}

const scan_reader RAW_READER = {
    {"Raw frames", "Raw sinograms"}, ".raw, .bin, .img", probe, read_image_files, open_frames};
