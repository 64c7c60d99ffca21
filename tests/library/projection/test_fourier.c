#include "band_limited.h"

typedef struct problem {
    int64_t rows, views, columns;
    double pixel, center;
    astra_grid grid;
    double lamino_angle, row_shift;
} problem;

// clang-format off
static const problem PROBLEMS[] = {
    /* rows, views, columns, pixel, centre, {nx, ny, voxel x, y, centre x, y, nz, voxel z, centre z} */
    { 1,  9,  64, 1,      31.5, { 64,  64, 1,      1}},
    {11,  5,  45, 1,      20.25,{ 31,  23, 1,      1}},
    { 1,  4, 230, 1,     117.3, {210, 190, 1,      1}},
    { 2,  7,  32, 1,      15.5, { 64,  60, 0.5,    0.5}},
    { 4, 13,  96, 1,      47.5, { 32,  29, 3,      3}},
    { 1,  9, 400, 1,     201.3, { 19,  21, 17.3,   17.3}},
    { 1, 37,   6, 1,       2.03,{ 40,  30, 0.004,  0.004}},
    { 2,  8,  80, 0.009,  44.4, { 50,  37, 0.0078, 0.02, 0.07, -0.04}},
    { 1,  6,  70, 6.5e-9, 33,   { 61,  61, 6.5e-9, 6.5e-9}},
    { 1, 11,  20, 1,     -15.5, { 70,  70, 1,      1}},
    { 1, 11, 300, 1,     150,   { 20,  24, 1,      1, 90, -70}},
    { 9,  1,  50, 1,      24.5, { 50,  50, 1,      1}},
    { 3, 40,   1, 1,       0,   {  9,   9, 1,      1}},
    { 5,  7,   3, 1,       1.1, {  1,   1, 1,      1}},
    { 1, 3000, 6, 1,       2.5, {  4,   4, 1,      1}},
    {14,  5,  21, 1,       9.7, { 15,  12, 1,      1,   0,  0, 4, 1},        0.5},
    { 9,  3,  70, 0.5,    30.2, { 37,   5, 0.6,    0.4, 1, -2, 3, 0.7, 0.4}, -1.2, 1.3},
    { 7,  4,  18, 1,       8.5, {  6,   7, 2.5,    2.5, 0,  0, 5, 1.4},      0,    0.3},
    {40,  2,   9, 1,       4,   {  3,   2, 1,      1,   0,  0, 75, 0.5},     0.2},
};
// clang-format on
enum { ODD_STACK = 1, WIDE_STACK = 2, LAMINOGRAPHY = 15 };

/* The first two views run along the axes. */
static astra_orbit orbit_of(const problem *p) {
    double *angles = zeros(p->views, sizeof *angles);
    for (int64_t view = 0; view < p->views; ++view)
        angles[view] =
            view < 2 && p->views > 3 ? (double)view * M_PI_2 : 2 * M_PI * random_signed();
    return (astra_orbit){p->views,
                         angles,
                         p->rows,
                         p->columns,
                         p->pixel,
                         p->center,
                         .row_shift = p->row_shift,
                         .lamino_angle = p->lamino_angle};
}

static astra_operator *fourier_of(const astra_geometry *geometry, const astra_grid *grid) {
    return operator_with(geometry, grid,
                         (astra_operator_options){.projector = ASTRA_PROJECTOR_FOURIER});
}

static void assert_is_adjoint(astra_operator *op, const float *x) {
    const int64_t voxels = count_in(astra_operator_shape(op, ASTRA_VOLUME)),
                  rays = count_in(astra_operator_shape(op, ASTRA_SINOGRAM));
    const float *y = noise(rays), *ax = forward_of(op, x), *back = adjoint_of(op, y);
    const double energy = dot(ax, ax, rays), other = dot(back, back, voxels);
    ck_assert_double_lt(fabs(energy - dot(x, adjoint_of(op, ax), voxels)) / energy, 1e-4);
    ck_assert_double_lt(fabs(other - dot(y, forward_of(op, back), rays)) / other, 1e-4);
    ck_assert_double_lt(fabs(dot(ax, y, rays) - dot(x, back, voxels)),
                        1e-4 * sqrt(energy * dot(y, y, rays)));
}

