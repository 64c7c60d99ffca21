/* The warp projector, against formulas and against Joseph's model along the real rays. */
#include "scene.h"

#include <stdlib.h>

enum { SIDE = 40, VIEWS = 10 };

static const ball BALLS[] = {
    {0, 0, 0, 16, 1}, {5, -3, 4, 4.5, 1.5}, {-6, 4, -5, 3, -0.5}, {1, 8, -2, 2.2, 2}};

static const struct problem {
    astra_beam beam;
    double tilt, laminography, shake, pixel;
} PROBLEMS[] = {
    {ASTRA_BEAM_CONE, .tilt = 0.01},
    {ASTRA_BEAM_CONE, .shake = 0.02},
    {ASTRA_BEAM_CONE, .laminography = 0.5},
    {ASTRA_BEAM_CONE, .laminography = 0.66}, /* whose views stand along all three axes */
    {ASTRA_BEAM_CONE, .laminography = 1.2},
    {ASTRA_BEAM_CONE, .tilt = 1.1},
    {ASTRA_BEAM_CONE, .shake = 0.02, .pixel = 1.5},
    {ASTRA_BEAM_CONE, .shake = 0.02, .pixel = 0.6},
    {ASTRA_BEAM_PARALLEL, .tilt = 0.01, .shake = 0.02},
    {ASTRA_BEAM_PARALLEL, .laminography = 0.5, .tilt = 0.1},
};
enum { THREE_AXES = 3 };

static scene scene_for(int index, int64_t views) {
    const struct problem *p = &PROBLEMS[index];
    const bool is_cone = p->beam == ASTRA_BEAM_CONE;
    const double pixel = p->pixel > 0 ? p->pixel : 1;
    const int64_t columns = (int64_t)(44 / pixel);
    scene s = scene_of((astra_orbit){views, even_angles(views, 360), columns - 3, columns,
                                     pixel * (1 + is_cone), (double)columns / 2, p->beam,
                                     90 * is_cone, 90 * is_cone, .detector_tilt = p->tilt,
                                     .lamino_angle = p->laminography});
    return p->shake > 0 ? scene_shaken(s, p->shake) : s;
}

static astra_operator *warp_for(scene s, astra_grid grid, int supersampling) {
    astra_operator *op = operator_with(s.geometry, &grid,
                                       (astra_operator_options){.projector = ASTRA_PROJECTOR_WARP,
                                                                .supersampling = supersampling});
    ck_assert_int_eq(astra_operator_kernel(op), ASTRA_KERNEL_WARP);
    return op;
}

/* Each voxel holds the mean of 4 x 4 x 4 points. */
static float *balls_in(astra_grid grid) {
    const astra_shape shape = grid_shape(grid);
    float *volume = filled(count_in(shape), 0);
    for (int64_t i = 0; i < count_in(shape); ++i)
        for (int point = 0; point < 64; ++point) {
            const voxel_index at = voxel_of(shape, i), in = voxel_of((astra_shape){4, 4, 4}, point);
            const double x = grid.center_x +
                             grid.voxel_x *
                                 ((double)at.x + ((double)in.x + 0.5) / 4 - (double)grid.nx / 2),
                         y = grid.center_y +
                             grid.voxel_y *
                                 ((double)at.y + ((double)in.y + 0.5) / 4 - (double)grid.ny / 2),
                         z = grid.center_z +
                             grid.voxel_z *
                                 ((double)at.z + ((double)in.z + 0.5) / 4 - (double)grid.nz / 2);
            for (const ball *b = BALLS; b < BALLS + COUNT_OF(BALLS); ++b)
                if (pow(x - b->x, 2) + pow(y - b->y, 2) + pow(z - b->z, 2) < pow(b->radius, 2))
                    volume[i] += (float)b->attenuation / 64;
        }
    return volume;
}

static const astra_grid BOX = {43, 38, 1, 1.1, 1, -0.5, 41, 0.95, 0.7};

