/* PNG files, each a grey frame of up to 16 bits. The grey may be stored as a palette or as three
 * equal channels. Gamma and alpha are ignored, since the stored numbers are the measurement. */
#include "io/preview/preview.h"
#include "io/readers/readers.h"
#include "io/text/text.h"

#include <errno.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct png_file {
    FILE *stream;
    png_structp png;
    png_infop info;
    /* As libpng gives the rows: without a palette or alpha, and with 1 or 2 bytes to a value. */
    int64_t height, width;
    int channels, bytes;
    bool is_coloured;
    char cause[128];
} png_file;

/* libpng's own handlers print. */
static void on_error(png_structp png, png_const_charp message) {
    png_file *file = png_get_error_ptr(png);
    text_format(file->cause, sizeof file->cause, "%s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {}

static bool read_header(png_file *file) {
    if (setjmp(png_jmpbuf(file->png)))
        return false;
    png_init_io(file->png, file->stream);
    png_set_user_limits(file->png, MOST_PIXELS_ACROSS, MOST_PIXELS_ACROSS);
    png_read_info(file->png, file->info);
    png_set_expand(file->png);
    png_set_strip_alpha(file->png);
    if (BYTE_ORDER == LITTLE_ENDIAN)
        png_set_swap(file->png);
    png_read_update_info(file->png, file->info);
    file->height = png_get_image_height(file->png, file->info);
    file->width = png_get_image_width(file->png, file->info);
    file->channels = png_get_channels(file->png, file->info);
    file->bytes = png_get_bit_depth(file->png, file->info) / 8;
    return true;
}

static const char *type_of(const png_file *file) {
    return file->bytes == 2 ? "uint16" : "uint8";
}

/* The first file that is opened gives the store its frames' size and type. */
static astra_status open_file(frame_store *store, const char *path, png_file *file,
                              astra_error *error) {
    file->stream = fopen(path, "rbe");
    REQUIRE(file->stream, error, "cannot read %s: %s", path, strerror(errno));
    file->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, file, on_error, on_warning);
    file->info = png_create_info_struct(file->png);
    if (!file->info)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    REQUIRE(read_header(file), error, "%s: not a PNG file, or a damaged one (%s)", path,
            file->cause);
    if (!store->type[0]) {
        store->sizes[1] = store->chunk[1] = file->height;
        store->sizes[2] = store->chunk[2] = file->width;
        store->holds_words = file->bytes == 2;
        text_format(store->type, sizeof store->type, "%s", type_of(file));
    }
    REQUIRE(file->height == store->sizes[1] && file->width == store->sizes[2] &&
                strcmp(type_of(file), store->type) == 0,
            error,
            "%s is %" PRId64 " x %" PRId64 " of %s, but the first of %s is %" PRId64 " x %" PRId64
            " of %s (rows x columns); move it away, or pick the files with a quoted glob",
            path, file->height, file->width, type_of(file), store->file, store->sizes[1],
            store->sizes[2], store->type);
    return ASTRA_OK;
}

static void close_file(png_file *file) {
    png_destroy_read_struct(&file->png, &file->info, NULL);
    if (file->stream)
        (void)fclose(file->stream); /* it was only read */
}

/* Puts the first channel of a decoded row at every `step`th column from `first`. */
static void put_row(png_file *file, const char *row, int64_t first, int64_t step, char *line) {
    const int64_t bytes = file->bytes;
    if (file->channels == 1 && step == 1) {
        memcpy(line, row, (size_t)(file->width * bytes));
        return;
    }
    for (int64_t x = first; x < file->width; x += step, row += file->channels * bytes) {
        for (int64_t i = 0; i < bytes; ++i)
            line[x * bytes + i] = row[i];
        for (int64_t i = bytes; i < file->channels * bytes; ++i)
            file->is_coloured |= row[i] != row[i - bytes];
    }
}

/* An interlaced file's seven passes are placed here, as libpng would need room for the whole
 * picture in colour to do so. */
static void read_rows(png_file *file, char *row, char *frame) {
    const bool is_interlaced = png_get_interlace_type(file->png, file->info) != PNG_INTERLACE_NONE;
    for (int pass = 0; pass < (is_interlaced ? PNG_INTERLACE_ADAM7_PASSES : 1); ++pass) {
        const int64_t left = PNG_PASS_START_COL(pass),
                      across = is_interlaced ? PNG_PASS_COL_OFFSET(pass) : 1,
                      down = is_interlaced ? PNG_PASS_ROW_OFFSET(pass) : 1;
        for (int64_t y = PNG_PASS_START_ROW(pass); y < file->height && left < file->width;
             y += down) {
            png_read_row(file->png, (png_bytep)row, NULL);
            put_row(file, row, left, across, frame + y * file->width * file->bytes);
        }
    }
}

/* It reads to the end, where the last checksums are. */
static bool decode(png_file *file, char *row, char *frame) {
    if (setjmp(png_jmpbuf(file->png)))
        return false;
    read_rows(file, row, frame);
    png_read_end(file->png, NULL);
    return true;
}

static astra_status read_frame(png_file *file, const char *path, const row_choice box[3],
                               box_target out, read_space *space, astra_error *error) {
    byte_buffer *row = &space->buffers[0], *frame = &space->buffers[1];
    TRY(buffer_reserve(row, file->width * file->channels * file->bytes, error));
    TRY(buffer_reserve(frame, file->height * file->width * file->bytes, error));
    REQUIRE(decode(file, row->data, frame->data), error,
            "%s is damaged or cut short; copy it again (%s)", path, file->cause);
    REQUIRE(!file->is_coloured, error,
            "%s is a colour picture; frames are grey, so convert it, or leave it out", path);
    const plain_array values = {
        sample_type_named(type_of(file)), {1, file->height, file->width}, frame->data};
    (void)plain_read(&values, (row_choice[]){{0, 1, 1}, box[1], box[2]}, out, NULL); /* in memory */
    return ASTRA_OK;
}

static astra_status store_read(frame_store *self, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    for (int64_t i = 0; i < box[0].count; ++i) {
        const char *path = self->files.names[box[0].first + i * box[0].step];
        box_target one = out;
        one.data = target_at(out, i, 0, 0);
        SCOPED(close_file) png_file file = {0};
        TRY(open_file(self, path, &file, error));
        TRY(read_frame(&file, path, box, one, space, error));
    }
    return ASTRA_OK;
}

static void store_close(frame_store *self) {
    names_release(&self->files);
    free(self);
}

static astra_status open_frames(const char *name, char *const *paths, int64_t count,
                                const astra_settings *settings, frame_store **made,
                                astra_error *error) {
    ALLOCATE(*made, 1, error);
    frame_store *self = *made;
    *self = (frame_store){store_read,          NULL,         store_close,       .sizes = {count},
                          .axes = FRAME_ORDER, .chunk = {1}, .is_packed = true, .gain = 1};
    store_name_files(self, name, paths, count);
    for (int64_t i = 0; i < count; ++i) {
        REQUIRE(!is_preview(paths[i], NULL), error,
                "%s: this is a preview of a volume; give the scan that it came from, or if it lies "
                "among the frames, move it",
                paths[i]);
        TRY(names_add(&self->files, paths[i], error));
        SCOPED(close_file) png_file file = {0};
        TRY(open_file(self, paths[i], &file, error));
    }
    return ASTRA_OK;
}

static bool probe(const char *path) {
    return has_suffix(path, ".png");
}

const scan_reader PNG_READER = {
    {"PNG frames", "PNG sinograms"}, ".png", probe, read_image_files, open_frames};
