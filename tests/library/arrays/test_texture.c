#include "support.h"

#include <stdlib.h>

enum { TYPES = ASTRA_VALUE_UINT32 + 1, POINTS = 300 };

static const astra_shape SHAPES[] = {[ASTRA_TEXTURE_1D] = {1, 1, 37},
                                     [ASTRA_TEXTURE_2D] = {1, 9, 13},
                                     [ASTRA_TEXTURE_LAYERED] = {4, 5, 7},
                                     [ASTRA_TEXTURE_3D] = {6, 5, 7}};

static bool on_gpu(void) {
    return target->device == ASTRA_DEVICE_CUDA;
}

/* Random texels over a type's whole range, in padded lines, and their values. */
typedef struct image {
    astra_texels texels;
    double *values, largest;
} image;

static double put_texel(astra_value_type type, void *line, int64_t i) {
    const uint32_t bits = i % 7 == 0 ? 0x80008080 : (uint32_t)((random_signed() + 1) * 0x1p31);
    switch (type) {
    case ASTRA_VALUE_FLOAT16: /* any sign and mantissa, and exponents from 0 to 3 */
        ((uint16_t *)line)[i] = (uint16_t)((bits & 0x8fff) | 0x4000);
        return ldexp(1024 + (bits & 1023), (int)(bits >> 10 & 3) - 9) * (bits & 0x8000 ? -1 : 1);
    case ASTRA_VALUE_INT8:
        return ((int8_t *)line)[i] = (int8_t)bits;
    case ASTRA_VALUE_UINT8:
        return ((uint8_t *)line)[i] = (uint8_t)bits;
    case ASTRA_VALUE_INT16:
        return ((int16_t *)line)[i] = (int16_t)bits;
    case ASTRA_VALUE_UINT16:
        return ((uint16_t *)line)[i] = (uint16_t)bits;
    case ASTRA_VALUE_INT32:
        return ((int32_t *)line)[i] = (int32_t)bits;
    case ASTRA_VALUE_UINT32:
        return ((uint32_t *)line)[i] = bits;
    default:
        return ((float *)line)[i] = (float)random_signed();
    }
}

static image image_of(astra_shape shape, astra_value_type type, int channels) {
    const int64_t width = shape.columns * channels, pitch = 128 * (width / 32 + 1);
    char *data = zeros(shape.slices * (shape.lines + 1), (size_t)pitch);
    image made = {{data, shape, type, channels, pitch, pitch * (shape.lines + 1)},
                  zeros(count_in(shape) * channels, sizeof(double))};
    for (int64_t line = 0; line < shape.slices * shape.lines; ++line)
        for (int64_t i = 0; i < width; ++i) {
            made.values[line * width + i] =
                put_texel(type, data + (line + line / shape.lines) * pitch, i);
            made.largest = fmax(made.largest, fabs(made.values[line * width + i]));
        }
    return made;
}

/* The sum over all texels, and those just outside, of a box or a tent along each axis. */
static double expected(image im, astra_texture_kind kind, astra_sampler how, int channel,
                       const double at[3]) {
    const int64_t size[] = {im.texels.shape.columns, im.texels.shape.lines, im.texels.shape.slices};
    double sum = 0;
    for (int corner = 0; corner < 8; ++corner) {
        double weight = 1;
        int64_t index = 0;
        for (int axis = 2; axis >= 0; --axis) {
            const double node = floor(at[axis]) + (corner >> axis & 1), off = at[axis] - node;
            const bool box = how.interpolation == ASTRA_INTERPOLATION_NEAREST ||
                             (axis == 2 && kind == ASTRA_TEXTURE_LAYERED);
            const double inside = fmin(fmax(node, 0), (double)size[axis] - 1);
            weight *= box ? off >= -0.5 && off < 0.5 : 1 - fabs(off);
            weight *= inside == node || how.addressing == ASTRA_ADDRESSING_CLAMP;
            index = index * size[axis] + (int64_t)inside;
        }
        sum += weight * im.values[index * im.texels.channels + channel];
    }
    return sum;
}

