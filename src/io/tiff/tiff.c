#include "io/tiff/tiff.h"

#include "base/text/number.h"
#include "io/text/text.h"

#include <math.h>
#include <stdio.h>

static int PRINTF_LIKE(4, 0)
    keep_first(TIFF *tiff, void *data, const char *module, const char *format, va_list arguments) {
    tiff_file *file = data;
    if (!file->cause[0] && vsnprintf(file->cause, sizeof file->cause, format, arguments) < 0)
        text_format(file->cause, sizeof file->cause, "libtiff gave no reason");
    return 1;
}

/* Cameras add tags of their own, and libtiff warns of each. */
static int ignore(TIFF *tiff, void *data, const char *module, const char *format,
                  va_list arguments) {
    return 1;
}

TIFFOpenOptions *tiff_options(tiff_file *file) {
    *file = (tiff_file){0};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        text_format(file->cause, sizeof file->cause, "out of memory");
        return NULL;
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_first, file);
    TIFFOpenOptionsSetWarningHandlerExtR(options, ignore, NULL);
    return options;
}

bool tiff_open(tiff_file *file, const char *path, const char *mode) {
    TIFFOpenOptions *options = tiff_options(file);
    file->tiff = options ? TIFFOpenExt(path, mode, options) : NULL;
    TIFFOpenOptionsFree(options);
    return file->tiff != NULL;
}

void tiff_close(tiff_file *file) {
    if (file->tiff)
        TIFFClose(file->tiff);
    file->tiff = NULL;
}

bool tiff_is_our_volume(TIFF *tiff) {
    const char *software = NULL;
    return TIFFGetField(tiff, TIFFTAG_SOFTWARE, &software) == 1 &&
           strncmp(software, TIFF_VOLUME_MARK, strlen(TIFF_VOLUME_MARK)) == 0;
}

const char *imagej_description(TIFF *tiff) {
    const char *text = "";
    return TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) == 1 &&
                   strncmp(text, "ImageJ=", 7) == 0
               ? text
               : "";
}

void imagej_text(const char *description, const char *key, char *text, size_t size) {
    char start[32];
    text_format(start, sizeof start, "\n%s=", key);
    const char *found = strstr(description, start), *value = found ? found + strlen(start) : "";
    text_format(text, size, "%.*s", (int)strcspn(value, "\r\n"), value);
}

double imagej_number(const char *description, const char *key) {
    char text[64], *end = NULL;
    imagej_text(description, key, text, sizeof text);
    const double number = number_read(text, &end);
    return end != text && isfinite(number) ? number : NAN;
}

bool has_tiff_suffix(const char *path) {
    return has_suffix(path, ".tif") || has_suffix(path, ".tiff");
}
