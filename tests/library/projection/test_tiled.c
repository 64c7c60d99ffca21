/* Operators whose arrays stay on the host, while the target's device works on tiles. */
#include "scene.h"

#include <stdlib.h>

enum { UPRIGHT_SCENES = 3, SCENES = 5 };

/* Tall and narrow, so that both directions have several tiles at little cost. */
static const astra_grid TOWER = {10, 24, 1, 1, 1, -2, 270, 1.1, 3};

static scene scene_for(int kind) {
    astra_orbit o = {12, even_angles(12, 360), 280, 22, 1, 10.2};
    if (kind != 2) {
        o.beam = ASTRA_BEAM_CONE;
        o.source_distance = kind == 4 ? 130 : 400; /* the last has rays that step through slices */
        o.row_shift = -0.7;
    }
    o.lamino_angle = kind == 3 ? 0.5 : 0;
    scene s = scene_of(o);
    s.flat = false;
    return kind == 1 ? scene_as_helix(s, 20) : s;
}

int64_t least_tile_bytes(scene s, astra_grid grid, int supersampling) {
    astra_operator *op = NULL;
    const astra_operator_options options = {.kernel = target->kernel,
                                            .supersampling = supersampling};
    const astra_tiling none = {&(astra_context_options){target->device}, 1, 0};
    FAILS(ASTRA_OUT_OF_MEMORY,
          astra_operator_create_tiled(context, s.geometry, &grid, &options, &none, &op, &error),
          "need ");
    return strtoll(strstr(error.message, "need ") + strlen("need "), NULL, 10);
}

static void assert_matches_reference(scene s, astra_grid grid, int supersampling, int64_t bytes) {
    assert_projects_scene(tiled_operator_for(s.geometry, &grid, supersampling, 1, bytes), s, grid,
                          supersampling);
}

START_TEST(tiles_add_up_to_the_reference) {
    const int kind = _i % SCENES, supersampling = 1 + _i / SCENES;
    const scene s = scene_for(kind);
    move_to_host();
    if (target->kernel != ASTRA_KERNEL_FP16 || kind < UPRIGHT_SCENES)
        assert_matches_reference(s, TOWER, supersampling,
                                 5 * least_tile_bytes(s, TOWER, supersampling));
}
END_TEST

START_TEST(the_least_memory_that_it_asks_for_is_enough) {
    const scene s =
        scene_of((astra_orbit){5, even_angles(5, 360), 9, 11, 1, 5, ASTRA_BEAM_CONE, 30});
    move_to_host();
    assert_matches_reference(s, cube(7, 1), 1, least_tile_bytes(s, cube(7, 1), 1));
}
END_TEST

START_TEST(more_devices_give_the_same_bits_and_fuse_the_same_store) {
    const scene s = scene_for(0);
    move_to_host();
    const int64_t bytes = 8 * least_tile_bytes(s, TOWER, 1), voxels = count_in(grid_shape(TOWER)),
                  rays = count_in(scene_shape(s));
    astra_operator *one = tiled_operator_for(s.geometry, &TOWER, 1, 1, bytes),
                   *three = tiled_operator_for(s.geometry, &TOWER, 1, 3, bytes);
    const float *x = noise(voxels), *y = noise(rays);
    ck_assert(same_bits(forward_of(one, x), forward_of(three, x), rays * (int64_t)sizeof *x));
    ck_assert(same_bits(adjoint_of(one, y), adjoint_of(three, y), voxels * (int64_t)sizeof *x));
    assert_store_is_fused(three, true);
    assert_store_is_fused(three, false);
}
END_TEST

static float *tv_of(astra_operator *op, scene s, const float *rays, const float *mask) {
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_TV);
    options.regularization = 3000;
    options.subsets = 3;
    options.volume_mask = array_of(ASTRA_VOLUME, grid_shape(TOWER), mask);
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(TOWER), NULL);
    OK(astra_solver_run(solver_of(ASTRA_ALGORITHM_TV, op,
                                  array_of(ASTRA_SINOGRAM, scene_shape(s), rays), volume, &options),
                        3, NULL, &error));
    return values_of(volume);
}

