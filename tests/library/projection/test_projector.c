#include "reference.h"

typedef enum spacing { EVEN, SHUFFLED, RANDOM } spacing;

typedef struct problem {
    int64_t slices, views, columns;
    double arc;
    spacing spacing;
    double pixel, center;
    astra_grid grid;
} problem;

// clang-format off
static const problem PROBLEMS[] = {
    /* slices, views, columns, arc, spacing, pixel, centre, {nx, ny, voxel x, y, centre x, y} */
    {  1,  90,  64,  180, EVEN,     1,     31.5,  { 64,  64, 1,    1}},
    {  3,  37,  45,  180, EVEN,     1,     20.25, { 31,  23, 1,    1}},
    { 13,  48,  33,  360, EVEN,     1,     16,    { 33,  33, 1,    1}},
    { 24, 200,  40, -360, SHUFFLED, 1,     18.7,  { 35,  42, 1,    1}},
    { 67,  29,  37,  720, RANDOM,   1,     19.1,  { 27,  29, 1,    1}},
    {131,  12,  21,  180, RANDOM,   1,     10,    { 17,  19, 1,    1}},
    {  2,  60,  32,  180, EVEN,     1,     15.5,  { 64,  64, 0.5,  0.5}},
    { 33,  40,  96,  180, EVEN,     1,     47.5,  { 32,  32, 3,    3}},
    {  2,  50, 400,  180, RANDOM,   1,    201.3,  { 19,  21, 17.3, 17.3}},
    {  2,  20, 500,  180, RANDOM,   1,    247.9,  { 11,   9, 33,   33}},
    {  2,  70,  12,  180, RANDOM,   1,      5.2,  {120, 110, 0.11, 0.11}},
    {  2, 900,   6,  180, RANDOM,   1,      2.03, { 90,  70, 0.004, 0.004}},
    {  2,  55,  80,  360, RANDOM,   0.009, 44.4,  { 50,  37, 0.0078, 0.02, 0.07, -0.04}},
    {  2,  31,  70,  180, EVEN,     6.5e-9, 33,   { 61,  61, 6.5e-9, 6.5e-9}},
    {  2,  64,  20,  180, EVEN,     1,    -15.5,  {100, 100, 1,    1}},
    {  2,  64, 300,  180, EVEN,     1,    150,    { 20,  24, 1,    1, 90, -70}},
    {  9,   1,  50,  180, RANDOM,   1,     24.5,  { 50,  50, 1,    1}},
    { 40,  40,   1,  180, EVEN,     1,      0,    {  9,   9, 1,    1}},
    { 40,  40,   2,  180, EVEN,     1,      0.5,  {  2,   2, 1,    1}},
    {600,   7,   3,  180, EVEN,     1,      1.1,  {  1,   1, 1,    1}},
    {  1,  45, 545,  180, EVEN,     1,    272,    {545, 545, 1,    1}},
    {  2, 260, 150,  180, RANDOM,   1,     70.2,  {140, 150, 1,    1}},
    {  1, 720,  25,  180, EVEN,     1,     12,    {1400, 68, 0.25, 0.25}},
    {  1,  31,   6, 0.05, RANDOM,   1,      2.4,  {  5, 9001, 1,   1}},
    {  1,  10, 2048, 180, EVEN,     1,   1023.5,  {2048, 2048, 1,  1}},
    { 40, 70000, 6,  180, EVEN,     1,      2.5,  {  4,   4, 1,    1}},
};
// clang-format on

static astra_orbit beam_of(const problem *p) {
    double *angles = even_angles(p->views, p->arc);
    if (p->spacing == SHUFFLED)
        shuffle(angles, p->views);
    for (int64_t view = 0; p->spacing == RANDOM && view < p->views; ++view)
        angles[view] = random_signed() * p->arc * M_PI / 360;
    return (astra_orbit){p->views, angles, p->slices, p->columns, p->pixel, p->center};
}

static int64_t voxels_of(const problem *p) {
    return p->slices * p->grid.nx * p->grid.ny;
}

static int64_t rays_of(const problem *p) {
    return p->slices * p->views * p->columns;
}

