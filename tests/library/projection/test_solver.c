#include "reference.h"

typedef struct setup {
    astra_operator *op;
    astra_array *sinogram, *volume;
    astra_solver *solver;
    int64_t rays, voxels;
} setup;

/* With a prior, and subsets, where it takes them. */
static astra_solver_options usual_options(int algorithm) {
    astra_solver_options options = astra_solver_defaults((astra_algorithm)algorithm);
    options.regularization = algorithm >= ASTRA_ALGORITHM_TV ? 4 : 0;
    options.subsets = algorithm >= ASTRA_ALGORITHM_SART && algorithm <= ASTRA_ALGORITHM_TV ? 5 : 0;
    return options;
}

static setup set_up_solver(int algorithm, astra_orbit beam, const float *data, const float *guess,
                           const astra_solver_options *options) {
    setup s = {.op = operator_of(beam, NULL),
               .rays = beam.rows * beam.views * beam.columns,
               .voxels = beam.rows * beam.columns * beam.columns};
    s.sinogram = array_of(ASTRA_SINOGRAM, astra_operator_shape(s.op, ASTRA_SINOGRAM), data);
    s.volume = array_of(ASTRA_VOLUME, astra_operator_shape(s.op, ASTRA_VOLUME), guess);
    s.solver = solver_of((astra_algorithm)algorithm, s.op, s.sinogram, s.volume,
                         options ? options : (astra_solver_options[]){usual_options(algorithm)});
    return s;
}

static float *run(setup s, int64_t iterations) {
    OK(astra_solver_run(s.solver, iterations, NULL, &error));
    return values_of(s.volume);
}

static float *reconstruct(int algorithm, astra_orbit beam, const float *data) {
    if (algorithm == ASTRA_ALGORITHM_FBP)
        return fbp_of(beam, NULL, ASTRA_FILTER_RAMP, data);
    return run(set_up_solver(algorithm, beam, data, NULL, NULL),
               algorithm == ASTRA_ALGORITHM_SIRT    ? 80
               : algorithm == ASTRA_ALGORITHM_LBFGS ? 25
                                                    : 15);
}

static astra_orbit small_beam(int64_t rows) {
    return (astra_orbit){30, even_angles(30, 180), rows, 24, 1, 11.2};
}

static float *noisy_disc(astra_orbit beam) {
    float *data = disc_sinogram(beam, &(disc){1, -2, 8, 0.05}, 1);
    for (int64_t i = 0; i < beam.rows * beam.views * beam.columns; ++i)
        data[i] += (float)(0.014 * random_signed());
    return data;
}

static double true_residual(astra_orbit beam, const float *data, const float *x) {
    const int64_t rays = beam.rows * beam.views * beam.columns;
    const double *ax = reference_forward(beam, default_grid(beam),
                                         widened(x, beam.rows * beam.columns * beam.columns));
    double sum = 0;
    for (int64_t i = 0; i < rays; ++i)
        sum += pow(data[i] - ax[i], 2);
    return sqrt(sum);
}

START_TEST(a_disc_has_its_value_and_its_place) {
    const astra_orbit beam = {180, even_angles(180, 180), 1, 128, 1, 70.25};
    const disc d = {5, -3, 40, 0.02};
    const float *slice = reconstruct(_i, beam, disc_sinogram(beam, &d, 1));
    ck_assert_double_eq_tol(measure_ring(slice, default_grid(beam), d, 0, 0.8).mean, 0.02, 0.0002);
    const region whole = measure_ring(slice, default_grid(beam), d, 0, 1.2);
    ck_assert_double_lt(hypot(whole.x - d.x, whole.y - d.y), 0.1);
}
END_TEST

START_TEST(the_unit_of_length_only_scales_the_result) {
    astra_orbit beam = small_beam(1);
    const float *data = noisy_disc(beam), *in_pixels = reconstruct(_i, beam, data);
    for (int exponent = -30; exponent <= 30; exponent += 60) {
        beam.pixel_size = ldexp(1, exponent);
        float *scaled = reconstruct(_i, beam, data);
        for (int i = 0; i < 576; ++i)
            scaled[i] = ldexpf(scaled[i], exponent);
        ck_assert(same_bits(scaled, in_pixels, 576 * sizeof(float)));
    }
}
END_TEST

static float *mask_of(int64_t count) {
    float *mask = noise(count);
    for (int64_t i = 0; i < count; ++i)
        mask[i] = mask[i] > -0.7 ? 1 : 0;
    return mask;
}

