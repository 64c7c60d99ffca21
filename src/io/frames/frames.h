/* Frames, wherever and however they are stored. */
#pragma once

#include "base/progress.h"
#include "io/files/names.h"
#include "io/frames/samples.h"

#include <astra_c/reconstruct.h>
#include <limits.h>

/* Far above any detector's, and low enough that a file which lies is refused at once. */
enum { MOST_FRAMES = 1000000, MOST_PIXELS_ACROSS = 100000 };

/* HDF5 takes memory for each chunk that one read touches. */
enum { MOST_CHUNKS_IN_READ = 512 };

/* The stored axis that each of these runs along. */
typedef struct store_axes {
    int frame, row, column;
} store_axes;

static const store_axes FRAME_ORDER = {0, 1, 2}, SINOGRAM_ORDER = {1, 0, 2};

/* What one thread keeps from one read to the next. */
typedef struct read_space {
    byte_buffer buffers[2];
    bool met_bad_chunk; /* which HDF5's plug-ins would unpack without a check */
} read_space;

void read_space_release(read_space *space);

/* An array with three axes: a data set, or some image files. What opens one sets it as soon as
 * there is something to close. */
typedef struct frame_store frame_store;
struct frame_store {
    /* Reads a box, with the axes as they are stored and no padding. Its last axis has a step of 1.
     * Several threads may call it at once. */
    astra_status (*read)(frame_store *self, const row_choice box[3], box_target out,
                         read_space *space, astra_error *error);
    /* Marks the frames that the file knows were not all written. May be NULL. */
    astra_status (*mark_unwritten)(frame_store *self, bool *unwritten, astra_error *error);
    void (*close)(frame_store *self);

    char file[PATH_MAX], place[ASTRA_NAME_SIZE], type[16]; /* messages read "file: place ..." */
    int64_t sizes[3];                                      /* a single image has a first of 1 */
    store_axes axes;
    int64_t chunk[3];     /* the sizes of a box that is stored in one piece */
    bool is_packed;       /* so that any part of a chunk costs as much as the whole */
    bool holds_words;     /* every value is a uint16 */
    name_list files;      /* all that its values come from */
    int64_t open_sources; /* the most of those that it holds open, beside its own */
    double cache_bytes;   /* that it may come to hold */
    float fill;           /* what an unwritten value reads as */
    double gain, shift;   /* a value is gain * stored + shift */
    frame_store *next;    /* of those that one scan owns */
};

#define REQUIRE_OF(store, condition, error, format, ...)                                           \
    REQUIRE(condition, error, "%s: %s " format, (store)->file, (store)->place, __VA_ARGS__)

static inline int64_t frames_in(const frame_store *store) {
    return store->sizes[store->axes.frame];
}

/* For messages: the scan's name, and the first and the last of these image files. */
void store_name_files(frame_store *store, const char *name, char *const *paths, int64_t count);

/* Refuses sizes beyond the limits. */
astra_status store_check(const frame_store *store, astra_error *error);

typedef enum scan_stack { STACK_VIEWS, STACK_FLATS, STACK_DARKS, STACKS } scan_stack;

enum { TIME_UNKNOWN = -1, TIME_AFTER_ALL = INT32_MAX };

typedef struct frame_ref {
    frame_store *store;
    int64_t index;
    /* For a view, its number among the stored views; for a flat, that of the next view taken. */
    int64_t time;
    int64_t unpacked_index; /* its place in the stack that is unpacked */
} frame_ref;

/* A copy of some pixels of a stack's frames, if it has a store. */
typedef struct unpacked_frames {
    frame_store *store;
    astra_range rows, columns;
} unpacked_frames;

typedef struct frame_stack {
    frame_ref *frames;
    int64_t count, capacity;
    double constant;           /* that stands in for frames, or NaN */
    unpacked_frames *unpacked; /* a cache that stacks of the same frames share, or NULL */
} frame_stack;

/* From here on a stack may be unpacked into `cache`, and may only lose frames. */
void stack_use_cache(frame_stack *stack, unpacked_frames *cache);
void unpacked_forget(unpacked_frames *cache);

astra_status stack_add(frame_stack *stack, frame_ref one, astra_error *error);
astra_status stack_add_all(frame_stack *stack, frame_store *store, int64_t time,
                           astra_error *error);

/* Removes the marked ones among `count` items, and gives how many remain. */
int64_t remove_marked(void *items, size_t item_size, const bool *marks, int64_t count);

/* Marks the frames that their files know were not all written. */
astra_status stack_mark_unwritten(const frame_stack *stack, bool *marks, astra_error *error);
