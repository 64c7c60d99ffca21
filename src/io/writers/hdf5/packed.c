/* Compressed HDF5. Any number of threads pack chunks and append them to a log, which a kill cannot
 * spoil as it could HDF5's index. At the end they are copied into the volume's file. */
#include "io/containers/codec.h"
#include "io/writers/hdf5/hdf5.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct packed_sink {
    sink base;
    int log;
    atomic_llong length;
} packed_sink;

static int64_t chunk_columns(const volume_spec *volume) {
    return min64(volume->shape[2], CHUNK_COLUMNS);
}

static int64_t chunk_bytes(const volume_spec *volume) {
    return volume_layout_of(volume, 0).piece_lines * chunk_columns(volume) *
           bytes_of_type(volume->type);
}

/* `room` holds two chunks. One at an edge is filled up with zeros. */
static bool append_chunk(packed_sink *self, stored_chunk chunk, int64_t lines, const char *values,
                         char *room) {
    const volume_spec *volume = self->base.terms.volume;
    const int size = bytes_of_type(volume->type);
    const int64_t whole = chunk_bytes(volume), columns = chunk_columns(volume);
    char *shuffled = room + whole;
    memset(room, 0, (size_t)whole);
    for (int64_t line = 0; line < lines; ++line)
        memcpy(room + line * columns * size,
               values + line * volume_line_bytes(volume) + chunk.column * size,
               (size_t)(min64(columns, volume->shape[2] - chunk.column) * size));
    codec_shuffle(room, whole / size, size, false, shuffled);
    const int64_t packed = codec_pack(volume->compression, shuffled, whole, room, whole);
    chunk.is_packed = packed > 0;
    chunk.bytes = packed > 0 ? packed : whole;
    const int64_t offset = atomic_fetch_add(&self->length, (int64_t)sizeof chunk + chunk.bytes);
    return write_at(self->log, &chunk, sizeof chunk, offset) &&
           stream_at(self->log, packed > 0 ? room : shuffled, chunk.bytes,
                     offset + (int64_t)sizeof chunk);
}

static astra_status put(sink *base, int64_t slice, astra_range lines, void *values,
                        astra_error *error) {
    const volume_spec *volume = base->terms.volume;
    OWNED(free) char *room = host_reserve(2 * chunk_bytes(volume), error);
    TRY(room ? ASTRA_OK : ASTRA_OUT_OF_MEMORY);
    for (stored_chunk at = {slice, lines.first}; at.column < volume->shape[2];
         at.column += chunk_columns(volume))
        if (!append_chunk((packed_sink *)base, at, count_of(lines), values, room))
            return cannot_write(base->terms.output, error);
    return ASTRA_OK;
}

static astra_status commit(sink *base, int64_t *length, astra_error *error) {
    const packed_sink *self = (packed_sink *)base;
    *length = self->length;
    return flush_descriptor(self->log) ? ASTRA_OK : cannot_write(base->terms.output, error);
}

static astra_status finish(sink *base, const astra_progress *progress, astra_error *error) {
    const sink_terms *terms = &base->terms;
    OWNED(free) char *room = NULL;
    ALLOCATE(room, chunk_bytes(terms->volume), error);
    OWNED(writer_destroy) writer *file = NULL;
    TRY(writer_open(file_in(terms->folder, UNFINISHED_NAME).text, terms->output,
                    terms->volume->compression, &file, error));
    const packed_sink *self = (packed_sink *)base;
    write_stack(file, VOLUME_PATH, terms->volume->type, volume_shape(terms->volume));
    stored_chunk chunk = {0};
    for (int64_t offset = 0; offset < self->length; offset += (int64_t)sizeof chunk + chunk.bytes) {
        if (!read_at(self->log, &chunk, sizeof chunk, offset) || chunk.bytes < 1 ||
            chunk.bytes > chunk_bytes(terms->volume) ||
            !read_at(self->log, room, chunk.bytes, offset + (int64_t)sizeof chunk))
            return FAIL(error, ASTRA_IO_FAILED,
                        "cannot read back the chunks in %s; remove it, and run again",
                        terms->folder);
        write_chunk(file, VOLUME_PATH, &chunk, room);
        TRY(writer_status(file, error));
        TRY(progress_report(progress, (double)offset / (double)self->length, error));
    }
    return sink_save_volume(&self->base, file, error);
}

static void close_sink(sink *base) {
    if (((packed_sink *)base)->log >= 0)
        (void)close(((packed_sink *)base)->log); /* all that matters has been flushed */
    free(base);
}

astra_status packed_sink_open(sink_terms terms, sink_mark from, sink **made, astra_error *error) {
    packed_sink *self = NULL;
    ALLOCATE(self, 1, error);
    self->base = (sink){put, commit, finish, close_sink, terms};
    self->length = from.length;
    *made = &self->base;
    return sink_open_log(&self->base, "chunks", from, &self->log, error);
}