START_TEST(it_is_no_further_from_the_formula_than_joseph_s_rays_are) {
    const scene s = scene_for(_i, VIEWS);
    const astra_grid grid = _i % 2 ? BOX : cube(SIDE, 1);
    const int64_t rays = count_in(scene_shape(s));
    const float *volume = balls_in(grid);
    const double *chords = widened(ball_sinogram(s, BALLS, COUNT_OF(BALLS)), rays),
                 *traced = scene_forward(s, grid, 1, volume);
    float *joseph = filled(rays, 0);
    for (int64_t i = 0; i < rays; ++i)
        joseph[i] = (float)traced[i];
    ck_assert_double_le(relative_error(forward_of(warp_for(s, grid, 1), volume), chords, rays),
                        relative_error(joseph, chords, rays));
}

START_TEST(its_adjoint_is_exact_and_its_bits_repeat) {
    const scene s = scene_for(_i / 2, VIEWS);
    astra_operator *op = warp_for(s, BOX, 1 + _i % 2);
    const int64_t voxels = count_in(grid_shape(BOX)), rays = count_in(scene_shape(s));
    const float *x = noise(voxels), *y = forward_of(op, x), *back = adjoint_of(op, y);
    ck_assert_double_eq_tol(dot(x, back, voxels) / dot(y, y, rays), 1,
                            target->device == ASTRA_DEVICE_CUDA ? 2e-4 : 1e-6);
    ck_assert(same_bits(y, forward_of(op, x), rays * (int64_t)sizeof *y));
    ck_assert(same_bits(back, adjoint_of(op, y), voxels * (int64_t)sizeof *y));
}

/* A single ray would miss the mean of four by over twice as much. */
START_TEST(a_supersampled_pixel_is_the_mean_of_its_rays) {
    const scene s = scene_for(6, VIEWS);
    const float *volume = balls_in(BOX);
    const int64_t rays = count_in(scene_shape(s));
    const double *means = scene_forward(s, BOX, 2, volume);
    ck_assert_double_lt(2 * relative_error(forward_of(warp_for(s, BOX, 2), volume), means, rays),
                        relative_error(forward_of(warp_for(s, BOX, 1), volume), means, rays));
}

START_TEST(the_store_is_fused_and_stays_in_bounds) {
    assert_store_is_fused(warp_for(scene_for(_i / 2 ? THREE_AXES : 1, VIEWS), cube(12, 2), 1),
                          _i % 2);
}

START_TEST(the_weights_may_be_the_volume_that_is_written) {
    const scene s = scene_for(THREE_AXES, VIEWS);
    astra_operator *op = warp_for(s, BOX, 1);
    const int64_t voxels = count_in(grid_shape(BOX));
    const float *y = noise(count_in(scene_shape(s))), *weights = noise(voxels);
    double *expected = widened(adjoint_of(op, y), voxels);
    for (int64_t i = 0; i < voxels; ++i)
        expected[i] *= weights[i];
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(BOX), weights);
    astra_store store = astra_store_defaults();
    store.weight = volume;
    OK(astra_operator_adjoint(op, array_of(ASTRA_SINOGRAM, scene_shape(s), y), volume, &store, NULL,
                              &error));
    ck_assert_double_lt(relative_error(values_of(volume), expected, voxels), 1e-6);
}

START_TEST(tiles_are_parts_of_the_same_operator) {
    const scene s = scene_for((int[]){1, THREE_AXES, 5, 8}[_i], VIEWS);
    const int64_t voxels = count_in(grid_shape(BOX)), rays = count_in(scene_shape(s));
    const float *x = noise(voxels), *y = noise(rays);
    astra_operator *whole = warp_for(s, BOX, 1), *tiled = NULL;
    const double *forward = widened(forward_of(whole, x), rays),
                 *back = widened(adjoint_of(whole, y), voxels),
                 tolerance = target->device == ASTRA_DEVICE_CUDA ? 1e-3 : 1e-4;
    move_to_host();
    const astra_operator_options options = {.projector = ASTRA_PROJECTOR_WARP};
    OK(astra_operator_create_tiled(
        context, s.geometry, &BOX, &options,
        &(astra_tiling){&(astra_context_options){target->device}, 1, (_i == 1 ? 1500 : 600) << 10},
        &tiled, &error));
    ck_assert_double_lt(relative_error(forward_of(tiled, x), forward, rays), tolerance);
    ck_assert_double_lt(relative_error(adjoint_of(tiled, y), back, voxels), tolerance);
    astra_operator_destroy(tiled);
}

