/* A scan that lies in the caller's memory, and whose views are yet to come. */
#include "io/frames/plain_store.h"
#include "io/readers/readers.h"

static astra_status sample_type_of(astra_value_type type, const char *what,
                                   const sample_type **found, astra_error *error) {
    static const char *const NAMES[] = {
        [ASTRA_VALUE_FLOAT32] = "float32", [ASTRA_VALUE_INT8] = "int8",
        [ASTRA_VALUE_UINT8] = "uint8",     [ASTRA_VALUE_INT16] = "int16",
        [ASTRA_VALUE_UINT16] = "uint16",   [ASTRA_VALUE_INT32] = "int32",
        [ASTRA_VALUE_UINT32] = "uint32"};
    REQUIRE((unsigned)type < COUNT_OF(NAMES) && NAMES[type], error,
            "%s have the type %d; it must be an astra_value_type other than FLOAT16", what,
            (int)type);
    *found = sample_type_named(NAMES[type]);
    return ASTRA_OK;
}

astra_status scan_file_add_memory(scan_file *file, const char *what, astra_frames frames,
                                  frame_store **store, astra_error *error) {
    const sample_type *type = NULL;
    TRY(sample_type_of(frames.type, what, &type, error));
    plain_store *made = NULL;
    TRY(plain_store_create(type, (astra_shape){frames.count, file->rows, file->columns}, &made,
                           error));
    made->values.memory = (char *)frames.data;
    made->base.next = file->stores;
    *store = file->stores = &made->base;
    text_format(made->base.file, sizeof made->base.file, "%s", file->path);
    text_format(made->base.place, sizeof made->base.place, "%s", what);
    return store_check(*store, error);
}

static astra_status add_given_fields(scan_file *file, scan_stack stack, astra_frames frames,
                                     astra_error *error) {
    const char *what = stack == STACK_FLATS ? "the flats" : "the darks";
    CHECK_ROOM(&frames, astra_frames, error);
    if (frames.count == 0 && !frames.data)
        return ASTRA_OK;
    REQUIRE(frames.count > 0 && frames.data, error, "%s need both their data and their count",
            what);
    REQUIRE(!flag_for(file, stack), error, "%s are given both as frames and as a setting", what);
    frame_store *store = NULL;
    TRY(scan_file_add_memory(file, what, frames, &store, error));
    return stack_add_all(&file->stacks[stack], store, TIME_UNKNOWN, error);
}

astra_status read_live_scan(scan_file *file, const astra_live_scan *given, astra_error *error) {
    REQUIRE(given->views >= 1 && given->views <= MOST_FRAMES, error,
            "a live scan cannot have %" PRId64 " views; it must have from 1 to %d", given->views,
            MOST_FRAMES);
    file->layout = "live";
    file->views = given->views;
    file->rows = given->rows;
    file->columns = given->columns;
    frame_store *views = NULL; /* only for their type and their sizes */
    TRY(scan_file_add_memory(file, "the stream of frames", (astra_frames){NULL, 1, given->type},
                             &views, error));
    for (int64_t view = 0; view < given->views; ++view)
        TRY(stack_add(&file->stacks[STACK_VIEWS], (frame_ref){views}, error));
    if (given->angles) {
        file->angles.list = (stored_values){given->views, 1, .unit = "radians"};
        DUPLICATE(file->angles.list.values, given->angles, given->views, error);
        text_format(file->angles.source, sizeof file->angles.source, "its list of angles");
    }
    TRY(add_given_fields(file, STACK_FLATS, given->flats, error));
    return add_given_fields(file, STACK_DARKS, given->darks, error);
}
