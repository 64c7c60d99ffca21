/* A scan has more files than a process may hold open, so each is opened for each read. Files are
 * read, not mapped: one that shrinks meanwhile must give an error, not a signal. */
#include "io/files/files.h"
#include "io/tiff/tiff.h"

#include <stdlib.h>

enum { LARGEST_BLOCK = INT32_MAX, MOST_CHANNELS = 4 };

typedef struct page {
    int64_t file;
    uint64_t directory;
    int64_t skipped; /* pages, between that directory's values and its own */
} page;

typedef struct tiff_store {
    frame_store base;
    page *pages;
    int64_t capacity;
    bool is_volume;
} tiff_store;

/* A page is stored in blocks: tiles, or strips of its whole width. */
typedef struct page_form {
    int64_t height, width, block_height, block_width;
    const sample_type *sample;
    bool is_packed;
    bool mirrors_rows, mirrors_columns; /* to be read from the top left */
    int64_t skipped;                    /* as in its page */
} page_form;

static int64_t size_field(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    return TIFFGetFieldDefaulted(tiff, tag, &value) == 1 ? value : 0;
}

static int short_field(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    return TIFFGetFieldDefaulted(tiff, tag, &value) == 1 ? value : 0;
}

static astra_status read_form(TIFF *tiff, const char *path, page_form *form, astra_error *error) {
    const int bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
              format = short_field(tiff, TIFFTAG_SAMPLEFORMAT),
              compression = short_field(tiff, TIFFTAG_COMPRESSION);
    *form =
        (page_form){size_field(tiff, TIFFTAG_IMAGELENGTH), size_field(tiff, TIFFTAG_IMAGEWIDTH)};
    char type[16];
    text_format(type, sizeof type, "%s%d",
                format == SAMPLEFORMAT_UINT     ? "uint"
                : format == SAMPLEFORMAT_INT    ? "int"
                : format == SAMPLEFORMAT_IEEEFP ? "float"
                                                : "",
                bits);
    form->sample = sample_type_named(type);
    form->is_packed = compression != COMPRESSION_NONE;
    REQUIRE(short_field(tiff, TIFFTAG_SAMPLESPERPIXEL) == 1, error,
            "%s is a colour picture; frames have one channel, so convert it, or leave it out",
            path);
    REQUIRE(form->sample, error,
            "%s has %d-bit values of a kind that is not read; convert it to 16-bit integers or "
            "32-bit floats",
            path, bits);
    REQUIRE(TIFFIsCODECConfigured((uint16_t)compression), error,
            "%s has TIFF compression %d, which this libtiff lacks; save it uncompressed", path,
            compression);
    REQUIRE(size_field(tiff, TIFFTAG_IMAGEDEPTH) <= 1, error,
            "%s has a whole volume in one page; save it as a stack", path);
    const int corner = short_field(tiff, TIFFTAG_ORIENTATION);
    REQUIRE(corner < ORIENTATION_LEFTTOP || corner > ORIENTATION_LEFTBOT, error,
            "%s is stored on its side, by its Orientation tag; save it upright", path);
    form->mirrors_rows = corner == ORIENTATION_BOTLEFT || corner == ORIENTATION_BOTRIGHT;
    form->mirrors_columns = corner == ORIENTATION_TOPRIGHT || corner == ORIENTATION_BOTRIGHT;
    const bool is_tiled = TIFFIsTiled(tiff);
    form->block_height = is_tiled ? size_field(tiff, TIFFTAG_TILELENGTH)
                                  : min64(size_field(tiff, TIFFTAG_ROWSPERSTRIP), form->height);
    form->block_width = is_tiled ? size_field(tiff, TIFFTAG_TILEWIDTH) : form->width;
    const int64_t block = size_product(form->block_height, form->block_width * form->sample->bytes);
    REQUIRE(form->block_height > 0 && form->block_width > 0 && block <= LARGEST_BLOCK, error,
            "%s has strips or tiles of %" PRId64 " x %" PRId64 "; the limit is 2 GiB each", path,
            form->block_height, form->block_width);
    return ASTRA_OK;
}

static astra_status check_size(const frame_store *store, const char *path, const page_form *form,
                               astra_error *error) {
    REQUIRE(form->height == store->sizes[1] && form->width == store->sizes[2], error,
            "%s has a page of %" PRId64 " x %" PRId64 ", but the first of %s is %" PRId64
            " x %" PRId64 " (rows x columns); move it away, or pick the files with a quoted glob",
            path, form->height, form->width, store->file, store->sizes[1], store->sizes[2]);
    return ASTRA_OK;
}

static int64_t page_bytes(const page_form *form) {
    return form->height * form->width * form->sample->bytes;
}