/* The weights of one slice, with the floor that solver.h's SIRT puts under its sums. */
static void invert_sums(double *sums, const float *mask, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; ++i)
        largest = fmax(largest, sums[i]);
    for (int64_t i = 0; i < count; ++i)
        sums[i] = mask[i] / fmax(sums[i], 1e-3 * largest);
}

/* Loop 0 is plain. Loop 1 has everything, and a first guess. In loop 2 the masks are stacks. */
START_TEST(sirt_matches_the_textbook) {
    enum { RAYS = 30 * 24, VOXELS = 24 * 24, STEPS = 5, LAST = 2 };
    const astra_orbit beam = small_beam(LAST + 1), one = small_beam(1);
    const astra_grid grid = default_grid(beam);
    const int64_t mask_slices = _i == 2 ? beam.rows : 1;
    const float *data = noisy_disc(beam), *guess = filled(beam.rows * VOXELS, _i ? 0.01F : 0);
    const float *ray_mask = _i ? mask_of(mask_slices * RAYS) : filled(RAYS, 1);
    const float *voxel_mask = _i ? mask_of(mask_slices * VOXELS) : filled(VOXELS, 1);
    astra_solver_options o = astra_solver_defaults(ASTRA_ALGORITHM_SIRT);
    if (_i)
        o = (astra_solver_options){
            .volume_mask = array_of(ASTRA_VOLUME, (astra_shape){mask_slices, 24, 24}, voxel_mask),
            .sinogram_mask = array_of(ASTRA_SINOGRAM, (astra_shape){mask_slices, 30, 24}, ray_mask),
            .min = 0.002F,
            .max = 0.045F,
            .relaxation = 1.7F};
    const float *result = run(set_up_solver(ASTRA_ALGORITHM_SIRT, beam, data, guess, &o), STEPS);

    ray_mask += (mask_slices - 1) * RAYS;
    voxel_mask += (mask_slices - 1) * VOXELS;
    double *r = reference_forward(one, grid, widened(voxel_mask, VOXELS));
    double *c = reference_adjoint(one, grid, widened(ray_mask, RAYS)), *x = widened(guess, VOXELS);
    invert_sums(r, ray_mask, RAYS);
    invert_sums(c, voxel_mask, VOXELS);
    for (int step = 0; step < STEPS; ++step) {
        double *residual = reference_forward(one, grid, x);
        for (int i = 0; i < RAYS; ++i)
            residual[i] = r[i] * (data[LAST * RAYS + i] - residual[i]);
        const double *update = reference_adjoint(one, grid, residual);
        for (int i = 0; i < VOXELS; ++i)
            x[i] = fmin(fmax(x[i] + (_i ? 1.7F : 1) * c[i] * update[i], o.min), o.max);
    }
    ck_assert_double_lt(relative_error(result + (int64_t)LAST * VOXELS, x, VOXELS),
                        target->tolerance);
}
END_TEST

static double squared(const double *values, int count) {
    double sum = 0;
    for (int i = 0; i < count; ++i)
        sum += values[i] * values[i];
    return sum;
}

/* Rounding moves the iterates of CGLS, so it is judged by its objective. Once the largest
 * eigenvalue has converged, any rounding brings it back, and a step goes on removing it again: here
 * from step 5 with fp16 or textures, and from step 17 in double. So after the first steps, the test
 * is that 30 of them beat 20 in double. */
START_TEST(cgls_keeps_pace_with_the_textbook) {
    enum { RAYS = 30 * 24, VOXELS = 24 * 24 };
    const astra_orbit beam = small_beam(1);
    const astra_grid grid = default_grid(beam);
    const float *data = noisy_disc(beam);
    const setup s = set_up_solver(ASTRA_ALGORITHM_CGLS, beam, data, NULL, NULL);
    double *r = widened(data, RAYS), *p = zeros(VOXELS, sizeof *p), gamma = INFINITY;
    const int in_step = target->tolerance > 1e-4 ? 4 : 6;
    for (int step = 0; step < 20; ++step) {
        const double *gradient = reference_adjoint(beam, grid, r),
                     beta = squared(gradient, VOXELS) / gamma;
        gamma = squared(gradient, VOXELS);
        for (int i = 0; i < VOXELS; ++i)
            p[i] = gradient[i] + beta * p[i];
        const double *q = reference_forward(beam, grid, p), alpha = gamma / squared(q, RAYS);
        for (int i = 0; i < RAYS; ++i)
            r[i] -= alpha * q[i];
        if (step < in_step)
            ck_assert_double_eq_tol(true_residual(beam, data, run(s, 1)) / sqrt(squared(r, RAYS)),
                                    1, 0.01);
    }
    ck_assert_double_lt(true_residual(beam, data, run(s, 30 - in_step)), sqrt(squared(r, RAYS)));
}
END_TEST

