#include "io/frames/frames.h"

#include <stdlib.h>

void read_space_release(read_space *space) {
    for (int i = 0; i < COUNT_OF(space->buffers); ++i)
        free(space->buffers[i].data);
}

void store_name_files(frame_store *store, const char *name, char *const *paths, int64_t count) {
    text_format(store->file, sizeof store->file, "%s", name);
    text_format(store->place, sizeof store->place, "%s%s%s", base_name(paths[0]),
                count > 1 ? " to " : "", count > 1 ? base_name(paths[count - 1]) : "");
}

astra_status store_check(const frame_store *store, astra_error *error) {
    const int64_t frames = frames_in(store), rows = store->sizes[store->axes.row],
                  columns = store->sizes[store->axes.column];
    REQUIRE_OF(store,
               frames >= 0 && frames <= MOST_FRAMES && min64(rows, columns) >= (frames > 0) &&
                   max64(rows, columns) <= MOST_PIXELS_ACROSS,
               error,
               "has %" PRId64 " frames of %" PRId64 " x %" PRId64
               "; the limits are %d frames, and from 1 to %d pixels a side",
               frames, rows, columns, MOST_FRAMES, MOST_PIXELS_ACROSS);
    return ASTRA_OK;
}

astra_status stack_add(frame_stack *stack, frame_ref one, astra_error *error) {
    REQUIRE_OF(one.store, stack->count < MOST_FRAMES, error,
               "takes the scan past the limit of %d frames", MOST_FRAMES);
    MAKE_ROOM(stack->frames, stack->count, stack->capacity, error);
    stack->frames[stack->count++] = one;
    return ASTRA_OK;
}

astra_status stack_add_all(frame_stack *stack, frame_store *store, int64_t time,
                           astra_error *error) {
    TRY(store_check(store, error));
    for (int64_t index = 0; index < frames_in(store); ++index)
        TRY(stack_add(stack, (frame_ref){store, index, time}, error));
    return ASTRA_OK;
}

int64_t remove_marked(void *items, size_t item_size, const bool *marks, int64_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < (size_t)count; ++i)
        if (!marks[i] && kept++ < i)
            memcpy((char *)items + (kept - 1) * item_size, (char *)items + i * item_size,
                   item_size);
    return (int64_t)kept;
}

astra_status stack_mark_unwritten(const frame_stack *stack, bool *marks, astra_error *error) {
    for (int64_t i = 0; i < stack->count;) {
        frame_store *store = stack->frames[i].store;
        OWNED(free) bool *unwritten = NULL;
        ALLOCATE(unwritten, frames_in(store), error);
        if (store->mark_unwritten)
            TRY(store->mark_unwritten(store, unwritten, error));
        for (; i < stack->count && stack->frames[i].store == store; ++i)
            marks[i] = unwritten[stack->frames[i].index];
    }
    return ASTRA_OK;
}

void stack_use_cache(frame_stack *stack, unpacked_frames *cache) {
    for (int64_t i = 0; i < stack->count; ++i)
        stack->frames[i].unpacked_index = i;
    stack->unpacked = cache;
}

void unpacked_forget(unpacked_frames *cache) {
    if (cache->store)
        cache->store->close(cache->store);
    cache->store = NULL;
}
