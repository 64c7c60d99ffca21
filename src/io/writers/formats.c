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

#define REMEDY "a volume is written as .h5, .tif or a folder"

astra_status format_resolve(volume_spec *volume, const char *path, astra_error *error) {
    REQUIRE(*path, error, "the output's name is empty");
    REQUIRE(!has_suffix(path, ".png"), error, "%s: " REMEDY "; --preview saves a picture", path);
    if (volume->format == ASTRA_FORMAT_AUTO)
        volume->format = format_by_suffix(path);
    if (volume->format == ASTRA_FORMAT_AUTO && (!strchr(base_name(path), '.') || is_folder(path)))
        volume->format = ASTRA_FORMAT_TIFF_STACK;
    if (volume->format == ASTRA_FORMAT_AUTO) {
        TRY(check_hdf5_name(path, REMEDY ", or as --output-format says", error));
        volume->format = ASTRA_FORMAT_HDF5;
    }
    const volume_format *format = format_of(volume->format);
    REQUIRE(!volume->compression || format->compressions & 1U << volume->compression, error,
            "that --compression is for HDF5; %s takes %s", format->title,
            format->compressions ? "gzip" : "none");
    REQUIRE(!volume->parts || (format->takes_parts && !volume->compression), error,
            "--parts is for an uncompressed HDF5 output; a folder of TIFF slices has many files "
            "anyway");
    return format->check ? format->check(volume, path, error) : ASTRA_OK;
}