static void assert_matches_reference(const problem *p) {
    const astra_orbit beam = beam_of(p);
    astra_operator *op = operator_of(beam, &p->grid);
    const int64_t voxels = voxels_of(p), rays = rays_of(p);
    const float *x = noise(voxels), *y = noise(rays), *ax = forward_of(op, x);
    ck_assert_double_lt(
        relative_error(ax, reference_forward(beam, p->grid, widened(x, voxels)), rays),
        target->tolerance);
    ck_assert_double_lt(relative_error(adjoint_of(op, y),
                                       reference_adjoint(beam, p->grid, widened(y, rays)), voxels),
                        target->tolerance);
    const double energy = dot(ax, ax, rays);
    ck_assert_double_lt(fabs(energy - dot(x, adjoint_of(op, ax), voxels)) / energy,
                        target->adjoint_gap);
}

START_TEST(both_directions_match_the_reference_on_noise) {
    assert_matches_reference(&PROBLEMS[_i]);
}
END_TEST

START_TEST(one_slice_matches_the_reference) {
    problem p = PROBLEMS[_i];
    p.slices = 1;
    assert_matches_reference(&p);
}
END_TEST

/* The reference takes a sample of the views. For the adjoint, the others are zero. */
START_TEST(shuffled_views_match_at_2048) {
    enum { SIDE = 2048, SAMPLE = 12 };
    const int64_t views = target->device == ASTRA_DEVICE_CUDA ? 1800 : 60,
                  voxels = (int64_t)SIDE * SIDE;
    const int64_t sample_rays = (int64_t)SAMPLE * SIDE;
    astra_orbit beam = beam_of(&(problem){1, views, SIDE, 180, SHUFFLED, 1, 1019.37});
    astra_operator *op = operator_of(beam, NULL);
    const float *x = noise(voxels);
    float *y = filled(views * SIDE, 0);
    memcpy(y, noise(sample_rays), sizeof *y * (size_t)sample_rays);
    beam.views = SAMPLE;
    const astra_grid grid = default_grid(beam);
    ck_assert_double_lt(relative_error(forward_of(op, x),
                                       reference_forward(beam, grid, widened(x, voxels)),
                                       sample_rays),
                        target->tolerance);
    ck_assert_double_lt(relative_error(adjoint_of(op, y),
                                       reference_adjoint(beam, grid, widened(y, sample_rays)),
                                       voxels),
                        target->tolerance);
}
END_TEST

/* Slice k holds the k-th unit vector, so one call gives the whole matrix. */
START_TEST(the_matrices_are_transposes) {
    enum { VOXELS = 64, RAYS = 7 * 11 };
    static const double RATIOS[] = {0.5, 1, 3};
    const problem p = {RAYS, 7, 11, 360, RANDOM, 1, 5.2, {8, 8, RATIOS[_i], RATIOS[_i]}};
    astra_operator *op = operator_of(beam_of(&p), &p.grid);
    float *unit_voxels = filled(voxels_of(&p), 0), *unit_rays = filled(rays_of(&p), 0);
    for (int k = 0; k < RAYS; ++k) {
        unit_voxels[k * VOXELS + k % VOXELS] = 1;
        unit_rays[k * RAYS + k] = 1;
    }
    const float *columns = forward_of(op, unit_voxels), *rows = adjoint_of(op, unit_rays);
    double worst = 0, largest = 0;
    for (int ray = 0; ray < RAYS; ++ray)
        for (int voxel = 0; voxel < VOXELS; ++voxel) {
            worst = fmax(worst, fabsf(columns[voxel * RAYS + ray] - rows[ray * VOXELS + voxel]));
            largest = fmax(largest, rows[ray * VOXELS + voxel]);
        }
    ck_assert_double_lt(worst / largest, target->tolerance > 1e-4 ? target->tolerance : 1e-5);
}
END_TEST

START_TEST(a_gaussian_projects_to_its_formula) {
    const double sigma = 0.6, x0 = 1.1, y0 = -0.7;
    const problem p = {1, 24, 120, 360, RANDOM, 0.1, 57.3, {110, 130, 0.08, 0.06}};
    const astra_orbit beam = beam_of(&p);
    float *volume = filled(voxels_of(&p), 0);
    for (int j = 0; j < 130; ++j)
        for (int i = 0; i < 110; ++i)
            volume[j * 110 + i] = (float)exp(
                -pow(hypot((i - 54.5) * 0.08 - x0, (j - 64.5) * 0.06 - y0) / sigma, 2) / 2);
    double *truth = zeros(rays_of(&p), sizeof *truth);
    for (int view = 0; view < 24; ++view)
        for (int c = 0; c < 120; ++c) {
            const double t =
                (c - 57.3) * 0.1 - x0 * cos(beam.angles[view]) - y0 * sin(beam.angles[view]);
            truth[view * 120 + c] = sigma * sqrt(2 * M_PI) * exp(-pow(t / sigma, 2) / 2);
        }
    /* Linear interpolation costs about (voxel / sigma)^2 / 12. */
    ck_assert_double_lt(
        relative_error(forward_of(operator_of(beam, &p.grid), volume), truth, rays_of(&p)), 2e-3);
}
END_TEST

