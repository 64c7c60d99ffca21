/* NRRD, as 3D Slicer and ITK read it: a header of text, and then the raw values. In its detached
 * form those are a file of their own, which any program can import. */
#include "base/text/number.h"
#include "io/text/text.h"
#include "io/writers/flat_file.h"

#include <fcntl.h>

/* It holds the settings even if each path among them is as long as a path can be. */
enum { HEADER_BYTES = 64 << 10 };

#define FIRST_LINES "NRRD0004\nformat:=%s\n"
#define DATA_FILE "data file: "
#define VALUES_SUFFIX ".raw"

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

/* A line break within a value would end the header, so it is escaped. */
static void add_settings(char *header, char *lines) {
    for (char *name = NULL, *value = NULL; settings_take_line(&lines, &name, &value);) {
        text_append(header, HEADER_BYTES, SETTING_PREFIX "%s:=", name);
        for (const char *c = value; *c; ++c)
            text_append(header, HEADER_BYTES, "%s",
                        *c == '\n' || *c == '\r' ? "\\n"
                        : *c == '\\'             ? "\\\\"
                                                 : (char[]){*c, '\0'});
        text_append(header, HEADER_BYTES, "\n");
    }
}

/* For free(). It has room for HEADER_BYTES, and leaves some of that. */
static astra_status make_header(const sink_terms *terms, char **header, astra_error *error) {
    OWNED(free) char *settings = NULL;
    ALLOCATE(*header, HEADER_BYTES + 1, error);
    TRY(terms->provenance.list(terms->provenance.user, &settings, error));
    const volume_spec *volume = terms->volume;
    text_format(*header, HEADER_BYTES, FIRST_LINES "format_version:=%d\n",
                volume->meaning.format->name, volume->meaning.format->version);
    add_grid(*header, volume);
    add_values(*header, volume);
    if (volume->format == ASTRA_FORMAT_NHDR)
        text_append(*header, HEADER_BYTES, DATA_FILE "%s\n",
                    base_name(file_like(terms->output, VALUES_SUFFIX).text));
    add_settings(*header, settings);
    REQUIRE(strlen(*header) + strlen("#\n\n") <= HEADER_BYTES, error,
            "cannot write %s: its settings are too long for the header", terms->output);
    return ASTRA_OK;
}

/* A comment fills the rest, up to the empty line that ends a header. */
static astra_status finish_attached(sink *base, const astra_progress *progress,
                                    astra_error *error) {
    OWNED(free) char *header = NULL;
    TRY(make_header(&base->terms, &header, error));
    text_append(header, HEADER_BYTES + 1, "%-*s\n\n",
                HEADER_BYTES - (int)strlen(header) - (int)strlen("\n\n"), "#");
    return flat_sink_write_header(base, header, error);
}

static astra_status finish_detached(sink *base, const astra_progress *progress,
                                    astra_error *error) {
    OWNED(free) char *header = NULL;
    TRY(make_header(&base->terms, &header, error));
    const int file = open(file_in(base->terms.folder, UNFINISHED_NAME).text,
                          O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    const bool is_written = file >= 0 && write_at(file, header, (int64_t)strlen(header), 0);
    return file >= 0 && flush_and_close(file) && is_written
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static astra_status open_sink(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    const bool is_detached = terms.volume->format == ASTRA_FORMAT_NHDR;
    TRY(flat_sink_open(terms, from, is_detached ? DETACHED_NAME : UNFINISHED_NAME,
                       is_detached ? 0 : HEADER_BYTES, made, error));
    (*made)->finish = is_detached ? finish_detached : finish_attached;
    return ASTRA_OK;
}

static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    return flat_layout(volume, HEADER_BYTES, preferred_lines);
}

/* A detached header that was renamed names other values, so those of its new name are not its own.
 */
static bool is_of_kind(const char *path, const char *kind) {
    const file_path values = file_like(path, VALUES_SUFFIX);
    char start[4096] = "", first[64], line[PATH_MAX];
    text_format(first, sizeof first, FIRST_LINES, kind);
    text_format(line, sizeof line, "\n" DATA_FILE "%s\n", base_name(values.text));
    return read_from(path, start, min64(max64(size_of_file(path), 1), sizeof start - 1), 0) &&
           strncmp(start, first, strlen(first)) == 0 &&
           (!strstr(start, "\n" DATA_FILE) || strstr(start, line) || size_of_file(values.text) < 0);
}

/* The header names the other file, and NRRD would take a percent sign there for a pattern. */
static astra_status check_detached(const volume_spec *volume, const char *path,
                                   astra_error *error) {
    const char *name = base_name(path);
    REQUIRE(!strpbrk(name, "%\\\r\n") && !strchr(" \"", *name) && !has_suffix(name, VALUES_SUFFIX),
            error,
            "%s: a detached NRRD header cannot name its " VALUES_SUFFIX
            " file so; choose a plainer name that ends in .nhdr",
            path);
    return ASTRA_OK;
}

const volume_format NRRD_FORMAT = {"NRRD", {".nrrd"}, .lay_out = lay_out, open_sink, is_of_kind};
const volume_format NHDR_FORMAT = {
    "NRRD",     {".nhdr"},     .values_suffix = VALUES_SUFFIX, .lay_out = lay_out, open_sink,
    is_of_kind, check_detached};
