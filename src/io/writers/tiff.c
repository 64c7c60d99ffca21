/* TIFF: one file, to which pages are added in order, or a folder with a file for each slice. */
#include "io/writers/formats.h"
#include "io/writers/tiff_volume.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct tiff_sink {
    sink base;
    file_path temp_file;
    tiff_file pages; /* for one file, once the first comes */
} tiff_sink;

static astra_status tiff_failure(const sink *self, const tiff_file *file, astra_error *error) {
    const astra_status status = status_of_errno();
    return FAIL(error, status, "cannot write %s: %s", self->terms.output,
                errno ? strerror(errno) : file->cause);
}

/* An automatic range is resolved after the sink opens, so the settings are listed here. */
static astra_status add_page(const sink *self, tiff_file *file, int64_t slice, int64_t pages,
                             void *values, astra_error *error) {
    OWNED(free) char *record = NULL;
    if (slice == 0 || pages == 1)
        TRY(self->terms.provenance.list(self->terms.provenance.user, &record, error));
    errno = 0;
    return tiff_write_slice(file, self->terms.volume, slice, pages, record, values)
               ? ASTRA_OK
               : tiff_failure(self, file, error);
}

static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    tiff_close(&((tiff_sink *)base)->pages);
    return ASTRA_OK;
}

static void close_sink(sink *base) {
    tiff_close(&((tiff_sink *)base)->pages);
    free(base);
}

static astra_status new_sink(sink model, tiff_sink **self, sink **made, astra_error *error) {
    ALLOCATE(*self, 1, error);
    (*self)->base = model;
    (*self)->temp_file = file_in(model.terms.folder, UNFINISHED_NAME);
    *made = &(*self)->base;
    return ASTRA_OK;
}

static astra_status put_page(sink *base, int64_t slice, astra_range lines, void *values,
                             astra_error *error) {
    tiff_sink *self = (tiff_sink *)base;
    const volume_spec *volume = base->terms.volume;
    errno = 0;
    if (!self->pages.tiff && !tiff_open(&self->pages, self->temp_file.text,
                                        slice > 0                                   ? "a"
                                        : needs_big_tiff(volume_disk_bytes(volume)) ? "w8"
                                                                                    : "w"))
        return tiff_failure(base, &self->pages, error);
    return add_page(base, &self->pages, slice, volume->shape[0], values, error);
}

