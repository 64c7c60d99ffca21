/* A scan that lies in the caller's memory, and whose views are yet to come. */
#include "io/readers/readers.h"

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
    TRY(scan_file_add_memory(
        file, what,
        (astra_stack){frames.data, frames.count, file->rows, file->columns, frames.type}, &store,
        error));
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
    TRY(scan_file_add_memory(file, "the stream of frames",
                             (astra_stack){NULL, 1, file->rows, file->columns, given->type}, &views,
                             error));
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