START_TEST(the_true_residual_never_rises) {
    const astra_orbit beam = small_beam(1);
    const float *data = noisy_disc(beam);
    const setup s = set_up_solver(ASTRA_ALGORITHM_CGLS, beam, data, NULL, NULL);
    double lowest = INFINITY;
    for (int done = 0; done < 500; done += 10) {
        const double residual = true_residual(beam, data, run(s, 10));
        ck_assert_double_lt(residual, lowest * 1.01);
        lowest = fmin(lowest, residual);
    }
}
END_TEST

START_TEST(the_reported_residual_is_the_true_one) {
    const astra_orbit beam = small_beam(2);
    const float *data = noisy_disc(beam);
    const setup s = set_up_solver(_i, beam, data, filled(1152, 0.01F), NULL);
    ck_assert_double_nan(astra_solver_residual(s.solver));
    const double residual = true_residual(beam, data, run(s, 4));
    ck_assert_double_eq_tol(astra_solver_residual(s.solver) / residual, 1, 0.002);
    ck_assert_int_eq(astra_solver_iterations(s.solver), 4);
}
END_TEST

/* Also, ten steps of one equal one step of ten, and a slice without data stays zero. */
START_TEST(a_slice_does_not_depend_on_its_slab) {
    const astra_orbit beam = small_beam(66);
    float *data = noisy_disc(beam);
    const setup alone = set_up_solver(_i, small_beam(1), data + (int64_t)65 * 720, NULL, NULL);
    memset(data, 0, 720 * sizeof *data);
    const float *stack = run(set_up_solver(_i, beam, data, NULL, NULL), 10), *slice = NULL;
    for (int step = 0; step < 10; ++step)
        slice = run(alone, 1);
    ck_assert(same_bits(slice, stack + 65 * alone.voxels, 4 * alone.voxels));
    ck_assert_double_eq(dot(stack, stack, alone.voxels), 0);
}
END_TEST

/* Loops 7 and 8 damp CGLS, and weigh the rays of TV. */
START_TEST(what_is_masked_has_no_say) {
    enum { RAYS = 2 * 30 * 24, VOXELS = 24 * 24 };
    const astra_orbit beam = small_beam(2);
    const int algorithm = _i == 7 ? ASTRA_ALGORITHM_CGLS : _i == 8 ? ASTRA_ALGORITHM_TV : _i;
    const float *rays = mask_of(RAYS), *voxels = mask_of(VOXELS),
                *guess = filled(2 * (int64_t)VOXELS, 0.01F);
    astra_solver_options o = usual_options(algorithm);
    o.regularization += _i == 7;
    o.photon_weights = _i == 8;
    o.sinogram_mask = array_of(ASTRA_SINOGRAM, (astra_shape){2, 30, 24}, rays);
    o.volume_mask = array_of(ASTRA_VOLUME, (astra_shape){1, 24, 24}, voxels);
    float *data = noisy_disc(beam);
    const float *clean = run(set_up_solver(algorithm, beam, data, guess, &o), 6);
    for (int i = 0; i < RAYS; ++i)
        data[i] += 1000 * (1 - rays[i]);
    ck_assert(same_bits(run(set_up_solver(algorithm, beam, data, guess, &o), 6), clean,
                        sizeof(float) * 2 * VOXELS));
    for (int i = 0; i < 2 * VOXELS; ++i)
        ck_assert(voxels[i % VOXELS] != 0 || clean[i] == guess[i]);
    ck_assert_double_gt(relative_error(clean, widened(guess, VOXELS), VOXELS), 1);
}
END_TEST

static bool count_calls(void *user, const astra_solver *solver) {
    ck_assert_int_eq(astra_solver_iterations(solver), ++*(int64_t *)user);
    return astra_solver_iterations(solver) != 2;
}

