#include "core/core.h"

#include <stdlib.h>

enum { FLOAT_BYTES = sizeof(float) };

static const char *kind_name(astra_array_kind kind) {
    return kind == ASTRA_VOLUME ? "volume" : "sinogram";
}

static const char *axis_names(astra_array_kind kind) {
    return kind == ASTRA_VOLUME ? "z, y, x" : "rows, views, columns";
}

astra_status shape_check(astra_array_kind kind, astra_shape shape, astra_error *error) {
    REQUIRE(min64(shape.slices, min64(shape.lines, shape.columns)) >= 1 &&
                max64(shape.slices, max64(shape.lines, shape.columns)) <= MAX_AXIS,
            error, "a %s cannot be " SHAPE_FORMAT " (%s); each size must be from 1 to %d",
            kind_name(kind), SHAPE_VALUES(shape), axis_names(kind), MAX_AXIS);
    return ASTRA_OK;
}

static astra_status check_new(const astra_context *context, astra_array_kind kind,
                              astra_shape shape, astra_array **array, astra_error *error) {
    REQUIRE(array, error, "the place for the new array is NULL");
    *array = NULL;
    REQUIRE(context, error, "the new array's context is NULL");
    REQUIRE((unsigned)kind <= ASTRA_SINOGRAM, error, "%d is not an astra_array_kind", (int)kind);
    return shape_check(kind, shape, error);
}

static astra_status new_handle(astra_array value, astra_array **array, astra_error *error) {
    ALLOCATE(*array, 1, error);
    **array = value;
    return ASTRA_OK;
}

static astra_status create(astra_context *context, astra_array_kind kind, astra_shape shape,
                           bool zeroed, int64_t alignment, astra_array **array,
                           astra_error *error) {
    TRY(check_new(context, kind, shape, array, error));
    const int64_t stride = shape.columns == 1 ? 1 : round_up(shape.columns, alignment);
    span memory = span_of(NULL, shape, stride);
    device *dev = context->device;
    void *data = NULL;
    TRY((zeroed ? dev->backend->allocate : dev->backend->reserve)(
        dev, size_product(memory.slice_stride * FLOAT_BYTES, shape.slices), &data, error));
    memory.data = data;
    const astra_status status =
        new_handle((astra_array){context, kind, memory, true}, array, error);
    if (status != ASTRA_OK)
        dev->backend->release(dev, data);
    return status;
}

astra_status astra_array_create(astra_context *context, astra_array_kind kind, astra_shape shape,
                                astra_array **array, astra_error *error) {
    return create(context, kind, shape, true, LINE_ALIGNMENT, array, error);
}

astra_status array_reserve(astra_context *context, astra_array_kind kind, astra_shape shape,
                           astra_array **array, astra_error *error) {
    return create(context, kind, shape, false, LINE_ALIGNMENT, array, error);
}

astra_status array_create_cold(astra_context *context, astra_array_kind kind, astra_shape shape,
                               astra_array **array, astra_error *error) {
    cold_memory *cold = context->cold;
    if (!cold)
        return astra_array_create(context, kind, shape, array, error);
    TRY(check_new(context, kind, shape, array, error));
    const int64_t stride = round_up(shape.columns, LINE_ALIGNMENT);
    void *data = NULL;
    TRY(cold->allocate(cold, size_product(shape.lines * stride * FLOAT_BYTES, shape.slices), &data,
                       error));
    const astra_status status = new_handle(
        (astra_array){context, kind, span_of(data, shape, stride), true, true}, array, error);
    if (status != ASTRA_OK)
        cold->release(cold, data);
    return status;
}

astra_status array_create_dense(astra_context *context, astra_shape shape, astra_array **array,
                                astra_error *error) {
    return create(context, ASTRA_VOLUME, shape, true, 1, array, error);
}

static astra_status check_pitch(const char *name, int64_t pitch, int64_t least, int64_t count,
                                astra_error *error) {
    REQUIRE(
        pitch >= least && pitch % FLOAT_BYTES == 0 && size_product(pitch, count) < INT64_MAX, error,
        "the %s pitch is %" PRId64 "; it must be in bytes, a multiple of 4, and at least %" PRId64,
        name, pitch, least);
    return ASTRA_OK;
}

