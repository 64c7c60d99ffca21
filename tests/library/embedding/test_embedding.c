/* What a program that links the library relies on: refusals, choices, and prompt cancels. */
#include "support.h"

#include <stdlib.h>

static astra_orbit plain_beam(int64_t rows, int64_t columns) {
    return (astra_orbit){12, even_angles(12, 180), rows, columns, 1, 7.5};
}

START_TEST(impossible_geometries_are_refused) {
    astra_geometry *geometry = NULL;
    astra_operator *op = NULL;
    astra_orbit beam = plain_beam(1, 16);
    const astra_geometry *good = geometry_of(beam);
    REFUSED(astra_operator_create(context, good, &(astra_grid){4, 0, 1, 1}, NULL, &op, &error),
            "ny is 0");
    REFUSED(astra_operator_create(context, good, &(astra_grid){4, 4, 1, NAN}, NULL, &op, &error),
            "size in y is nan");
    REFUSED(astra_operator_create(context, good, &(astra_grid){4, 4, 1e4, 1e4}, NULL, &op, &error),
            "one unit");
    REFUSED(
        astra_operator_create(context, good, &(astra_grid){4, 4, 1, 1, 1e30}, NULL, &op, &error),
        "1e+30");
    beam.pixel_size = 0;
    REFUSED(astra_geometry_create_orbit(&beam, &geometry, &error), "pixel size is 0");
    beam = (astra_orbit){2, (double[]){0, NAN}, 1, 16, 1, 7.5};
    REFUSED(astra_geometry_create_orbit(&beam, &geometry, &error), "view 1 is nan");
    ck_assert(!geometry && !op);
}
END_TEST

START_TEST(impossible_orbits_are_refused) {
    astra_geometry *geometry = NULL;
    static const struct {
        astra_orbit orbit; /* from the beam on */
        const char *words;
    } ORBITS[] = {
        {{.source_distance = 50}, "parallel beam has no source distance (50)"},
        {{.beam = ASTRA_BEAM_CONE}, "source distance is 0"},
        {{.beam = ASTRA_BEAM_CONE, 50, -3}, "detector distance is -3"},
        {{.beam = ASTRA_BEAM_CONE, 50, 50, NAN}, "axis offset is nan"},
        {{.beam = ASTRA_BEAM_CONE, 50, 50, .detector_tilt = INFINITY}, "tilt inf"},
        {{.beam = ASTRA_BEAM_FAN, 50, 50, .row_shift = 2}, "no row shift (2)"},
        {{.lamino_angle = M_PI_2}, "angle is 90 degrees"},
    };
    for (int i = 0; i < COUNT_OF(ORBITS); ++i) {
        astra_orbit o = plain_beam(4, 16);
        memcpy(&o.beam, &ORBITS[i].orbit.beam, sizeof o - offsetof(astra_orbit, beam));
        REFUSED(astra_geometry_create_orbit(&o, &geometry, &error), ORBITS[i].words);
    }
    astra_operator *op = NULL;
    const astra_geometry *near =
        geometry_of((astra_orbit){12, even_angles(12, 360), 4, 16, 2, 7.5, ASTRA_BEAM_FAN, 10, 10});
    REFUSED(astra_operator_create(context, near, NULL, NULL, &op, &error),
            "view 1: the source at (5, -8.66025, 0) is inside the volume, which is 16 x 16 x 4");
    REFUSED(
        astra_operator_create(context, near, &(astra_grid){4, 4, 1, 1, 30, -30}, NULL, &op, &error),
        "has behind it");
    REFUSED(astra_operator_create(context, near, &(astra_grid){4, 4, 1, 1, 0, 0, 3, 1}, NULL, &op,
                                  &error),
            "one for each of its 4 rows");
    REFUSED(astra_operator_create(context, near, NULL,
                                  &(astra_operator_options){.supersampling = -1}, &op, &error),
            "supersampling is -1");
    ck_assert(!geometry && !op);
}
END_TEST

START_TEST(impossible_vectors_are_refused) {
    static const struct {
        int index;
        double value;
        const char *words;
    } FAULTS[] = {
        {6, 0, "view 1: the column step is (0, 0, 0)"},
        {11, 0, "view 1: the row step is (0, 0, 0)"},
        {3, NAN, "view 1: the detector's middle is (nan, 40, 0)"},
        {1, 40, "view 1: the source (0, 40, 0) lies in the plane of the detector"},
        {8, 1e9, "are parallel"},
    };
    astra_geometry *geometry = NULL;
    for (int i = 0; i < COUNT_OF(FAULTS); ++i) {
        double values[2][12] = {{0, -90, -9, 0, 40, 0, 1, 0, 0, 0, 0, 1},
                                {0, -90, 0, 0, 40, 0, 1, 0, 0, 0, 0, 1}};
        astra_vectors vectors = {2, values[0], 4, 16, ASTRA_BEAM_CONE, 12};
        astra_weighting weighting;
        REFUSED(astra_fbp_weighting(geometry_of_vectors(vectors), &weighting, &error),
                "source's z goes unevenly from -9 to 0; use sirt or cgls");
        values[1][FAULTS[i].index] = FAULTS[i].value;
        REFUSED(astra_geometry_create_vectors(&vectors, &geometry, &error), FAULTS[i].words);
        vectors.per_view = 6;
        REFUSED(astra_geometry_create_vectors(&vectors, &geometry, &error), "a cone 12");
    }
    ck_assert_ptr_null(geometry);
}
END_TEST

