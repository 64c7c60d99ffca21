/* The solvers that take subsets of the views, in each family of kernels, against rays in double. */
#include "scene.h"

typedef struct trial {
    scene s;
    astra_grid grid;
    int across;
    int64_t rays, voxels, subsets, run; /* the last is of views that are dealt together */
    astra_operator *op;
    const float *data;
} trial;

enum { KINDS = 6 };

static trial trial_of(int kind) {
    static const struct {
        astra_beam beam;
        int across;
        double lamino_angle;
        int64_t views, subsets, run;
    } ALL[KINDS] = {{ASTRA_BEAM_PARALLEL, 1, 0, 35, 2, 4}, {ASTRA_BEAM_PARALLEL, 2, 0, 7, 7, 1},
                    {ASTRA_BEAM_FAN, 1, 0, 25, 3, 2},      {ASTRA_BEAM_CONE, 1, 0, 11, 5, 1},
                    {ASTRA_BEAM_CONE, 2, 0, 6, 6, 1},      {ASTRA_BEAM_CONE, 1, 0.5, 10, 4, 1}};
    const int64_t views = ALL[kind].views;
    const bool diverges = ALL[kind].beam != ASTRA_BEAM_PARALLEL,
               is_cone = ALL[kind].beam == ASTRA_BEAM_CONE;
    trial t = {
        scene_of((astra_orbit){views, even_angles(views, diverges ? 355 : 175), is_cone ? 14 : 2,
                               20, diverges ? 2 : 1, 9.3, ALL[kind].beam, 60 * diverges,
                               60 * diverges, .lamino_angle = ALL[kind].lamino_angle}),
        {12, 12, 1, 1, 0, 0, is_cone ? 6 : 2, 1},
        ALL[kind].across,
        .subsets = ALL[kind].subsets,
        .run = ALL[kind].run};
    if (!is_cone)
        t.grid.voxel_z = astra_geometry_default_grid(t.s.geometry).voxel_z;
    t.rays = count_in(scene_shape(t.s));
    t.voxels = count_in(grid_shape(t.grid));
    t.op = scene_operator(t.s, t.grid, t.across);
    t.data = ball_sinogram(t.s, &(ball){0.5, -1, 0, 2.9, 0.1}, 1);
    return t;
}

/* The subset of a turn is the rank of its multiple of the golden ratio, modulo 1. */
static float *rays_of_turn(const trial *t, int64_t turn) {
    const double golden = (sqrt(5) - 1) / 2;
    int64_t subset = 0;
    for (int64_t other = 0; other < t->subsets; ++other)
        subset += fmod((double)other * golden, 1) < fmod((double)turn * golden, 1);
    float *mask = zeros(t->rays, sizeof *mask);
    for (int64_t i = 0; i < t->rays; ++i)
        mask[i] = (float)(i / t->s.columns % t->s.views / t->run % t->subsets == subset);
    return mask;
}

static double largest(const double *values, int64_t count) {
    double most = 0;
    for (int64_t i = 0; i < count; ++i)
        most = fmax(most, values[i]);
    return most;
}

/* The largest that each voxel has in any of some turns. */
static double *column_sums(const trial *t, int64_t first, int64_t end) {
    double *sums = zeros(t->voxels, sizeof *sums);
    for (int64_t turn = first; turn < end; ++turn) {
        const double *own = scene_adjoint(t->s, t->grid, t->across, rays_of_turn(t, turn));
        for (int64_t i = 0; i < t->voxels; ++i)
            sums[i] = fmax(sums[i], own[i]);
    }
    const double floor = 1e-3 * largest(sums, t->voxels);
    for (int64_t i = 0; i < t->voxels; ++i)
        sums[i] = fmax(sums[i], floor);
    return sums;
}

static float *solved(const trial *t, astra_operator *op, astra_solver_options options, int passes) {
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(t->grid), filled(t->voxels, 0.01F));
    options.subsets = options.algorithm == ASTRA_ALGORITHM_LBFGS ? 0 : t->subsets;
    OK(astra_solver_run(solver_of(options.algorithm, op,
                                  array_of(ASTRA_SINOGRAM, scene_shape(t->s), t->data), volume,
                                  &options),
                        passes, NULL, &error));
    return values_of(volume);
}