static int axes_of(astra_texture_kind kind) {
    return kind == ASTRA_TEXTURE_1D ? 1 : kind == ASTRA_TEXTURE_2D ? 2 : 3;
}

static float *sampled(const astra_texture *texture, int axes, int channel, float *const at[3]) {
    const astra_shape shape = {1, 1, POINTS};
    const astra_array *arrays[3] = {NULL};
    for (int axis = 0; axis < axes; ++axis)
        arrays[axis] = array_of(ASTRA_VOLUME, shape, at[axis]);
    astra_array *out = array_of(ASTRA_VOLUME, shape, NULL);
    OK(astra_texture_sample(texture, channel, arrays[0], arrays[1], arrays[2], out, &error));
    return values_of(out);
}

/* In and around the texture; on its texels for a cubic one, which must pass through them. */
static void assert_samples(const astra_texture *texture, image im, astra_texture_kind kind,
                           astra_sampler how) {
    const int64_t size[] = {im.texels.shape.columns, im.texels.shape.lines, im.texels.shape.slices};
    float *at[3];
    for (int axis = 0; axis < 3; ++axis) {
        at[axis] = filled(POINTS, 0);
        for (int i = 0; i < POINTS && axis < axes_of(kind); ++i) {
            const double share = (random_signed() + 1) / 2,
                         anywhere = share * (double)(size[axis] + 3) - 2;
            at[axis][i] = (float)(how.interpolation == ASTRA_INTERPOLATION_CUBIC
                                      ? floor(share * (double)size[axis])
                                  : i % 4 == 0  ? round(2 * anywhere) / 2
                                  : i % 50 == 1 ? anywhere * 1e20
                                                : anywhere);
        }
    }
    at[0][POINTS - 1] = NAN;
    const int channel = im.texels.channels - 1 - (int)kind % im.texels.channels;
    const float *values = sampled(texture, axes_of(kind), channel, at);
    double worst = 0;
    for (int i = 0; i < POINTS - 1; ++i) {
        double point[3];
        for (int axis = 0; axis < 3; ++axis)
            point[axis] = fmin(fmax(at[axis][i], -9), 99);
        const double difference = fabs(values[i] - expected(im, kind, how, channel, point));
        worst = difference <= worst ? worst : difference;
    }
    /* Each of the hardware's weights may be off by 1/512, between values of either sign. */
    const bool coarse = on_gpu() && how.interpolation == ASTRA_INTERPOLATION_LINEAR &&
                        how.precision == ASTRA_PRECISION_MIXED;
    ck_assert_msg(worst <= (coarse ? 2.5 * axes_of(kind) / 256 : 2e-6) * im.largest &&
                      isnan(values[POINTS - 1]),
                  "kind %d, type %d, %d channels, sampler {%d, %d, %d}: off by %g of %g", (int)kind,
                  (int)im.texels.type, im.texels.channels, (int)how.interpolation,
                  (int)how.addressing, (int)how.precision, worst, im.largest);
}

static const astra_sampler SAMPLERS[] = {
    {ASTRA_INTERPOLATION_LINEAR, ASTRA_ADDRESSING_BORDER},
    {ASTRA_INTERPOLATION_LINEAR, ASTRA_ADDRESSING_CLAMP},
    {ASTRA_INTERPOLATION_LINEAR, ASTRA_ADDRESSING_BORDER, ASTRA_PRECISION_FP32},
    {ASTRA_INTERPOLATION_LINEAR, ASTRA_ADDRESSING_CLAMP, ASTRA_PRECISION_FP32},
    {ASTRA_INTERPOLATION_NEAREST, ASTRA_ADDRESSING_BORDER},
    {ASTRA_INTERPOLATION_NEAREST, ASTRA_ADDRESSING_CLAMP},
    {ASTRA_INTERPOLATION_CUBIC, ASTRA_ADDRESSING_BORDER},
    {ASTRA_INTERPOLATION_CUBIC, ASTRA_ADDRESSING_CLAMP}};

