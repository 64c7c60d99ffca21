/* The number types that frames are stored in, and reading boxes out of plain arrays of them. */
#pragma once

#include "base/span.h"

/* The indices of those that lie in `range`. */
astra_range choice_within(row_choice choice, astra_range range);

typedef struct sample_type {
    const char *name; /* such as "uint16" */
    int bytes;
    void (*to_floats)(const void *from, int64_t count, float *to);
    bool is_swapped; /* against this machine's byte order, which `to_floats` takes */
} sample_type;

/* NULL for a type that is not among them. */
const sample_type *sample_type_in_order(const char *name, bool is_swapped);

static inline const sample_type *sample_type_named(const char *name) {
    return sample_type_in_order(name, false);
}

/* Reverses the bytes of each of some values, in place. */
void swap_bytes(void *values, int size, int64_t count);

/* Where a box is read to: floats, or the words of a detector that stores uint16. */
typedef struct box_target {
    char *data;
    bool takes_words;
    int64_t strides[2]; /* of the first two axes, in values */
} box_target;

static inline int value_bytes(bool are_words) {
    return are_words ? sizeof(uint16_t) : sizeof(float);
}

static inline char *target_at(box_target out, int64_t i, int64_t j, int64_t k) {
    return out.data + (i * out.strides[0] + j * out.strides[1] + k) * value_bytes(out.takes_words);
}

/* The part of a box that lies within `bounds`, counted from their corner; false if there is none.
 * It moves the target to that part. */
bool box_within(const row_choice box[3], const astra_range bounds[3], row_choice inside[3],
                box_target *out);

void samples_put(const sample_type *type, const void *from, int64_t count, bool as_words, void *to);

/* In C's order, in memory, or else in a file. */
typedef struct plain_array {
    const sample_type *type;
    int64_t sizes[3];
    char *memory;
    int descriptor;
    int64_t offset;
} plain_array;

/* The box's last axis has a step of 1. False leaves the reason in errno. */
bool plain_read(const plain_array *array, const row_choice box[3], box_target out,
                byte_buffer *spare);