static void assert_is_close(const trial *t, const float *found, const float *expected) {
    ck_assert_double_lt(relative_error(found, widened(expected, t->voxels), t->voxels),
                        scene_tolerance(t->s));
}

START_TEST(sart_matches_the_textbook) {
    const trial t = trial_of(_i);
    if (!t.op)
        return;
    const double *rows = scene_forward(t.s, t.grid, t.across, filled(t.voxels, 1)),
                 *shared = column_sums(&t, 0, t.subsets), floor = 1e-3 * largest(rows, t.rays);
    float *x = filled(t.voxels, 0.01F);
    for (int64_t turn = 0; turn < t.subsets; ++turn) {
        const double *ax = scene_forward(t.s, t.grid, t.across, x),
                     *columns = t.subsets == t.s.views ? column_sums(&t, turn, turn + 1) : shared;
        float *shortfall = rays_of_turn(&t, turn);
        for (int64_t i = 0; i < t.rays; ++i)
            shortfall[i] *= (float)((t.data[i] - ax[i]) / fmax(rows[i], floor));
        const double *update = scene_adjoint(t.s, t.grid, t.across, shortfall);
        for (int64_t i = 0; i < t.voxels; ++i)
            x[i] = (float)fmax(x[i] + 0.8 * update[i] / columns[i], 0.001);
    }
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_SART);
    options.relaxation = 0.8F;
    options.min = 0.001F;
    assert_is_close(&t, solved(&t, t.op, options, 1), x);
}
END_TEST

START_TEST(the_residual_is_the_volume_s_and_asking_for_it_changes_nothing) {
    const trial t = trial_of(_i / 2);
    if (!t.op)
        return;
    astra_solver_options options =
        astra_solver_defaults(_i % 2 ? ASTRA_ALGORITHM_TV : ASTRA_ALGORITHM_SART);
    options.subsets = t.subsets;
    astra_array *data = array_of(ASTRA_SINOGRAM, scene_shape(t.s), t.data),
                *volume = array_of(ASTRA_VOLUME, grid_shape(t.grid), filled(t.voxels, 0.01F));
    astra_solver *solver = NULL;
    OK(astra_solver_create(t.op, data, volume, &options, &solver, &error));
    for (int pass = 0; pass < 2; ++pass) {
        OK(astra_solver_run(solver, 1, NULL, &error));
        const double *ax = scene_forward(t.s, t.grid, t.across, values_of(volume));
        double squares = 0;
        for (int64_t i = 0; i < t.rays; ++i)
            squares += pow(t.data[i] - ax[i], 2);
        ck_assert_double_eq_tol(astra_solver_residual(solver) / sqrt(squares), 1,
                                10 * scene_tolerance(t.s));
    }
    astra_solver_destroy(solver);
    ck_assert(same_bits(values_of(volume), solved(&t, t.op, options, 2), 4 * t.voxels));
}
END_TEST

START_TEST(mlem_matches_the_textbook) {
    const trial t = trial_of(_i);
    if (!t.op)
        return;
    const double *columns = column_sums(&t, 0, t.subsets),
                 shift = 1e-3 * largest(widened(t.data, t.rays), t.rays);
    float *x = filled(t.voxels, 0.01F);
    for (int64_t turn = 0; turn < t.subsets; ++turn) {
        const double *ax = scene_forward(t.s, t.grid, t.across, x);
        float *excess = rays_of_turn(&t, turn);
        for (int64_t i = 0; i < t.rays; ++i)
            excess[i] *= (float)((t.data[i] + shift) / (ax[i] + shift) - 1);
        const double *growth = scene_adjoint(t.s, t.grid, t.across, excess);
        for (int64_t i = 0; i < t.voxels; ++i)
            x[i] *= (float)(1 + growth[i] / columns[i]);
    }
    assert_is_close(&t, solved(&t, t.op, astra_solver_defaults(ASTRA_ALGORITHM_MLEM), 1), x);
}
END_TEST

/* Of docs/solvers.md, in 3D, where a voxel and a pixel at the axis are 1 and there are 20 columns.
 */