static void assert_matches_model(scene s, astra_grid grid) {
    const astra_kernel code[] = {ASTRA_KERNEL_AUTO, ASTRA_KERNEL_PORTABLE};
    const float *x = noise((s.flat ? s.rows : grid.nz) * grid.ny * grid.nx);
    const double *truth = band_limited_forward(s, grid, x);
    for (int i = 0; i < (target->device == ASTRA_DEVICE_CPU ? 4 : 2); ++i) {
        astra_operator *op =
            operator_with(s.geometry, &grid,
                          (astra_operator_options){(astra_precision)(i % 2), code[i / 2],
                                                   .projector = ASTRA_PROJECTOR_FOURIER});
        ck_assert_int_eq(astra_operator_kernel(op), ASTRA_KERNEL_FOURIER);
        ck_assert_double_lt(relative_error(forward_of(op, x), truth, count_in(scene_shape(s))),
                            i % 2 ? 1e-4 : 3e-3);
        assert_is_adjoint(op, x);
    }
}

START_TEST(it_matches_its_model_on_noise_and_has_an_exact_adjoint) {
    assert_matches_model(scene_of(orbit_of(&PROBLEMS[_i])), PROBLEMS[_i].grid);
}

START_TEST(a_parallel_helix_matches_the_model) {
    const problem *p = &PROBLEMS[LAMINOGRAPHY + 2];
    assert_matches_model(scene_as_helix(scene_of(orbit_of(p)), 1.7), p->grid);
}

/* The distance of a ray from a point. */
static double miss_of(scene s, int64_t view, int64_t row, int64_t column, const double *point) {
    const double *v = s.vectors[view];
    double along = 0, squared = 0;
    for (int i = 0; i < 3; ++i) {
        const double apart = v[3 + i] + ((double)column - (double)(s.columns - 1) / 2) * v[6 + i] +
                             ((double)row - (double)(s.rows - 1) / 2) * v[9 + i] - point[i];
        along += apart * v[i];
        squared += apart * apart;
    }
    return sqrt(fmax(squared - along * along, 0));
}

START_TEST(a_gaussian_projects_to_its_formula_as_well_as_by_rays) {
    const double sigma = 3, middle[] = {9.1, -6.7, 0.8};
    const problem p = {_i ? 60 : 32, 12, 70, 1, 33.3, {61, 52, 1, 1, 0, 0, 32, 1}, _i * 0.5};
    const scene s = scene_of(orbit_of(&p));
    const astra_shape voxels = grid_shape(p.grid), rays = scene_shape(s);
    float *volume = filled(count_in(voxels), 0);
    for (int64_t i = 0; i < count_in(voxels); ++i) {
        const voxel_index at = voxel_of(voxels, i);
        const double distance =
            hypot(hypot((double)at.x - 30 - middle[0], (double)at.y - 25.5 - middle[1]),
                  (double)at.z - 15.5 - middle[2]);
        volume[i] = (float)exp(-pow(distance / sigma, 2) / 2);
    }
    double *truth = zeros(count_in(rays), sizeof *truth);
    for (int64_t i = 0; i < count_in(rays); ++i) {
        const voxel_index at = voxel_of(rays, i);
        truth[i] =
            sigma * sqrt(2 * M_PI) * exp(-pow(miss_of(s, at.y, at.z, at.x, middle) / sigma, 2) / 2);
    }
    const double own =
        relative_error(forward_of(fourier_of(s.geometry, &p.grid), volume), truth, count_in(rays));
    ck_assert_double_lt(own, 0.01);
    ck_assert_double_lt(own,
                        relative_error(forward_of(operator_for(s.geometry, &p.grid, 1), volume),
                                       truth, count_in(rays)));
}

START_TEST(the_store_is_fused_and_stays_in_bounds) {
    const problem *p = &PROBLEMS[_i % 2 ? LAMINOGRAPHY + 1 : ODD_STACK];
    assert_store_is_fused(fourier_of(geometry_of(orbit_of(p)), &p->grid), _i / 2);
}