static double error_of(astra_operator *op, scene s, astra_algorithm algorithm, int64_t iterations,
                       const double *truth) {
    astra_solver_options options = astra_solver_defaults(algorithm);
    options.regularization = algorithm == ASTRA_ALGORITHM_TV ? 20 : 0;
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(cube(SIDE, 1)), NULL);
    const astra_array *chords =
        array_of(ASTRA_SINOGRAM, scene_shape(s), ball_sinogram(s, BALLS, COUNT_OF(BALLS)));
    OK(astra_solver_run(solver_of(algorithm, op, chords, volume, &options), iterations, NULL,
                        &error));
    return relative_error(values_of(volume), truth, (int64_t)SIDE * SIDE * SIDE);
}

START_TEST(each_solver_is_as_true_as_by_rays) {
    static const struct {
        astra_algorithm algorithm;
        int64_t iterations;
    } METHODS[] = {{ASTRA_ALGORITHM_SIRT, 25},
                   {ASTRA_ALGORITHM_CGLS, 8},
                   {ASTRA_ALGORITHM_SART, 3},
                   {ASTRA_ALGORITHM_TV, 8}};
    const scene s = scene_for(_i / 4 ? THREE_AXES : 1, 48);
    const astra_grid grid = cube(SIDE, 1);
    const double *truth = widened(balls_in(grid), count_in(grid_shape(grid)));
    ck_assert_double_lt(error_of(warp_for(s, grid, 1), s, METHODS[_i % 4].algorithm,
                                 METHODS[_i % 4].iterations, truth),
                        1.02 * error_of(operator_for(s.geometry, &grid, 1), s,
                                        METHODS[_i % 4].algorithm, METHODS[_i % 4].iterations,
                                        truth));
}

/* Rays that pass beside the volume's faces have sums near zero, but not their weights. */
START_TEST(sirt_stays_bounded_on_noise) {
    const scene s = scene_for(_i ? 8 : 0, 24);
    const astra_grid grid = {30, 30, 1, 1, 0, 0, 6, 1, 0.3};
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(grid), NULL);
    const float *y = noise(count_in(scene_shape(s)));
    astra_solver *solver = solver_of(ASTRA_ALGORITHM_SIRT, warp_for(s, grid, 1),
                                     array_of(ASTRA_SINOGRAM, scene_shape(s), y), volume, NULL);
    OK(astra_solver_run(solver, 150, NULL, &error));
    ck_assert_double_lt(astra_solver_residual(solver),
                        1.1 * sqrt(dot(y, y, count_in(scene_shape(s)))));
}

static astra_kernel chosen_for(scene s, int64_t side, astra_precision precision) {
    const astra_grid grid = cube(side, (double)SIDE / (double)side);
    return astra_operator_kernel(
        operator_with(s.geometry, &grid, (astra_operator_options){precision}));
}

START_TEST(auto_takes_it_for_general_views_that_are_not_few) {
    const scene many = scene_for(0, 600);
    ck_assert_int_eq(chosen_for(many, SIDE, ASTRA_PRECISION_MIXED), ASTRA_KERNEL_WARP);
    ck_assert_int_ne(chosen_for(many, SIDE, ASTRA_PRECISION_FP32), ASTRA_KERNEL_WARP);
    ck_assert_int_ne(chosen_for(scene_for(0, VIEWS), SIDE, ASTRA_PRECISION_MIXED),
                     ASTRA_KERNEL_WARP);
    const scene upright =
        scene_of((astra_orbit){600, even_angles(600, 360), 40, 40, 1, 20, ASTRA_BEAM_CONE, 90});
    ck_assert_int_ne(chosen_for(upright, SIDE, ASTRA_PRECISION_MIXED), ASTRA_KERNEL_WARP);
}

