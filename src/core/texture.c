#include "core/core.h"

#include <stdlib.h>

struct astra_texture {
    astra_context *context;
    device_texture *on_device;
    span wrapped; /* the caller's memory, to the nearest floats, or no data */
};

static astra_status check_choices(const texture_plan *plan, astra_error *error) {
    const astra_texels *t = &plan->texels;
    const astra_sampler *s = &plan->sampler;
    CHECK_ROOM(s, astra_sampler, error);
    CHECK_ROOM(&plan->texels, astra_texels, error);
    REQUIRE((unsigned)plan->kind <= ASTRA_TEXTURE_3D, error, "%d is not an astra_texture_kind",
            (int)plan->kind);
    REQUIRE((unsigned)t->type <= ASTRA_VALUE_UINT32, error, "%d is not an astra_value_type",
            (int)t->type);
    REQUIRE(t->channels == 1 || t->channels == 2 || t->channels == 4, error,
            "a texel cannot have %d channels; it has 1, 2 or 4", t->channels);
    REQUIRE((unsigned)s->interpolation <= ASTRA_INTERPOLATION_CUBIC &&
                (unsigned)s->addressing <= ASTRA_ADDRESSING_CLAMP &&
                (unsigned)s->precision <= ASTRA_PRECISION_FP32,
            error, "the sampler {%d, %d, %d} holds a value that its enum lacks",
            (int)s->interpolation, (int)s->addressing, (int)s->precision);
    return ASTRA_OK;
}

/* Also fills in the pitches. Slices may interleave, as the views of a sinogram do. */
static astra_status check_layout(texture_plan *plan, astra_error *error) {
    astra_texels *t = &plan->texels;
    REQUIRE(t->data, error, "the texels' data is NULL");
    for (int axis = 0; axis < 3; ++axis) {
        static const char *const NAMES[] = {"the number of columns", "the number of lines",
                                            "the number of slices"};
        TRY(geometry_check_count(NAMES[axis], texture_size(t, axis), error));
        REQUIRE(axis < texture_axes(plan->kind) || texture_size(t, axis) == 1, error,
                "%s is %" PRId64 ", but in a %dD texture it must be 1", NAMES[axis],
                texture_size(t, axis), texture_axes(plan->kind));
    }
    const int64_t line_bytes = t->shape.columns * texel_bytes(t), unit = texel_type_bytes(t->type);
    t->line_pitch = t->line_pitch ? t->line_pitch : line_bytes;
    t->slice_pitch = t->slice_pitch ? t->slice_pitch : size_product(t->line_pitch, t->shape.lines);
    REQUIRE(min64(t->line_pitch, t->slice_pitch) >= line_bytes &&
                size_product(t->line_pitch, t->shape.lines) < INT64_MAX / 8 &&
                size_product(t->slice_pitch, t->shape.slices) < INT64_MAX / 8 &&
                size_product(line_bytes * t->shape.lines, t->shape.slices) < INT64_MAX / 8,
            error,
            "the pitches are %" PRId64 " and %" PRId64
            "; they must be in bytes, and at least a line's %" PRId64,
            t->line_pitch, t->slice_pitch, line_bytes);
    REQUIRE(((int64_t)(uintptr_t)t->data | t->line_pitch | t->slice_pitch) % unit == 0, error,
            "the texels at %p, with pitches %" PRId64 " and %" PRId64
            ", are not aligned to their %" PRId64 " bytes",
            t->data, t->line_pitch, t->slice_pitch, unit);
    return ASTRA_OK;
}