START_TEST(a_slice_depends_on_no_other) {
    const problem *p = &PROBLEMS[ODD_STACK];
    astra_orbit orbit = orbit_of(p);
    astra_operator *many = fourier_of(geometry_of(orbit), &p->grid);
    orbit.rows = 1;
    astra_operator *one = operator_with(
        geometry_of(orbit), &p->grid,
        (astra_operator_options){.total_slices = p->rows, .projector = ASTRA_PROJECTOR_FOURIER});
    assert_slices_are_independent(many, one, _i);
}

/* A GPU takes slices this large in groups only where their slab is thick. */
START_TEST(a_large_slice_does_not_depend_on_its_slab) {
    const problem p = {6, 40, 1700, 1, 851.2, {1700, 1700, 1, 1}};
    astra_orbit orbit = orbit_of(&p);
    astra_operator *many = fourier_of(geometry_of(orbit), &p.grid);
    orbit.rows = 1;
    assert_slices_are_independent(many, fourier_of(geometry_of(orbit), &p.grid), _i);
}

START_TEST(bits_repeat_after_a_nan_and_on_any_number_of_threads) {
    const problem *p = &PROBLEMS[_i ? LAMINOGRAPHY : WIDE_STACK];
    const astra_geometry *geometry = geometry_of(orbit_of(p));
    astra_operator *op = fourier_of(geometry, &p->grid);
    const int64_t voxels = count_in(astra_operator_shape(op, ASTRA_VOLUME)),
                  rays = count_in(astra_operator_shape(op, ASTRA_SINOGRAM));
    const float *x = noise(voxels), *y = noise(rays), *forward = forward_of(op, x),
                *back = adjoint_of(op, y);
    move_to_threads(5);
    op = fourier_of(geometry, &p->grid);
    adjoint_of(op, filled(rays, NAN));
    ck_assert(same_bits(forward_of(op, x), forward, 4 * rays));
    forward_of(op, filled(voxels, NAN));
    ck_assert(same_bits(adjoint_of(op, y), back, 4 * voxels));
}

enum { SIDE = 96, VIEWS = 150 };
static const disc DISCS[] = {{1.3, -2.1, 40.4, 1}, {15, 9, 6, 0.8}, {-12, -20, 2.2, -0.6}};

/* Each voxel is the mean of the discs over its area. */
static double *true_slice(void) {
    enum { FINE = 6 };
    double *slice = zeros((int64_t)SIDE * SIDE, sizeof *slice);
    for (int y = 0; y < SIDE * FINE; ++y)
        for (int x = 0; x < SIDE * FINE; ++x)
            for (const disc *d = DISCS; d < DISCS + COUNT_OF(DISCS); ++d)
                if (hypot((x + 0.5) / FINE - SIDE / 2.0 - d->x,
                          (y + 0.5) / FINE - SIDE / 2.0 - d->y) < d->radius)
                    slice[y / FINE * SIDE + x / FINE] += d->attenuation / (FINE * FINE);
    return slice;
}

/* Each pixel is the mean over its width. */
static float *true_views(astra_orbit orbit) {
    enum { FINE = 4 };
    astra_orbit fine = orbit;
    fine.columns *= FINE;
    fine.pixel_size /= FINE;
    fine.center = (orbit.center + 0.5) * FINE - 0.5;
    const float *rays = disc_sinogram(fine, DISCS, COUNT_OF(DISCS));
    float *views = filled(orbit.views * orbit.columns, 0);
    for (int64_t i = 0; i < fine.views * fine.columns; ++i)
        views[i / FINE] += rays[i] / FINE;
    return views;
}

typedef struct method {
    astra_algorithm algorithm;
    int64_t iterations, subsets;
    double regularization;
} method;