astra_status astra_array_wrap(astra_context *context, astra_array_kind kind, astra_shape shape,
                              astra_memory memory, astra_array **array, astra_error *error) {
    TRY(check_new(context, kind, shape, array, error));
    REQUIRE_GIVEN(memory.data, error);
    REQUIRE((uintptr_t)memory.data % FLOAT_BYTES == 0, error,
            "the memory at %p is not aligned for floats", (void *)memory.data);
    const int64_t line_bytes = shape.columns * FLOAT_BYTES;
    const int64_t line_pitch = memory.line_pitch ? memory.line_pitch : line_bytes;
    TRY(check_pitch("line", line_pitch, line_bytes, shape.lines, error));
    const int64_t slice_pitch = memory.slice_pitch ? memory.slice_pitch : line_pitch * shape.lines;
    TRY(check_pitch("slice", slice_pitch, line_pitch * (shape.lines - 1) + line_bytes, shape.slices,
                    error));
    device *dev = context->device;
    if (dev->backend->check_memory)
        TRY(dev->backend->check_memory(dev, memory.data, error));

    span wrapped = span_of(memory.data, shape, line_pitch / FLOAT_BYTES);
    wrapped.slice_stride = slice_pitch / FLOAT_BYTES;
    return new_handle((astra_array){context, kind, wrapped, false}, array, error);
}

astra_array array_part(const astra_array *whole, int axis, int64_t first, int64_t count) {
    span part = whole->span;
    part.data = span_at(&part, axis == 0 ? first : 0, axis == 1 ? first : 0, axis == 2 ? first : 0);
    *(axis == 0 ? &part.slices : axis == 1 ? &part.lines : &part.columns) = count;
    return (astra_array){whole->context, whole->kind, part, false};
}

astra_status astra_array_wrap_slices(astra_array *whole, int64_t first, int64_t count,
                                     astra_array **array, astra_error *error) {
    REQUIRE_GIVEN(array, error);
    *array = NULL;
    REQUIRE_GIVEN(whole, error);
    REQUIRE(first >= 0 && count >= 1 && count <= whole->span.slices - first, error,
            "cannot take %" PRId64 " slices, from slice %" PRId64 ", of an array of %" PRId64,
            count, first, whole->span.slices);
    return new_handle(array_part(whole, 0, first, count), array, error);
}

void astra_array_destroy(astra_array *array) {
    if (array && array->owns_memory && array->is_cold)
        array->context->cold->release(array->context->cold, array->span.data);
    else if (array && array->owns_memory)
        array->context->device->backend->release(array->context->device, array->span.data);
    free(array);
}

astra_context *astra_array_context(const astra_array *array) {
    return array->context;
}

astra_shape astra_array_shape(const astra_array *array) {
    return (astra_shape){SHAPE_VALUES(array->span)};
}

astra_memory astra_array_memory(const astra_array *array) {
    return (astra_memory){array->span.data, array->span.line_stride * FLOAT_BYTES,
                          array->span.slice_stride * FLOAT_BYTES};
}

static span host_span(const astra_array *array, const float *values) {
    return dense_span((float *)values, astra_array_shape(array));
}

static astra_status copy_and_wait(astra_context *context, span to, span from, astra_error *error) {
    TRY(context->device->backend->copy(context->device, to, from, error));
    return astra_context_synchronize(context, error);
}

astra_status astra_array_upload(astra_array *array, const float *values, astra_error *error) {
    REQUIRE_GIVEN(array, error);
    REQUIRE_GIVEN(values, error);
    return copy_and_wait(array->context, array->span, host_span(array, values), error);
}

astra_status astra_array_download(const astra_array *array, float *values, astra_error *error) {
    REQUIRE_GIVEN(array, error);
    REQUIRE_GIVEN(values, error);
    return copy_and_wait(array->context, host_span(array, values), array->span, error);
}

static bool spans_are_same(const span *a, const span *b) {
    return a->data == b->data && a->slice_stride == b->slice_stride &&
           a->line_stride == b->line_stride && a->column_stride == b->column_stride;
}

