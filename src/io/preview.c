#include "io/preview.h"

#include "base/size.h"
#include "base/sort.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK_KEY "Software"
#define MARK_TEXT "astra_c"

enum { MOST_SAMPLES = 1 << 20, TAIL_SHARE = 200 };

/* Our text chunk comes straight after the header. */
static bool is_preview(const char *path) {
    static const char mark[] = "tEXt" MARK_KEY "\0" MARK_TEXT;
    char start[64];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    const size_t size = fread(start, 1, sizeof start, file);
    return fclose(file) == 0 && memmem(start, size, mark, sizeof mark - 1) != NULL;
}

astra_status preview_begin(draft *file, const char *path, astra_error *error) {
    return draft_begin(file, path, (draft_terms){.overwrite = true, .is_ours = is_preview}, error);
}

static astra_status to_grey(const float *slice, int64_t count, png_byte *grey, astra_error *error) {
    const int64_t step = count / MOST_SAMPLES | 1, samples = ceil_div(count, step);
    float *sorted = NULL;
    ALLOCATE(sorted, samples, error);
    for (int64_t i = 0; i < samples; ++i)
        sorted[i] = slice[i * step];
    sort_floats(sorted, samples);
    /* Where nearly all is one value, what is not must still show. */
    int64_t tail = samples / TAIL_SHARE;
    if (sorted[tail] == sorted[samples - 1 - tail])
        tail = 0;
    const double black = sorted[tail], range = sorted[samples - 1 - tail] - black;
    free(sorted);
    for (int64_t i = 0; i < count; ++i)
        grey[i] =
            range > 0 ? (png_byte)lround(255 * fmin(fmax((slice[i] - black) / range, 0), 1)) : 0;
    return ASTRA_OK;
}

/* libpng's own handlers print. */
static void on_png_error(png_structp png, png_const_charp message) {
    png_longjmp(png, 1);
}

static void on_png_warning(png_structp png, png_const_charp message) {}

static bool encode(png_structp png, png_infop info, FILE *file, const png_byte *grey,
                   int64_t height, int64_t width) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    char key[] = MARK_KEY, text[] = MARK_TEXT;
    const png_text mark = {.compression = PNG_TEXT_COMPRESSION_NONE, .key = key, .text = text};
    png_init_io(png, file);
    png_set_IHDR(png, info, (png_uint_32)width, (png_uint_32)height, 8, PNG_COLOR_TYPE_GRAY,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_text(png, info, &mark, 1);
    png_write_info(png, info);
    for (int64_t y = 0; y < height; ++y)
        png_write_row(png, grey + y * width);
    png_write_end(png, NULL);
    return true;
}

static bool save(const char *path, const png_byte *grey, int64_t height, int64_t width) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    const bool encoded = info && encode(png, info, file, grey, height, width);
    png_destroy_write_struct(&png, &info);
    return fclose(file) == 0 && encoded;
}

astra_status preview_write(const draft *file, const float *slice, int64_t height, int64_t width,
                           astra_error *error) {
    png_byte *grey = NULL;
    ALLOCATE(grey, height * width, error);
    astra_status status = to_grey(slice, height * width, grey, error);
    errno = 0;
    if (status == ASTRA_OK && !save(file->temporary, grey, height, width))
        status = FAIL(error, ASTRA_IO_FAILED, "cannot write %s: %s", file->path,
                      errno ? strerror(errno) : "libpng refused an image of this size");
    free(grey);
    return status;
}