static float *reconstruct(astra_orbit orbit, method how, astra_projector projector) {
    const astra_grid grid = {SIDE, SIDE, 1, 1};
    const astra_geometry *geometry = geometry_of(orbit);
    const astra_operator_options options = {.projector = projector};
    astra_array *views =
                    array_of(ASTRA_SINOGRAM, astra_geometry_shape(geometry), true_views(orbit)),
                *slice = array_of(ASTRA_VOLUME, (astra_shape){1, SIDE, SIDE}, NULL);
    if (how.algorithm == ASTRA_ALGORITHM_FBP) {
        astra_fbp *fbp = NULL;
        OK(astra_fbp_create(context, geometry, &grid, ASTRA_FILTER_RAMP, &options, &fbp, &error));
        ck_assert_int_eq(astra_fbp_kernel(fbp) == ASTRA_KERNEL_FOURIER,
                         projector == ASTRA_PROJECTOR_FOURIER);
        OK(astra_fbp_run(fbp, views, slice, NULL, NULL, &error));
        astra_fbp_destroy(fbp);
        return values_of(slice);
    }
    astra_solver_options chosen = astra_solver_defaults(how.algorithm);
    chosen.subsets = how.subsets;
    chosen.regularization = how.regularization;
    OK(astra_solver_run(
        solver_of(how.algorithm, operator_with(geometry, &grid, options), views, slice, &chosen),
        how.iterations, NULL, &error));
    return values_of(slice);
}

/* What the large disc has lost within a voxel of its edge, and what the air there has gained. */
static double edge_blur(const float *slice, const double *truth) {
    double blur = 0;
    for (int y = 0; y < SIDE; ++y)
        for (int x = 0; x < SIDE; ++x) {
            const double past =
                hypot(x + 0.5 - SIDE / 2.0 - DISCS->x, y + 0.5 - SIDE / 2.0 - DISCS->y) -
                DISCS->radius;
            blur += fabs(past) < 1 ? copysign(1, past) * (slice[y * SIDE + x] - truth[y * SIDE + x])
                                   : 0;
        }
    return blur;
}

START_TEST(fbp_is_as_true_and_as_sharp_as_by_interpolation) {
    const astra_orbit orbit = {VIEWS, even_angles(VIEWS, 180), 1, SIDE, 1, 47.5 + 0.3 * _i};
    const double *truth = true_slice();
    const float *own = reconstruct(orbit, (method){0}, ASTRA_PROJECTOR_FOURIER),
                *direct = reconstruct(orbit, (method){0}, ASTRA_PROJECTOR_DIRECT);
    ck_assert_double_le(relative_error(own, truth, (int64_t)SIDE * SIDE),
                        relative_error(direct, truth, (int64_t)SIDE * SIDE));
    ck_assert_double_le(edge_blur(own, truth), edge_blur(direct, truth));
}

/* A single view's sums ripple about 0 past the detector's ends, which SART must not divide by. */
static const method METHODS[] = {
    {ASTRA_ALGORITHM_SIRT, 100},        {ASTRA_ALGORITHM_CGLS, 12},
    {ASTRA_ALGORITHM_SART, 4},          {ASTRA_ALGORITHM_SART, 3, VIEWS},
    {ASTRA_ALGORITHM_MLEM, 5, 8},       {ASTRA_ALGORITHM_TV, 12, 0, 0.5},
    {ASTRA_ALGORITHM_LBFGS, 25, 0, 0.5}};

START_TEST(each_solver_is_as_true_as_by_rays) {
    const bool is_offset = _i % 2;
    const astra_orbit orbit = {VIEWS, even_angles(VIEWS, is_offset ? 360 : 180),
                               1,     is_offset ? 60 : SIDE,
                               1,     is_offset ? 12.3 : 47.5};
    const double *truth = true_slice();
    ck_assert_double_le(
        relative_error(reconstruct(orbit, METHODS[_i / 2], ASTRA_PROJECTOR_FOURIER), truth,
                       (int64_t)SIDE * SIDE),
        1.05 * relative_error(reconstruct(orbit, METHODS[_i / 2], ASTRA_PROJECTOR_DIRECT), truth,
                              (int64_t)SIDE * SIDE));
}