/* The second slice has no data, and the third is mostly noise, so they stop at other times. */
START_TEST(each_slice_stops_when_it_has_settled) {
    enum { RAYS = 30 * 24, VOXELS = 24 * 24 };
    float *data = noisy_disc(small_beam(3));
    for (int i = RAYS; i < 3 * RAYS; ++i)
        data[i] = i < 2 * RAYS ? 0 : data[i] + (float)random_signed();
    astra_solver_options o = usual_options(_i);
    o.tolerance = 0.01;
    int64_t calls = 0, longest = 0;
    o.on_iteration = count_calls;
    o.user = &calls;
    const setup stack = set_up_solver(_i, small_beam(3), data, NULL, &o);
    run(stack, 1000);
    ck_assert_int_eq(calls, 2);
    const float *all = run(stack, 1000);
    ck_assert(astra_solver_has_converged(stack.solver));
    o.on_iteration = NULL;
    double squared = 0;
    for (int64_t slice = 0; slice < 3; ++slice) {
        const setup alone = set_up_solver(_i, small_beam(1), data + slice * RAYS, NULL, &o),
                    unbounded = set_up_solver(_i, small_beam(1), data + slice * RAYS, NULL, NULL);
        ck_assert(same_bits(run(alone, 1000), all + slice * VOXELS, 4 * alone.voxels));
        const int64_t passes = astra_solver_iterations(alone.solver);
        const float *before = run(unbounded, passes - 1), *last = run(unbounded, 1);
        ck_assert(same_bits(last, all + slice * VOXELS, 4 * alone.voxels));
        ck_assert(slice == 1 || relative_error(before, widened(last, VOXELS), VOXELS) <= 0.01);
        squared += pow(astra_solver_residual(alone.solver), 2);
        longest = passes > longest ? passes : longest;
    }
    ck_assert_int_eq(calls, longest);
    ck_assert_double_eq_tol(astra_solver_residual(stack.solver), sqrt(squared), 1e-9);
}
END_TEST

typedef struct watcher {
    double last, stop_at;
    bool fell;
} watcher;

static bool watch(void *user, double fraction) {
    watcher *w = user;
    w->fell |= fraction < w->last;
    w->last = fraction;
    return fraction < w->stop_at;
}

/* The cancel comes at the end of iteration 5, and then in the middle of iteration 6. */
START_TEST(a_cancel_keeps_the_last_whole_iterate) {
    const astra_orbit beam = small_beam(2);
    const float *data = noisy_disc(beam);
    const setup unbroken = set_up_solver(_i, beam, data, NULL, NULL),
                s = set_up_solver(_i, beam, data, NULL, NULL);
    const float *fifth = run(unbroken, 5);
    watcher at_five = {.stop_at = 5.0 / 1000}, halfway = {.stop_at = 0.5}, never = {.stop_at = 2};
    FAILS(ASTRA_CANCELLED,
          astra_solver_run(s.solver, 1000, &(astra_progress){watch, &at_five}, &error),
          "cancelled");
    FAILS(ASTRA_CANCELLED,
          astra_solver_run(s.solver, 1, &(astra_progress){watch, &halfway}, &error), "cancelled");
    ck_assert_int_eq(astra_solver_iterations(s.solver), 5);
    ck_assert(same_bits(values_of(s.volume), fifth, 4 * s.voxels));

    OK(astra_solver_run(s.solver, 3, &(astra_progress){watch, &never}, &error));
    ck_assert(same_bits(values_of(s.volume), run(unbroken, 3), 4 * s.voxels));
    ck_assert(!at_five.fell && !never.fell && never.last == 1);
}
END_TEST

void add_solver_tests(Suite *suite) {
    enum {
        FBP = ASTRA_ALGORITHM_FBP,
        SIRT = ASTRA_ALGORITHM_SIRT,
        END = ASTRA_ALGORITHM_LBFGS + 1
    };
    TCase *tests = add_case(suite, "solver"), *lengthy = add_lengthy_case(suite, "solver");
    tcase_add_loop_test(lengthy, a_disc_has_its_value_and_its_place, FBP, END);
    tcase_add_loop_test(tests, the_unit_of_length_only_scales_the_result, FBP, END);
    tcase_add_loop_test(tests, sirt_matches_the_textbook, 0, 3);
    tcase_add_test(tests, cgls_keeps_pace_with_the_textbook);
    tcase_add_test(tests, the_true_residual_never_rises);
    tcase_add_loop_test(tests, the_reported_residual_is_the_true_one, SIRT, END);
    tcase_add_loop_test(tests, a_slice_does_not_depend_on_its_slab, SIRT, END);
    tcase_add_loop_test(tests, what_is_masked_has_no_say, SIRT, END + 2);
    tcase_add_loop_test(tests, each_slice_stops_when_it_has_settled, SIRT, END);
    tcase_add_loop_test(tests, a_cancel_keeps_the_last_whole_iterate, SIRT, END);
}
