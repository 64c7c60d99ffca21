#include "io/writers/zarr/pyramid.h"

#include <blosc.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A viewer can show a level that is no larger at once. */
enum { SMALL_ENOUGH = 128 };

zarr_pyramid pyramid_of(const volume_spec *volume) {
    static const int64_t CHUNK[] = {ZARR_SLICES, ZARR_LINES, ZARR_COLUMNS};
    zarr_pyramid made = {volume};
    zarr_level next = {{volume->shape[0], volume->shape[1], volume->shape[2]}, .factor = {1, 1, 1}};
    for (int64_t longest = INT64_MAX; longest > SMALL_ENOUGH && made.count < MOST_LEVELS;) {
        zarr_level *level = &made.levels[made.count++];
        *level = next;
        longest = 0;
        for (int axis = 0; axis < 3; ++axis) {
            level->chunk[axis] = max64(min64(CHUNK[axis], level->shape[axis]), 1);
            longest = max64(longest, level->shape[axis]);
            next.factor[axis] *= next.shape[axis] > 1 ? 2 : 1;
            next.shape[axis] = ceil_div(next.shape[axis], 2);
        }
    }
    return made;
}

zarr_band band_at(const zarr_pyramid *pyramid, int level, int64_t layer, int64_t index) {
    const int64_t *shape = pyramid->levels[level].shape;
    return (zarr_band){level,
                       layer,
                       index,
                       {layer * ZARR_SLICES, min64((layer + 1) * ZARR_SLICES, shape[0])},
                       {index * ZARR_LINES, min64((index + 1) * ZARR_LINES, shape[1])}};
}

static int64_t chunk_bytes(const zarr_pyramid *pyramid, int level) {
    const int64_t *chunk = pyramid->levels[level].chunk;
    return chunk[0] * chunk[1] * chunk[2] * bytes_of_type(pyramid->volume->type);
}

static int64_t band_bytes(const zarr_pyramid *pyramid) {
    const int64_t *chunk = pyramid->levels[0].chunk;
    return round_up(chunk[0] * chunk[1] * volume_line_bytes(pyramid->volume), sizeof(double));
}

int64_t band_room(const zarr_pyramid *pyramid) {
    return band_bytes(pyramid) + 2 * chunk_bytes(pyramid, 0) + BLOSC_MAX_OVERHEAD;
}

file_path level_folder(const char *root, int level, int64_t layer) {
    file_path path;
    text_format(path.text, sizeof path.text, "%s/%d", root, level);
    if (layer >= 0)
        text_append(path.text, sizeof path.text, "/c/%" PRId64, layer);
    return path;
}

static file_path chunk_path(const char *root, const zarr_band *band, int64_t index) {
    file_path path = level_folder(root, band->level, band->layer);
    text_append(path.text, sizeof path.text, "/%" PRId64 "/%" PRId64, band->index, index);
    return path;
}

