#include "io/preview/preview.h"

#include "base/math/sort.h"
#include "base/size.h"
#include "io/files/files.h"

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
bool is_preview(const char *path, const char *kind) {
    static const char mark[] = "tEXt" MARK_KEY "\0" MARK_TEXT;
    char start[64];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    const size_t size = fread(start, 1, sizeof start, file);
    return fclose(file) == 0 && memmem(start, size, mark, sizeof mark - 1) != NULL;
}

astra_status preview_begin(temp_file *file, const char *path, astra_error *error) {
    return temp_file_begin(file, path, (replace_rules){.overwrite = true, .is_ours = is_preview},
                           error);
}

grey_scale grey_scale_of_sorted(const float *values, int64_t count) {
    /* Where nearly all is one value, what is not must still show. */
    int64_t tail = count / TAIL_SHARE;
    if (values[tail] == values[count - 1 - tail])
        tail = 0;
    return (grey_scale){values[tail], values[count - 1 - tail]};
}

astra_status grey_scale_of(const float *values, int64_t count, grey_scale *scale,
                           astra_error *error) {
    const int64_t step = count / MOST_SAMPLES | 1, samples = ceil_div(count, step);
    float *sorted = NULL;
    ALLOCATE(sorted, samples, error);
    for (int64_t i = 0; i < samples; ++i)
        sorted[i] = values[i * step];
    sort_floats(sorted, samples);
    *scale = grey_scale_of_sorted(sorted, samples);
    free(sorted);
    return ASTRA_OK;
}

typedef struct picture {
    int64_t height, width;
    int channels;
    void (*paint)(const struct picture *self, int64_t y, png_byte *line);
    const void *subject;
} picture;

static void paint_grey(const picture *self, int64_t y, png_byte *grey) {
    const grey_image image = *(const grey_image *)self->subject;
    const double range = image.scale.white - image.scale.black;
    const float *line = image.values + y * image.pitch;
    for (int64_t x = 0; x < image.width; ++x)
        grey[x] =
            range > 0
                ? (png_byte)lround(255 * fmin(fmax((line[x] - image.scale.black) / range, 0), 1))
                : 0;
}

static picture picture_of(const grey_image *image) {
    return (picture){image->height, image->width, 1, paint_grey, image};
}

/* Steps of irrational sizes keep the hue and the brightness of nearby labels far apart. */
static void paint_labels(const picture *self, int64_t y, png_byte *colours) {
    for (int64_t x = 0; x < self->width; ++x) {
        uint32_t label = 0;
        memcpy(&label, (const uint32_t *)self->subject + y * self->width + x, sizeof label);
        const double hue = (label * 0x9e3779b9U) * 0x1p-32, shade = (label * 0x6a09e667U) * 0x1p-32;
        for (int channel = 0; channel < 3; ++channel) {
            const double away = fabs(remainder(hue - channel / 3.0, 1)),
                         share = 0.2 + 0.8 * fmin(fmax(2 - 6 * away, 0), 1);
            *colours++ = (png_byte)(label ? 255 * share * (1 - 0.45 * shade) : 0);
        }
    }
}

/* libpng's own handlers print. */
static void on_png_error(png_structp png, png_const_charp message) {
    png_longjmp(png, 1);
}

static void on_png_warning(png_structp png, png_const_charp message) {}

static bool encode(png_structp png, png_infop info, FILE *file, picture image, png_byte *line) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    char key[] = MARK_KEY, text[] = MARK_TEXT;
    const png_text mark = {.compression = PNG_TEXT_COMPRESSION_NONE, .key = key, .text = text};
    png_init_io(png, file);
    png_set_IHDR(png, info, (png_uint_32)image.width, (png_uint_32)image.height, 8,
                 image.channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_text(png, info, &mark, 1);
    png_write_info(png, info);
    for (int64_t y = 0; y < image.height; ++y) {
        image.paint(&image, y, line);
        png_write_row(png, line);
    }
    png_write_end(png, NULL);
    return true;
}

/* It closes `file`, which may be NULL. */
static bool save(FILE *file, picture image) {
    if (!file)
        return false;
    png_byte *line = malloc((size_t)(image.width * image.channels));
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    const bool encoded = line && info && encode(png, info, file, image, line);
    png_destroy_write_struct(&png, &info);
    free(line);
    return fclose(file) == 0 && encoded;
}

astra_status preview_encode(grey_image image, byte_buffer *png, astra_error *error) {
    size_t size = 0;
    const bool saved = save(open_memstream(&png->data, &size), picture_of(&image));
    png->size = (int64_t)size;
    return saved ? ASTRA_OK : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

static astra_status save_temp_file(const temp_file *file, picture image, astra_error *error) {
    errno = 0;
    if (save(fopen(file->temporary, "wbe"), image))
        return ASTRA_OK;
    const astra_status status = status_of_errno();
    return FAIL(error, status, "cannot write %s: %s", file->path,
                errno ? strerror(errno) : "libpng refused an image of this size");
}

astra_status preview_write(const temp_file *file, const float *slice, int64_t height, int64_t width,
                           astra_error *error) {
    grey_image image = {slice, height, width, width};
    TRY(grey_scale_of(slice, height * width, &image.scale, error));
    return save_temp_file(file, picture_of(&image), error);
}

astra_status preview_write_labels(const temp_file *file, const void *labels, int64_t height,
                                  int64_t width, astra_error *error) {
    return save_temp_file(file, (picture){height, width, 3, paint_labels, labels}, error);
}