static bool stop_at_once(void *user, double fraction) {
    return false;
}

START_TEST(coupled_slices_come_whole_and_can_be_cancelled) {
    const astra_orbit cone = {12,  even_angles(12, 360), 5,  16, 2,
                              7.5, ASTRA_BEAM_CONE,      50, 50, .detector_tilt = 0.1 * _i};
    astra_operator *op = operator_of(cone, &(astra_grid){9, 8, 1, 1, 0, 0, 7, 1});
    astra_array *volume = array_of(ASTRA_VOLUME, (astra_shape){7, 8, 9}, NULL),
                *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){5, 12, 16}, NULL);
    REFUSED(astra_operator_forward(op, array_of(ASTRA_VOLUME, (astra_shape){5, 8, 9}, NULL),
                                   sinogram, NULL, NULL, &error),
            "5 x 8 x 9 (z, y, x), but the geometry gives 7 x 8 x 9");
    REFUSED(astra_operator_adjoint(op, array_of(ASTRA_SINOGRAM, (astra_shape){12, 5, 16}, NULL),
                                   volume, NULL, NULL, &error),
            "(rows, views, columns)");
    FAILS(
        ASTRA_CANCELLED,
        astra_operator_adjoint(op, sinogram, volume, NULL, &(astra_progress){stop_at_once}, &error),
        "cancelled");
    if (target->device == ASTRA_DEVICE_CUDA)
        ck_assert_int_eq(astra_operator_kernel(op), _i ? ASTRA_KERNEL_TEXTURE : ASTRA_KERNEL_FP16);
}
END_TEST

START_TEST(arrays_that_do_not_fit_are_refused) {
    astra_operator *op = operator_of(plain_beam(3, 16), NULL);
    astra_array *volume = array_of(ASTRA_VOLUME, (astra_shape){3, 16, 16}, NULL);
    astra_array *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){3, 12, 16}, NULL);
    astra_array *by_view = array_of(ASTRA_SINOGRAM, (astra_shape){12, 3, 16}, NULL);
    astra_array *fewer = array_of(ASTRA_SINOGRAM, (astra_shape){2, 12, 16}, NULL), *alias = NULL;
    REFUSED(astra_operator_forward(op, volume, by_view, NULL, NULL, &error),
            "12 x 3 x 16 (rows, views, columns)");
    REFUSED(astra_operator_forward(op, volume, fewer, NULL, NULL, &error),
            "3 slices and the sinogram 2");
    REFUSED(astra_operator_adjoint(op, volume, sinogram, NULL, NULL, &error),
            "where the volume belongs");
    OK(astra_array_wrap(context, ASTRA_SINOGRAM, (astra_shape){3, 12, 16},
                        astra_array_memory(volume), &alias, &error));
    REFUSED(astra_operator_forward(op, volume, alias, NULL, NULL, &error), "share memory");
    astra_array_destroy(alias);

    astra_solver *solver = NULL;
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_SIRT);
    options.relaxation = 2;
    REFUSED(astra_solver_create(op, sinogram, volume, &options, &solver, &error),
            "relaxation is 2");
    options = astra_solver_defaults(ASTRA_ALGORITHM_SIRT);
    options.sinogram_mask = fewer;
    REFUSED(astra_solver_create(op, sinogram, volume, &options, &solver, &error),
            "sinogram mask is 2 x 12 x 16");
    const struct {
        astra_solver_options options;
        const char *words;
    } WRONG[] = {{{ASTRA_ALGORITHM_FBP}, "not an iterative"},
                 {{ASTRA_ALGORITHM_SIRT}, "both bounds are 0"},
                 {{ASTRA_ALGORITHM_CGLS, .max = 1}, "CGLS takes no bounds"},
                 {{ASTRA_ALGORITHM_SIRT, .regularization = 1}, "SIRT takes no regularization"},
                 {{ASTRA_ALGORITHM_SART, .subsets = 13}, "13 subsets of 12 views"},
                 {{ASTRA_ALGORITHM_MLEM, .min = -2, .max = -1}, "MLEM's voxels are above 0"},
                 {{ASTRA_ALGORITHM_TV, .regularization = NAN}, "regularization is nan"},
                 {{ASTRA_ALGORITHM_LBFGS, .tolerance = 1}, "tolerance is 1"}};
    for (int i = 0; i < COUNT_OF(WRONG); ++i)
        REFUSED(astra_solver_create(op, sinogram, volume, &WRONG[i].options, &solver, &error),
                WRONG[i].words);
}
END_TEST

