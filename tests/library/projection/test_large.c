/* Arrays of more than 2^32 elements. They need a GPU with 72 GiB free, and are opted into with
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

/* Each slice is 1 above the last, so the gradient is 2 x 16, and half that at both ends. */
START_TEST(sobel_reaches_every_voxel) {
    astra_array *edges = array_of(ASTRA_VOLUME, (astra_shape){SLICES, SIDE, SIDE}, NULL);
    OK(astra_sobel(numbered_volume(), edges, false, NULL, &error));
    double low[SLICES], high[SLICES];
    OK(astra_reduce_slices(ASTRA_REDUCE_MIN, edges, NULL, low, &error));
    OK(astra_reduce_slices(ASTRA_REDUCE_MAX, edges, NULL, high, &error));
    for (int k = 0; k < SLICES; ++k)
        ck_assert(low[k] == (k % (SLICES - 1) ? 32 : 16) && high[k] == low[k]);
}
END_TEST

/* Slabs of 100 slices, 10 apart. The last lies past 2^31 voxels. */
START_TEST(labels_reach_past_2_to_the_31_voxels) {
    enum { SLABS = 6, PERIOD = 110, GAP = 10 };
    const astra_shape shape = {(int64_t)SLABS * PERIOD, SIDE, SIDE};
    float *profile = filled(shape.slices, 0);
    for (int k = 0; k < shape.slices; ++k)
        profile[k] = (float)(k % PERIOD >= GAP);
    astra_array *volume = array_of(ASTRA_VOLUME, shape, NULL);
    OK(astra_process_vol(ASTRA_OP_ADD, volume,
                         array_of(ASTRA_VOLUME, (astra_shape){shape.slices, 1, 1}, profile), NULL,
                         0, &error));
    astra_labels *labels = labels_of(shape, NULL);
    astra_object_options options = astra_object_defaults();
    options.split = true;
    options.min_size = 2;
    astra_object_report report;
    OK(astra_find_objects(volume, NULL, NULL, NULL, &options, labels, &report, NULL, &error));
    ck_assert_int_eq(report.count, SLABS);
    astra_object slabs[SLABS];
    OK(astra_measure_objects(labels, volume, SLABS, slabs, NULL, &error));
    for (int k = 0; k < SLABS; ++k)
        ck_assert(slabs[k].voxels == (int64_t)(PERIOD - GAP) * SIDE * SIDE && slabs[k].mean == 1 &&
                  slabs[k].centroid[0] == k * PERIOD + (GAP + PERIOD - 1) / 2.0);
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
    ck_assert_double_eq_tol(product / dot(rays, rays, count_in(scene_shape(s))), 1,
                            target->adjoint_gap);
    ck_assert(reports[0] > 0 && reports[1] > 0);
}
END_TEST

/* Every row sees the same cylinder, so every slice that they reach holds it. */
START_TEST(fdk_reaches_every_voxel) {
    const scene s = scene_of(far_cone(4, _i));
    const astra_grid column = {2, 2, 1, 1, 0, 0, 1, 1, 0};
    float *rays = filled(count_in(scene_shape(s)), 0);
    for (int64_t i = 0; i < count_in(scene_shape(s)); ++i)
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
    OK(astra_array_wrap_slices(volume, 1060, 1, &top, &error));
    ck_assert_double_eq_tol(measure_shell(values_of(top),
                                          (astra_grid){SIDE, SIDE, 1, 1, 0, 0, 1, 1, 0},
                                          (ball){0, 0, 0, 400}, 0, 1)
                                .mean,
                            1, 0.01);
    astra_array_destroy(top);
}
END_TEST

/* 470 views of 3054 x 3054 are over 2^32 values. */
START_TEST(all_views_go_back_as_their_two_halves_do) {
    enum { VIEWS = 470, PANEL = 3054 };
    const double *angles = even_angles(VIEWS, 360);
    const astra_grid tall = {40, 40, 1, 1, 600, 0, PANEL, 1, 0};
    astra_array *ones = array_of(ASTRA_SINOGRAM, (astra_shape){PANEL, VIEWS, PANEL}, NULL),
                *sums[] = {array_of(ASTRA_VOLUME, grid_shape(tall), NULL),
                           array_of(ASTRA_VOLUME, grid_shape(tall), NULL)};
    OK(astra_process_sino(ASTRA_OP_SET_SCALAR, ones, NULL, NULL, 1, &error));
    for (int run = 0; run < 3; ++run) {
        const int64_t views = run ? VIEWS / 2 : VIEWS;
        const scene s = scene_of((astra_orbit){views, angles + (run == 2 ? views : 0), PANEL, PANEL,
                                               1, (PANEL - 1) / 2.0, ASTRA_BEAM_CONE, FAR});
        astra_operator *op = scene_operator(s, tall, 1);
        if (!op)
            return;
        astra_array *some = NULL;
        OK(astra_array_wrap(context, ASTRA_SINOGRAM, scene_shape(s), astra_array_memory(ones),
                            &some, &error));
        astra_store add = astra_store_defaults();
        add.addend = sums[run > 0];
        OK(astra_operator_adjoint(op, some, sums[run > 0], &add, NULL, &error));
        astra_array_destroy(some);
    }
    const int64_t voxels = count_in(grid_shape(tall));
    const float *whole = values_of(sums[0]);
    ck_assert_double_lt(relative_error(whole, widened(values_of(sums[1]), voxels), voxels), 1e-5);
    ck_assert_double_eq_tol(whole[voxels - INT64_C(20) * 40 * 40] / VIEWS, 1, 0.02);
}
END_TEST