static astra_status make(astra_context *context, astra_texture_kind kind,
                         const astra_texels *texels, const astra_sampler *sampler, bool in_place,
                         astra_texture **texture, astra_error *error) {
    REQUIRE(texture, error, "the place for the new texture is NULL");
    *texture = NULL;
    REQUIRE(context && texels, error, "the new texture's context or texels are NULL");
    texture_plan plan = {kind, *texels, sampler ? *sampler : (astra_sampler){0}};
    TRY(check_choices(&plan, error));
    TRY(check_layout(&plan, error));
    REQUIRE(!in_place || plan.sampler.interpolation != ASTRA_INTERPOLATION_CUBIC, error,
            "a cubic texture needs a copy for its coefficients; use astra_texture_create");
    device *dev = context->device;
    if (in_place && dev->backend->check_memory)
        TRY(dev->backend->check_memory(dev, texels->data, error));
    astra_texture *made = NULL;
    ALLOCATE(made, 1, error);
    made->context = context;
    if (in_place) {
        const int64_t bytes = plan.texels.line_pitch * (texels->shape.lines - 1) +
                              texels->shape.columns * texel_bytes(texels);
        made->wrapped =
            (span){(float *)texels->data, 1, 1, ceil_div(bytes, sizeof(float)), 0, 0, 1};
    }
    const astra_status status =
        dev->backend->create_texture(dev, &plan, in_place, &made->on_device, error);
    if (status == ASTRA_OK)
        *texture = made;
    else
        astra_texture_destroy(made);
    return status;
}

astra_status astra_texture_create(astra_context *context, astra_texture_kind kind,
                                  const astra_texels *texels, const astra_sampler *sampler,
                                  astra_texture **texture, astra_error *error) {
    return make(context, kind, texels, sampler, false, texture, error);
}

astra_status astra_texture_create_from_array(const astra_array *array, astra_texture_kind kind,
                                             const astra_sampler *sampler, astra_texture **texture,
                                             astra_error *error) {
    REQUIRE_GIVEN(array, error);
    const astra_memory memory = astra_array_memory(array);
    const astra_texels texels = {memory.data, astra_array_shape(array), ASTRA_VALUE_FLOAT32,
                                 1,           memory.line_pitch,        memory.slice_pitch};
    return make(array->context, kind, &texels, sampler, false, texture, error);
}

astra_status astra_texture_wrap(astra_context *context, const astra_texels *texels,
                                const astra_sampler *sampler, astra_texture **texture,
                                astra_error *error) {
    return make(context, ASTRA_TEXTURE_2D, texels, sampler, true, texture, error);
}

void astra_texture_destroy(astra_texture *texture) {
    if (texture && texture->on_device)
        texture->on_device->destroy(texture->on_device);
    free(texture);
}

static astra_status check_output(const astra_texture *texture, int channel, const astra_array *out,
                                 astra_error *error) {
    REQUIRE(texture && out, error, "the texture or the output is NULL");
    REQUIRE(out->context == texture->context, error, "the output belongs to another context");
    const int channels = texture->on_device->plan.texels.channels;
    REQUIRE(channel >= 0 && channel < channels, error,
            "there is no channel %d; they are numbered 0 to %d", channel, channels - 1);
    REQUIRE(!texture->wrapped.data || !spans_overlap(&texture->wrapped, &out->span), error,
            "the output overlaps the memory that the texture wraps");
    return ASTRA_OK;
}

astra_status astra_texture_sample(const astra_texture *texture, int channel, const astra_array *x,
                                  const astra_array *y, const astra_array *z, astra_array *out,
                                  astra_error *error) {
    TRY(check_output(texture, channel, out, error));
    static const char *const NAMES[] = {"x", "y", "z"};
    const astra_array *const at[] = {x, y, z};
    const int axes = texture_axes(texture->on_device->plan.kind);
    sample_request request = {.out = out->span, .channel = channel};
    for (int axis = 0; axis < 3; ++axis) {
        REQUIRE((at[axis] != NULL) == (axis < axes), error, "this texture %s %s",
                axis < axes ? "needs" : "takes no", NAMES[axis]);
        TRY(array_as_input_to(at[axis], out, NAMES[axis], &request.at[axis], error));
    }
    return texture->on_device->sample(texture->on_device, &request, error);
}

astra_status astra_texture_resample(const astra_texture *texture, int channel,
                                    const astra_affine *map, astra_array *out, astra_error *error) {
    TRY(check_output(texture, channel, out, error));
    REQUIRE_GIVEN(map, error);
    for (int k = 0; k < 4; ++k)
        REQUIRE(isfinite(map->x[k] + map->y[k] + map->z[k]), error,
                "column %d of the map is (%g, %g, %g); it must be finite", k, map->x[k], map->y[k],
                map->z[k]);
    const sample_request request = {.out = out->span, .map = *map, .channel = channel};
    return texture->on_device->sample(texture->on_device, &request, error);
}