/* With tiles it goes through the volume slab by slab, and a seam would show in one slice. */
START_TEST(total_variation_has_no_seams) {
    const scene s = scene_for(0);
    const int64_t area = TOWER.nx * TOWER.ny;
    const float *rays = noise(count_in(scene_shape(s)));
    float *mask = noise(area * TOWER.nz);
    for (int64_t i = 0; i < area * TOWER.nz; ++i)
        mask[i] = (float)(mask[i] > -0.8);
    const double *whole =
        widened(tv_of(operator_for(s.geometry, &TOWER, 1), s, rays, mask), area * TOWER.nz);
    move_to_host();
    const float *tiled =
        tv_of(tiled_operator_for(s.geometry, &TOWER, 1, 1, 20 * least_tile_bytes(s, TOWER, 1)), s,
              rays, mask);
    for (int64_t slice = 20; slice < TOWER.nz - 20; ++slice)
        ck_assert_double_lt(relative_error(tiled + slice * area, whole + slice * area, area),
                            5e-3 + target->tolerance);
}
END_TEST

static bool stop_midway(void *user, double fraction) {
    return fraction < 0.2;
}

/* A GPU gets the ball of 128 voxels, with 90 views, and a quarter of its volume's bytes. */
START_TEST(solvers_reach_the_untiled_result) {
    const bool on_gpu = target->device == ASTRA_DEVICE_CUDA;
    const int64_t side = on_gpu ? 128 : 24, views = on_gpu ? 90 : 16, iterations = 3,
                  voxels = side * side * side;
    const astra_algorithm algorithm = _i ? ASTRA_ALGORITHM_CGLS : ASTRA_ALGORITHM_SIRT;
    const scene s = scene_of((astra_orbit){views, even_angles(views, 360), side, side, 2,
                                           (double)(side - 1) / 2, ASTRA_BEAM_CONE, 500, 500});
    const astra_grid grid = cube(side, 1);
    const float *rays = ball_sinogram(s, &(ball){0, 0, 0, 0.3125 * (double)side, 0.02}, 1);
    double residuals[2];
    const float *results[2];
    for (int tiled = 0; tiled < 2; ++tiled) {
        if (tiled)
            move_to_host();
        astra_operator *op =
            !tiled ? operator_for(s.geometry, &grid, 1)
                   : tiled_operator_for(s.geometry, &grid, 1, 1,
                                        on_gpu && target->kernel != ASTRA_KERNEL_TEXTURE
                                            ? voxels
                                            : 3 * least_tile_bytes(s, grid, 1));
        astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(grid), NULL);
        astra_solver *solver =
            solver_of(algorithm, op, array_of(ASTRA_SINOGRAM, scene_shape(s), rays), volume, NULL);
        FAILS(ASTRA_CANCELLED, astra_solver_run(solver, 1, &(astra_progress){stop_midway}, &error),
              "cancelled");
        OK(astra_solver_run(solver, iterations - astra_solver_iterations(solver), NULL, &error));
        residuals[tiled] = astra_solver_residual(solver);
        results[tiled] = values_of(volume);
    }
    ck_assert_double_eq_tol(residuals[1] / residuals[0], 1, 0.01);
    if (algorithm == ASTRA_ALGORITHM_SIRT)
        ck_assert_double_lt(relative_error(results[1], widened(results[0], voxels), voxels),
                            scene_tolerance(s));
}
END_TEST

START_TEST(what_cannot_be_tiled_is_refused) {
    const scene stack = scene_of((astra_orbit){4, even_angles(4, 180), 3, 8, 1, 3.5});
    const astra_tiling tiling = {&(astra_context_options){target->device}, 1, 1 << 20};
    astra_operator *op = NULL;
    if (target->device == ASTRA_DEVICE_CUDA)
        REFUSED(
            astra_operator_create_tiled(context, stack.geometry, NULL, NULL, &tiling, &op, &error),
            "give a CPU context");
    move_to_host();
    REFUSED(astra_operator_create_tiled(context, stack.geometry, NULL, NULL, &tiling, &op, &error),
            "a few at a time");
    REFUSED(astra_operator_create_tiled(context, stack.geometry, NULL, NULL, NULL, &op, &error),
            "devices");
    ck_assert_ptr_null(op);
}
END_TEST

void add_tiled_tests(Suite *suite) {
    if (target->kernel == ASTRA_KERNEL_TENSOR)
        return; /* it is for stacks alone */
    TCase *tests = add_case(suite, "tiled");
    tcase_add_loop_test(tests, tiles_add_up_to_the_reference, 0, SCENES + 1);
    tcase_add_test(tests, the_least_memory_that_it_asks_for_is_enough);
    tcase_add_test(tests, total_variation_has_no_seams);
    tcase_add_test(tests, more_devices_give_the_same_bits_and_fuse_the_same_store);
    tcase_add_loop_test(tests, solvers_reach_the_untiled_result, 0, 2);
    tcase_add_test(tests, what_cannot_be_tiled_is_refused);
}