static void reverse(char *values, int64_t count, int size) {
    for (char *a = values, *b = values + (count - 1) * size; a < b; a += size, b -= size) {
        char held[sizeof(double)];
        memcpy(held, a, (size_t)size);
        memcpy(a, b, (size_t)size);
        memcpy(b, held, (size_t)size);
    }
}

/* libtiff knows only the pages that are listed. */
static bool read_unlisted(TIFF *tiff, const page_form *form, uint32_t strip, char *block,
                          int64_t bytes) {
    const int64_t place =
        (int64_t)TIFFGetStrileOffset(tiff, strip) + form->skipped * page_bytes(form);
    const bool is_read = read_at(TIFFFileno(tiff), block, bytes, place);
    for (int64_t i = 0; i < bytes && TIFFIsByteSwapped(tiff); i += form->sample->bytes)
        reverse(block + i, form->sample->bytes, 1);
    return is_read;
}

static bool read_block(TIFF *tiff, const page_form *form, int64_t top, int64_t left, char *block) {
    const int64_t line_bytes = form->block_width * form->sample->bytes;
    const bool is_tiled = TIFFIsTiled(tiff);
    const uint32_t index = is_tiled ? TIFFComputeTile(tiff, (uint32_t)left, (uint32_t)top, 0, 0)
                                    : TIFFComputeStrip(tiff, (uint32_t)top, 0);
    const tmsize_t bytes = min64(form->block_height, form->height - top) * line_bytes;
    if (form->skipped > 0)
        return read_unlisted(tiff, form, index, block, bytes);
    /* A block that was never written has no place in the file. */
    return TIFFGetStrileOffset(tiff, index) > 0 &&
           (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, block, bytes) ==
               bytes;
}

static bool read_lines(TIFF *tiff, const page_form *form, row_choice lines, row_choice columns,
                       char *block, box_target out) {
    if (form->mirrors_rows)
        lines = (row_choice){form->height - 1 - lines.first, lines.count, -lines.step};
    if (form->mirrors_columns)
        columns.first = form->width - columns.first - columns.count;
    const int64_t end = columns.first + columns.count;
    for (int64_t left = columns.first - columns.first % form->block_width; left < end;
         left += form->block_width) {
        const int64_t first = max64(left, columns.first),
                      count = min64(left + form->block_width, end) - first;
        for (int64_t i = 0, held = -1; i < lines.count; ++i) {
            const int64_t line = lines.first + i * lines.step,
                          top = line - line % form->block_height;
            if (top != held && !read_block(tiff, form, top, left, block))
                return false;
            held = top;
            samples_put(form->sample,
                        block +
                            ((line - top) * form->block_width + first - left) * form->sample->bytes,
                        count, out.takes_words, target_at(out, 0, i, first - columns.first));
        }
    }
    for (int64_t i = 0; i < lines.count && form->mirrors_columns; ++i)
        reverse(target_at(out, 0, i, 0), columns.count, value_bytes(out.takes_words));
    return true;
}

static astra_status read_page(const tiff_store *self, tiff_file *file, page at,
                              const row_choice box[3], box_target out, byte_buffer *block,
                              astra_error *error) {
    const char *path = self->base.files.names[at.file];
    REQUIRE(file->tiff, error, "%s can no longer be opened: %s", path, file->cause);
    page_form form;
    TRY(read_form(file->tiff, path, &form, error));
    TRY(check_size(&self->base, path, &form, error));
    form.skipped = at.skipped;
    REQUIRE(!out.takes_words || strcmp(form.sample->name, "uint16") == 0, error,
            "%s has changed since the run began", path);
    TRY(buffer_reserve(block, form.block_height * form.block_width * form.sample->bytes, error));
    const bool is_read = read_lines(file->tiff, &form, box[1], box[2], block->data, out);
    REQUIRE(is_read, error, "%s is damaged or cut short; copy it again (%s)", path,
            file->cause[0] ? file->cause : "a part was never written");
    return ASTRA_OK;
}

static astra_status store_read(frame_store *base, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    const tiff_store *self = (const tiff_store *)base;
    SCOPED(tiff_close) tiff_file file = {0};
    page held = {-1};
    for (int64_t i = 0; i < box[0].count; ++i) {
        const page at = self->pages[box[0].first + i * box[0].step];
        if (at.file != held.file || at.directory != held.directory) {
            tiff_close(&file);
            tiff_open_page(&file, self->base.files.names[at.file], at.directory);
        }
        held = at;
        box_target one = out;
        one.data = target_at(out, i, 0, 0);
        TRY(read_page(self, &file, at, box, one, space->buffers, error));
    }
    return ASTRA_OK;
}