static double energy_of(const trial *t, const float *x, double regularization) {
    const double *ax = scene_forward(t->s, t->grid, t->across, x),
                 weight = regularization * 1e-6 * 20 * (double)t->s.views;
    double energy = 0;
    for (int64_t i = 0; i < t->rays; ++i)
        energy += pow(ax[i] - t->data[i], 2) / 2;
    for (int64_t i = 0; i < t->voxels; ++i)
        energy += weight * hypot(hypot(i % 12 < 11 ? (double)x[i + 1] - x[i] : 0,
                                       i / 12 % 12 < 11 ? x[i + 12] - x[i] : 0),
                                 i + 144 < t->voxels ? (x[i + 144] - x[i]) / t->grid.voxel_z : 0);
    return energy;
}

/* Two methods that share no step, and any other weight does worse. */
START_TEST(tv_and_lbfgs_meet_at_the_least_energy) {
    const trial t = trial_of(_i);
    if (!t.op)
        return;
    astra_solver_options o = astra_solver_defaults(ASTRA_ALGORITHM_TV);
    o.regularization = 100;
    o.prior_dimensions = ASTRA_PRIOR_3D;
    o.min = 0;
    const double least = energy_of(&t, solved(&t, t.op, o, 50), 100);
    o.regularization = _i % 2 ? 150 : 66;
    ck_assert_double_gt(energy_of(&t, solved(&t, t.op, o, 50), 100), least);
    o.regularization = 100;
    o.algorithm = ASTRA_ALGORITHM_LBFGS;
    o.huber_delta = 2e-4;
    ck_assert_double_eq_tol(energy_of(&t, solved(&t, t.op, o, 100), 100) / least, 1, 0.02);
}
END_TEST

START_TEST(each_slice_of_a_stack_may_have_its_own_weight) {
    static const astra_algorithm WEIGHTED[] = {ASTRA_ALGORITHM_CGLS, ASTRA_ALGORITHM_TV,
                                               ASTRA_ALGORITHM_LBFGS};
    static const double WEIGHTS[] = {300, 30000};
    trial t = trial_of(_i % 2 * 2);
    if (!t.op)
        return;
    t.subsets = _i / 2 == 1 ? t.subsets : 0;
    astra_solver_options o = astra_solver_defaults(WEIGHTED[_i / 2]);
    o.slice_regularizations = WEIGHTS;
    const float *together = solved(&t, t.op, o, 4);
    o.slice_regularizations = NULL;
    const int64_t each = t.voxels / 2;
    for (int slice = 0; slice < 2; ++slice) {
        o.regularization = WEIGHTS[slice];
        const double *alone = widened(solved(&t, t.op, o, 4), t.voxels);
        const int64_t own = slice * each, other = each - own;
        ck_assert_double_lt(relative_error(together + own, alone + own, each), 1e-5);
        ck_assert_double_gt(relative_error(together + other, alone + other, each), 1e-2);
    }
}
END_TEST

START_TEST(a_tiled_operator_has_subsets_too) {
    const trial t = trial_of(3 + _i % 3);
    if (!t.op)
        return;
    astra_solver_options o =
        astra_solver_defaults(_i < 3 ? ASTRA_ALGORITHM_SART : ASTRA_ALGORITHM_TV);
    o.regularization = _i < 3 ? 0 : 100;
    const float *whole = solved(&t, t.op, o, 1);
    move_to_host();
    const int64_t bytes = 3 * least_tile_bytes(t.s, t.grid, t.across) / 2;
    assert_is_close(
        &t, solved(&t, tiled_operator_for(t.s.geometry, &t.grid, t.across, 1, bytes), o, 1), whole);
}
END_TEST

void add_subset_tests(Suite *suite) {
    TCase *tests = add_case(suite, "subsets");
    tcase_add_loop_test(tests, sart_matches_the_textbook, 0, KINDS);
    tcase_add_loop_test(tests, the_residual_is_the_volume_s_and_asking_for_it_changes_nothing, 0,
                        2 * KINDS);
    tcase_add_loop_test(tests, mlem_matches_the_textbook, 0, KINDS);
    tcase_add_loop_test(add_lengthy_case(suite, "subsets"), tv_and_lbfgs_meet_at_the_least_energy,
                        0, KINDS);
    tcase_add_loop_test(tests, each_slice_of_a_stack_may_have_its_own_weight, 0, 6);
    tcase_add_loop_test(tests, a_tiled_operator_has_subsets_too, 0, 6);
}
