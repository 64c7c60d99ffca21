#include "io/frames/samples.h"

#include "base/math/half.h"
#include "io/files/files.h"

enum { LONGEST_READ = 1 << 20 };

astra_range choice_within(row_choice choice, astra_range range) {
    return (astra_range){
        min64(ceil_div(max64(range.first - choice.first, 0), choice.step), choice.count),
        min64(ceil_div(max64(range.end - choice.first, 0), choice.step), choice.count)};
}

bool box_within(const row_choice box[3], const astra_range bounds[3], row_choice inside[3],
                box_target *out) {
    astra_range some[3];
    for (int axis = 0; axis < 3; ++axis) {
        const row_choice all = box[axis];
        some[axis] = choice_within(all, bounds[axis]);
        if (count_of(some[axis]) == 0)
            return false;
        inside[axis] = (row_choice){all.first + some[axis].first * all.step - bounds[axis].first,
                                    count_of(some[axis]), all.step};
    }
    out->data = target_at(*out, some[0].first, some[1].first, some[2].first);
    return true;
}

// clang-format off
#define FOR_EACH_SAMPLE(X)                                                                         \
    X(uint8, uint8_t) X(uint16, uint16_t) X(uint32, uint32_t) X(uint64, uint64_t) X(int8, int8_t)  \
    X(int16, int16_t) X(int32, int32_t) X(int64, int64_t) X(float32, float) X(float64, double)
// clang-format on

#define DEFINE_CONVERT(name, type)                                                                 \
    static void from_##name(const void *from, int64_t count, float *to) {                          \
        for (int64_t i = 0; i < count; ++i)                                                        \
            to[i] = (float)((const type *)from)[i];                                                \
    }
FOR_EACH_SAMPLE(DEFINE_CONVERT)

static void from_float16(const void *from, int64_t count, float *to) {
    for (int64_t i = 0; i < count; ++i)
        to[i] = half_to_float(((const uint16_t *)from)[i]);
}

const sample_type *sample_type_in_order(const char *name, bool is_swapped) {
    static const sample_type TYPES[][2] = {
#define DESCRIBE(name, type)                                                                       \
    {{#name, sizeof(type), from_##name}, {#name, sizeof(type), from_##name, true}},
        FOR_EACH_SAMPLE(DESCRIBE) DESCRIBE(float16, uint16_t)};
    for (int i = 0; i < COUNT_OF(TYPES); ++i)
        if (strcmp(TYPES[i]->name, name) == 0)
            return &TYPES[i][is_swapped];
    return NULL;
}

void swap_bytes(void *values, int size, int64_t count) {
    for (char *value = values; value < (char *)values + count * size; value += size)
        for (int low = 0, high = size - 1; low < high; ++low, --high) {
            const char kept = value[low];
            value[low] = value[high];
            value[high] = kept;
        }
}

static void put_swapped(const sample_type *type, const char *from, int64_t count, float *to) {
    enum { AT_ONCE = 256 };
    for (int64_t first = 0; first < count; first += AT_ONCE) {
        _Alignas(double) char some[AT_ONCE * sizeof(double)];
        const int64_t taken = min64(AT_ONCE, count - first);
        memcpy(some, from + first * type->bytes, (size_t)(taken * type->bytes));
        swap_bytes(some, type->bytes, taken);
        type->to_floats(some, taken, to + first);
    }
}

void samples_put(const sample_type *type, const void *from, int64_t count, bool as_words,
                 void *to) {
    if (as_words)
        memcpy(to, from, sizeof(uint16_t) * (size_t)count);
    else if (type->is_swapped)
        put_swapped(type, from, count, to);
    else
        type->to_floats(from, count, to);
}

/* Some neighbouring lines, from the value at `start` on. */
static bool read_lines(const plain_array *array, int64_t start, int64_t lines, int64_t width,
                       box_target out, byte_buffer *spare) {
    const int64_t size = array->type->bytes, stride = array->sizes[2],
                  bytes = ((lines - 1) * stride + width) * size,
                  offset = array->offset + start * size;
    const bool is_as_stored = (out.takes_words || array->type == sample_type_named("float32")) &&
                              (lines == 1 || (width == stride && width == out.strides[1]));
    if (!array->memory && is_as_stored)
        return read_at(array->descriptor, out.data, bytes, offset);
    if (!array->memory && (buffer_reserve(spare, bytes, NULL) != ASTRA_OK ||
                           !read_at(array->descriptor, spare->data, bytes, offset)))
        return false;
    const char *from = array->memory ? array->memory + offset : spare->data;
    for (int64_t line = 0; line < lines; ++line)
        samples_put(array->type, from + line * stride * size, width, out.takes_words,
                    target_at(out, 0, line, 0));
    return true;
}

bool plain_read(const plain_array *array, const row_choice box[3], box_target out,
                byte_buffer *spare) {
    const int64_t together =
        box[1].step == 1 ? max64(LONGEST_READ / (array->sizes[2] * array->type->bytes), 1) : 1;
    for (int64_t i = 0; i < box[0].count; ++i)
        for (int64_t j = 0; j < box[1].count; j += together) {
            const int64_t line =
                (box[0].first + i * box[0].step) * array->sizes[1] + box[1].first + j * box[1].step;
            box_target some = out;
            some.data = target_at(out, i, j, 0);
            if (!read_lines(array, line * array->sizes[2] + box[2].first,
                            min64(together, box[1].count - j), box[2].count, some, spare))
                return false;
        }
    return true;
}
