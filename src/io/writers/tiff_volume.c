#include "io/writers/tiff_volume.h"

#include "base/text/number.h"

#include <stdio.h>
#include <stdlib.h>

enum { STRIP_BYTES = 1 << 20 };

bool needs_big_tiff(int64_t bytes) {
    return bytes > UINT32_MAX - (UINT32_MAX >> 6);
}

static bool put_number(FILE *text, const char *key, double value) {
    char number[32];
    number_format(value, number, sizeof number);
    return fprintf(text, "%s=%s\n", key, number) > 0;
}

/* ImageJ has few digits for a resolution, so lengths are in microns. */
static double imagej_units_in(const volume_spec *volume) {
    return strcmp(volume->length_unit, "mm") == 0 ? 1000 : 1;
}

/* There is no `images` key: with one, ImageJ takes the pages to lie end to end, as only its
 * own do. */
static bool describe(FILE *text, const volume_spec *volume, int64_t slice, int64_t pages,
                     const char *record) {
    const double *voxel = volume->voxel_size, *origin = volume->origin;
    const value_scale scale = scale_of(volume);
    return fprintf(text, "ImageJ=1.11a\nslices=%" PRId64 "\nunit=%s\n", pages,
                   imagej_units_in(volume) > 1 ? "micron" : "pixel") > 0 &&
           put_number(text, "spacing", voxel[0] * imagej_units_in(volume)) &&
           put_number(text, "xorigin", -origin[2] / voxel[2]) &&
           put_number(text, "yorigin", -origin[1] / voxel[1]) &&
           put_number(text, "zorigin", -origin[0] / voxel[0] - (double)slice) &&
           (!is_scaled(volume->type) ||
            (fputs("cf=0\n", text) >= 0 && put_number(text, "c0", scale.offset) &&
             put_number(text, "c1", scale.factor) && put_number(text, "add_offset", scale.offset) &&
             put_number(text, "scale_factor", scale.factor))) &&
           (!volume->meaning.units[0] || fprintf(text, "vunit=%s\n", volume->meaning.units) > 0) &&
           fprintf(text, "orientation=%s\nformat=%s\nformat_version=%d\n%s", volume->orientation,
                   volume->meaning.format->name, volume->meaning.format->version, record) > 0;
}

static bool set_description(TIFF *tiff, const volume_spec *volume, int64_t slice, int64_t pages,
                            const char *record) {
    char *description = NULL, software[64];
    size_t size = 0;
    FILE *text = open_memstream(&description, &size);
    if (!text)
        return false;
    const bool is_described = describe(text, volume, slice, pages, record);
    text_format(software, sizeof software, TIFF_VOLUME_MARK ", by astra_c %s", astra_version());
    const bool is_set = fclose(text) == 0 && is_described &&
                        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description) &&
                        TIFFSetField(tiff, TIFFTAG_SOFTWARE, software);
    free(description);
    return is_set;
}

static bool set_form(TIFF *tiff, const volume_spec *volume, int64_t strip_lines) {
    const double units = imagej_units_in(volume);
    return TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)volume->shape[1]) &&
           TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)volume->shape[2]) &&
           TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * bytes_of_type(volume->type)) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                        volume->type == ASTRA_OUTPUT_FLOAT32 ? SAMPLEFORMAT_IEEEFP
                        : volume->type == ASTRA_OUTPUT_INT32 ? SAMPLEFORMAT_INT
                                                             : SAMPLEFORMAT_UINT) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) &&
           TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
           TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           TIFFSetField(tiff, TIFFTAG_COMPRESSION,
                        volume->compression ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE) &&
           TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)strip_lines) &&
           TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE) &&
           TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1 / (volume->voxel_size[1] * units)) &&
           TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1 / (volume->voxel_size[2] * units));
}

bool tiff_write_slice(tiff_file *file, const volume_spec *volume, int64_t slice, int64_t pages,
                      const char *record, void *values) {
    const astra_output_type type = volume->type;
    const int64_t height = volume->shape[1], width = volume->shape[2],
                  line_bytes = width * bytes_of_type(type),
                  strip_lines = min64(max64(STRIP_BYTES / line_bytes, 1), height);
    bool is_written =
        set_form(file->tiff, volume, strip_lines) &&
        ((slice > 0 && pages > 1) || set_description(file->tiff, volume, slice, pages, record));
    /* tifffile takes the pages to lie end to end if they would fit between the first one and the
     * second's tags. So where they are that small, the long first tags go in front. */
    if (slice == 0 && pages > 1 && pages * height * line_bytes <= STRIP_BYTES &&
        !volume->compression)
        is_written = is_written && TIFFCheckpointDirectory(file->tiff);
    for (int64_t top = 0; top < height && is_written; top += strip_lines) {
        const int64_t lines = min64(strip_lines, height - top);
        is_written =
            TIFFWriteEncodedStrip(file->tiff, (uint32_t)(top / strip_lines),
                                  (char *)values + top * line_bytes, lines * line_bytes) >= 0;
    }
    return is_written && TIFFWriteDirectory(file->tiff);
}
