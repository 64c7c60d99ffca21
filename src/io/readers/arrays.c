/* A scan's frames and angles where they lie in the caller's memory. */
#include "base/math/random.h"
#include "io/frames/plain_store.h"
#include "io/readers/readers.h"

/* NULL for what frames cannot hold. */
static const sample_type *sample_type_of(astra_value_type type) {
    static const char *const NAMES[] = {
        [ASTRA_VALUE_FLOAT32] = "float32", [ASTRA_VALUE_INT8] = "int8",
        [ASTRA_VALUE_UINT8] = "uint8",     [ASTRA_VALUE_INT16] = "int16",
        [ASTRA_VALUE_UINT16] = "uint16",   [ASTRA_VALUE_INT32] = "int32",
        [ASTRA_VALUE_UINT32] = "uint32"};
    return (unsigned)type < COUNT_OF(NAMES) && NAMES[type] ? sample_type_named(NAMES[type]) : NULL;
}

static astra_status check_type(astra_value_type type, const char *what, astra_error *error) {
    REQUIRE(sample_type_of(type), error,
            "%s have the type %d; it must be an astra_value_type other than FLOAT16", what,
            (int)type);
    return ASTRA_OK;
}

astra_status scan_file_add_memory(scan_file *file, const char *what, astra_stack frames,
                                  frame_store **store, astra_error *error) {
    TRY(check_type(frames.type, what, error));
    plain_store *made = NULL;
    TRY(plain_store_create(sample_type_of(frames.type),
                           (astra_shape){frames.frames, frames.rows, frames.columns}, &made,
                           error));
    made->values.memory = (char *)frames.data;
    made->base.next = file->stores;
    *store = file->stores = &made->base;
    text_format(made->base.file, sizeof made->base.file, "%s", file->path);
    text_format(made->base.place, sizeof made->base.place, "%s", what);
    return store_check(*store, error);
}

static astra_status check_stack(const astra_stack *stack, const char *what, astra_error *error) {
    CHECK_ROOM(stack, astra_stack, error);
    if (!stack->data && stack->frames == 0)
        return ASTRA_OK;
    REQUIRE(stack->data && stack->frames > 0 && stack->rows > 0 && stack->columns > 0, error,
            "%s need their data, and sizes above 0", what);
    return check_type(stack->type, what, error);
}

astra_status arrays_take(astra_settings *settings, astra_error *error) {
    const astra_scan_arrays *arrays = settings->arrays;
    if (!arrays)
        return ASTRA_OK;
    CHECK_ROOM(arrays, astra_scan_arrays, error);
    TRY(check_stack(&arrays->views, "the views", error));
    TRY(check_stack(&arrays->flats, "the flats", error));
    TRY(check_stack(&arrays->darks, "the darks", error));
    REQUIRE(arrays->angles ? arrays->angle_count > 0 : arrays->angle_count == 0, error,
            "the angles need their values, and a count above 0");
    if (arrays->flats.data && !settings->flats)
        settings->flats = FROM_ARRAY;
    if (arrays->darks.data && !settings->darks)
        settings->darks = FROM_ARRAY;
    if (arrays->angles && !settings->angles)
        settings->angles = FROM_ARRAY;
    return ASTRA_OK;
}

uint64_t arrays_hash(const astra_scan_arrays *arrays, uint64_t hash) {
    if (!arrays)
        return hash;
    const astra_stack *const stacks[] = {&arrays->views, &arrays->flats, &arrays->darks};
    for (int i = 0; i < COUNT_OF(stacks); ++i) {
        const astra_stack *s = stacks[i];
        const sample_type *type = sample_type_of(s->type);
        const int64_t facts[] = {s->frames, s->rows, s->columns, s->type};
        hash = hash_more(hash_more(hash, facts, sizeof facts), s->data,
                         s->frames * s->rows * s->columns * (type ? type->bytes : 0));
    }
    return hash_more(hash, arrays->angles, arrays->angle_count * (int64_t)sizeof(double));
}

astra_status read_views_in_memory(scan_file *file, astra_error *error) {
    file->layout = "Arrays";
    frame_store *store = NULL;
    TRY(scan_file_add_memory(file, "the array of views", file->settings->arrays->views, &store,
                             error));
    return add_store_of_views(file, store, error);
}

astra_status add_fields_in_memory(scan_file *file, scan_stack stack, astra_error *error) {
    const astra_scan_arrays *arrays = file->settings->arrays;
    const bool are_flats = stack == STACK_FLATS;
    frame_store *store = NULL;
    TRY(scan_file_add_memory(file, are_flats ? "the array of flats" : "the array of darks",
                             are_flats ? arrays->flats : arrays->darks, &store, error));
    return add_fields(file, stack, store, TIME_UNKNOWN, error);
}