void assert_store_is_fused(astra_operator *op, bool forward) {
    const astra_array_kind in_kind = forward ? ASTRA_VOLUME : ASTRA_SINOGRAM,
                           out_kind = forward ? ASTRA_SINOGRAM : ASTRA_VOLUME;
    const astra_shape in_shape = astra_operator_shape(op, in_kind),
                      shape = astra_operator_shape(op, out_kind);
    const astra_shape slice = {1, shape.lines, shape.columns};
    const float *values = noise(count_in(in_shape)), *weight = noise(count_in(slice)),
                *addend = noise(count_in(shape));
    const guarded_array in = guarded(in_kind, in_shape, values),
                        out = guarded(out_kind, shape, addend);
    const astra_store store = {-0.5F, -1, 1.5F, array_of(out_kind, slice, weight), out.array};
    OK((forward ? astra_operator_forward : astra_operator_adjoint)(op, in.array, out.array, &store,
                                                                   NULL, &error));

    double *truth = widened((forward ? forward_of : adjoint_of)(op, values), count_in(shape));
    for (int64_t i = 0; i < count_in(shape); ++i)
        truth[i] = fmin(fmax(addend[i] - 0.5 * weight[i % count_in(slice)] * truth[i], -1), 1.5);
    ck_assert_double_lt(relative_error(values_of(out.array), truth, count_in(shape)), 1e-6);
    assert_guards_intact(out);
}

START_TEST(the_store_is_fused_and_stays_in_bounds) {
    const problem *p = &PROBLEMS[_i % 2 ? 4 : 1];
    assert_store_is_fused(operator_of(beam_of(p), &p->grid), _i / 2);
}
END_TEST

/* Its neighbours are huge, tiny, zero or NaN, and its slab is of another size. */
void assert_slices_are_independent(astra_operator *many, astra_operator *one, bool forward) {
    float *(*project)(astra_operator *, const float *) = forward ? forward_of : adjoint_of;
    const int64_t slices = astra_operator_shape(many, ASTRA_VOLUME).slices,
                  in = count_in(astra_operator_shape(one, forward ? ASTRA_VOLUME : ASTRA_SINOGRAM)),
                  out =
                      count_in(astra_operator_shape(one, forward ? ASTRA_SINOGRAM : ASTRA_VOLUME));
    const float *slice = noise(in), scales[] = {0x1p60F, 1, NAN, 1, 0x1p-60F, 0};
    float *stack = filled(in * slices, 0);
    for (int64_t i = 0; i < in * slices; ++i)
        stack[i] = slice[i % in] * scales[i / in % COUNT_OF(scales)];
    const float *together = project(many, stack), *alone = project(one, slice);
    int64_t wrong = 0;
    for (int64_t i = 0; i < out * slices; ++i) {
        const float truth = alone[i % out] * scales[i / out % COUNT_OF(scales)];
        wrong += isnan(truth) ? alone[i % out] != 0 && !isnan(together[i]) : together[i] != truth;
    }
    ck_assert_int_eq(wrong, 0);
}

START_TEST(a_slice_depends_on_no_other) {
    astra_orbit beam = beam_of(&PROBLEMS[4]);
    astra_operator *many = operator_of(beam, &PROBLEMS[4].grid);
    beam.rows = 1;
    assert_slices_are_independent(many, operator_of(beam, &PROBLEMS[4].grid), _i);
}
END_TEST

START_TEST(a_slice_of_a_thin_stack_depends_on_no_other) {
    const astra_grid *grid = &PROBLEMS[4].grid;
    astra_orbit beam = beam_of(&PROBLEMS[4]);
    beam.rows = 4;
    beam.beam = _i / 2 ? ASTRA_BEAM_FAN : ASTRA_BEAM_PARALLEL;
    beam.source_distance = _i / 2 ? 40 : 0;
    astra_operator *many = operator_of(beam, grid);
    beam.rows = 1;
    assert_slices_are_independent(many, operator_of(beam, grid), _i % 2);
}
END_TEST

