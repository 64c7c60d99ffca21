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

enum { ROWS = 960, COLUMNS = 1800, FAR = 100000 };

/* A cone whose views are quarter turns apart; if `tilted`, by a hair, which takes other kernels. */
static astra_orbit far_cone(int64_t views, bool tilted) {
    return (astra_orbit){views,
                         even_angles(views, 90.0 * (double)views),
                         ROWS,
                         COLUMNS,
                         1.1,
                         (COLUMNS - 1) / 2.0,
                         ASTRA_BEAM_CONE,
                         FAR,
                         .detector_tilt = tilted ? 1e-8 : 0};
}

static const astra_grid GRID = {SIDE, SIDE, 1, 1, 0, 0, SLICES, 1, 0};

static bool count_reports(void *count, double fraction) {
    *(int *)count += fraction > 0 && fraction < 1;
    return true;
}

/* The volume is z + 1 in every slice z, which Joseph's method follows exactly, so a ray is its
 * length times the value at its middle. There is enough work to be launched in parts. */
START_TEST(a_cone_reaches_every_voxel) {
    enum { VIEWS = 120 };
    const scene s = scene_of(far_cone(VIEWS, _i));
    astra_operator *op = scene_operator(s, GRID, 1);
    if (!op)
        return;
    astra_array *volume = numbered_volume(),
                *sinogram = array_of(ASTRA_SINOGRAM, scene_shape(s), NULL);
    int reports[2] = {0};
    OK(astra_operator_forward(op, volume, sinogram, NULL,
                              &(astra_progress){count_reports, &reports[0]}, &error));
    const float *rays = values_of(sinogram);
    int64_t wrong = 0;
    for (int64_t row = 0; row < ROWS; ++row)
        for (int64_t c = 0; c < COLUMNS; ++c) {
            const double u = 1.1 * ((double)c - (COLUMNS - 1) / 2.0),
                         v = 1.1 * ((double)row - (ROWS - 1) / 2.0);
            const double truth = SIDE * hypot(FAR, hypot(u, v)) / FAR * (v + (SLICES + 1) / 2.0),
                         bound = truth * scene_tolerance(s);
            for (int64_t view = 0; view < VIEWS; ++view)
                wrong += !(fabs(rays[(row * VIEWS + view) * COLUMNS + c] - truth) < bound);
        }
    ck_assert_int_eq(wrong, 0);

    /* <A x, A x> = <x, A' A x>, and the top slices hold the most of it. */
    OK(astra_operator_adjoint(op, sinogram, volume, NULL,
                              &(astra_progress){count_reports, &reports[1]}, &error));
    double sums[SLICES], product = 0;
    OK(astra_reduce_slices(ASTRA_REDUCE_SUM, volume, NULL, sums, &error));
    for (int k = 0; k < SLICES; ++k)
        product += (k + 1) * sums[k];
    ck_assert_double_eq_tol(product / dot(rays, rays, count_of(scene_shape(s))), 1,
                            target->adjoint_gap);
    ck_assert(reports[0] > 0 && reports[1] > 0);
}
END_TEST

/* Every row sees the same cylinder, so every slice that they reach holds it. */
START_TEST(fdk_reaches_every_voxel) {
    const scene s = scene_of(far_cone(4, _i));
    const astra_grid column = {2, 2, 1, 1, 0, 0, 1, 1, 0};
    float *rays = filled(count_of(scene_shape(s)), 0);
    for (int64_t i = 0; i < count_of(scene_shape(s)); ++i)
        rays[i] =
            (float)(2 *
                    sqrt(fmax(0, 500 * 500 -
                                     pow(1.1 * ((double)(i % COLUMNS) - (COLUMNS - 1) / 2.0), 2))));
    if (!scene_reconstruct(s, column, ASTRA_ALGORITHM_FBP, 0, rays))
        return;
    astra_fbp *fbp = NULL;
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(GRID), NULL), *top = NULL;
    OK(astra_fbp_create(context, s.geometry, &GRID, ASTRA_FILTER_RAMP,
                        &(astra_operator_options){.kernel = target->kernel}, &fbp, &error));
    OK(astra_fbp_run(fbp, array_of(ASTRA_SINOGRAM, scene_shape(s), rays), volume, NULL, NULL,
                     &error));
    astra_fbp_destroy(fbp);
    OK(astra_array_slices(volume, 1060, 1, &top, &error));
    ck_assert_double_eq_tol(measure_shell(values_of(top),
                                          (astra_grid){SIDE, SIDE, 1, 1, 0, 0, 1, 1, 0},
                                          (ball){0, 0, 0, 400}, 0, 1)
                                .mean,
                            1, 0.01);
    astra_array_destroy(top);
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
    tcase_add_loop_test(tests, fdk_reaches_every_voxel, 0, 2);
}
