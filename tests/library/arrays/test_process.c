#include "support.h"

enum { OP_COUNT = ASTRA_OP_ADD_SCALED_PRODUCT + 1 };

static int arrays_of(astra_op op) {
    return (op >= ASTRA_OP_SET) + (op >= ASTRA_OP_SET_SUM);
}

static double expected(astra_op op, double x, double a, double b, double s) {
    const double results[OP_COUNT] = {
        [ASTRA_OP_INVERT] = x != 0 ? 1 / x : 0,
        [ASTRA_OP_SET_SCALAR] = s,
        [ASTRA_OP_ADD_SCALAR] = x + s,
        [ASTRA_OP_MULTIPLY_SCALAR] = x * s,
        [ASTRA_OP_CLAMP_MIN_SCALAR] = fmax(x, s),
        [ASTRA_OP_CLAMP_MAX_SCALAR] = fmin(x, s),
        [ASTRA_OP_SET] = a,
        [ASTRA_OP_ADD] = x + a,
        [ASTRA_OP_MULTIPLY] = x * a,
        [ASTRA_OP_DIVIDE] = a != 0 ? x / a : 0,
        [ASTRA_OP_CLAMP_MIN] = fmax(x, a),
        [ASTRA_OP_CLAMP_MAX] = fmin(x, a),
        [ASTRA_OP_ADD_SCALED] = x + s * a,
        [ASTRA_OP_SCALE_AND_ADD] = s * x + a,
        [ASTRA_OP_SET_MASKED] = a == 0 ? x : s,
        [ASTRA_OP_MULTIPLY_MASKED] = a == 0 ? x : x * s,
        [ASTRA_OP_SET_SUM] = a + b,
        [ASTRA_OP_SET_PRODUCT] = a * b,
        [ASTRA_OP_SET_QUOTIENT] = b != 0 ? a / b : 0,
        [ASTRA_OP_ADD_PRODUCT] = x + a * b,
        [ASTRA_OP_MULTIPLY_AND_ADD] = a * x + b,
        [ASTRA_OP_ADD_SCALED_PRODUCT] = x + s * a * b,
    };
    return results[op];
}

static float *noise_with_zeros(astra_shape shape) {
    float *values = noise(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); ++i)
        values[i] = random_signed() > 0.6 ? 0 : values[i];
    return values;
}

static float repeated_at(const float *values, astra_shape own, astra_shape whole, int64_t i) {
    const int64_t slice = i / whole.columns / whole.lines, line = i / whole.columns % whole.lines;
    return values[(slice % own.slices * own.lines + line % own.lines) * own.columns +
                  i % whole.columns % own.columns];
}

/* Volumes are aligned arrays of our own; sinograms are wrapped among guards. */
static void check_op(astra_op op, astra_array_kind kind, const astra_shape shapes[3]) {
    const float *values[3], s = 0.3F;
    guarded_array arrays[3] = {0};
    for (int k = 0; k < 3; ++k) {
        values[k] = noise_with_zeros(shapes[k]);
        if (k <= arrays_of(op))
            arrays[k] = kind == ASTRA_VOLUME ? (guarded_array){array_of(kind, shapes[k], values[k])}
                                             : guarded(kind, shapes[k], values[k]);
    }
    OK((kind == ASTRA_VOLUME ? astra_process_vol : astra_process_sino)(
        op, arrays[0].array, arrays[1].array, arrays[2].array, s, &error));
    const float *result = values_of(arrays[0].array);
    int64_t wrong = 0;
    for (int64_t i = 0; i < count_in(shapes[0]); ++i) {
        const double truth =
            expected(op, values[0][i], repeated_at(values[1], shapes[1], shapes[0], i),
                     repeated_at(values[2], shapes[2], shapes[0], i), s);
        wrong += !(fabs(result[i] - truth) <= 3e-7 * fmax(1, fabs(truth)));
    }
    ck_assert_int_eq(wrong, 0);
    if (arrays[0].surroundings)
        assert_guards_intact(arrays[0]);
}

START_TEST(each_op_follows_its_formula) {
    static const astra_shape SHAPES[][3] = {
        {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}},       {{3, 23, 545}, {3, 23, 545}, {3, 23, 545}},
        {{2, 700, 3}, {2, 700, 3}, {2, 700, 3}}, {{1, 2, 4100}, {1, 2, 4100}, {1, 2, 4100}},
        {{5, 9, 38}, {5, 1, 1}, {1, 9, 38}},     {{5, 9, 38}, {5, 1, 38}, {1, 9, 1}},
    };
    for (int i = 0; i < COUNT_OF(SHAPES); ++i) {
        check_op((astra_op)_i, ASTRA_VOLUME, SHAPES[i]);
        check_op((astra_op)_i, ASTRA_SINOGRAM, SHAPES[i]);
    }
}
END_TEST

START_TEST(guards_know_no_unit) {
    const float values[] = {0x1p-100F, -0x1p-30F, 0x1p100F, 0, -0.0F, 0x1p-140F, NAN};
    astra_array *x = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 7}, values);
    OK(astra_process_vol(ASTRA_OP_INVERT, x, NULL, NULL, 0, &error));
    const float *result = values_of(x);
    ck_assert(same_bits(result, (float[]){0x1p100F, -0x1p30F, 0x1p-100F, 0, 0, 0}, 24));
    ck_assert_float_nan(result[6]);
}
END_TEST

START_TEST(set_forgets_what_was_there) {
    astra_array *x = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 2}, (float[]){NAN, INFINITY});
    OK(astra_process_vol(ASTRA_OP_SET_SCALAR, x, NULL, NULL, 3, &error));
    OK(astra_process_vol(ASTRA_OP_MULTIPLY, x, x, NULL, 0, &error));
    ck_assert(same_bits(values_of(x), (float[]){9, 9}, 8));
}
END_TEST

START_TEST(wrong_operands_are_refused) {
    const astra_shape shape = {2, 3, 4};
    astra_array *volume = array_of(ASTRA_VOLUME, shape, NULL),
                *sinogram = array_of(ASTRA_SINOGRAM, shape, NULL);
    astra_array *other = array_of(ASTRA_VOLUME, (astra_shape){2, 4, 3}, NULL);
    REFUSED(astra_process_vol(ASTRA_OP_ADD, volume, other, NULL, 0, &error), "2 x 4 x 3 (z, y, x)");
    REFUSED(astra_process_vol(ASTRA_OP_ADD, volume, sinogram, NULL, 0, &error), "is a sinogram");
    REFUSED(astra_process_vol(ASTRA_OP_INVERT, sinogram, NULL, NULL, 0, &error),
            "astra_process_sino");
    REFUSED(astra_process_vol(ASTRA_OP_ADD_PRODUCT, volume, volume, NULL, 0, &error),
            "both a and b");
    REFUSED(astra_process_vol((astra_op)OP_COUNT, volume, NULL, NULL, 0, &error),
            "not an astra_op");
}
END_TEST

void add_process_tests(Suite *suite) {
    TCase *tests = add_case(suite, "process");
    tcase_add_loop_test(tests, each_op_follows_its_formula, 0, OP_COUNT);
    tcase_add_test(tests, guards_know_no_unit);
    tcase_add_test(tests, set_forgets_what_was_there);
    tcase_add_test(tests, wrong_operands_are_refused);
}