START_TEST(sirt_stays_bounded_under_scattered_masks) {
    const astra_orbit orbit = {24, even_angles(24, 180), 8, 128, 1, 63.5};
    const astra_geometry *geometry = geometry_of(orbit);
    astra_operator *op = fourier_of(geometry, NULL);
    const astra_shape voxels = astra_operator_shape(op, ASTRA_VOLUME),
                      rays = astra_geometry_shape(geometry);
    float *kept_voxels = noise(count_in(voxels)), *kept_rays = noise(count_in(rays));
    for (int64_t i = 0; i < count_in(voxels); ++i)
        kept_voxels[i] = (float)(kept_voxels[i] > 0.98F);
    for (int64_t i = 0; i < count_in(rays); ++i)
        kept_rays[i] = (float)(kept_rays[i] > 0.96F);
    astra_solver_options options = astra_solver_defaults(ASTRA_ALGORITHM_SIRT);
    options.volume_mask = array_of(ASTRA_VOLUME, voxels, kept_voxels);
    options.sinogram_mask = array_of(ASTRA_SINOGRAM, rays, kept_rays);
    astra_array *volume = array_of(ASTRA_VOLUME, voxels, NULL),
                *data = array_of(ASTRA_SINOGRAM, rays, forward_of(op, kept_voxels));
    OK(astra_solver_run(solver_of(ASTRA_ALGORITHM_SIRT, op, data, volume, &options), 60, NULL,
                        &error));
    ck_assert_double_lt(
        relative_error(values_of(volume), widened(kept_voxels, count_in(voxels)), count_in(voxels)),
        1);
}

/* Subsets borrow their parent's arrays, which have room for more views. */
START_TEST(laminography_is_solved_as_by_rays) {
    const problem p = {36, 60, 40, 1, 19.2, {32, 32, 1, 1, 0, 0, 12, 1}, 0.5};
    const scene s = scene_of(orbit_of(&p));
    const ball marker = {3, -4, 0.5, 4.5, 1};
    const float *rays = ball_sinogram(s, &marker, 1);
    const astra_algorithm algorithm = _i ? ASTRA_ALGORITHM_SART : ASTRA_ALGORITHM_SIRT;
    astra_solver_options options = astra_solver_defaults(algorithm);
    options.subsets = (int64_t)_i * 4;
    astra_operator *ops[] = {fourier_of(s.geometry, &p.grid), operator_for(s.geometry, &p.grid, 1)};
    shell inside[2];
    for (int i = 0; i < 2; ++i) {
        astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(p.grid), NULL);
        OK(astra_solver_run(solver_of(algorithm, ops[i],
                                      array_of(ASTRA_SINOGRAM, scene_shape(s), rays), volume,
                                      &options),
                            _i ? 4 : 16, NULL, &error));
        inside[i] = measure_shell(values_of(volume), p.grid, marker, 0, 1);
    }
    ck_assert_double_eq_tol(inside[0].mean / inside[1].mean, 1, 0.02);
    ck_assert_double_lt(hypot(hypot(inside[0].x - inside[1].x, inside[0].y - inside[1].y),
                              inside[0].z - inside[1].z),
                        0.02);
}

static astra_kernel kernel_for(astra_orbit orbit, astra_operator_options options) {
    return astra_operator_kernel(operator_with(geometry_of(orbit), NULL, options));
}

START_TEST(auto_takes_it_for_large_slices_however_many_there_are) {
    astra_orbit large = {1500, even_angles(1500, 180), 1, 1500, 1, 750},
                small = {60, even_angles(60, 180), 1, 48, 1, 24};
    for (int64_t slices = 1; slices < 1000; slices *= 30) {
        const astra_operator_options job = {.total_slices = slices};
        ck_assert_int_eq(kernel_for(large, job), ASTRA_KERNEL_FOURIER);
        ck_assert_int_ne(kernel_for(small, job), ASTRA_KERNEL_FOURIER);
    }
    ck_assert_int_ne(kernel_for(large, (astra_operator_options){ASTRA_PRECISION_FP32}),
                     ASTRA_KERNEL_FOURIER);
    ck_assert_int_ne(
        kernel_for(large, (astra_operator_options){.projector = ASTRA_PROJECTOR_DIRECT}),
        ASTRA_KERNEL_FOURIER);
}

