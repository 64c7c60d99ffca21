/* A volume in an NRRD file, or in the file that a detached header names: raw, or packed with gzip
 * as 3D Slicer saves it. */
#include "base/text/number.h"
#include "io/containers/codec.h"
#include "io/containers/raw_store.h"
#include "io/frames/plain_store.h"
#include "io/text/ini_file.h"
#include "io/volumes/volume_reader.h"

#include <errno.h>
#include <math.h>

enum { LONGEST_HEADER = 1 << 20 };

typedef struct nrrd_header {
    ini_file fields;
    int64_t bytes;
} nrrd_header;

static void header_release(nrrd_header *self) {
    ini_release(&self->fields);
}

static const char *field(const nrrd_header *header, const char *name) {
    return ini_text(&header->fields, NULL, name);
}

static double number_field(const nrrd_header *header, const char *name, double usual) {
    const char *text = field(header, name);
    double value = 0;
    return take_number(&text, &value) ? value : usual;
}

/* Lines of "field: value" or "key:=value", up to an empty one. */
static astra_status read_header(const char *path, nrrd_header *made, astra_error *error) {
    const int64_t size = min64(size_of_file(path), LONGEST_HEADER);
    OWNED(free) char *text = NULL;
    ALLOCATE(text, size + 1, error);
    REQUIRE(read_from(path, text, size, 0), error, "%s: %s", path, strerror(errno));
    REQUIRE(strncmp(text, "NRRD", 4) == 0, error, "%s is no NRRD file: it does not begin NRRD",
            path);
    text_file lines = {path, .rest = text};
    for (char *line; (line = text_next_line(&lines)) && *line;) {
        char *colon = strchr(line, ':');
        if (*line == '#' || !colon)
            continue;
        *colon = '\0';
        TRY(ini_add(&made->fields, "", line, colon + 1 + (colon[1] == '='), lines.line, error));
    }
    made->bytes = lines.rest - text;
    return ASTRA_OK;
}

static const sample_type *type_of(const nrrd_header *header) {
    static const char *const NAMES[][6] = {
        {"int8", "int8_t", "signed char"},
        {"uint8", "uint8_t", "uchar", "unsigned char"},
        {"int16", "int16_t", "short", "short int", "signed short"},
        {"uint16", "uint16_t", "ushort", "unsigned short", "unsigned short int"},
        {"int32", "int32_t", "int", "signed int"},
        {"uint32", "uint32_t", "uint", "unsigned int"},
        {"int64", "int64_t", "longlong", "long long", "long long int"},
        {"uint64", "uint64_t", "ulonglong", "unsigned long long", "unsigned long long int"},
        {"float32", "float"},
        {"float64", "double"}};
    const bool is_swapped =
        strcmp(field(header, "endian"), BYTE_ORDER == LITTLE_ENDIAN ? "big" : "little") == 0;
    for (int i = 0; i < COUNT_OF(NAMES); ++i)
        if (is_listed(field(header, "type"), NAMES[i]))
            return sample_type_in_order(NAMES[i][0], is_swapped);
    return NULL;
}

/* The numbers in a field, whatever brackets and commas lie between. Gives how many. */
static int numbers_of(const nrrd_header *header, const char *name, double *values, int most) {
    const char *text = field(header, name);
    int count = 0;
    for (double value = 0; *(text += strspn(text, " \t(),")); ++count) {
        if (count == most || !take_number(&text, &value))
            return 0;
        values[count] = value;
    }
    return count;
}

static astra_status read_frames(const char *path, const nrrd_header *header, raw_frames *frames,
                                astra_error *error) {
    double sizes[3] = {0, 0, 1};
    bool is_sound = numbers_of(header, "sizes", sizes, 3) >= 2;
    for (int axis = 0; axis < 3; ++axis)
        is_sound &= sizes[axis] >= 1 && sizes[axis] <= INT32_MAX;
    REQUIRE(is_sound, error, "%s: its sizes are \"%.40s\"; a volume needs three, or two", path,
            field(header, "sizes"));
    const char *kinds = field(header, "kinds");
    for (const char *kind = kinds; *(kind += strspn(kind, " ")); kind += strcspn(kind, " "))
        REQUIRE(strncmp(kind, "domain", 6) == 0 || strncmp(kind, "space", 5) == 0 || *kind == '?' ||
                    strncmp(kind, "none", 4) == 0,
                error, "%s: its kinds are \"%.60s\"; a volume has one value at each place", path,
                kinds);
    *frames =
        (raw_frames){type_of(header), {(int64_t)sizes[2], (int64_t)sizes[1], (int64_t)sizes[0]}};
    REQUIRE(frames->type, error, "%s: its type, \"%.40s\", is no number that is read", path,
            field(header, "type"));
    REQUIRE(number_field(header, "line skip", 0) == 0 && number_field(header, "byte skip", 0) == 0,
            error, "%s has a line skip or a byte skip, which is not read; save it without", path);
    return ASTRA_OK;
}

