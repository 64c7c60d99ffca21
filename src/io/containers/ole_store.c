#include "io/containers/ole_store.h"

#include "io/files/files.h"

#include <pthread.h>

typedef struct ole_store {
    frame_store base;
    name_list streams;
    const sample_type *type;
    ole_file *first; /* which stays open, as a whole scan's tables of sectors are long */
    pthread_mutex_t lock;
} ole_store;

static int64_t line_bytes(const ole_store *self) {
    return self->base.sizes[2] * self->type->bytes;
}

static astra_status find_frame(const ole_store *self, ole_file *file, int64_t frame,
                               ole_stream **stream, astra_error *error) {
    const char *name = self->streams.names[frame % self->streams.count];
    *stream = ole_find(file, name);
    REQUIRE(ole_size(*stream) == self->base.sizes[1] * line_bytes(self), error,
            "%s: %s is missing, or is not %" PRId64 " x %" PRId64 " values of %s",
            self->base.files.names[frame / self->streams.count], name, self->base.sizes[1],
            self->base.sizes[2], self->type->name);
    return ASTRA_OK;
}

static astra_status read_rows(const ole_store *self, ole_file *file, int64_t frame, row_choice rows,
                              char *out, astra_error *error) {
    OWNED(ole_stream_close) ole_stream *stream = NULL;
    TRY(find_frame(self, file, frame, &stream, error));
    const int64_t together = rows.step == 1 ? rows.count : 1, bytes = line_bytes(self);
    for (int64_t row = 0; row < rows.count; row += together)
        REQUIRE(ole_read(stream, out + row * bytes, together * bytes,
                         (rows.first + row * rows.step) * bytes),
                error, "%s is cut short or damaged in %s; copy it again",
                self->base.files.names[frame / self->streams.count],
                self->streams.names[frame % self->streams.count]);
    return ASTRA_OK;
}

static astra_status read_frame(ole_store *self, int64_t frame, row_choice rows, char *out,
                               astra_error *error) {
    if (frame >= self->streams.count) {
        OWNED(ole_close) ole_file *file = NULL;
        TRY(ole_open(self->base.files.names[frame / self->streams.count], &file, error));
        return read_rows(self, file, frame, rows, out, error);
    }
    (void)pthread_mutex_lock(&self->lock); /* a plain mutex cannot fail */
    const astra_status status = read_rows(self, self->first, frame, rows, out, error);
    (void)pthread_mutex_unlock(&self->lock);
    return status;
}

static astra_status store_read(frame_store *base, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    ole_store *self = (ole_store *)base;
    byte_buffer *lines = &space->buffers[0];
    TRY(buffer_reserve(lines, box[1].count * line_bytes(self), error));
    const plain_array values = {self->type, {1, box[1].count, base->sizes[2]}, lines->data};
    for (int64_t i = 0; i < box[0].count; ++i) {
        box_target one = out;
        one.data = target_at(out, i, 0, 0);
        TRY(read_frame(self, box[0].first + i * box[0].step, box[1], lines->data, error));
        (void)plain_read(&values, (row_choice[]){{0, 1, 1}, {0, box[1].count, 1}, box[2]}, one,
                         NULL); /* in memory */
    }
    return ASTRA_OK;
}

static void store_close(frame_store *base) {
    ole_store *self = (ole_store *)base;
    ole_close(self->first);
    names_release(&self->streams);
    names_release(&base->files);
    free(self);
}

/* The last row of the last frame shows at once whether the file is cut short. */
static astra_status check_streams(ole_store *self, astra_error *error) {
    for (int64_t frame = 0; frame < self->streams.count; ++frame) {
        OWNED(ole_stream_close) ole_stream *stream = NULL;
        TRY(find_frame(self, self->first, frame, &stream, error));
    }
    OWNED(free) char *line = NULL;
    ALLOCATE(line, line_bytes(self), error);
    return read_frame(self, self->streams.count - 1, (row_choice){self->base.sizes[1] - 1, 1, 1},
                      line, error);
}

astra_status ole_store_open(const char *name, char *const *paths, int64_t count, ole_frames frames,
                            frame_store **made, astra_error *error) {
    ole_store *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (ole_store){{store_read,
                         NULL,
                         store_close,
                         .sizes = {count * frames.streams->count, frames.rows, frames.columns},
                         FRAME_ORDER,
                         {1, 1, 1},
                         .holds_words = frames.type == sample_type_named("uint16"),
                         .gain = 1},
                        .type = frames.type,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    *made = &self->base;
    text_format(self->base.type, sizeof self->base.type, "%s", frames.type->name);
    store_name_files(*made, name, paths, count);
    for (int64_t i = 0; i < count; ++i)
        TRY(names_add(&self->base.files, paths[i], error));
    for (int64_t i = 0; i < frames.streams->count; ++i)
        TRY(names_add(&self->streams, frames.streams->names[i], error));
    TRY(store_check(*made, error));
    self->base.cache_bytes = (double)size_of_file(paths[0]) / 100; /* those tables */
    TRY(ole_open(paths[0], &self->first, error));
    return check_streams(self, error);
}