static bool refuse(void *user, double fraction) {
    return false;
}

/* Every third is cancelled, and every fifth fails. Every seventh is tiled. Each runs all the
 * solvers, since a kernel's code takes memory from its first launch on. */
static void run_cycle(const astra_geometry *geometry, int cycle) {
    const astra_context_options gpu = {ASTRA_DEVICE_CUDA, .threads = 1},
                                host = {ASTRA_DEVICE_CPU, .threads = 1};
    const astra_shape cube_shape = {32, 32, 32}, too_large = {1 << 14, 1 << 14, 1 << 14};
    astra_context *own = NULL;
    astra_operator *op = NULL;
    astra_array *volume = NULL, *rays = NULL, *none = NULL;
    astra_solver *solver = NULL;
    OK(astra_context_create(cycle % 7 ? &gpu : &host, &own, &error));
    OK(cycle % 7 ? astra_operator_create(own, geometry, NULL, NULL, &op, &error)
                 : astra_operator_create_tiled(own, geometry, NULL, NULL,
                                               &(astra_tiling){&gpu, 1, 4 << 20}, &op, &error));
    OK(astra_array_create(own, ASTRA_VOLUME, cube_shape, &volume, &error));
    OK(astra_array_create(own, ASTRA_SINOGRAM, cube_shape, &rays, &error));
    for (int id = ASTRA_ALGORITHM_SIRT; id <= ASTRA_ALGORITHM_LBFGS; ++id) {
        astra_solver_options options = astra_solver_defaults((astra_algorithm)id);
        options.subsets = id >= ASTRA_ALGORITHM_SART && id <= ASTRA_ALGORITHM_TV ? 2 : 0;
        OK(astra_solver_create(op, rays, volume, &options, &solver, &error));
        if (cycle % 5 == 0)
            FAILS(ASTRA_OUT_OF_MEMORY,
                  astra_array_create(own, ASTRA_VOLUME, too_large, &none, &error),
                  "cannot allocate");
        ck_assert_int_eq(
            astra_solver_run(solver, 1, cycle % 3 ? NULL : &(astra_progress){refuse}, &error),
            cycle % 3 ? ASTRA_OK : ASTRA_CANCELLED);
        astra_solver_destroy(solver);
    }
    astra_array_destroy(rays);
    astra_array_destroy(volume);
    astra_operator_destroy(op);
    astra_context_destroy(own);
}

/* It is here because, like the rest, it needs the GPU to itself. */
START_TEST(a_thousand_cycles_give_all_their_memory_back) {
    const astra_geometry *geometry =
        geometry_of((astra_orbit){32, even_angles(32, 360), 32, 32, 1, 15.5, ASTRA_BEAM_CONE, 100});
    int64_t free_bytes[2] = {0};
    for (int cycle = 0; cycle < 1000; ++cycle) {
        run_cycle(geometry, cycle);
        OK(astra_context_free_memory(context, &free_bytes[cycle > 1], &error));
    }
    ck_assert_int_eq(free_bytes[0], free_bytes[1]);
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
        tcase_add_test(tests, sobel_reaches_every_voxel);
        tcase_add_test(tests, labels_reach_past_2_to_the_31_voxels);
        tcase_add_test(tests, a_thousand_cycles_give_all_their_memory_back);
        return;
    }
    if (target->kernel != ASTRA_KERNEL_FP16)
        tcase_add_test(tests, every_ray_has_its_path_length);
    tcase_add_loop_test(tests, a_cone_reaches_every_voxel, 0, 2);
    tcase_add_test(tests, all_views_go_back_as_their_two_halves_do);
    tcase_add_loop_test(tests, fdk_reaches_every_voxel, 0, 2);
}
