/* A caller's operator: a dense matrix on the host, which the test multiplies by itself. */
#include "support.h"

#include <stdlib.h>

enum { SLICES = 2, SIDE = 4, VIEWS = 8, COLUMNS = 6, VOXELS = SIDE * SIDE, RAYS = VIEWS * COLUMNS };

typedef struct matrix {
    float *entries; /* [ray][voxel], for each slice alike */
    int subset_calls;
    astra_status failure;
} matrix;

static astra_status multiply(matrix *m, bool forward, const astra_array *in, astra_array *out,
                             const int64_t *views, astra_error *why) {
    const astra_shape rays = astra_array_shape(forward ? out : in);
    const int64_t used = rays.lines * COLUMNS;
    float from[SLICES * RAYS], to[SLICES * RAYS] = {0};
    if (m->failure || astra_array_download(in, from, why))
        return m->failure ? m->failure : why->status;
    ck_assert(astra_array_context(in) == context && astra_array_context(out) == context);
    m->subset_calls += views != NULL;
    for (int64_t slice = 0; slice < rays.slices; ++slice)
        for (int64_t ray = 0; ray < used; ++ray)
            for (int voxel = 0; voxel < VOXELS; ++voxel) {
                const int64_t row = views ? views[ray / COLUMNS] * COLUMNS + ray % COLUMNS : ray,
                              r = slice * used + ray, v = slice * VOXELS + voxel;
                to[forward ? r : v] += m->entries[row * VOXELS + voxel] * from[forward ? v : r];
            }
    return astra_array_upload(out, to, why);
}

static astra_status forward(void *user, const astra_array *in, astra_array *out,
                            const int64_t *views, const astra_progress *progress,
                            astra_error *why) {
    return multiply(user, true, in, out, views, why);
}

static astra_status adjoint(void *user, const astra_array *in, astra_array *out,
                            const int64_t *views, const astra_progress *progress,
                            astra_error *why) {
    return multiply(user, false, in, out, views, why);
}

/* Each voxel has three rays nearly to itself, so that every solver converges soon. */
static matrix matrix_of(bool has_signs) {
    matrix m = {noise((int64_t)RAYS * VOXELS)};
    for (int i = 0; i < RAYS * VOXELS; ++i)
        m.entries[i] = i / VOXELS % VOXELS == i % VOXELS ? 1
                       : has_signs                       ? m.entries[i] / 8
                                                         : fabsf(m.entries[i]) / 16;
    return m;
}

static astra_operator *custom_of(astra_custom custom) {
    const astra_orbit beam = {VIEWS, even_angles(VIEWS, 180), SLICES, COLUMNS, 1, 2.5};
    astra_operator *op = NULL;
    OK(astra_operator_create_custom(context, geometry_of(beam), &(astra_grid){SIDE, SIDE, 1, 1},
                                    &custom, &op, &error));
    return op;
}

START_TEST(every_solver_inverts_it) {
    const astra_algorithm algorithm = (astra_algorithm)(ASTRA_ALGORITHM_SIRT + _i / 4);
    matrix m = matrix_of(algorithm == ASTRA_ALGORITHM_CGLS);
    const astra_custom custom = {forward, adjoint, &m, .is_stack = _i & 1, .takes_subsets = _i & 2};
    astra_operator *op = custom_of(custom);
    const int64_t count = (int64_t)SLICES * VOXELS;
    float *truth = noise(count);
    for (int i = 0; i < count; ++i)
        truth[i] += 2;
    astra_array *data = array_of(ASTRA_SINOGRAM, astra_operator_shape(op, ASTRA_SINOGRAM),
                                 forward_of(op, truth)),
                *volume = array_of(ASTRA_VOLUME, astra_operator_shape(op, ASTRA_VOLUME), NULL);
    astra_solver_options options = astra_solver_defaults(algorithm);
    const bool has_subsets = algorithm >= ASTRA_ALGORITHM_SART && algorithm <= ASTRA_ALGORITHM_TV;
    options.subsets = has_subsets && custom.takes_subsets ? 2 : 0;
    astra_solver *solver = NULL;
    OK(astra_solver_create(op, data, volume, &options, &solver, &error));
    OK(astra_solver_run(solver, 80, NULL, &error));
    ck_assert_double_lt(relative_error(values_of(volume), widened(truth, count), count), 1e-3);
    ck_assert_int_eq(m.subset_calls > 0, options.subsets > 1);
    astra_solver_destroy(solver);
    astra_operator_destroy(op);
}
END_TEST

START_TEST(its_stores_are_those_of_a_projector) {
    matrix m = matrix_of(true);
    astra_operator *op = custom_of((astra_custom){forward, adjoint, &m, .is_stack = true});
    assert_store_is_fused(op, _i);
    astra_operator_destroy(op);
}
END_TEST

START_TEST(its_failures_and_its_limits_are_passed_on) {
    matrix m = matrix_of(false);
    astra_operator *op = custom_of((astra_custom){forward, adjoint, &m}), *none = NULL;
    astra_array *data = array_of(ASTRA_SINOGRAM, astra_operator_shape(op, ASTRA_SINOGRAM), NULL),
                *volume = array_of(ASTRA_VOLUME, astra_operator_shape(op, ASTRA_VOLUME), NULL);
    astra_solver *solver = NULL;
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_SART);
    options.subsets = 2;
    REFUSED(astra_solver_create(op, data, volume, &options, &solver, &error), "takes_subsets");
    m.failure = ASTRA_IO_FAILED;
    FAILS(ASTRA_IO_FAILED, astra_operator_forward(op, volume, data, NULL, NULL, &error),
          "the caller's operator failed");
    const astra_geometry *geometry = geometry_of((astra_orbit){1, (double[]){0}, 2, 4, 1, 1.5});
    REFUSED(astra_operator_create_custom(context, geometry, NULL, &(astra_custom){forward}, &none,
                                         &error),
            "both a forward and an adjoint");
    REFUSED(astra_operator_create_custom(context, geometry, &(astra_grid){4, 4, 1, 1, 0, 0, 3, 1},
                                         &(astra_custom){forward, adjoint, .is_stack = true}, &none,
                                         &error),
            "3 slices and the geometry 2 rows");
    ck_assert(!none && !solver);
    astra_operator_destroy(op);
}
END_TEST

void add_custom_tests(Suite *suite) {
    TCase *tests = add_case(suite, "custom");
    tcase_add_loop_test(tests, every_solver_inverts_it, 0, 4 * ASTRA_ALGORITHM_LBFGS);
    tcase_add_loop_test(tests, its_stores_are_those_of_a_projector, 0, 2);
    tcase_add_test(tests, its_failures_and_its_limits_are_passed_on);
}
