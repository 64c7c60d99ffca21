/* A plain copy of frames whose chunks would else be unpacked again for every slab. */
#include "io/files/temp_file.h"
#include "io/frames/plain_store.h"
#include "io/frames/stream.h"

#include <stdlib.h>

static astra_status keep_batch(void *user, const frame_batch *batch, astra_error *error) {
    const plain_store *self = user;
    const plain_array *to = &self->values;
    const int64_t line_bytes = to->sizes[2] * to->type->bytes, rows = count_of(batch->rows),
                  together = batch->values.line_pitch == line_bytes ? rows : 1;
    for (int64_t i = 0; i < count_of(batch->frames); ++i)
        for (int64_t row = 0; row < rows; row += together) {
            const char *from = pitched_at(batch->values, i, row);
            const int64_t offset =
                ((batch->frames.first + i) * to->sizes[1] + batch->rows.first + row) * line_bytes;
            if (to->memory)
                memcpy(to->memory + offset, from, (size_t)(together * line_bytes));
            else if (!write_at(to->descriptor, from, together * line_bytes, offset))
                return plain_store_failure(self, "write", error);
        }
    return ASTRA_OK;
}

int64_t unpacked_bytes(const frame_stack *stack, int64_t rows, int64_t columns) {
    return stack->count * rows * columns * value_bytes(stack_storage_of(stack).holds_words);
}

static astra_status make_room(plain_store *self, const char *folder, int64_t bytes,
                              astra_error *error) {
    if (!folder) {
        self->values.memory = self->own_memory = host_reserve(bytes, error);
        return self->values.memory ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
    }
    text_format(self->base.file, sizeof self->base.file, "%s", folder);
    self->values.descriptor = nameless_file_in(folder);
    return self->values.descriptor >= 0 ? ASTRA_OK : plain_store_failure(self, "write", error);
}

astra_status stack_unpack(const frame_stack *stack, astra_range rows, astra_range columns,
                          int threads, const char *folder, const astra_progress *progress,
                          astra_error *error) {
    const bool are_words = stack_storage_of(stack).holds_words;
    plain_store *self = NULL;
    TRY(plain_store_create(sample_type_named(are_words ? "uint16" : "float32"),
                           (astra_shape){stack->count, count_of(rows), count_of(columns)}, &self,
                           error));
    astra_status status =
        make_room(self, folder, unpacked_bytes(stack, count_of(rows), count_of(columns)), error);
    if (status == ASTRA_OK)
        status =
            stack_stream(stack, (row_choice){rows.first, count_of(rows), 1}, columns,
                         &(frame_taker){keep_batch, self, are_words, threads}, progress, error);
    if (status != ASTRA_OK) {
        self->base.close(&self->base);
        return status;
    }
    *stack->unpacked = (unpacked_frames){&self->base, rows, columns};
    return ASTRA_OK;
}
