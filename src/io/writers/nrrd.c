/* NRRD, as 3D Slicer and ITK read it: a header of text, and then the raw values. The header has a
 * fixed size, so values go straight to their places, and it is written last, when all that was
 * automatic is known. */
#include "base/text/number.h"
#include "io/writers/formats.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* It holds the settings even if each path among them is as long as a path can be. */
enum { HEADER_BYTES = 64 << 10 };

#define FIRST_LINES "NRRD0004\nformat:=%s\n"
#define SETTING_PREFIX "astra_c."

typedef struct nrrd_sink {
    sink base;
    int file;
} nrrd_sink;

typedef struct number_text {
    char text[32];
} number_text;

static number_text exactly(double value) {
    number_text number;
    number_format(value, number.text, sizeof number.text);
    return number;
}

/* NRRD lists the fastest axis first. ITK's own axes are called left, posterior and superior, so
 * under that name no viewer turns the volume. */
static void add_grid(char *header, const volume_spec *volume) {
    const double *voxel = volume->voxel_size, *origin = volume->origin;
    text_append(header, HEADER_BYTES,
                "dimension: 3\nsizes: %" PRId64 " %" PRId64 " %" PRId64 "\n"
                "kinds: domain domain domain\nspace: left-posterior-superior\n"
                "space directions: (%s,0,0) (0,%s,0) (0,0,%s)\nspace origin: (%s,%s,%s)\n%s",
                volume->shape[2], volume->shape[1], volume->shape[0], exactly(voxel[2]).text,
                exactly(voxel[1]).text, exactly(voxel[0]).text, exactly(origin[2]).text,
                exactly(origin[1]).text, exactly(origin[0]).text,
                strcmp(volume->length_unit, "mm") == 0 ? "space units: \"mm\" \"mm\" \"mm\"\n"
                                                       : "");
    text_append(header, HEADER_BYTES, "length_units:=%s\norientation:=%s\n", volume->length_unit,
                volume->orientation);
}

/* `old min` and `old max` are the outer edges of the first and the last integer's bins. */
static void add_values(char *header, const volume_spec *volume) {
    static const char *const TYPES[] = {[ASTRA_OUTPUT_FLOAT32] = "float",
                                        [ASTRA_OUTPUT_UINT16] = "uint16",
                                        [ASTRA_OUTPUT_UINT8] = "uint8",
                                        [ASTRA_OUTPUT_INT32] = "int32"};
    text_append(header, HEADER_BYTES, "type: %s\nencoding: raw\nendian: %s\ncontent: %s\n",
                TYPES[volume->type], BYTE_ORDER == LITTLE_ENDIAN ? "little" : "big",
                volume->meaning.quantity);
    if (volume->meaning.units[0])
        text_append(header, HEADER_BYTES, "units_of_values:=%s\n", volume->meaning.units);
    const value_scale scale = scale_of(volume);
    if (is_scaled(volume->type))
        text_append(header, HEADER_BYTES,
                    "old min: %s\nold max: %s\nadd_offset:=%s\nscale_factor:=%s\n",
                    exactly(scale.offset - scale.factor / 2).text,
                    exactly(scale.offset + scale.factor * (scale.top + 0.5)).text,
                    exactly(scale.offset).text, exactly(scale.factor).text);
}

/* From lines of NAME=VALUE. A line break within a value would end the header, so it is escaped. */
static void add_settings(char *header, const char *settings) {
    bool is_in_name = true;
    for (const char *c = settings; *c; ++c) {
        const bool ends_line =
            *c == '\n' && (!c[1] || strncmp(c + 1, SETTING_PREFIX, strlen(SETTING_PREFIX)) == 0);
        text_append(header, HEADER_BYTES, "%s",
                    ends_line                  ? "\n"
                    : *c == '\n' || *c == '\r' ? "\\n"
                    : *c == '\\'               ? "\\\\"
                    : *c == '=' && is_in_name  ? ":="
                                               : (char[]){*c, '\0'});
        is_in_name = ends_line || (is_in_name && *c != '=');
    }
}

static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    OWNED(free) char *header = NULL, *settings = NULL;
    ALLOCATE(header, HEADER_BYTES + 1, error);
    TRY(base->terms.provenance.list(base->terms.provenance.user, &settings, error));
    const nrrd_sink *self = (nrrd_sink *)base;
    const volume_spec *volume = self->base.terms.volume;
    text_format(header, HEADER_BYTES, FIRST_LINES "format_version:=%d\n",
                volume->meaning.format->name, volume->meaning.format->version);
    add_grid(header, volume);
    add_values(header, volume);
    add_settings(header, settings);
    /* A comment fills the rest, up to the empty line that ends a header. */
    const int padding = HEADER_BYTES - (int)strlen(header) - (int)strlen("\n\n");
    REQUIRE(padding > 0, error, "cannot write %s: its settings are too long for the header",
            self->base.terms.output);
    text_append(header, HEADER_BYTES + 1, "%-*s\n\n", padding, "#");
    return write_at(self->file, header, HEADER_BYTES, 0) && flush_descriptor(self->file)
               ? ASTRA_OK
               : cannot_write(self->base.terms.output, error);
}

static int64_t place_of(const volume_spec *volume, int64_t slice, int64_t line) {
    return HEADER_BYTES + (slice * volume->shape[1] + line) * volume_line_bytes(volume);
}

static astra_status put(sink *base, int64_t slice, astra_range lines, void *values,
                        astra_error *error) {
    const volume_spec *volume = base->terms.volume;
    return stream_at(((nrrd_sink *)base)->file, values, count_of(lines) * volume_line_bytes(volume),
                     place_of(volume, slice, lines.first))
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    *length = 0;
    return flush_descriptor(((nrrd_sink *)base)->file) ? ASTRA_OK
                                                       : cannot_write(base->terms.output, error);
}

static void close_sink(sink *base) {
    if (((nrrd_sink *)base)->file >= 0)
        (void)close(((nrrd_sink *)base)->file); /* all that matters has been flushed */
    free(base);
}

static astra_status open_sink(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    nrrd_sink *self = NULL;
    ALLOCATE(self, 1, error);
    *made = &self->base;
    const file_path path = file_in(terms.folder, UNFINISHED_NAME);
    self->base = (sink){put, commit, finish, close_sink, terms};
    self->base.has_lost_work =
        from.slices > 0 && size_of_file(path.text) < place_of(terms.volume, from.slices, 0);
    self->file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return self->file >= 0 ? ASTRA_OK : cannot_write(terms.output, error);
}

static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    const int64_t bytes =
        size_product(volume->shape[1] * volume_line_bytes(volume), volume->shape[0]);
    return (volume_layout){min64(bytes, INT64_MAX / 4) + HEADER_BYTES, 0,
                           min64(preferred_lines, volume->shape[1])};
}

static bool is_of_kind(const char *path, const char *kind) {
    char ours[64], found[64];
    text_format(ours, sizeof ours, FIRST_LINES, kind);
    return read_from(path, found, (int64_t)strlen(ours), 0) &&
           memcmp(found, ours, strlen(ours)) == 0;
}

const volume_format NRRD_FORMAT = {"NRRD", {".nrrd"}, .lay_out = lay_out, open_sink, is_of_kind};
