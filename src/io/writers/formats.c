#include "io/writers/formats.h"

#include "io/text/text.h"

#include <string.h>

const volume_format *format_of(astra_output_format format) {
#define ROW(id, name) &id##_FORMAT,
    static const volume_format *const FORMATS[] = {FOR_EACH_FORMAT(ROW) NULL};
    return FORMATS[format == ASTRA_FORMAT_AUTO ? 0 : format - 1];
}

astra_output_format format_by_suffix(const char *path) {
    for (astra_output_format format = 1; format_of(format); ++format)
        for (const char *const *suffix = format_of(format)->suffixes; *suffix; ++suffix)
            if (has_suffix(path, *suffix))
                return format;
    return ASTRA_FORMAT_AUTO;
}

typedef struct remedy {
    char text[256];
} remedy;

static remedy list_suffixes(const char *ending) {
    remedy list = {"a volume is written as "};
    for (astra_output_format format = 1; format_of(format); ++format)
        if (format_of(format)->suffixes[0])
            text_append(list.text, sizeof list.text, "%s, ", format_of(format)->suffixes[0]);
    text_append(list.text, sizeof list.text, "or a folder%s", ending);
    return list;
}

astra_status format_resolve(volume_spec *volume, const char *path, astra_error *error) {
    REQUIRE(*path, error, "the output's name is empty");
    REQUIRE(!has_suffix(path, ".png"), error, "%s: %s", path,
            list_suffixes("; --preview saves a picture").text);
    if (volume->format == ASTRA_FORMAT_AUTO)
        volume->format = format_by_suffix(path);
    if (volume->format == ASTRA_FORMAT_AUTO && (!strchr(base_name(path), '.') || is_folder(path)))
        volume->format = ASTRA_FORMAT_TIFF_STACK;
    if (volume->format == ASTRA_FORMAT_AUTO) {
        TRY(check_hdf5_name(path, list_suffixes(", or as --output-format says").text, error));
        volume->format = ASTRA_FORMAT_HDF5;
    }
    const volume_format *format = format_of(volume->format);
    REQUIRE(!volume->compression || format->compressions & 1U << volume->compression, error,
            "that --compression is for HDF5; %s takes %s%s", format->title,
            format->compressions ? "gzip" : "none",
            format->compressions & 1U << ASTRA_COMPRESSION_LZ4 ? " or lz4" : "");
    REQUIRE(!volume->parts || (format->takes_parts && !volume->compression), error,
            "--parts is for an uncompressed HDF5 output; leave it out, or end the name in .h5");
    return format->check ? format->check(volume, path, error) : ASTRA_OK;
}