/* Those views have a single upright column, and the others stand along another axis. */
START_TEST(many_views_that_miss_leave_room_for_a_few_that_do_not) {
    enum { MISSING = 180 };
    scene s = scene_for(0, MISSING + VIEWS);
    memcpy(s.vectors + MISSING, scene_for(4, VIEWS).vectors, VIEWS * sizeof *s.vectors);
    for (int view = 0; view < MISSING; ++view)
        for (int i = 0; i < 6; ++i)
            s.vectors[view][i] += 100 * s.vectors[view][6 + i % 3];
    s = scene_as_vectors(s);
    const astra_grid grid = cube(SIDE, 1);
    const float *volume = balls_in(grid);
    const int64_t rays = count_in(scene_shape(s));
    ck_assert_double_lt(relative_error(forward_of(warp_for(s, grid, 1), volume),
                                       scene_forward(s, grid, 1, volume), rays),
                        0.03);
}

START_TEST(what_it_cannot_do_is_refused) {
    const astra_operator_options options = {.projector = ASTRA_PROJECTOR_WARP};
    astra_operator *op = NULL;
    astra_fbp *fbp = NULL;
    astra_orbit orbit = {VIEWS, even_angles(VIEWS, 360), 60, 60, 1, 30};
    FAILS(ASTRA_UNSUPPORTED,
          astra_operator_create(context, geometry_of(orbit), NULL, &options, &op, &error),
          "couples");
    FAILS(ASTRA_UNSUPPORTED,
          astra_fbp_create(context, scene_for(0, VIEWS).geometry, NULL, ASTRA_FILTER_RAMP, &options,
                           &fbp, &error),
          "FBP");
    orbit.beam = ASTRA_BEAM_CONE;
    orbit.source_distance = 30;
    orbit.lamino_angle = 0.55;
    const astra_grid small = cube(8, 1), plate = {48, 48, 1, 1, 0, 0, 2, 1, 0};
    FAILS(ASTRA_UNSUPPORTED,
          astra_operator_create(context, geometry_of(orbit), &small, &options, &op, &error),
          "too wide");
    orbit.source_distance = 36;
    orbit.rows = orbit.columns = 4;
    orbit.center = 2;
    FAILS(ASTRA_UNSUPPORTED,
          astra_operator_create(context, geometry_of(orbit), &plate, &options, &op, &error),
          "too close");
}

void add_warp_tests(Suite *suite) {
    TCase *tests = add_case(suite, "warp");
    tcase_add_loop_test(tests, it_is_no_further_from_the_formula_than_joseph_s_rays_are, 0,
                        COUNT_OF(PROBLEMS));
    tcase_add_loop_test(tests, its_adjoint_is_exact_and_its_bits_repeat, 0, 2 * COUNT_OF(PROBLEMS));
    tcase_add_test(tests, a_supersampled_pixel_is_the_mean_of_its_rays);
    tcase_add_loop_test(tests, the_store_is_fused_and_stays_in_bounds, 0, 4);
    tcase_add_test(tests, the_weights_may_be_the_volume_that_is_written);
    tcase_add_loop_test(tests, tiles_are_parts_of_the_same_operator, 0, 4);
    tcase_add_test(tests, auto_takes_it_for_general_views_that_are_not_few);
    tcase_add_test(tests, many_views_that_miss_leave_room_for_a_few_that_do_not);
    tcase_add_test(tests, what_it_cannot_do_is_refused);
    tests = add_lengthy_case(suite, "warp");
    tcase_add_loop_test(tests, each_solver_is_as_true_as_by_rays, 0, 8);
    tcase_add_loop_test(tests, sirt_stays_bounded_on_noise, 0, 2);
}
