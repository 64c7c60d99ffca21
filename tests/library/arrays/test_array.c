#include "support.h"

static const astra_shape SHAPES[] = {{1, 1, 1}, {1, 17, 545}, {3, 5, 2}, {13, 7, 64}, {5, 1, 1}};

START_TEST(starts_at_zero_and_keeps_values) {
    const astra_shape shape = SHAPES[_i];
    const int64_t count = count_in(shape);
    astra_array *array = array_of(ASTRA_VOLUME, shape, NULL);
    ck_assert(same_bits(values_of(array), filled(count, 0), 4 * count));
    const float *values = noise(count);
    OK(astra_array_upload(array, values, &error));
    ck_assert(same_bits(values_of(array), values, 4 * count));
}
END_TEST

START_TEST(copies_between_pitches) {
    const astra_shape shape = SHAPES[_i];
    const float *values = noise(count_in(shape));
    const guarded_array to = guarded(ASTRA_SINOGRAM, shape, NULL);
    OK(astra_array_copy(to.array, array_of(ASTRA_SINOGRAM, shape, values), &error));
    ck_assert(same_bits(values_of(to.array), values, 4 * count_in(shape)));
    assert_guards_intact(to);
}
END_TEST

START_TEST(lines_are_pitched) {
    const astra_memory memory =
        astra_array_memory(array_of(ASTRA_VOLUME, (astra_shape){2, 3, 33}, NULL));
    ck_assert_int_eq(memory.line_pitch, 256);
    ck_assert_int_eq(memory.slice_pitch, 768);
}
END_TEST

START_TEST(slices_share_their_array) {
    astra_array *whole = array_of(ASTRA_VOLUME, (astra_shape){4, 1, 2}, NULL), *part = NULL;
    OK(astra_array_wrap_slices(whole, 1, 2, &part, &error));
    OK(astra_array_upload(part, (float[]){1, 2, 3, 4}, &error));
    astra_array *shifted = NULL;
    OK(astra_array_wrap_slices(whole, 2, 2, &shifted, &error));
    REFUSED(astra_array_copy(shifted, part, &error), "overlap");
    REFUSED(astra_process_vol(ASTRA_OP_ADD, shifted, part, NULL, 0, &error), "overlaps");
    astra_array_destroy(shifted);
    astra_array_destroy(part);
    ck_assert(same_bits(values_of(whole), (float[]){0, 0, 1, 2, 3, 4, 0, 0}, 32));
    REFUSED(astra_array_wrap_slices(whole, 3, 2, &part, &error), "of an array of 4");
}
END_TEST

START_TEST(bad_shapes_and_memory_are_refused) {
    astra_array *array = NULL;
    const astra_shape shape = {2, 3, 8};
    float *data = astra_array_memory(array_of(ASTRA_VOLUME, shape, NULL)).data;
    REFUSED(astra_array_create(context, ASTRA_SINOGRAM, (astra_shape){2, 0, 8}, &array, &error),
            "rows, views, columns");
    REFUSED(astra_array_wrap(context, ASTRA_VOLUME, shape, (astra_memory){data, 8}, &array, &error),
            "line pitch is 8");
    REFUSED(astra_array_wrap(context, ASTRA_VOLUME, shape, (astra_memory){data, 32, 64}, &array,
                             &error),
            "slice pitch is 64");
    REFUSED(astra_array_wrap(context, ASTRA_VOLUME, shape, (astra_memory){0}, &array, &error),
            "NULL");
    if (target->device == ASTRA_DEVICE_CUDA)
        REFUSED(astra_array_wrap(context, ASTRA_VOLUME, shape, (astra_memory){noise(48)}, &array,
                                 &error),
                "is not on cuda:0");
    ck_assert_ptr_null(array);
}
END_TEST

START_TEST(an_impossible_size_leaves_the_context_working) {
    astra_array *array = NULL;
    const int64_t side = _i ? 1 << 24 : 1 << 15; /* the first overflows 64 bits */
    FAILS(
        ASTRA_OUT_OF_MEMORY,
        astra_array_create(context, ASTRA_VOLUME, (astra_shape){side, side, side}, &array, &error),
        "GiB");
    array = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 1}, NULL);
    OK(astra_process_vol(ASTRA_OP_ADD_SCALAR, array, NULL, NULL, 2, &error));
    ck_assert_float_eq(values_of(array)[0], 2);
}
END_TEST

void add_array_tests(Suite *suite) {
    TCase *tests = add_case(suite, "array");
    tcase_add_loop_test(tests, starts_at_zero_and_keeps_values, 0, COUNT_OF(SHAPES));
    tcase_add_loop_test(tests, copies_between_pitches, 0, COUNT_OF(SHAPES));
    tcase_add_test(tests, lines_are_pitched);
    tcase_add_test(tests, slices_share_their_array);
    tcase_add_test(tests, bad_shapes_and_memory_are_refused);
    tcase_add_loop_test(tests, an_impossible_size_leaves_the_context_working, 0, 2);
}
