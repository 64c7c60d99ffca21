#include "io/volumes/volume_reader.h"

#include "io/frames/stream.h"

#include <math.h>
#include <stdlib.h>

static bool are_finite(const float *values, int64_t count) {
    int others = 0;
    for (int64_t i = 0; i < count; ++i)
        others |= !isfinite(values[i]);
    return !others;
}

static astra_status make_finite(const stored_volume *volume, const astra_range box[3],
                                float *values, astra_error *error) {
    const int64_t ny = count_of(box[1]), nx = count_of(box[2]), count = count_of(box[0]) * ny * nx;
    for (int64_t i = are_finite(values, count) ? count : 0; i < count; ++i) {
        REQUIRE(isfinite(values[i]) || !isnan(volume->stand_in), error,
                "%s: voxel (%" PRId64 ", %" PRId64 ", %" PRId64
                ") is %g; every voxel must be finite%s",
                volume->path.text, box[0].first + i / nx / ny, box[1].first + i / nx % ny,
                box[2].first + i % nx, values[i], volume->remedy);
        values[i] = isfinite(values[i]) ? values[i] : (float)volume->stand_in;
    }
    return ASTRA_OK;
}

astra_status volume_read(const stored_volume *volume, const astra_range box[3], float *values,
                         astra_error *error) {
    frame_store *store = volume->store;
    row_choice choices[3];
    for (int axis = 0; axis < 3; ++axis)
        choices[axis] = (row_choice){box[axis].first, count_of(box[axis]), 1};
    const int64_t area = choices[1].count * choices[2].count;
    SCOPED(read_space_release) read_space space = {0};
    TRY(store->read(store, choices, (box_target){(char *)values, false, {area, choices[2].count}},
                    &space, error));
    for (int64_t i = 0; i < choices[0].count * area && (store->gain != 1 || store->shift != 0); ++i)
        values[i] = (float)(store->gain * values[i] + store->shift);
    return make_finite(volume, box, values, error);
}

typedef struct finite_taker {
    const stored_volume *volume;
    int64_t first_slice;
    const frame_taker *next;
} finite_taker;

static astra_status take_finite(void *user, const frame_batch *batch, astra_error *error) {
    const finite_taker *self = user;
    const astra_range box[] = {
        {self->first_slice + batch->frames.first, self->first_slice + batch->frames.end},
        batch->rows,
        {0, self->volume->shape.columns}};
    TRY(make_finite(self->volume, box, batch->values.data, error));
    return self->next->take(self->next->user, batch, error);
}

astra_status volume_stream(const stored_volume *volume, astra_range slices,
                           const frame_taker *taker, const astra_progress *progress,
                           astra_error *error) {
    OWNED(free) frame_ref *frames = NULL;
    ALLOCATE(frames, count_of(slices), error);
    for (int64_t i = 0; i < count_of(slices); ++i)
        frames[i] = (frame_ref){volume->store, slices.first + i};
    frame_taker first = *taker;
    first.take = take_finite;
    first.user = &(finite_taker){volume, slices.first, taker};
    return stack_stream(&(frame_stack){frames, count_of(slices)},
                        (row_choice){0, volume->shape.lines, 1},
                        (astra_range){0, volume->shape.columns}, &first, progress, error);
}

/* stream_thread_bytes takes a uint16 store to be read as words, which are half the size of our
 * floats. */
int64_t volume_thread_bytes(const stored_volume *volume) {
    const frame_stack one = {&(frame_ref){volume->store}, 1};
    return stream_thread_bytes(&one, volume->shape.columns) * (volume->store->holds_words ? 2 : 1);
}

astra_status volume_check(const stored_volume *volume, const astra_range box[3], bool *is_empty,
                          const astra_progress *progress, astra_error *error) {
    enum { VALUES_AT_ONCE = 1 << 19 };
    const int64_t lines = min64(ceil_div(VALUES_AT_ONCE, count_of(box[2])), count_of(box[1]));
    OWNED(free) float *values = NULL;
    ALLOCATE(values, lines * count_of(box[2]), error);
    *is_empty = true;
    for (int64_t z = box[0].first; z < box[0].end; ++z)
        for (int64_t y = box[1].first; y < box[1].end; y += lines) {
            const astra_range piece[] = {{z, z + 1}, {y, min64(y + lines, box[1].end)}, box[2]};
            TRY(volume_read(volume, piece, values, error));
            for (int64_t i = 0; i < count_of(piece[1]) * count_of(piece[2]) && *is_empty; ++i)
                *is_empty = values[i] == 0;
            TRY(progress_report(progress, 0, error));
            if (!strstr(volume->store->type, "float") && !*is_empty) /* the rest must be finite */
                return ASTRA_OK;
        }
    return ASTRA_OK;
}
