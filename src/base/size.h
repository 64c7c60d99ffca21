/* 64-bit sizes, and host memory whose size is checked. */
#pragma once

#include "base/error.h"

#include <astra_c/option.h>
#include <string.h>

#ifdef __CUDACC__
#define SHARED_INLINE __host__ __device__ static inline
#else
#define SHARED_INLINE static inline
#endif

#define SHAPE_FORMAT "%" PRId64 " x %" PRId64 " x %" PRId64
#define SHAPE_VALUES(shape) (shape).slices, (shape).lines, (shape).columns

ASTRA_BEGIN_C

SHARED_INLINE int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

SHARED_INLINE int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Reflects an index about the first and the last of `count`. */
SHARED_INLINE int64_t mirrored(int64_t index, int64_t count) {
    index = index < 0 ? -index : index;
    return index < count ? index : max64(2 * (count - 1) - index, 0);
}

SHARED_INLINE int64_t clamped(int64_t index, int64_t count) {
    return min64(max64(index, 0), count - 1);
}

SHARED_INLINE int64_t given_or(int64_t given, int64_t fallback) {
    return given > 0 ? given : fallback;
}

SHARED_INLINE int64_t ceil_div(int64_t count, int64_t step) {
    return (count + step - 1) / step;
}

SHARED_INLINE int64_t round_up(int64_t count, int64_t step) {
    return ceil_div(count, step) * step;
}

static inline int64_t count_of(astra_range range) {
    return range.end - range.first;
}

/* The overlap may be empty. */
static inline astra_range overlap_of(astra_range a, astra_range b) {
    const int64_t first = max64(a.first, b.first);
    const astra_range both = {first, max64(min64(a.end, b.end), first)};
    return both;
}

/* Stops at INT64_MAX, a size that no allocation grants. */
static inline int64_t size_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline double gibibytes(int64_t bytes) {
    return (double)bytes / (1 << 30);
}

/* Rounded up, such as "12 MiB" or "3.5 GiB". */
typedef struct size_words {
    char text[32];
} size_words;
size_words size_text(double bytes);

/* `count` zeroed items, aligned to a cache line, for free(). NULL, with `error` set, on failure. */
void *host_allocate(int64_t count, int64_t item_size, astra_error *error);

/* Like host_allocate, but not zeroed, so it takes no RAM until it is written to. */
void *host_reserve(int64_t bytes, astra_error *error);

/* Gives `items`, moved if need be, with room for one more than `count`; or NULL, with them kept. */
void *host_make_room(void *items, int64_t count, int64_t *capacity, int64_t item_size,
                     astra_error *error);

/* Room that is used again and again. It starts zeroed; free its data. */
typedef struct byte_buffer {
    char *data;
    int64_t size;
} byte_buffer;

/* Growing loses what it held. */
astra_status buffer_reserve(byte_buffer *room, int64_t bytes, astra_error *error);

int64_t physical_memory(void);

/* Points `pointer` at `count` new zeroed items, or returns from the caller. */
#define ALLOCATE(pointer, count, error)                                                            \
    do {                                                                                           \
        (pointer) = (__typeof__(pointer))host_allocate(count, sizeof *(pointer), error);           \
        if (!(pointer))                                                                            \
            return ASTRA_OUT_OF_MEMORY;                                                            \
    } while (0)

/* ALLOCATE, with the items copied from `values`. */
#define DUPLICATE(pointer, values, count, error)                                                   \
    do {                                                                                           \
        ALLOCATE(pointer, count, error);                                                           \
        memcpy(pointer, values, sizeof *(pointer) * (size_t)(count));                              \
    } while (0)

/* Makes room for one more item, or returns from the caller. */
#define MAKE_ROOM(items, count, capacity, error)                                                   \
    do {                                                                                           \
        void *moved = host_make_room((void *)(items), count, &(capacity), sizeof *(items), error); \
        if (!moved)                                                                                \
            return ASTRA_OUT_OF_MEMORY;                                                            \
        (items) = (__typeof__(items))moved;                                                        \
    } while (0)

ASTRA_END_C