static void store_close(frame_store *base) {
    tiff_store *self = (tiff_store *)base;
    names_release(&self->base.files);
    free(self->pages);
    free(self);
}

static astra_status add_page(tiff_store *self, TIFF *tiff, int64_t skipped, astra_error *error) {
    frame_store *base = &self->base;
    const int64_t file = self->base.files.count - 1;
    const char *path = self->base.files.names[file];
    page_form form;
    TRY(read_form(tiff, path, &form, error));
    if (base->sizes[0] == 0) {
        base->sizes[1] = form.height;
        base->sizes[2] = form.width;
        text_format(base->type, sizeof base->type, "%s", form.sample->name);
    }
    TRY(check_size(base, path, &form, error));
    base->holds_words &= strcmp(form.sample->name, "uint16") == 0;
    base->is_packed |= form.is_packed;
    base->chunk[1] = max64(base->chunk[1], form.block_height);
    base->chunk[2] = max64(base->chunk[2], form.block_width);
    REQUIRE(base->sizes[0] < MOST_FRAMES, error, "%s takes the scan past the limit of %d frames",
            path, MOST_FRAMES);
    MAKE_ROOM(self->pages, base->sizes[0], self->capacity, error);
    self->pages[base->sizes[0]++] = (page){file, TIFFCurrentDirOffset(tiff), skipped};
    return ASTRA_OK;
}

/* ImageJ past 4 GiB, and tifffile on request, list only their first page. */
static astra_status add_unlisted(tiff_store *self, TIFF *tiff, const char *path, int64_t listed,
                                 int64_t claimed, astra_error *error) {
    page_form form;
    TRY(read_form(tiff, path, &form, error));
    const int64_t room = size_of_file(path) - (int64_t)TIFFGetStrileOffset(tiff, 0);
    REQUIRE(
        listed == 1 && !form.is_packed && !TIFFIsTiled(tiff) && room / page_bytes(&form) >= claimed,
        error,
        "%s lists %" PRId64 " of its %" PRId64 " pages, and the rest are not there; copy it again",
        path, listed, claimed);
    for (int64_t skipped = 1; skipped < claimed; ++skipped)
        TRY(add_page(self, tiff, skipped, error));
    return ASTRA_OK;
}

static astra_status add_pages(tiff_store *self, tiff_file *file, const char *path, bool is_alone,
                              astra_error *error) {
    TRY(names_add(&self->base.files, path, error));
    REQUIRE(tiff_open(file, path, "rm"), error, "%s: not a TIFF file, or a damaged one (%s)", path,
            file->cause);
    REQUIRE(self->is_volume || !tiff_is_our_volume(file->tiff), error,
            "%s: this is a reconstructed volume; give the scan that it came from, or if it lies "
            "among the frames, move it",
            path);
    const int64_t before = self->base.sizes[0];
    const tiff_stack stack = tiff_stack_of(file->tiff);
    /* tifffile calls the pages of a plain stack its channels, unless it is told otherwise. */
    REQUIRE(stack.channels <= 1 || (stack.channels == stack.pages && stack.pages > MOST_CHANNELS) ||
                (stack.channels == stack.pages && is_alone),
            error, "%s has %" PRId64 " channels; save one of them as a stack", path,
            stack.channels);
    for (bool is_last = false; !is_last;) {
        if (!(size_field(file->tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE))
            TRY(add_page(self, file->tiff, 0, error));
        is_last = TIFFLastDirectory(file->tiff);
        REQUIRE(is_last || TIFFReadDirectory(file->tiff), error,
                "%s is damaged or cut short after page %" PRId64 "; copy it again (%s)", path,
                self->base.sizes[0] - before, file->cause);
    }
    const int64_t listed = self->base.sizes[0] - before;
    return stack.is_run_on && listed < stack.pages
               ? add_unlisted(self, file->tiff, path, listed, stack.pages, error)
               : ASTRA_OK;
}

astra_status tiff_store_open(const char *name, char *const *paths, int64_t count, bool is_volume,
                             frame_store **made, astra_error *error) {
    tiff_store *self = NULL;
    ALLOCATE(self, 1, error);
    self->is_volume = is_volume;
    frame_store *base = *made = &self->base;
    *base = (frame_store){
        store_read,          NULL,     store_close, .axes = FRAME_ORDER, .chunk = {1, 1, 1},
        .holds_words = true, .gain = 1};
    store_name_files(base, name, paths, count);
    for (int64_t i = 0; i < count; ++i) {
        SCOPED(tiff_close) tiff_file file = {0};
        TRY(add_pages(self, &file, paths[i], count == 1, error));
    }
    return ASTRA_OK;
}