static astra_kernel kernel_for(astra_orbit beam, astra_operator_options options) {
    astra_operator *op = NULL;
    OK(astra_operator_create(context, geometry_of(beam), &(astra_grid){4, 4, 1, 1}, &options, &op,
                             &error));
    const astra_kernel kernel = astra_operator_kernel(op);
    astra_operator_destroy(op);
    return kernel;
}

START_TEST(kernels_are_chosen_from_the_whole_job) {
    const astra_operator_options any = {0};
    const astra_kernel for_stacks = kernel_for(plain_beam(100, 16), any);
    ck_assert_int_eq(kernel_for(plain_beam(1, 16), (astra_operator_options){.total_slices = 100}),
                     for_stacks);
    const bool on_gpu = target->device == ASTRA_DEVICE_CUDA;
    astra_operator *op = NULL;
    astra_operator_options forced = {.kernel =
                                         on_gpu ? ASTRA_KERNEL_PORTABLE : ASTRA_KERNEL_TENSOR};
    FAILS(
        ASTRA_UNSUPPORTED,
        astra_operator_create(context, geometry_of(plain_beam(1, 16)), NULL, &forced, &op, &error),
        "kernel");
    if (!on_gpu)
        return;
    forced.kernel = ASTRA_KERNEL_TENSOR;
    const bool has_tensor = astra_operator_create(context, geometry_of(plain_beam(1, 16)), NULL,
                                                  &forced, &op, NULL) == ASTRA_OK;
    astra_operator_destroy(op);
    ck_assert_int_eq(for_stacks, has_tensor ? ASTRA_KERNEL_TENSOR : ASTRA_KERNEL_TEXTURE);
    ck_assert_int_eq(kernel_for(plain_beam(1, 16), any),
                     has_tensor ? ASTRA_KERNEL_FP32 : ASTRA_KERNEL_TEXTURE);
    ck_assert_int_eq(kernel_for(plain_beam(1, 70000), any), ASTRA_KERNEL_FP32);
    ck_assert_int_eq(
        kernel_for(plain_beam(100, 16), (astra_operator_options){ASTRA_PRECISION_FP32}),
        ASTRA_KERNEL_FP32);
}
END_TEST

START_TEST(a_missing_gpu_is_named) {
    astra_context *other = NULL;
    FAILS(ASTRA_NO_DEVICE,
          astra_context_create(&(astra_context_options){ASTRA_DEVICE_CUDA, 999}, &other, &error),
          "CUDA");
    OK(astra_context_create(&(astra_context_options){ASTRA_DEVICE_AUTO, 999}, &other, &error));
    ck_assert_str_eq(astra_context_name(other), "cpu");
    ck_assert_ptr_nonnull(strstr(astra_context_description(other), "CUDA"));
    astra_context_destroy(other);
}
END_TEST

START_TEST(settings_from_c_are_checked_like_flags) {
    astra_settings settings = astra_settings_defaults();
    settings.slices = (astra_range){-3, 2};
    REFUSED(astra_reconstruct("scan.h5", "volume.h5", &settings, NULL, NULL, &error),
            "--slices cannot be \"-3:2\"");
    settings = astra_settings_defaults();
    settings.algorithm = (astra_algorithm)99;
    REFUSED(astra_reconstruct("scan.h5", "volume.h5", &settings, NULL, NULL, &error),
            "fbp/fdk|sirt|cgls");
    memset(&settings, 0, sizeof settings);
    REFUSED(astra_reconstruct("scan.h5", "volume.h5", &settings, NULL, NULL, &error),
            "astra_settings_defaults");
}
END_TEST

#define LATER(type, ...) (&(type){__VA_ARGS__, .reserved[1] = 1})
#define NOT_KNOWN(call, type) FAILS(ASTRA_UNSUPPORTED, call, "the " #type " has a field set")

