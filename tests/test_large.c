/* Arrays of more than 2^32 elements. They need a card with 48 GiB free, and are opted into with
 * ASTRA_C_LARGE_TESTS=1. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

enum { SLICES = 1030, SIDE = 2048 };

/* Slice k holds k + 1. */
static astra_array *numbered_volume(void) {
    float *numbers = filled(SLICES, 0);
    for (int k = 0; k < SLICES; ++k)
        numbers[k] = (float)(k + 1);
    astra_array *volume = array_of(ASTRA_VOLUME, (astra_shape){SLICES, SIDE, SIDE}, NULL);
    OK(astra_process_vol(ASTRA_OP_ADD, volume,
                         array_of(ASTRA_VOLUME, (astra_shape){SLICES, 1, 1}, numbers), NULL, 0,
                         &error));
    return volume;
}

static void assert_slices_are(const astra_array *array, double factor) {
    double low[SLICES], high[SLICES];
    OK(astra_reduce_slices(ASTRA_REDUCE_MIN, array, NULL, low, &error));
    OK(astra_reduce_slices(ASTRA_REDUCE_MAX, array, NULL, high, &error));
    for (int k = 0; k < SLICES; ++k)
        ck_assert_msg(low[k] == factor * (k + 1) && high[k] == low[k], "slice %d is %g to %g", k,
                      low[k], high[k]);
}

START_TEST(arithmetic_reaches_every_element) {
    const astra_array *volume = numbered_volume();
    double sum = 0;
    OK(astra_reduce(ASTRA_REDUCE_SUM, volume, NULL, &sum, &error));
    ck_assert_double_eq(sum, (double)SIDE * SIDE * SLICES * (SLICES + 1) / 2);
    assert_slices_are(volume, 1);
}
END_TEST

START_TEST(every_ray_has_its_path_length) {
    astra_array *volume = numbered_volume(),
                *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){SLICES, 2, SIDE}, NULL);
    astra_operator *op =
        operator_of((astra_orbit){2, even_angles(2, 180), SLICES, SIDE, 1, 1023.5}, NULL);
    OK(astra_operator_forward(op, volume, sinogram, NULL, NULL, &error));
    assert_slices_are(sinogram, SIDE);
    OK(astra_operator_adjoint(op, sinogram, volume, NULL, NULL, &error));
    assert_slices_are(volume, 2 * SIDE);
}
END_TEST

void add_large_tests(Suite *suite) {
    if (target->device != ASTRA_DEVICE_CUDA)
        return;
    if (!getenv("ASTRA_C_LARGE_TESTS")) {
        printf("Skipped the tests of over 2^32 elements: set ASTRA_C_LARGE_TESTS=1\n");
        return;
    }
    TCase *tests = add_case(suite, "large");
    tcase_add_test(tests, target->kernel == ASTRA_KERNEL_AUTO ? arithmetic_reaches_every_element
                                                              : every_ray_has_its_path_length);
}
