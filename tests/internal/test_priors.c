/* What each row of the table of priors says of itself. */
#include "internal.h"

#define ROW(name) &name##_PRIOR,
static const prior_info *const PRIORS[] = {FOR_EACH_PRIOR(ROW)};

enum { ROWS = 4, COLUMNS = 32, VIEWS = 24, VOXELS = ROWS * COLUMNS * COLUMNS };
static const astra_shape VOLUME = {ROWS, COLUMNS, COLUMNS};
static const disc DISC = {1, -2, 10, 0.05};

/* With the first method that takes the prior, on a noisy scan. */
static astra_solver *solver_with(const prior_info *prior, double regularization) {
    const astra_orbit orbit = orbit_of_family(FAMILY_PARALLEL_STACK, ROWS, COLUMNS, VIEWS);
    float *rays = disc_sinogram(orbit, &DISC, 1);
    for (int i = 0; i < ROWS * VIEWS * COLUMNS; ++i)
        rays[i] += 0.1F * (float)sin(i * (double)i);
    for (astra_algorithm algorithm = 0; method_of(algorithm); ++algorithm)
        for (astra_prior named = 0; named == 0 || prior_named(named); ++named) {
            astra_solver_options options = astra_solver_defaults(algorithm);
            options.prior = named;
            options.regularization = regularization;
            if (method_prior(&options) == prior &&
                solver_options_resolve(&options, VIEWS, true, NULL) == ASTRA_OK)
                return solver_of(
                    algorithm, operator_of(orbit, NULL),
                    array_of(ASTRA_SINOGRAM, (astra_shape){ROWS, VIEWS, COLUMNS}, rays),
                    array_of(ASTRA_VOLUME, VOLUME, NULL), &options);
        }
    ck_abort_msg("no method takes the prior %s", prior->name);
    return NULL;
}

static double roughness_after(const prior_info *prior, double regularization) {
    astra_solver *solver = solver_with(prior, regularization);
    OK(astra_solver_run(solver, 40, NULL, &error));
    const float *x = values_of(solver->volume);
    double sum = 0;
    for (int i = 1; i < VOXELS; ++i)
        sum += fabsf(x[i] - x[i - 1]);
    return sum;
}

START_TEST(a_heavier_weight_gives_a_smoother_picture) {
    const prior_info *prior = PRIORS[_i];
    if (prior->features & TAKES_REGULARIZATION)
        ck_assert_double_lt(roughness_after(prior, 100), 0.7 * roughness_after(prior, 0.001));
    else
        ck_assert(!prior->add_gradient && !prior->proximal && !prior->has_duals);
}

static double energy_at(const astra_solver *solver, const prior_term *term, const float *x,
                        float **gradient) {
    astra_array *sum = array_of(ASTRA_VOLUME, VOLUME, NULL);
    double energies[ROWS];
    OK(solver->prior->add_gradient(solver, term, array_of(ASTRA_VOLUME, VOLUME, x)->span, sum->span,
                                   energies, &error));
    *gradient = values_of(sum);
    return energies[0] + energies[1] + energies[2] + energies[3];
}

START_TEST(its_gradient_is_that_of_its_energy_or_else_it_has_a_proximal_map) {
    const prior_info *prior = PRIORS[_i];
    if (!prior->add_gradient) {
        ck_assert(!(prior->features & TAKES_REGULARIZATION) ||
                  (prior->proximal && prior->has_duals));
        return;
    }
    astra_solver *solver = solver_with(prior, 1);
    prior_term term = {0};
    OK(prior_term_init(solver, &term, &error));
    float *x = noise(VOXELS), *gradient = NULL, *unused = NULL;
    energy_at(solver, &term, x, &gradient);
    const double squares = dot(gradient, gradient, VOXELS), step = 0.03 / sqrt(squares);
    double energies[2];
    for (int side = 0; side < 2; ++side) {
        for (int i = 0; i < VOXELS; ++i)
            x[i] += (float)((side ? -2 : 1) * step * gradient[i]);
        energies[side] = energy_at(solver, &term, x, &unused);
    }
    ck_assert_double_eq_tol((energies[0] - energies[1]) / (2 * step), squares, 0.01 * squares);
}

void add_prior_tests(Suite *suite) {
    TCase *tests = add_case(suite, "priors");
    tcase_add_loop_test(tests, a_heavier_weight_gives_a_smoother_picture, 0, COUNT_OF(PRIORS));
    tcase_add_loop_test(tests, its_gradient_is_that_of_its_energy_or_else_it_has_a_proximal_map, 0,
                        COUNT_OF(PRIORS));
}
