/* Uncompressed HDF5, in one file or in parts. The values go straight to their places, from any
 * number of threads, and HDF5 writes its metadata around them only at the end. So there is never a
 * half-written index for a kill to leave. */
#include "io/hdf5/h5.h"
#include "io/writers/hdf5/hdf5.h"
#include "io/writers/volume_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART_NAME "part_%03" PRId64 ".h5"

/* More threads only spin on the kernel's locks, and take the cores of those that read. */
enum { MAPPING_THREADS = 6 };

typedef struct plain_sink {
    sink base;
    bool is_mapped;
    h5_path link;  /* to the values in each part */
    int64_t count; /* of the files that are open */
    int files[];
} plain_sink;

static astra_range band_of(const volume_spec *volume, int64_t part) {
    const int64_t lines = part_lines(volume);
    return (astra_range){part * lines, min64((part + 1) * lines, volume->shape[1])};
}

static astra_status put(sink *base, int64_t slice, astra_range lines, void *values,
                        astra_error *error) {
    const plain_sink *self = (plain_sink *)base;
    const volume_spec *volume = base->terms.volume;
    const int64_t line_bytes = volume_line_bytes(volume);
    for (int64_t first = lines.first, end = 0; first < lines.end; first = end) {
        const int64_t part = first / part_lines(volume);
        const astra_range band = band_of(volume, part);
        end = min64(lines.end, band.end);
        if (!(self->is_mapped ? map_at : stream_at)(
                self->files[part], (char *)values + (first - lines.first) * line_bytes,
                (end - first) * line_bytes,
                VALUES_OFFSET + (slice * count_of(band) + first - band.first) * line_bytes))
            return cannot_write(base->terms.output, error);
    }
    return ASTRA_OK;
}

static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    const plain_sink *self = (plain_sink *)base;
    *length = 0;
    for (int64_t part = 0; part < self->count; ++part)
        if (!flush_descriptor(self->files[part]))
            return cannot_write(base->terms.output, error);
    return ASTRA_OK;
}

static astra_status save_part(const plain_sink *self, astra_range band, writer *file,
                              astra_error *error) {
    const sink_terms *terms = &self->base.terms;
    const volume_spec *volume = terms->volume;
    const double origin[] = {volume->origin[0],
                             volume->origin[1] + (double)band.first * volume->voxel_size[1],
                             volume->origin[2]};
    write_format(file, &PART_FORMAT);
    volume_file_label(file, VOLUME_PATH, volume->meaning, volume->voxel_size, origin,
                      volume->length_unit);
    volume_file_label_scale(file, volume);
    write_link(file, self->link.text, VOLUME_PATH);
    return writer_save(file, error);
}

static astra_status finish_file(const plain_sink *self, int64_t part, astra_error *error) {
    const sink_terms *terms = &self->base.terms;
    const volume_spec *volume = terms->volume;
    const astra_range band = band_of(volume, part);
    OWNED(writer_destroy) writer *file = NULL;
    TRY(writer_open(file_in(terms->folder, "metadata").text, terms->output, ASTRA_COMPRESSION_NONE,
                    &file, error));
    write_stack_around(file, self->files[part], VOLUME_PATH, volume->type,
                       (astra_shape){volume->shape[0], count_of(band), volume->shape[2]});
    return volume->parts ? save_part(self, band, file, error)
                         : sink_save_volume(&self->base, file, error);
}

static astra_status name_parts(const plain_sink *self, name_list *names, astra_error *error) {
    char escaped[2 * NAME_MAX + 1] = "", name[PATH_MAX], *end = escaped;
    for (const char *c = base_name(self->base.terms.output);
         *c && end + 2 < escaped + sizeof escaped; ++c)
        end = mempcpy(end, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
    for (int64_t part = 0; part < self->count; ++part) {
        text_format(name, sizeof name, "%s" PARTS_SUFFIX "/" PART_NAME, escaped, part);
        TRY(names_add(names, name, error));
    }
    return ASTRA_OK;
}

static astra_status join_parts(const plain_sink *self, astra_error *error) {
    const sink_terms *terms = &self->base.terms;
    SCOPED(names_release) name_list names = {0};
    OWNED(writer_destroy) writer *file = NULL;
    TRY(name_parts(self, &names, error));
    TRY(writer_open(file_in(terms->folder, UNFINISHED_NAME).text, terms->output,
                    ASTRA_COMPRESSION_NONE, &file, error));
    write_virtual_stack(file, VOLUME_PATH, terms->volume->type, volume_shape(terms->volume), &names,
                        self->link.text, part_lines(terms->volume));
    return sink_save_volume(&self->base, file, error);
}

static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    const plain_sink *self = (plain_sink *)base;
    for (int64_t part = 0; part < self->count; ++part)
        TRY(finish_file(self, part, error));
    return base->terms.volume->parts ? join_parts(self, error) : ASTRA_OK;
}

/* All that matters has been flushed. */
static void close_sink(sink *base) {
    plain_sink *self = (plain_sink *)base;
    while (self->count > 0)
        (void)close(self->files[--self->count]);
    free(self);
}

static astra_status open_next(plain_sink *self, int64_t slices, astra_error *error) {
    const sink_terms *terms = &self->base.terms;
    char name[32] = UNFINISHED_NAME;
    if (terms->volume->parts)
        text_format(name, sizeof name, PARTS_NAME "/" PART_NAME, self->count);
    const file_path path = file_in(terms->folder, name);
    const int64_t written =
        slices * count_of(band_of(terms->volume, self->count)) * volume_line_bytes(terms->volume);
    self->base.has_lost_work |= slices > 0 && size_of_file(path.text) < VALUES_OFFSET + written;
    const int file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return cannot_write(terms->output, error);
    self->files[self->count++] = file;
    return ASTRA_OK;
}

astra_status plain_sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    const int64_t count = ceil_div(terms.volume->shape[1], part_lines(terms.volume));
    plain_sink *self =
        host_allocate(1, (int64_t)(sizeof *self + sizeof(int) * (size_t)count), error);
    if (!self)
        return ASTRA_OUT_OF_MEMORY;
    self->base = (sink){put, commit, finish, close_sink, terms};
    self->link = parts_new_link();
    *made = &self->base;
    const file_path parts = file_in(terms.folder, PARTS_NAME);
    const bool has_parts = terms.volume->parts > 0;
    if (has_parts && mkdir(parts.text, 0777) != 0 && errno != EEXIST)
        return cannot_write(terms.output, error);
    while (self->count < count)
        TRY(open_next(self, from.slices, error));
    self->is_mapped = count == 1 && is_in_memory(terms.folder);
    self->base.most_threads = self->is_mapped ? MAPPING_THREADS : 0;
    return !has_parts || flush_to_disk(parts.text) ? ASTRA_OK : cannot_write(terms.output, error);
}