#define COPY_FIELD(to, name) text_format(to, sizeof(to), "%s", field(header, name))

/* The origin holds only if the axes are ours. An image's two are y and x. */
static void read_grid(const nrrd_header *header, int axes, volume_facts *facts) {
    double steps[9] = {0}, origin[3] = {0}, spacings[3] = {0};
    const int count = numbers_of(header, "space directions", steps, 9), each = count / axes;
    const bool has_steps = count >= axes * axes && count % axes == 0 && each <= 3,
               has_spacings = numbers_of(header, "spacings", spacings, 3) == axes;
    const char *space = field(header, "space");
    bool keeps_origin =
        has_steps && numbers_of(header, "space origin", origin, 3) == each &&
        is_listed(space, (const char *[]){"", "left-posterior-superior", "LPS", NULL});
    for (int axis = 0; axis < axes && (has_steps || has_spacings); ++axis) {
        double side = has_steps ? 0 : spacings[axis];
        for (int i = 0; i < each && has_steps; ++i)
            side = hypot(side, steps[axis * each + i]);
        facts->voxel_size[2 - axis] = side;
        keeps_origin = keeps_origin && steps[axis * each + axis] == side;
    }
    if (axes == 2)
        facts->voxel_size[0] = facts->voxel_size[1];
    for (int axis = 0; axis < 3 && keeps_origin; ++axis)
        facts->origin[2 - axis] = origin[axis];
}

/* Lengths of no unit are mm, as in ITK. */
static void read_facts(const nrrd_header *header, volume_facts *facts) {
    read_grid(header, numbers_of(header, "sizes", (double[3]){0}, 3) == 2 ? 2 : 3, facts);
    const char *unit = *field(header, "length_units")  ? field(header, "length_units")
                       : *field(header, "space units") ? field(header, "space units")
                                                       : field(header, "units");
    text_format(facts->length_unit, sizeof facts->length_unit, "%.*s",
                (int)strcspn(*unit ? unit : "mm", "\" "), *unit ? unit : "mm");
    COPY_FIELD(facts->units, "units_of_values");
    COPY_FIELD(facts->orientation, "orientation");
    facts->factor = number_field(header, "scale_factor", 1);
    facts->offset = number_field(header, "add_offset", 0);
}

/* One gzip stream cannot be read in parts, so it is unpacked into RAM. */
static astra_status unpack(const char *path, raw_frames frames, frame_store **made,
                           astra_error *error) {
    enum { BEST_RATIO = 1032 }; /* that deflate can reach */
    const int64_t stored = size_of_file(path) - frames.offset,
                  size = raw_file_bytes(frames) - frames.offset;
    REQUIRE(stored > 0 && size / BEST_RATIO <= stored, error,
            "%s is missing or cut short; copy it again", path);
    plain_store *store = NULL;
    TRY(plain_store_create(frames.type, frames.shape, &store, error));
    *made = &store->base;
    store->base.cache_bytes = (double)size;
    store_name_files(*made, path, (char *[]){(char *)path}, 1);
    OWNED(free) char *packed = NULL;
    ALLOCATE(packed, stored, error);
    ALLOCATE(store->own_memory, size, error);
    store->values.memory = store->own_memory;
    REQUIRE(read_from(path, packed, stored, frames.offset) &&
                codec_unpack(&(chunk_filter){FILTER_GZIP_FILE}, packed, stored, store->own_memory,
                             size),
            error, "%s is cut short or damaged; copy it again", path);
    return ASTRA_OK;
}

astra_status nrrd_open_volume(stored_volume *volume, astra_error *error) {
    const char *path = volume->path.text;
    SCOPED(header_release) nrrd_header header = {0};
    raw_frames frames;
    TRY(read_header(path, &header, error));
    TRY(check_volume_version(volume, number_field(&header, "format_version", NAN), error));
    TRY(read_frames(path, &header, &frames, error));
    read_facts(&header, &volume->facts);
    const char *detached = *field(&header, "data file") ? field(&header, "data file")
                                                        : field(&header, "datafile"),
               *encoding = field(&header, "encoding");
    file_path values = *detached ? file_beside(path, detached) : volume->path;
    frames.offset = *detached ? 0 : header.bytes;
    if (strcmp(encoding, "raw") == 0)
        return raw_store_open(path, (char *[]){values.text}, 1, frames, &volume->store, error);
    REQUIRE(strcmp(encoding, "gzip") == 0 || strcmp(encoding, "gz") == 0, error,
            "%s: its encoding is \"%.40s\"; only raw and gzip are read", path, encoding);
    return unpack(values.text, frames, &volume->store, error);
}