START_TEST(fields_of_a_later_release_are_refused) {
    astra_operator *op = operator_of(plain_beam(1, 16), NULL), *no_op = NULL;
    astra_array *volume = array_of(ASTRA_VOLUME, (astra_shape){1, 16, 16}, NULL),
                *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){1, 12, 16}, NULL);
    astra_context *no_context = NULL;
    astra_geometry *no_geometry = NULL;
    astra_solver *no_solver = NULL;
    astra_live *no_live = NULL;
    NOT_KNOWN(astra_context_create(LATER(astra_context_options, 0), &no_context, &error),
              astra_context_options);
    NOT_KNOWN(astra_geometry_create_orbit(LATER(astra_orbit, 0), &no_geometry, &error),
              astra_orbit);
    NOT_KNOWN(astra_geometry_create_vectors(LATER(astra_vectors, 0), &no_geometry, &error),
              astra_vectors);
    NOT_KNOWN(astra_operator_create(context, geometry_of(plain_beam(1, 16)), NULL,
                                    LATER(astra_operator_options, 0), &no_op, &error),
              astra_operator_options);
    NOT_KNOWN(astra_operator_forward(op, volume, sinogram, LATER(astra_store, 1), NULL, &error),
              astra_store);
    NOT_KNOWN(astra_solver_create(op, sinogram, volume, LATER(astra_solver_options, 0), &no_solver,
                                  &error),
              astra_solver_options);
    NOT_KNOWN(astra_live_create(LATER(astra_live_scan, 0), NULL, NULL, &no_live, &error),
              astra_live_scan);
    NOT_KNOWN(astra_sweep("a", "b", NULL, LATER(astra_sweep_options, 0), NULL, NULL, &error),
              astra_sweep_options);
    NOT_KNOWN(astra_batch(NULL, 0, "b", NULL, LATER(astra_batch_options, 0), NULL, NULL, &error),
              astra_batch_options);
    astra_settings settings = astra_settings_defaults();
    settings.reserved[COUNT_OF(settings.reserved) - 1] = 1;
    NOT_KNOWN(astra_reconstruct("a", "b.h5", &settings, NULL, NULL, &error), astra_settings);
    astra_simulation simulation = astra_simulation_defaults();
    simulation.acquisition.setup.reserved[0] = 1;
    NOT_KNOWN(astra_simulate("b.h5", &simulation, NULL, NULL, &error), astra_setup);
}
END_TEST

static bool count_middles(void *user, double fraction) {
    *(int *)user += fraction > 0 && fraction < 1;
    return true;
}

/* These are just long enough to be cut in two. */
START_TEST(a_long_projection_of_a_stack_reports_on_its_way) {
    const astra_orbit beam = {1024, even_angles(1024, 180), _i ? 1030 : 300, 1024, 1, 511.5};
    const astra_operator_options options = {_i ? ASTRA_PRECISION_MIXED : ASTRA_PRECISION_FP32};
    astra_operator *op = NULL;
    OK(astra_operator_create(context, geometry_of(beam), NULL, &options, &op, &error));
    const astra_shape shape = {beam.rows, 1024, 1024}, each = {beam.rows, 1, 1};
    astra_array *volume = array_of(ASTRA_VOLUME, shape, NULL),
                *whole = array_of(ASTRA_SINOGRAM, shape, NULL),
                *paced = array_of(ASTRA_SINOGRAM, shape, NULL);
    OK(astra_process_vol(
        ASTRA_OP_SET_PRODUCT, volume, array_of(ASTRA_VOLUME, each, noise(beam.rows)),
        array_of(ASTRA_VOLUME, (astra_shape){1, 1024, 1024}, noise(1 << 20)), 0, &error));
    astra_store store = astra_store_defaults();
    store.weight = array_of(ASTRA_SINOGRAM, each, noise(beam.rows));
    OK(astra_operator_forward(op, volume, whole, &store, NULL, &error));
    int reports = 0;
    store.scale = -1;
    OK(astra_operator_forward(op, volume, paced, &store, &(astra_progress){count_middles, &reports},
                              &error));
    OK(astra_process_sino(ASTRA_OP_ADD, paced, whole, NULL, 0, &error));
    double difference = NAN;
    OK(astra_reduce(ASTRA_REDUCE_MAX_ABS, paced, NULL, &difference, &error));
    ck_assert(difference == 0 && reports > 0);
    astra_operator_destroy(op);
}
END_TEST

void add_embedding_tests(Suite *suite) {
    TCase *tests = add_case(suite, "embedding");
    tcase_add_test(tests, impossible_geometries_are_refused);
    tcase_add_test(tests, impossible_orbits_are_refused);
    tcase_add_test(tests, impossible_vectors_are_refused);
    tcase_add_loop_test(tests, coupled_slices_come_whole_and_can_be_cancelled, 0, 2);
    tcase_add_test(tests, arrays_that_do_not_fit_are_refused);
    tcase_add_test(tests, kernels_are_chosen_from_the_whole_job);
    tcase_add_test(tests, a_missing_gpu_is_named);
    tcase_add_test(tests, settings_from_c_are_checked_like_flags);
    tcase_add_test(tests, fields_of_a_later_release_are_refused);
    if (target->device == ASTRA_DEVICE_CUDA && getenv("ASTRA_C_LARGE_TESTS"))
        tcase_add_loop_test(tests, a_long_projection_of_a_stack_reports_on_its_way, 0, 2);
}