/* Makes those of a file's folders that lie below `root`. */
static bool make_folders(const char *root, file_path path) {
    for (char *slash = path.text + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

static bool save_file(const char *path, const char *data, int64_t bytes) {
    const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    const bool is_written = file >= 0 && stream_at(file, data, bytes, 0);
    return file >= 0 && close(file) == 0 && is_written;
}

/* A chunk at an edge is filled up with zeros. */
bool band_save(const zarr_pyramid *pyramid, const zarr_band *band, const char *root) {
    const zarr_level *level = &pyramid->levels[band->level];
    const int64_t size = bytes_of_type(pyramid->volume->type),
                  bytes = chunk_bytes(pyramid, band->level), slices = count_of(band->slices),
                  lines = count_of(band->lines), *sides = level->chunk;
    char *chunk = band->values + band_bytes(pyramid), *packed = chunk + bytes;
    bool is_saved = make_folders(root, chunk_path(root, band, 0));
    for (int64_t first = 0; first < level->shape[2] && is_saved; first += sides[2]) {
        const int64_t columns = min64(sides[2], level->shape[2] - first);
        if (slices * lines * columns * size < bytes)
            memset(chunk, 0, (size_t)bytes);
        for (int64_t i = 0; i < slices * lines; ++i)
            memcpy(chunk + (i / lines * sides[1] + i % lines) * sides[2] * size,
                   band->values + (i * level->shape[2] + first) * size, (size_t)(columns * size));
        const int made = blosc_compress_ctx(
            ZARR_PACKING_LEVEL, BLOSC_SHUFFLE, (size_t)size, (size_t)bytes, chunk, packed,
            (size_t)bytes + BLOSC_MAX_OVERHEAD, zarr_packer(pyramid->volume), 0, 1);
        errno = ENOMEM;
        is_saved =
            made > 0 && save_file(chunk_path(root, band, first / sides[2]).text, packed, made);
    }
    return is_saved;
}

bool layer_is_saved(const zarr_pyramid *pyramid, int level, int64_t layer, const char *root) {
    const int64_t *shape = pyramid->levels[level].shape, across = ceil_div(shape[2], ZARR_COLUMNS);
    bool is_saved = true;
    for (int64_t i = 0; i < across * ceil_div(shape[1], ZARR_LINES) && is_saved; ++i)
        is_saved =
            size_of_file(
                chunk_path(root, &(zarr_band){level, layer, i / across}, i % across).text) > 0;
    return is_saved;
}

/* From four lines to one, which may be the first of them. At an odd end the last voxel counts
 * twice. */
#define DEFINE_HALVE(name, type, MEAN)                                                             \
    static void halve_##name(const void *const lines[4], int64_t columns, void *out) {             \
        const type *a = lines[0], *b = lines[1], *c = lines[2], *d = lines[3];                     \
        for (int64_t x = 0; x < columns; x += 2) {                                                 \
            const int64_t n = min64(x + 1, columns - 1);                                           \
            ((type *)out)[x / 2] =                                                                 \
                (type)MEAN(a[x] + b[x] + c[x] + d[x] + (a[n] + b[n] + c[n] + d[n]));               \
        }                                                                                          \
    }
#define OF_FLOATS(sum) ((sum) / 8)
#define OF_INTEGERS(sum) (((sum) + 4) / 8)
DEFINE_HALVE(floats, float, OF_FLOATS)
DEFINE_HALVE(words, uint16_t, OF_INTEGERS)
DEFINE_HALVE(bytes, uint8_t, OF_INTEGERS)

static void halve_labels(const void *const lines[4], int64_t columns, void *out) {
    for (int64_t x = 0; x < columns; x += 2)
        ((int32_t *)out)[x / 2] = ((const int32_t *)lines[0])[x];
}

zarr_band band_halved(const zarr_pyramid *pyramid, const zarr_band *band) {
    static void (*const HALVE[])(const void *const[4], int64_t,
                                 void *) = {[ASTRA_OUTPUT_FLOAT32] = halve_floats,
                                            [ASTRA_OUTPUT_UINT16] = halve_words,
                                            [ASTRA_OUTPUT_UINT8] = halve_bytes,
                                            [ASTRA_OUTPUT_INT32] = halve_labels};
    const astra_output_type type = pyramid->volume->type;
    const int64_t columns = pyramid->levels[band->level].shape[2], slices = count_of(band->slices),
                  lines = count_of(band->lines), line_bytes = columns * bytes_of_type(type);
    char *out = band->values;
    for (int64_t z = 0; z < slices; z += 2)
        for (int64_t y = 0; y < lines; y += 2, out += ceil_div(columns, 2) * bytes_of_type(type)) {
            const char *first = band->values + (z * lines + y) * line_bytes;
            const int64_t up = z + 1 < slices ? lines * line_bytes : 0,
                          on = y + 1 < lines ? line_bytes : 0;
            HALVE[type]((const void *[]){first, first + on, first + up, first + up + on}, columns,
                        out);
        }
    return (zarr_band){band->level + 1,
                       band->layer / 2,
                       band->index / 2,
                       {band->slices.first / 2, ceil_div(band->slices.end, 2)},
                       {band->lines.first / 2, ceil_div(band->lines.end, 2)},
                       band->values};
}
