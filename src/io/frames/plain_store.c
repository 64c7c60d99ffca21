#include "io/frames/plain_store.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

astra_status plain_store_failure(const plain_store *self, const char *verb, astra_error *error) {
    return FAIL(error, ASTRA_IO_FAILED,
                "cannot %s the unpacked frames in %s: %s; name another folder with --scratch", verb,
                self->base.file, strerror(errno));
}

static astra_status read_box(frame_store *base, const row_choice box[3], box_target out,
                             read_space *space, astra_error *error) {
    const plain_store *self = (const plain_store *)base;
    return plain_read(&self->values, box, out, space->buffers)
               ? ASTRA_OK
               : plain_store_failure(self, "read", error);
}

static void close_store(frame_store *base) {
    plain_store *self = (plain_store *)base;
    if (self->values.descriptor >= 0)
        (void)close(self->values.descriptor); /* nothing in it is needed again */
    free(self->own_memory);
    free(self);
}

astra_status plain_store_create(const sample_type *type, astra_shape sizes, plain_store **made,
                                astra_error *error) {
    ALLOCATE(*made, 1, error);
    **made = (plain_store){{read_box,
                            NULL,
                            close_store,
                            .sizes = {sizes.slices, sizes.lines, sizes.columns},
                            FRAME_ORDER,
                            {1, 1, 1},
                            .holds_words = type == sample_type_named("uint16"),
                            .gain = 1},
                           {type, {sizes.slices, sizes.lines, sizes.columns}, .descriptor = -1}};
    text_format((*made)->base.type, sizeof(*made)->base.type, "%s", type->name);
    return ASTRA_OK;
}