astra_status astra_array_copy(astra_array *to, const astra_array *from, astra_error *error) {
    REQUIRE_GIVEN(to, error);
    REQUIRE_GIVEN(from, error);
    REQUIRE(to->context == from->context, error, "cannot copy between two contexts");
    const span *t = &to->span, *f = &from->span;
    REQUIRE(t->slices == f->slices && t->lines == f->lines && t->columns == f->columns, error,
            "cannot copy an array of " SHAPE_FORMAT " into one of " SHAPE_FORMAT, SHAPE_VALUES(*f),
            SHAPE_VALUES(*t));
    if (spans_are_same(t, f))
        return ASTRA_OK;
    REQUIRE(!spans_overlap(t, f), error, "cannot copy between arrays that overlap");
    return to->context->device->backend->copy(to->context->device, *t, *f, error);
}

span array_repeating(const astra_array *array) {
    span s = array ? array->span : (span){0};
    s.slice_stride *= s.slices > 1;
    s.line_stride *= s.lines > 1;
    s.column_stride *= s.columns > 1;
    return s;
}

static bool stretch_axis(int64_t *size, int64_t *stride, int64_t target) {
    if (*size == target)
        return true;
    const bool repeats = *size == 1;
    *size = target;
    *stride = 0;
    return repeats;
}

astra_status array_as_operand(const astra_array *operand, const astra_array *target,
                              const char *name, span *stretched, astra_error *error) {
    span s = operand ? operand->span : (span){0};
    if (operand) {
        const span *t = &target->span;
        REQUIRE(operand->context == target->context, error, "%s belongs to another context", name);
        REQUIRE(operand->kind == target->kind || s.lines * s.columns == 1, error,
                "%s is a %s, where a %s is needed", name, kind_name(operand->kind),
                kind_name(target->kind));
        REQUIRE(stretch_axis(&s.slices, &s.slice_stride, t->slices) &&
                    stretch_axis(&s.lines, &s.line_stride, t->lines) &&
                    stretch_axis(&s.columns, &s.column_stride, t->columns),
                error, "%s is " SHAPE_FORMAT " (%s); each size must be 1 or match " SHAPE_FORMAT,
                name, SHAPE_VALUES(operand->span), axis_names(target->kind), SHAPE_VALUES(*t));
    }
    *stretched = s;
    return ASTRA_OK;
}

astra_status array_check_shape(const astra_context *context, const astra_array *array,
                               astra_array_kind kind, astra_shape shape, bool may_be_thinner,
                               astra_error *error) {
    const char *name = kind_name(kind);
    REQUIRE(array, error, "the %s is NULL", name);
    REQUIRE(array->context == context, error, "the %s belongs to another context", name);
    REQUIRE(array->kind == kind, error, "a %s was given where the %s belongs",
            kind_name(array->kind), name);
    const span *s = &array->span;
    const bool slices_fit = may_be_thinner ? s->slices <= shape.slices : s->slices == shape.slices;
    REQUIRE(slices_fit && s->lines == shape.lines && s->columns == shape.columns, error,
            "the %s is " SHAPE_FORMAT " (%s), but the geometry gives " SHAPE_FORMAT, name,
            SHAPE_VALUES(*s), axis_names(kind), SHAPE_VALUES(shape));
    return ASTRA_OK;
}

static uintptr_t last_address(const span *s) {
    return (uintptr_t)span_at(s, s->slices - 1, s->lines - 1, s->columns - 1);
}

bool spans_overlap(const span *a, const span *b) {
    return (uintptr_t)a->data <= last_address(b) && (uintptr_t)b->data <= last_address(a);
}

astra_status array_as_input_to(const astra_array *operand, const astra_array *target,
                               const char *name, span *stretched, astra_error *error) {
    TRY(array_as_operand(operand, target, name, stretched, error));
    REQUIRE(!operand || spans_are_same(stretched, &target->span) ||
                !spans_overlap(stretched, &target->span),
            error,
            "%s overlaps the array that is written; it must be that very array, or lie apart",
            name);
    return ASTRA_OK;
}