START_TEST(one_nan_makes_no_other_value_wrong) {
    const problem *p = &PROBLEMS[0];
    astra_operator *op = operator_of(beam_of(p), &p->grid);
    float *x = noise(voxels_of(p));
    const float *clean = forward_of(op, x);
    x[1000] = _i ? NAN : INFINITY;
    const float *spoilt = forward_of(op, x);
    int64_t wrong = 0, lost = 0;
    for (int64_t i = 0; i < rays_of(p); ++i) {
        lost += !isfinite(spoilt[i]);
        wrong += isfinite(spoilt[i]) && spoilt[i] != clean[i];
    }
    ck_assert_msg(wrong == 0 && lost >= p->views, "%ld wrong, %ld lost", (long)wrong, (long)lost);
}
END_TEST

START_TEST(rounding_changes_nothing_that_the_kernel_reads) {
    const problem *p = &PROBLEMS[1];
    astra_operator *op = operator_of(beam_of(p), &p->grid);
    const float *x = noise(voxels_of(p));
    const guarded_array volume = guarded(ASTRA_VOLUME, astra_operator_shape(op, ASTRA_VOLUME), x);
    OK(astra_operator_round(op, volume.array, &error));
    assert_guards_intact(volume);
    const float *rounded = values_of(volume.array);
    ck_assert_int_eq(same_bits(rounded, x, 4 * voxels_of(p)),
                     target->kernel != ASTRA_KERNEL_TENSOR);
    ck_assert(same_bits(forward_of(op, rounded), forward_of(op, x), 4 * rays_of(p)));
}
END_TEST

START_TEST(a_very_wide_detector_is_right_or_declined) {
    const problem p = {1, 5, 70000, 20, RANDOM, 1, 35000.3, {70000, 3, 1, 1}};
    const astra_orbit beam = beam_of(&p);
    if (target->kernel == ASTRA_KERNEL_TEXTURE) {
        astra_operator *op = NULL;
        FAILS(ASTRA_UNSUPPORTED,
              astra_operator_create(context, geometry_of(beam), &p.grid,
                                    &(astra_operator_options){.kernel = target->kernel}, &op,
                                    &error),
              "too wide");
        return;
    }
    astra_operator *op = operator_of(beam, &p.grid);
    const int64_t voxels = voxels_of(&p), rays = rays_of(&p);
    const float *x = noise(voxels), *y = noise(rays);
    ck_assert_double_lt(relative_error(forward_of(op, x),
                                       reference_forward(beam, p.grid, widened(x, voxels)), rays),
                        target->tolerance);
    ck_assert_double_lt(relative_error(adjoint_of(op, y),
                                       reference_adjoint(beam, p.grid, widened(y, rays)), voxels),
                        target->tolerance);
}
END_TEST

void add_projector_tests(Suite *suite) {
    TCase *tests = add_case(suite, "projector"), *lengthy = add_lengthy_case(suite, "projector");
    tcase_add_loop_test(tests, both_directions_match_the_reference_on_noise, 0, COUNT_OF(PROBLEMS));
    tcase_add_test(lengthy, shuffled_views_match_at_2048);
    tcase_add_loop_test(tests, the_matrices_are_transposes, 0, 3);
    tcase_add_test(tests, a_gaussian_projects_to_its_formula);
    tcase_add_loop_test(tests, the_store_is_fused_and_stays_in_bounds, 0, 4);
    tcase_add_loop_test(tests, a_slice_depends_on_no_other, 0, 2);
    tcase_add_loop_test(tests, one_nan_makes_no_other_value_wrong, 0, 2);
    tcase_add_test(tests, rounding_changes_nothing_that_the_kernel_reads);
    tcase_add_test(tests, a_very_wide_detector_is_right_or_declined);
    if (target->device != ASTRA_DEVICE_CPU)
        return;
    tests = add_thin_case(suite, "thin projector");
    tcase_add_loop_test(tests, one_slice_matches_the_reference, 0, COUNT_OF(PROBLEMS));
    tcase_add_loop_test(tests, the_store_is_fused_and_stays_in_bounds, 0, 4);
    tcase_add_loop_test(tests, a_slice_of_a_thin_stack_depends_on_no_other, 0, 4);
    tcase_add_test(tests, a_very_wide_detector_is_right_or_declined);
}
