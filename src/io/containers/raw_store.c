#include "io/containers/raw_store.h"

#include "io/files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

typedef struct raw_store {
    frame_store base;
    raw_frames frames;
} raw_store;

static bool read_file(const raw_frames *frames, const char *path, const row_choice box[3],
                      box_target out, read_space *space) {
    const astra_shape shape = frames->shape;
    const plain_array values = {frames->type,
                                {shape.slices, shape.lines, shape.columns},
                                NULL,
                                open(path, O_RDONLY | O_CLOEXEC),
                                frames->offset};
    const bool is_read = values.descriptor >= 0 && plain_read(&values, box, out, space->buffers);
    return values.descriptor >= 0 && close(values.descriptor) == 0 && is_read;
}

static astra_status store_read(frame_store *base, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    const raw_frames *frames = &((raw_store *)base)->frames;
    const int64_t each = frames->shape.slices,
                  last = box[0].first + (box[0].count - 1) * box[0].step;
    for (int64_t file = box[0].first / each; file <= last / each; ++file) {
        const astra_range bounds[] = {
            {file * each, (file + 1) * each}, {0, base->sizes[1]}, {0, base->sizes[2]}};
        row_choice inside[3];
        box_target part = out;
        if (box_within(box, bounds, inside, &part) &&
            !read_file(frames, base->files.names[file], inside, part, space))
            return FAIL(error, status_of_errno(), "cannot read %s: %s", base->files.names[file],
                        strerror(errno));
    }
    return ASTRA_OK;
}

static void store_close(frame_store *base) {
    names_release(&base->files);
    free(base);
}

int64_t raw_file_bytes(raw_frames frames) {
    const astra_shape shape = frames.shape;
    const int64_t bytes = size_product(size_product(shape.slices, shape.lines),
                                       size_product(shape.columns, frames.type->bytes));
    return bytes < INT64_MAX - frames.offset ? frames.offset + bytes : INT64_MAX;
}

astra_status raw_store_open(const char *name, char *const *paths, int64_t count, raw_frames frames,
                            frame_store **made, astra_error *error) {
    const astra_shape shape = frames.shape;
    raw_store *self = NULL;
    ALLOCATE(self, 1, error);
    *self = (raw_store){{store_read,
                         NULL,
                         store_close,
                         .sizes = {size_product(count, shape.slices), shape.lines, shape.columns},
                         FRAME_ORDER,
                         {1, 1, 1},
                         .holds_words = frames.type == sample_type_named("uint16"),
                         .gain = 1},
                        frames};
    *made = &self->base;
    text_format(self->base.type, sizeof self->base.type, "%s", frames.type->name);
    store_name_files(*made, name, paths, count);
    for (int64_t i = 0; i < count; ++i) {
        const int64_t size = size_of_file(paths[i]);
        REQUIRE(size >= 0, error, "%s: %s", paths[i], strerror(errno));
        REQUIRE(size >= raw_file_bytes(frames), error,
                "%s has %" PRId64 " bytes, too few for " SHAPE_FORMAT
                " values of %s after its header; it is cut short, so copy it again",
                paths[i], size, SHAPE_VALUES(shape), frames.type->name);
        TRY(names_add(&self->base.files, paths[i], error));
    }
    return ASTRA_OK;
}
