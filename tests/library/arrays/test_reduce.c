#include "support.h"

enum { REDUCTION_COUNT = ASTRA_REDUCE_MAX_ABS + 1 };

static double expected(astra_reduction reduction, const float *a, const float *b, int64_t count) {
    long double sum = 0, products = 0, squares = 0;
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < count; ++i) {
        sum += a[i];
        products += (long double)a[i] * b[i];
        squares += (long double)a[i] * a[i];
        low = fmin(low, a[i]);
        high = fmax(high, a[i]);
    }
    const double results[] = {(double)sum, (double)products, (double)sqrtl(squares), low,
                              high,        fmax(high, -low)};
    return results[reduction];
}

static void check_reduction(astra_reduction reduction, astra_shape shape, float offset) {
    const int64_t count = count_in(shape), per_slice = count / shape.slices;
    float *a = noise(count), *b = noise(count);
    for (int64_t i = 0; i < count; ++i)
        a[i] += offset; /* so that padding, read as zero, would be the minimum or the maximum */
    const astra_array *in = guarded(ASTRA_VOLUME, shape, a).array;
    const astra_array *other =
        reduction == ASTRA_REDUCE_DOT ? array_of(ASTRA_VOLUME, shape, b) : NULL;

    double whole = NAN, *slices = zeros(shape.slices, sizeof *slices);
    astra_array *on_device = array_of(ASTRA_VOLUME, (astra_shape){shape.slices, 1, 1}, NULL);
    astra_array *whole_on_device = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 1}, NULL);
    OK(astra_reduce(reduction, in, other, &whole, &error));
    OK(astra_reduce_slices(reduction, in, other, slices, &error));
    OK(astra_reduce_into(reduction, in, other, on_device, &error));
    OK(astra_reduce_into(reduction, in, other, whole_on_device, &error));

    const double tolerance = 1e-14 * (double)count; /* float sums would be 1e-7 off or more */
    ck_assert_double_eq_tol(whole, expected(reduction, a, b, count), tolerance);
    ck_assert_float_eq(values_of(whole_on_device)[0], (float)whole);
    const float *rounded = values_of(on_device);
    for (int64_t s = 0; s < shape.slices; ++s) {
        ck_assert_double_eq_tol(
            slices[s], expected(reduction, a + s * per_slice, b + s * per_slice, per_slice),
            tolerance);
        ck_assert_float_eq(rounded[s], (float)slices[s]);
    }
}

START_TEST(each_reduction_is_right_in_double) {
    check_reduction((astra_reduction)_i, (astra_shape){1, 1, 1}, 2);
    check_reduction((astra_reduction)_i, (astra_shape){3, 131, 545}, 2);
    check_reduction((astra_reduction)_i, (astra_shape){7, 3001, 3}, -2);
}
END_TEST

START_TEST(bits_depend_on_nothing_but_the_slice) {
    const astra_shape shape = {3, 211, 333}, one = {1, 211, 333};
    float *values = noise(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); ++i)
        values[i] = ldexpf(values[i], (int)(30 * random_signed())); /* so that the order matters */
    double in_stack[3], alone = NAN;
    OK(astra_reduce_slices(ASTRA_REDUCE_SUM, array_of(ASTRA_VOLUME, shape, values), NULL, in_stack,
                           &error));
    OK(astra_reduce(ASTRA_REDUCE_SUM, guarded(ASTRA_VOLUME, one, values + count_in(one)).array,
                    NULL, &alone, &error));
    ck_assert_double_eq(alone, in_stack[1]);

    astra_context *threaded = NULL;
    astra_array *array = NULL;
    double again[3];
    OK(astra_context_create(&(astra_context_options){.device = target->device, .threads = 5},
                            &threaded, &error));
    OK(astra_array_create(threaded, ASTRA_VOLUME, shape, &array, &error));
    OK(astra_array_upload(array, values, &error));
    OK(astra_reduce_slices(ASTRA_REDUCE_SUM, array, NULL, again, &error));
    astra_array_destroy(array);
    astra_context_destroy(threaded);
    ck_assert(same_bits(again, in_stack, sizeof again));
}
END_TEST

START_TEST(a_nan_shows_in_its_own_slice) {
    float *values = noise(2000);
    values[1234] = NAN;
    const astra_array *a = array_of(ASTRA_VOLUME, (astra_shape){2, 10, 100}, values);
    double results[2];
    OK(astra_reduce_slices((astra_reduction)_i, a, _i == ASTRA_REDUCE_DOT ? a : NULL, results,
                           &error));
    ck_assert_double_finite(results[0]);
    ck_assert_double_nan(results[1]);
}
END_TEST

START_TEST(dot_repeats_a_smaller_operand) {
    const astra_array *a = array_of(ASTRA_VOLUME, (astra_shape){2, 3, 21}, filled(126, 1));
    const astra_array *b = array_of(ASTRA_VOLUME, (astra_shape){2, 1, 1}, (float[]){2, 5});
    double result = 0;
    OK(astra_reduce(ASTRA_REDUCE_DOT, a, b, &result, &error));
    ck_assert_double_eq(result, 63 * 7);
    REFUSED(astra_reduce(ASTRA_REDUCE_DOT, a, NULL, &result, &error), "needs b");
    REFUSED(astra_reduce_into(ASTRA_REDUCE_SUM, a, NULL,
                              array_of(ASTRA_VOLUME, (astra_shape){3, 1, 1}, NULL), &error),
            "{2, 1, 1}");
}
END_TEST

void add_reduce_tests(Suite *suite) {
    TCase *tests = add_case(suite, "reduce");
    tcase_add_loop_test(tests, each_reduction_is_right_in_double, 0, REDUCTION_COUNT);
    tcase_add_test(tests, bits_depend_on_nothing_but_the_slice);
    tcase_add_loop_test(tests, a_nan_shows_in_its_own_slice, 0, REDUCTION_COUNT);
    tcase_add_test(tests, dot_repeats_a_smaller_operand);
}
