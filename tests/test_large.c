/* Arrays of more than 2^32 elements. They need a card with 72 GiB free, and are opted into with
 * ASTRA_C_LARGE_TESTS=1. */
#include "scene.h"

#include <stdio.h>
#include <stdlib.h>

enum { SLICES = 1080, SIDE = 2048 };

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

/* Loop 0 is upright, and loop 1 a hair off it. The volume is z + 1 in every slice z, which Joseph's
 * method follows exactly, so a ray is its length times the value at its middle. */
START_TEST(a_cone_reaches_every_voxel) {
    enum { ROWS = 960, COLUMNS = 1800, FAR = 100000 };
    astra_orbit o = {
        2, even_angles(2, 180), ROWS, COLUMNS, 1.1, (COLUMNS - 1) / 2.0, ASTRA_BEAM_CONE, FAR};
    o.detector_tilt = _i * 1e-8;
    const astra_grid grid = {SIDE, SIDE, 1, 1, 0, 0, SLICES, 1, 0};
    const scene s = scene_of(o);
    astra_operator *op = scene_operator(s, grid, 1);
    if (!op)
        return;
    astra_array *volume = numbered_volume(),
                *sinogram = array_of(ASTRA_SINOGRAM, scene_shape(s), NULL);
    OK(astra_operator_forward(op, volume, sinogram, NULL, NULL, &error));
    const float *rays = values_of(sinogram);
    double worst = 0, energy = 0;
    for (int64_t i = 0; i < count_of(scene_shape(s)); ++i) {
        const int64_t row = i / COLUMNS / 2;
        const double u = 1.1 * ((double)(i % COLUMNS) - o.center),
                     v = 1.1 * ((double)row - (ROWS - 1) / 2.0);
        const double truth = SIDE * hypot(FAR, hypot(u, v)) / FAR * (v + (SLICES + 1) / 2.0);
        worst = fabs(rays[i] / truth - 1) <= worst ? worst : fabs(rays[i] / truth - 1);
        energy += (double)rays[i] * rays[i];
    }
    ck_assert_double_lt(worst, scene_tolerance(s));

    /* <A x, A x> = <x, A' A x>, and the top slices hold the most of it. */
    OK(astra_operator_adjoint(op, sinogram, volume, NULL, NULL, &error));
    double sums[SLICES], product = 0;
    OK(astra_reduce_slices(ASTRA_REDUCE_SUM, volume, NULL, sums, &error));
    for (int k = 0; k < SLICES; ++k)
        product += (k + 1) * sums[k];
    ck_assert_double_eq_tol(product / energy, 1, target->adjoint_gap);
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
    if (target->kernel == ASTRA_KERNEL_AUTO) {
        tcase_add_test(tests, arithmetic_reaches_every_element);
        return;
    }
    if (target->kernel != ASTRA_KERNEL_FP16)
        tcase_add_test(tests, every_ray_has_its_path_length);
    tcase_add_loop_test(tests, a_cone_reaches_every_voxel, 0, 2);
}
