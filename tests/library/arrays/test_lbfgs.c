#include "support.h"

typedef struct valley {
    int64_t problems, size, evaluations;
    double wall; /* past it, the energy is not finite */
    astra_status verdict;
} valley;

/* Rosenbrock's function of each slice, on the host. */
static astra_status rosenbrock(void *user, const astra_array *at, astra_array *gradient,
                               double *energies, const astra_progress *progress,
                               astra_error *failure) {
    valley *v = user;
    float x[32], slopes[32] = {0};
    OK(astra_array_download(at, x, &error));
    ++v->evaluations;
    for (int64_t p = 0; p < v->problems; ++p) {
        energies[p] = 0;
        for (int64_t i = p * v->size; i + 1 < (p + 1) * v->size; ++i) {
            const double bend = x[i + 1] - (double)x[i] * x[i];
            energies[p] += fabsf(x[i]) > v->wall ? NAN : 100 * bend * bend + pow(1 - x[i], 2);
            slopes[i] += fabsf(x[i]) > v->wall ? NAN : (float)(-400 * bend * x[i] - 2 * (1 - x[i]));
            slopes[i + 1] += (float)(200 * bend);
        }
    }
    OK(astra_array_upload(gradient, slopes, &error));
    return v->verdict;
}

static const float START[] = {-1.2F, 1, -1.2F, 1, -1.2F, 1, -1.2F, 1, -1.2F, 1};

/* Gives the energy of the last problem. */
static double minimise(valley *v, astra_array *x, astra_lbfgs_options options) {
    astra_lbfgs *lbfgs = NULL;
    OK(astra_lbfgs_create(x, rosenbrock, v, &options, &lbfgs, &error));
    ck_assert_double_nan(astra_lbfgs_energy(lbfgs, 0));
    OK(astra_lbfgs_run(lbfgs, 400, NULL, &error));
    ck_assert(astra_lbfgs_has_converged(lbfgs));
    const double energy = astra_lbfgs_energy(lbfgs, v->problems - 1);
    astra_lbfgs_destroy(lbfgs);
    return energy;
}

/* The minima are those that SciPy 1.17's L-BFGS-B finds from the same start. */
START_TEST(bounded_rosenbrock_has_scipys_minimum) {
    static const struct {
        int64_t size;
        float min, max;
        double wall, energy, x[10];
    } CASES[] = {{2, -2, 0.5F, INFINITY, 0.25, {0.5, 0.25}},
                 {10,
                  -2,
                  0.8F,
                  INFINITY,
                  6.001016394606179,
                  {0.8, 0.665886, 0.460334, 0.224433, 0.060997, 0.013862, 0.010297, 0.010206,
                   0.010004, 0.0001}},
                 {10, -1, 2, INFINITY, 0, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
                 {2, -INFINITY, INFINITY, 1.21, 0, {1, 1}}};
    valley v = {1, CASES[_i].size, .wall = CASES[_i].wall};
    astra_array *x = array_of(ASTRA_VOLUME, (astra_shape){1, 1, v.size}, START);
    const double energy = minimise(&v, x, (astra_lbfgs_options){5, CASES[_i].min, CASES[_i].max});
    ck_assert_double_eq_tol(energy, CASES[_i].energy, 1e-6);
    const float *found = values_of(x);
    for (int i = 0; i < v.size; ++i)
        ck_assert_double_eq_tol(found[i], CASES[_i].x[i], 1e-4);
}
END_TEST

START_TEST(a_problem_does_not_depend_on_those_beside_it) {
    astra_lbfgs_options options = astra_lbfgs_defaults();
    options.per_slice = true;
    options.mask = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 3}, (float[]){1, 1, 0});
    valley three = {3, 3, .wall = INFINITY}, one = {1, 3, .wall = INFINITY};
    astra_array *all = array_of(ASTRA_VOLUME, (astra_shape){3, 1, 3}, START),
                *last = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 3}, START + 6);
    ck_assert_double_eq(minimise(&three, all, options), minimise(&one, last, options));
    ck_assert(same_bits(values_of(all) + 6, values_of(last), 3 * sizeof(float)));
    ck_assert_float_eq(values_of(last)[2], START[8]);
}
END_TEST