/* The same bytes, in the memory of the context's device. */
static astra_texels on_device(astra_texels texels) {
    const astra_shape words = {1, 1, texels.shape.slices * texels.slice_pitch / 4};
    texels.data = astra_array_memory(array_of(ASTRA_VOLUME, words, texels.data)).data;
    return texels;
}

START_TEST(every_format_samples_to_its_formula) {
    const astra_texture_kind kind = (astra_texture_kind)(_i / TYPES);
    for (int channels = 1; channels <= 4; channels *= 2) {
        const image im = image_of(SHAPES[kind], (astra_value_type)(_i % TYPES), channels);
        const astra_texels resident = on_device(im.texels);
        for (int k = 0; k < COUNT_OF(SAMPLERS); ++k) {
            astra_texture *texture = NULL;
            OK(astra_texture_create(context, kind, (k + channels) % 2 ? &resident : &im.texels,
                                    &SAMPLERS[k], &texture, &error));
            assert_samples(texture, im, kind, SAMPLERS[k]);
            astra_texture_destroy(texture);
            if (kind != ASTRA_TEXTURE_2D || SAMPLERS[k].interpolation == ASTRA_INTERPOLATION_CUBIC)
                continue;
            OK(astra_texture_wrap(context, &resident, &SAMPLERS[k], &texture, &error));
            assert_samples(texture, im, kind, SAMPLERS[k]);
            astra_texture_destroy(texture);
        }
    }
}
END_TEST

static const astra_affine IDENTITY = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};

static float *resampled(const astra_texture *texture, astra_affine map, astra_shape shape) {
    const guarded_array out = guarded(ASTRA_VOLUME, shape, NULL);
    OK(astra_texture_resample(texture, 0, &map, out.array, &error));
    assert_guards_intact(out);
    return values_of(out.array);
}

START_TEST(a_wrapped_texture_sees_later_writes_and_a_copy_does_not) {
    const astra_shape shape = {1, 5, 9};
    astra_array *array = array_of(ASTRA_VOLUME, shape, filled(45, 1));
    const astra_memory memory = astra_array_memory(array);
    astra_texture *wrapped = NULL, *copy = NULL;
    OK(astra_texture_wrap(
        context, &(astra_texels){memory.data, shape, ASTRA_VALUE_FLOAT32, 1, memory.line_pitch},
        NULL, &wrapped, &error));
    OK(astra_texture_create_from_array(array, ASTRA_TEXTURE_2D, NULL, &copy, &error));
    OK(astra_process_vol(ASTRA_OP_SET_SCALAR, array, NULL, NULL, 3, &error));
    ck_assert(same_bits(resampled(wrapped, IDENTITY, shape), filled(45, 3), 45 * sizeof(float)));
    ck_assert(same_bits(resampled(copy, IDENTITY, shape), filled(45, 1), 45 * sizeof(float)));
    REFUSED(astra_texture_resample(wrapped, 0, &IDENTITY, array, &error), "overlaps");
    astra_texture_destroy(wrapped);
    astra_texture_destroy(copy);
}
END_TEST

static double cubic(double x, double y, double z) {
    return (x * x * x - 2 * x * y * z + 3 * y * y * x - z * z * z) / 1e4 + y / 10;
}

