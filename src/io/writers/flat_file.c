#include "io/writers/flat_file.h"

#include <fcntl.h>
#include <unistd.h>

static int64_t place_of(const flat_sink *self, int64_t slice, int64_t line) {
    const volume_spec *volume = self->base.terms.volume;
    return self->header_bytes + (slice * volume->shape[1] + line) * volume_line_bytes(volume);
}

astra_status flat_sink_put(sink *base, int64_t slice, astra_range lines, void *values,
                           astra_error *error) {
    const flat_sink *self = (flat_sink *)base;
    return stream_at(self->file, values, count_of(lines) * volume_line_bytes(base->terms.volume),
                     place_of(self, slice, lines.first))
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    *length = 0;
    return flush_descriptor(((flat_sink *)base)->file) ? ASTRA_OK
                                                       : cannot_write(base->terms.output, error);
}

astra_status flat_sink_write_header(const sink *base, const void *header, astra_error *error) {
    const flat_sink *self = (const flat_sink *)base;
    return write_at(self->file, header, self->header_bytes, 0) && flush_descriptor(self->file)
               ? ASTRA_OK
               : cannot_write(base->terms.output, error);
}

static void close_sink(sink *base) {
    if (((flat_sink *)base)->file >= 0)
        (void)close(((flat_sink *)base)->file); /* all that matters has been flushed */
    free(base);
}

astra_status flat_sink_open(sink_terms terms, sink_mark from, const char *name,
                            int64_t header_bytes, sink **made, astra_error *error) {
    flat_sink *self = NULL;
    ALLOCATE(self, 1, error);
    *made = &self->base;
    const file_path path = file_in(terms.folder, name);
    *self = (flat_sink){{flat_sink_put, commit, NULL, close_sink, terms}, -1, header_bytes};
    self->base.has_lost_work =
        from.slices > 0 && size_of_file(path.text) < place_of(self, from.slices, 0);
    self->file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return self->file >= 0 ? ASTRA_OK : cannot_write(terms.output, error);
}

volume_layout flat_layout(const volume_spec *volume, int64_t more_bytes, int64_t piece_lines) {
    const int64_t bytes =
        size_product(volume->shape[1] * volume_line_bytes(volume), volume->shape[0]);
    return (volume_layout){min64(bytes, INT64_MAX / 4) + more_bytes, 0,
                           min64(piece_lines, volume->shape[1])};
}
