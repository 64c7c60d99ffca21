/* What each row of the table of methods says of itself. */
#include "base/text/choice.h"
#include "internal.h"

enum { COLUMNS = 96, VIEWS = 64 };
static const disc DISC = {4, -3, 30, 0.02};

typedef struct small_problem {
    const recon_method *method;
    astra_solver_options options;
    astra_operator *op;
    astra_array *sinogram, *volume;
    method_load load;
} small_problem;

static void set_up(small_problem *p, astra_algorithm algorithm, plan_family family, int64_t rows) {
    const astra_orbit orbit = orbit_of_family(family, rows, COLUMNS, VIEWS);
    *p = (small_problem){method_of(algorithm), astra_solver_defaults(algorithm),
                         operator_of(orbit, NULL)};
    p->load = (method_load){p->op->geometry,
                            p->op->grid,
                            &p->options,
                            operator_task(p->op),
                            astra_operator_shape(p->op, ASTRA_VOLUME),
                            astra_operator_shape(p->op, ASTRA_SINOGRAM),
                            .has_alike_slices = family_is_stack(family)};
    p->sinogram = array_of(ASTRA_SINOGRAM, p->load.sinogram, disc_sinogram(orbit, &DISC, 1));
    p->volume = array_of(ASTRA_VOLUME, p->load.volume, NULL);
    p->options.regularization = p->method->is_regularized ? 0.01 : 0;
    if (method_iterates(p->method))
        OK(solver_options_resolve(&p->options, VIEWS, family_is_stack(family), &error));
}

static astra_solver *solver_for(const small_problem *p) {
    return solver_of(p->options.algorithm, p->op, p->sinogram, p->volume, &p->options);
}

/* Gives the bytes that the method said it would take. */
static double solve(const small_problem *p, int64_t iterations) {
    if (method_iterates(p->method)) {
        OK(astra_solver_run(solver_for(p), iterations, NULL, &error));
        return solver_bytes(&p->load);
    }
    direct_solver direct = {0};
    double bytes = 0;
    OK(p->method->create(context, p->op->geometry, &p->op->grid, ASTRA_FILTER_RAMP, NULL, &direct,
                         &error));
    OK(direct.run(direct.state, p->sinogram, p->volume, NULL, NULL, &error));
    direct.destroy(direct.state);
    OK(p->method->bytes(&p->load, &bytes, &error));
    ck_assert_double_gt(p->method->cost(&p->load), 0);
    return bytes;
}

START_TEST(it_has_a_name_and_is_direct_or_iterative) {
    const recon_method *method = method_of((astra_algorithm)_i);
    int length = 0;
    const char *name = choice_at(METHOD_NAMES, _i, &length);
    ck_assert_ptr_nonnull(name);
    char text[64];
    text_format(text, sizeof text, "algorithm=%.*s", length, name);
    ck_assert_int_eq(settings_with(text).algorithm, _i);
    ck_assert(method_iterates(method)
                  ? method->init && method->step && method->size >= sizeof(astra_solver)
                  : method->create && method->bytes && method->cost);
}

START_TEST(by_its_defaults_it_finds_a_disc_s_attenuation) {
    small_problem p;
    set_up(&p, (astra_algorithm)_i, FAMILY_PARALLEL_STACK, 2);
    solve(&p, method_iterates(p.method) ? solver_usual_iterations(&p.options) : 0);
    const float *slice = values_of(p.volume);
    ck_assert_double_eq_tol(measure_ring(slice, p.op->grid, DISC, 0, 0.85).mean, 0.02, 2e-4);
    ck_assert_double_eq_tol(measure_ring(slice, p.op->grid, DISC, 1.15, 1.35).mean, 0, 2e-4);
}

/* The volume is large enough that one array too many would show. */
START_TEST(it_takes_no_more_memory_than_it_says) {
    for (plan_family family = 0; family <= FAMILY_UPRIGHT; ++family) {
        small_problem p;
        set_up(&p, (astra_algorithm)_i, family, 100);
        peak_reset();
        const double said = solve(&p, 1);
        ck_assert_double_le(peak_bytes(), said + overhead_of(p.op->geometry));
    }
}

START_TEST(its_listed_state_lets_another_solver_go_on_with_the_same_bits) {
    small_problem p, q;
    set_up(&p, (astra_algorithm)_i, FAMILY_FAN_STACK, 2);
    set_up(&q, (astra_algorithm)_i, FAMILY_FAN_STACK, 2);
    if (!method_iterates(p.method)) {
        REFUSED(solver_options_resolve(&p.options, VIEWS, true, &error), "not an iterative");
        return;
    }
    astra_solver *first = solver_for(&p), *second = solver_for(&q);
    OK(astra_solver_run(first, 3, NULL, &error));
    const solver_state from = solver_list_state(first), to = solver_list_state(second);
    double bytes = 0;
    for (int i = 0; i < from.array_count; ++i) {
        OK(astra_array_copy(to.arrays[i], from.arrays[i], &error));
        bytes += (double)count_in(astra_array_shape(from.arrays[i])) * sizeof(float);
    }
    for (int i = 0; i < from.block_count; ++i)
        memcpy(to.blocks[i].data, from.blocks[i].data, (size_t)from.blocks[i].bytes);
    ck_assert_double_le(bytes, solver_iterate_bytes(&p.load) + 1024);

    solver_resume(second, 3);
    OK(astra_solver_run(first, 2, NULL, &error));
    OK(astra_solver_run(second, 2, NULL, &error));
    ck_assert(same_bits(values_of(p.volume), values_of(q.volume),
                        count_in(p.load.volume) * (int64_t)sizeof(float)));
}

void add_method_tests(Suite *suite) {
    int rows = 0;
    while (method_of((astra_algorithm)rows))
        ++rows;
    TCase *tests = add_case(suite, "methods");
    tcase_add_loop_test(tests, it_has_a_name_and_is_direct_or_iterative, 0, rows);
    tcase_add_loop_test(tests, by_its_defaults_it_finds_a_disc_s_attenuation, 0, rows);
    tcase_add_loop_test(tests, it_takes_no_more_memory_than_it_says, 0, rows);
    tcase_add_loop_test(tests, its_listed_state_lets_another_solver_go_on_with_the_same_bits, 0,
                        rows);
}