START_TEST(failures_are_passed_on) {
    astra_array *x = array_of(ASTRA_VOLUME, (astra_shape){1, 1, 2}, START);
    astra_lbfgs *lbfgs = NULL;
    valley v = {1, 2, .wall = 1};
    REFUSED(astra_lbfgs_create(x, rosenbrock, &v, &(astra_lbfgs_options){0}, &lbfgs, &error),
            "history is 0");
    REFUSED(astra_lbfgs_create(x, rosenbrock, &v, &(astra_lbfgs_options){3, 1, 0}, &lbfgs, &error),
            "lower bound");
    OK(astra_lbfgs_create(x, rosenbrock, &v, NULL, &lbfgs, &error));
    REFUSED(astra_lbfgs_run(lbfgs, 1, NULL, &error), "not finite at the first guess");
    v = (valley){1, 2, .wall = INFINITY, .verdict = ASTRA_IO_FAILED};
    ck_assert_int_eq(astra_lbfgs_run(lbfgs, 1, NULL, &error), ASTRA_IO_FAILED);
    v.verdict = ASTRA_OK;
    OK(astra_lbfgs_run(lbfgs, 3, NULL, &error));
    ck_assert_int_eq(v.evaluations, 1 + 1 + 3);
    astra_lbfgs_destroy(lbfgs);
}
END_TEST

enum { BOWL_SIZE = 8 };

/* Each element's curvature is ten times the last's, and the least is where all are 1. */
static astra_status bowl(void *evaluations, const astra_array *at, astra_array *gradient,
                         double *energy, const astra_progress *progress, astra_error *failure) {
    float x[BOWL_SIZE];
    OK(astra_array_download(at, x, &error));
    ++*(int *)evaluations;
    *energy = 0;
    for (int i = 0; i < BOWL_SIZE; ++i) {
        *energy += pow(10, i) * pow(x[i] - 1, 2) / 2;
        x[i] = (float)(pow(10, i) * (x[i] - 1));
    }
    return astra_array_upload(gradient, x, failure);
}

/* The first step goes a quarter of the way, and teaches the scale that the second needs. */
START_TEST(a_preconditioner_of_the_right_shape_ends_in_two_steps) {
    const astra_shape shape = {1, 1, BOWL_SIZE};
    float guess[BOWL_SIZE];
    for (int i = 0; i < BOWL_SIZE; ++i)
        guess[i] = (float)pow(10, -i) / 4;
    astra_array *x = array_of(ASTRA_VOLUME, shape, NULL);
    astra_lbfgs_options options = astra_lbfgs_defaults();
    options.preconditioner = array_of(ASTRA_VOLUME, shape, guess);
    astra_lbfgs *lbfgs = NULL;
    int evaluations = 0;
    OK(astra_lbfgs_create(x, bowl, &evaluations, &options, &lbfgs, &error));
    for (int step = 0; step < 2; ++step) {
        OK(astra_lbfgs_run(lbfgs, 1, NULL, &error));
        for (int i = 0; i < BOWL_SIZE; ++i)
            ck_assert_double_eq_tol(values_of(x)[i], step ? 1 : 0.25, 1e-5);
    }
    ck_assert_int_eq(evaluations, 3);
    astra_lbfgs_destroy(lbfgs);
}
END_TEST

void add_lbfgs_tests(Suite *suite) {
    TCase *tests = add_case(suite, "lbfgs");
    tcase_add_loop_test(tests, bounded_rosenbrock_has_scipys_minimum, 0, 4);
    tcase_add_test(tests, a_problem_does_not_depend_on_those_beside_it);
    tcase_add_test(tests, a_preconditioner_of_the_right_shape_ends_in_two_steps);
    tcase_add_test(tests, failures_are_passed_on);
}