/* Away from its edges, a B-spline through a cubic polynomial is that polynomial. */
START_TEST(a_turned_volume_follows_its_formula) {
    enum { SIDE = 36, OUT = 6 };
    const astra_shape shape = {SIDE, SIDE, SIDE}, out = {OUT, OUT, OUT};
    float *values = filled(count_in(shape), 0);
    for (int i = 0; i < SIDE * SIDE * SIDE; ++i) {
        const div_t in_slice = div(i % (SIDE * SIDE), SIDE);
        values[i] = (float)cubic(in_slice.rem, in_slice.quot, div(i, SIDE * SIDE).quot);
    }
    astra_texture *texture = NULL;
    OK(astra_texture_create_from_array(array_of(ASTRA_VOLUME, shape, values), ASTRA_TEXTURE_3D,
                                       &(astra_sampler){ASTRA_INTERPOLATION_CUBIC}, &texture,
                                       &error));
    const astra_affine m = {{0.8, -0.6, 0.1, 16.2}, {0.6, 0.8, 0, 13.9}, {0, -0.2, 1.3, 14.5}};
    double *truth = zeros(count_in(out), sizeof *truth), *next = truth;
    for (int z = 0; z < OUT; ++z)
        for (int y = 0; y < OUT; ++y)
            for (int x = 0; x < OUT; ++x)
                *next++ = cubic(m.x[0] * x + m.x[1] * y + m.x[2] * z + m.x[3],
                                m.y[0] * x + m.y[1] * y + m.y[3], m.z[1] * y + m.z[2] * z + m.z[3]);
    ck_assert_double_lt(relative_error(resampled(texture, m, out), truth, count_in(out)), 1e-6);
    astra_texture_destroy(texture);
}
END_TEST

START_TEST(bad_textures_are_refused) {
    astra_texture *texture = NULL;
    const astra_texels good = {filled(4096, 0), {1, 4, 8}, ASTRA_VALUE_UINT16, 2};
    astra_texels t = good;
    t.channels = 3;
    REFUSED(astra_texture_create(context, ASTRA_TEXTURE_2D, &t, NULL, &texture, &error),
            "3 channels");
    REFUSED(astra_texture_create(context, ASTRA_TEXTURE_1D, &good, NULL, &texture, &error),
            "lines is 4, but in a 1D");
    t = good;
    t.line_pitch = 30;
    REFUSED(astra_texture_create(context, ASTRA_TEXTURE_2D, &t, NULL, &texture, &error),
            "at least a line's 32");
    t.line_pitch = 33;
    REFUSED(astra_texture_create(context, ASTRA_TEXTURE_2D, &t, NULL, &texture, &error),
            "not aligned");
    REFUSED(astra_texture_wrap(context, &good, &(astra_sampler){ASTRA_INTERPOLATION_CUBIC},
                               &texture, &error),
            "needs a copy");
    if (on_gpu()) {
        REFUSED(astra_texture_wrap(context, &good, NULL, &texture, &error), "is not on cuda");
        t = (astra_texels){good.data, good.shape, good.type, 2, 36, 1024};
        t = on_device(t);
        REFUSED(astra_texture_wrap(context, &t, NULL, &texture, &error), "pitch of 36");
        t = (astra_texels){good.data, {2049, 1, 1}, ASTRA_VALUE_FLOAT32, 1};
        FAILS(ASTRA_UNSUPPORTED,
              astra_texture_create(context, ASTRA_TEXTURE_LAYERED, &t, NULL, &texture, &error),
              "at most 2048 slices");
    }
    ck_assert_ptr_null(texture);

    OK(astra_texture_create(context, ASTRA_TEXTURE_2D, &good, NULL, &texture, &error));
    astra_array *out = array_of(ASTRA_VOLUME, good.shape, NULL);
    REFUSED(astra_texture_resample(texture, 2, &IDENTITY, out, &error), "no channel 2");
    REFUSED(astra_texture_resample(texture, 0, &(astra_affine){{1, NAN}}, out, &error),
            "must be finite");
    REFUSED(astra_texture_sample(texture, 0, out, NULL, NULL, out, &error), "needs y");
    astra_texture_destroy(texture);
}
END_TEST

void add_texture_tests(Suite *suite) {
    TCase *tests = add_case(suite, "textures");
    tcase_add_loop_test(tests, every_format_samples_to_its_formula, 0, 4 * TYPES);
    tcase_add_test(tests, a_wrapped_texture_sees_later_writes_and_a_copy_does_not);
    tcase_add_test(tests, a_turned_volume_follows_its_formula);
    tcase_add_test(tests, bad_textures_are_refused);
}