static astra_status commit_pages(sink *base, int64_t *length, astra_error *error) {
    const tiff_sink *self = (tiff_sink *)base;
    /* On a network disk the size is only sure after the flush. */
    return flush_descriptor(TIFFFileno(self->pages.tiff)) &&
                   (*length = size_of_file(self->temp_file.text)) >= 0
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

/* The last page that is kept may still point to one that was cut off. A page is a count, that many
 * entries, and then the link. Gives where that is, or 0. */
static int64_t find_last_link(const char *path, int64_t pages, int descriptor, int *link_bytes) {
    tiff_file file;
    int64_t place = 0;
    if (tiff_open(&file, path, "rm") && TIFFSetDirectory(file.tiff, (tdir_t)(pages - 1))) {
        const int64_t page = (int64_t)TIFFCurrentDirOffset(file.tiff);
        const bool is_big = TIFFIsBigTIFF(file.tiff);
        uint16_t few = 0;
        int64_t many = 0;
        *link_bytes = is_big ? 8 : 4;
        if (is_big ? read_at(descriptor, &many, sizeof many, page)
                   : read_at(descriptor, &few, sizeof few, page))
            place = page + (is_big ? 8 + 20 * many : 2 + 12 * few);
    }
    tiff_close(&file);
    return place;
}

static astra_status open_pages(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    tiff_sink *self = NULL;
    TRY(new_sink((sink){put_page, commit_pages, finish, close_sink, terms, .most_threads = 1},
                 &self, made, error));
    int descriptor = -1, link_bytes = 0;
    astra_status status = sink_open_log(*made, UNFINISHED_NAME, from, &descriptor, error);
    if (status == ASTRA_OK && from.slices > 0 && !self->base.has_lost_work) {
        const int64_t link =
            find_last_link(self->temp_file.text, from.slices, descriptor, &link_bytes);
        self->base.has_lost_work = link == 0;
        if (link > 0 && !write_at(descriptor, &(uint64_t){0}, link_bytes, link))
            status = cannot_write(terms.output, error);
    }
    return descriptor < 0 || close(descriptor) == 0 ? status : cannot_write(terms.output, error);
}

static file_path slice_path(const tiff_sink *self, int64_t slice) {
    char name[32];
    text_format(name, sizeof name, "slice_%05" PRId64 ".tif",
                self->base.terms.volume->first_slice + slice);
    return file_in(self->temp_file.text, name);
}

static astra_status put_file(sink *base, int64_t slice, astra_range lines, void *values,
                             astra_error *error) {
    const bool is_big = needs_big_tiff(count_of(lines) * volume_line_bytes(base->terms.volume));
    SCOPED(tiff_close) tiff_file file = {0};
    errno = 0;
    TRY(tiff_open(&file, slice_path((tiff_sink *)base, slice).text, is_big ? "w8" : "w")
            ? add_page(base, &file, slice, 1, values, error)
            : tiff_failure(base, &file, error));
    if (!flush_descriptor(TIFFFileno(file.tiff)))
        return cannot_write(base->terms.output, error);
    return ASTRA_OK;
}

static astra_status commit_files(sink *base, int64_t *length, astra_error *error) {
    *length = 0;
    return flush_to_disk(((tiff_sink *)base)->temp_file.text)
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static astra_status open_folder(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    tiff_sink *self = NULL;
    TRY(new_sink((sink){put_file, commit_files, finish, close_sink, terms}, &self, made, error));
    for (int64_t slice = 0; slice < from.slices; ++slice)
        self->base.has_lost_work |= size_of_file(slice_path(self, slice).text) <= 0;
    return mkdir(self->temp_file.text, 0777) == 0 || errno == EEXIST
               ? ASTRA_OK
               : cannot_write(terms.output, error);
}

static volume_layout lay_out(const volume_spec *volume, int64_t preferred_lines) {
    enum { PAGE_OVERHEAD = 4096 };
    const int64_t lines = volume->shape[1];
    return (volume_layout){
        size_product(lines * volume_line_bytes(volume) + PAGE_OVERHEAD, volume->shape[0]), 0, lines,
        volume->format == ASTRA_FORMAT_TIFF};
}

static bool is_of_kind(const char *path, const char *kind) {
    tiff_file file;
    char name[32] = "";
    if (tiff_open(&file, path, "rm") && tiff_is_our_volume(file.tiff))
        imagej_text(imagej_description(file.tiff), "format", name, sizeof name);
    tiff_close(&file);
    return strcmp(name, kind) == 0;
}

/* True unless the slice's settings give other voxels along x. */
static bool has_grid_of(const char *path, const volume_spec *volume) {
    tiff_file file;
    const char *text = tiff_open(&file, path, "rm") ? imagej_description(file.tiff) : "";
    const bool differs =
        fabs(imagej_number(text, "astra_c.voxel-size") / volume->voxel_size[2] - 1) > 1e-5 ||
        fabs(imagej_number(text, "astra_c.volume-size") - (double)volume->shape[2]) > 0;
    tiff_close(&file);
    return !differs;
}

static void advise(const volume_spec *volume, const char *path, const astra_observer *observer) {
    if (needs_big_tiff(volume_disk_bytes(volume)) && volume->shape[0] > 1)
        WARN(observer,
             "%s is over 4 GiB, so it is a BigTIFF, which ImageJ opens only through Bio-Formats; "
             "--output-format tiff-stack opens anywhere",
             path);
}

const volume_format TIFF_FORMAT = {
    "TIFF",     {".tif", ".tiff"}, 1 << ASTRA_COMPRESSION_GZIP, .lay_out = lay_out, open_pages,
    is_of_kind, .advise = advise};
const volume_format TIFF_STACK_FORMAT = {
    "TIFF",      {NULL},     1 << ASTRA_COMPRESSION_GZIP,           .lay_out = lay_out,
    open_folder, is_of_kind, .slice_pattern = "slice_+([0-9]).tif", has_grid_of};