/* Thin laminography is among the smallest problems for which both devices choose it. */
START_TEST(a_solver_that_needs_the_direct_kernel_gets_it_under_auto) {
    const problem p = {48, 40, 200, 1, 99.5, {200, 200, 1, 1, 0, 0, 48, 1}, 0.05};
    const scene s = scene_of(orbit_of(&p));
    const float *rays = ball_sinogram(s, (ball[]){{3, -4, 0.5, 15, 1}}, 1), *volumes[2];
    for (int i = 0; i < 2; ++i) {
        astra_operator *op = operator_with(
            s.geometry, &p.grid, (astra_operator_options){.projector = (astra_projector)i});
        ck_assert_int_eq(astra_operator_kernel(op) == ASTRA_KERNEL_FOURIER,
                         i == ASTRA_PROJECTOR_AUTO);
        astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(p.grid), NULL);
        OK(astra_solver_run(solver_of(ASTRA_ALGORITHM_MLEM, op,
                                      array_of(ASTRA_SINOGRAM, scene_shape(s), rays), volume, NULL),
                            1, NULL, &error));
        volumes[i] = values_of(volume);
    }
    ck_assert(same_bits(volumes[0], volumes[1], 4 * count_in(grid_shape(p.grid))));
}

START_TEST(what_it_cannot_do_is_refused) {
    const double *angles = even_angles(8, 180);
    const astra_orbit plain = {8, angles, 4, 16, 1, 7.5},
                      fan = {8, angles, 4, 16, 1, 7.5, ASTRA_BEAM_FAN, 100, 100},
                      tilted = {8, angles, 4, 16, 1, 7.5, .detector_tilt = 0.1},
                      far = {8, angles, 4, 16, 1, 1e6},
                      tipped = {8, angles, 4, 16, 1, 7.5, .lamino_angle = 0.3};
    astra_operator_options options = {.projector = ASTRA_PROJECTOR_FOURIER};
    astra_operator *op = NULL;
#define CREATE(orbit)                                                                              \
    astra_operator_create(context, geometry_of(orbit), NULL, &options, &op, &error)
    FAILS(ASTRA_UNSUPPORTED, CREATE(fan), "parallel beam");
    FAILS(ASTRA_UNSUPPORTED, CREATE(tilted), "rows are level");
    FAILS(ASTRA_UNSUPPORTED, CREATE(far), "too far");
    options.kernel = ASTRA_KERNEL_TENSOR;
    REFUSED(CREATE(plain), "not of that projector");
    options = (astra_operator_options){.projector = (astra_projector)99};
    REFUSED(CREATE(plain), "not an astra_projector");
#undef CREATE
    move_to_host();
    options.projector = ASTRA_PROJECTOR_FOURIER;
    FAILS(ASTRA_UNSUPPORTED,
          astra_operator_create_tiled(
              context, geometry_of(tipped), NULL, &options,
              &(astra_tiling){&(astra_context_options){target->device}, 1, 1 << 24}, &op, &error),
          "on one device");
}

void add_fourier_tests(Suite *suite) {
    TCase *tests = add_case(suite, "fourier");
    tcase_add_loop_test(tests, it_matches_its_model_on_noise_and_has_an_exact_adjoint, 0,
                        COUNT_OF(PROBLEMS));
    tcase_add_test(tests, a_parallel_helix_matches_the_model);
    tcase_add_loop_test(tests, a_gaussian_projects_to_its_formula_as_well_as_by_rays, 0, 2);
    tcase_add_loop_test(tests, the_store_is_fused_and_stays_in_bounds, 0, 4);
    tcase_add_loop_test(tests, a_slice_depends_on_no_other, 0, 2);
    tcase_add_loop_test(tests, bits_repeat_after_a_nan_and_on_any_number_of_threads, 0, 2);
    tcase_add_loop_test(tests, fbp_is_as_true_and_as_sharp_as_by_interpolation, 0, 2);
    tcase_add_test(tests, auto_takes_it_for_large_slices_however_many_there_are);
    tcase_add_test(tests, what_it_cannot_do_is_refused);
    tests = add_lengthy_case(suite, "fourier");
    tcase_add_loop_test(tests, each_solver_is_as_true_as_by_rays, 0, 2 * COUNT_OF(METHODS));
    tcase_add_loop_test(tests, a_large_slice_does_not_depend_on_its_slab, 0, 2);
    tcase_add_test(tests, sirt_stays_bounded_under_scattered_masks);
    tcase_add_loop_test(tests, laminography_is_solved_as_by_rays, 0, 2);
    tcase_add_test(tests, a_solver_that_needs_the_direct_kernel_gets_it_under_auto);
}
