/* The projectors and the solvers, over every kind of geometry. */
#include "scene.h"

#define DEGREES (M_PI / 180)

typedef enum layout {
    FAN,
    FAN_VECTORS,
    PARALLEL_VECTORS_2D,
    CONE,
    CONE_SHIFTED,
    HELIX,
    PARALLEL_HELIX,
    CONE_TILTED,
    PARALLEL_LAMINO,
    CONE_LAMINO,
    CONE_VECTORS,
    PARALLEL_VECTORS,
    LAYOUTS
} layout;

/* A pixel is 1 wide at the axis. */
static scene scene_for(layout kind, astra_shape shape, double source_distance) {
    const bool parallel = kind == PARALLEL_VECTORS_2D || kind == PARALLEL_HELIX ||
                          kind == PARALLEL_LAMINO || kind == PARALLEL_VECTORS;
    astra_orbit o = {shape.lines, even_angles(shape.lines, 360),  shape.slices, shape.columns,
                     1,           (double)(shape.columns - 1) / 2};
    if (!parallel) {
        o.beam = kind <= FAN_VECTORS ? ASTRA_BEAM_FAN : ASTRA_BEAM_CONE;
        o.source_distance = source_distance;
        o.detector_distance = source_distance / 2;
        o.pixel_size = 1.5;
    }
    if (kind == FAN || kind == CONE_SHIFTED) {
        o.center += 1.3;
        o.axis_offset = -2.1;
    }
    o.row_shift = kind == CONE_SHIFTED || kind == CONE_TILTED ? -0.7 : 0;
    o.detector_tilt = kind == CONE_TILTED ? 7 * DEGREES : 0;
    o.lamino_angle = kind == PARALLEL_LAMINO ? 40 * DEGREES
                     : kind == CONE_LAMINO   ? -30 * DEGREES
                                             : 0;
    scene s = scene_of(o);
    if (kind == HELIX || kind == PARALLEL_HELIX)
        return scene_as_helix(s, (double)shape.slices / (double)shape.lines);
    s.flat &= kind != PARALLEL_VECTORS;
    if (kind == FAN_VECTORS || kind == CONE_VECTORS)
        return scene_shaken(s, fmin(0.1, 3 / source_distance));
    return kind == PARALLEL_VECTORS_2D || kind == PARALLEL_VECTORS ? scene_shaken(s, 0.4) : s;
}

/* A stack has a slice for each row. */
static astra_grid fitted(astra_grid grid, scene s) {
    const astra_grid usual = astra_geometry_default_grid(s.geometry);
    if (s.flat) {
        grid.nz = usual.nz;
        grid.voxel_z = usual.voxel_z;
        grid.center_z = 0;
    }
    return grid;
}

static void assert_matches_reference(scene s, astra_grid grid, int supersampling) {
    astra_operator *op = scene_operator(s, grid, supersampling);
    if (!op)
        return;
    ck_assert_int_eq(astra_operator_is_stack(op), s.flat);
    assert_projects_scene(op, s, grid, supersampling);
}

static const double RATIOS[] = {0.5, 1, 3};

START_TEST(each_geometry_matches_the_reference_and_its_adjoint) {
    const double ratio = RATIOS[_i % 3];
    const int64_t side = ratio < 1 ? 20 : 44;
    const scene s = scene_for((layout)(_i / 3), (astra_shape){side - 7, 16, side}, 64 * ratio);
    assert_matches_reference(s, fitted(cube(32, ratio), s), 1);
}
END_TEST

// clang-format off
static const struct {
    astra_shape sinogram;
    double source_distance;
    astra_grid grid;
    int supersampling;
} BOXES[] = {
    /* {rows, views, columns}, source, {nx, ny, voxel x, y, centre x, y, nz, voxel z, centre z} */
    {{ 19,  11,  41},   70, { 17,  23, 0.8,  1.3,   4, -3,  31, 0.6,  2.5}, 1},
    {{ 11,   7, 150},   32, { 21,  19, 1,    1,     0,  0,  13, 1,    0},   1}, /* a fan of 130 degrees */
    {{ 70,   5,  19},   90, { 13,  11, 1.4,  1.4,   0,  0, 290, 0.25, 0},   1}, /* flat voxels */
    {{530,   4,   9}, 3000, {  9,  10, 1,    1,     0,  0, 520, 1.1,  7},   1}, /* runs of every length */
    {{250,   4,  12},   40, {  9,   9, 1,    1,     0,  0, 240, 1,    0},   1}, /* rays that climb */
    {{290,   4,  70},  400, { 27,  18, 2.2,  2.2,   0,  0, 135, 2.1,  3},   1}, /* hats of five rows */
    {{ 75,   7,  22},  300, { 33,  19, 0.55, 0.55,  0,  0, 131, 0.55, 0},   1}, /* hats of one row */
    {{ 40,   6,  60},  900, {  3,   4, 17,   13,    0,  0,   2, 19,   0},   1},
    {{ 70,   6,  90}, 2000, {  2,   2, 40,   40,    0,  0,   2, 40,   0},   1},
    {{  3, 200,   4},   50, { 30,  28, 0.1,  0.1,   0,  0,  25, 0.1,  0},   1},
    {{  1,   1, 333},  600, {200, 200, 1,    1,     0,  0,   3, 1,    0},   1},
    {{ 67,  40,   1},  160, {  1,  12, 6,    1,     0,  0,   1, 9,    0},   1},
    {{  9,   8,  13},   50, { 24,  22, 0.5,  0.5,   1,  0,  16, 0.5,  0},   2},
    {{  5,   5,   7},   50, { 19,  20, 0.3,  0.3,   0,  0,  13, 0.3,  0},   3},
};
// clang-format on

START_TEST(any_box_of_voxels_matches_the_reference) {
    for (int kind = 0; kind < LAYOUTS; ++kind) {
        const bool leans = kind == CONE_LAMINO || kind == CONE_VECTORS;
        /* A tall box would reach behind a source that leans. */
        const double height = (double)BOXES[_i].grid.nz * BOXES[_i].grid.voxel_z;
        const scene s = scene_for((layout)kind, BOXES[_i].sinogram,
                                  BOXES[_i].source_distance + (leans ? height : 0));
        assert_matches_reference(s, fitted(BOXES[_i].grid, s), BOXES[_i].supersampling);
    }
}
END_TEST

START_TEST(any_box_in_a_thin_stack_matches_the_reference) {
    astra_shape rays = BOXES[_i].sinogram;
    rays.slices = 1;
    for (layout kind = FAN; kind <= PARALLEL_VECTORS_2D; ++kind) {
        const scene s = scene_for(kind, rays, BOXES[_i].source_distance);
        assert_matches_reference(s, fitted(BOXES[_i].grid, s), BOXES[_i].supersampling);
    }
}
END_TEST

START_TEST(a_detector_may_be_flipped_or_on_its_side) {
    scene s = scene_for(_i / 3 ? FAN : CONE_SHIFTED, (astra_shape){21, 12, 30}, 50);
    for (int64_t view = 0; view < s.views; ++view)
        for (int axis = 0; axis < 3; ++axis) {
            double *u = &s.vectors[view][6 + axis], *v = u + 3, held = *u;
            *u = _i % 3 == 0 ? -*u : _i == 2 ? *v : *u;
            *v = _i == 1 ? -*v : _i == 2 ? held : *v;
        }
    s = scene_as_vectors(s);
    assert_matches_reference(s, fitted(cube(20, 1), s), 1);
}
END_TEST

/* Most views miss most of the volume, and some miss all of it. */
/* A GPU takes close views together, in ways that depend on how many there are in a run. These runs
 * straddle the angles at which rays change planes. */
START_TEST(runs_of_close_views_match_the_reference) {
    enum { RUNS = 3, COLUMNS = 150 };
    const int run = (int[]){4, 8, 13, 19}[_i % 4], views = RUNS * run;
    const astra_beam beam =
        (astra_beam[]){ASTRA_BEAM_PARALLEL, ASTRA_BEAM_FAN, ASTRA_BEAM_CONE}[_i / 4];
    double *angles = zeros(views, sizeof *angles);
    for (int view = 0; view < views; ++view)
        angles[view] = (double[]){0.76, 2.2, 4.6}[view / run] + 0.004 * (view % run);
    const int64_t rows = beam == ASTRA_BEAM_CONE ? 75 : 9;
    const scene s = scene_of((astra_orbit){views, angles, rows, COLUMNS, 1, 71.3, beam,
                                           beam == ASTRA_BEAM_PARALLEL ? 0 : 260});
    const astra_grid grid = {140, 60, 1, 1, 0, 0, rows, 1, 0};
    astra_operator *op = scene_operator(s, grid, 1);
    if (op)
        assert_projects_scene(op, s, grid, 1);
}
END_TEST

START_TEST(a_long_helix_matches_the_reference) {
    const scene s = scene_as_helix(scene_for(CONE_SHIFTED, (astra_shape){6, 420, 19}, 60), 1.1);
    assert_matches_reference(s, (astra_grid){18, 17, 1, 1, 0, 0, 300, 1, 0}, 1);
}
END_TEST

START_TEST(a_parallel_beam_takes_slices_between_its_rows) {
    scene s = scene_of((astra_orbit){12, even_angles(12, 180), 20, 30, 1, 14.2});
    s.flat = false;
    assert_matches_reference(s, (astra_grid){20, 20, 1, 1, 0, 0, _i ? 20 : 9, _i ? 1 : 2.5, 0.3},
                             _i + 1);
}
END_TEST

/* Sets one element of `from` at a time, and gathers what each gives. */
static float *responses(astra_operator *op, astra_array_kind from) {
    const bool forward = from == ASTRA_VOLUME;
    const astra_array_kind to = forward ? ASTRA_SINOGRAM : ASTRA_VOLUME;
    astra_array *in = array_of(from, astra_operator_shape(op, from), NULL),
                *out = array_of(to, astra_operator_shape(op, to), NULL);
    const int64_t inputs = count_in(astra_array_shape(in)),
                  outputs = count_in(astra_array_shape(out));
    float *matrix = filled(inputs * outputs, 0), *unit = filled(2 * inputs, 0);
    unit[inputs] = 1;
    bool failed = false;
    for (int64_t i = 0; i < inputs && !failed; ++i)
        failed = astra_array_upload(in, unit + inputs - i, &error) ||
                 (forward ? astra_operator_forward : astra_operator_adjoint)(op, in, out, NULL,
                                                                             NULL, &error) ||
                 astra_array_download(out, matrix + i * outputs, &error);
    ck_assert_msg(!failed, "%s", error.message);
    return matrix;
}

START_TEST(the_matrices_are_transposes) {
    const double ratio = RATIOS[_i % 3];
    const scene s =
        scene_for((layout)(_i / 3), (astra_shape){_i / 3 < CONE ? 1 : 5, 3, 7}, 20 * ratio);
    const astra_grid grid = fitted(cube(8, ratio), s);
    astra_operator *op = scene_operator(s, grid, 1);
    if (!op)
        return;
    const int64_t voxels = count_in(grid_shape(grid)), rays = count_in(scene_shape(s));
    const float *columns = responses(op, ASTRA_VOLUME), *rows = responses(op, ASTRA_SINOGRAM);
    double worst = 0, largest = 0;
    for (int64_t i = 0; i < rays * voxels; ++i) {
        worst = fmax(worst, fabsf(columns[i % voxels * rays + i / voxels] - rows[i]));
        largest = fmax(largest, rows[i]);
    }
    ck_assert_double_lt(worst / largest, target->tolerance > 1e-4 ? scene_tolerance(s) : 1e-5);
}
END_TEST

START_TEST(the_store_is_fused_and_stays_in_bounds) {
    static const layout KINDS[] = {FAN, CONE_SHIFTED, CONE_LAMINO};
    const scene s = scene_for(KINDS[_i / 4], (astra_shape){35, 9, 21}, 50);
    astra_operator *op =
        scene_operator(s, fitted((astra_grid){19, 13, 1, 1, 0, 0, 37, 1}, s), 1 + _i / 2 % 2);
    if (op)
        assert_store_is_fused(op, _i % 2);
}
END_TEST

START_TEST(a_fan_s_slice_depends_on_no_other) {
    enum { SLICES = 67 };
    const scene stack = scene_for(FAN, (astra_shape){SLICES, 29, 57}, 70),
                one = scene_for(FAN, (astra_shape){1, 29, 57}, 70);
    const astra_grid grid = cube(43, 1);
    astra_operator *many = scene_operator(stack, fitted(grid, stack), 1);
    if (many)
        assert_slices_are_independent(many, scene_operator(one, fitted(grid, one), 1), _i);
}
END_TEST

// clang-format off
static const struct {
    astra_shape sinogram;
    astra_grid grid;
    double source_distance;
} LARGE[] = {
    {{   3, 70000,     5}, {    4,    4, 1, 1, 0, 0,    4, 1}, 20},
    {{   2,     2, 70000}, {70000,    3, 1, 1, 0, 0,    2, 1}, 1e5},
    {{   5,     4,     6}, {    5, 2100, 1, 1, 0, 0,    6, 1}, 4000},
    {{   5,     4,     6}, { 2100,    5, 1, 1, 0, 0,    6, 1}, 4000},
    {{2100,     3,     5}, {    5,    6, 1, 1, 0, 0, 2100, 1}, 4000},
};
// clang-format on

START_TEST(no_axis_has_a_limit) {
    static const layout KINDS[] = {FAN, CONE_SHIFTED, CONE_VECTORS};
    const scene s = scene_for(KINDS[_i % 3], LARGE[_i / 3].sinogram, LARGE[_i / 3].source_distance);
    const astra_grid grid = fitted(LARGE[_i / 3].grid, s);
    astra_operator *op = NULL;
    if (target->kernel == ASTRA_KERNEL_TEXTURE && s.columns == 70000)
        FAILS(ASTRA_UNSUPPORTED,
              astra_operator_create(context, s.geometry, &grid,
                                    &(astra_operator_options){.kernel = target->kernel}, &op,
                                    &error),
              "too wide");
    else
        assert_matches_reference(s, grid, 1);
}
END_TEST

/* Floats would lose the weights' fourth digit here. The fan is that of the standard cases. */
START_TEST(a_large_slice_keeps_its_precision) {
    const scene s = scene_for(_i ? CONE_SHIFTED : FAN, (astra_shape){1, 3, 2048}, 4096);
    assert_matches_reference(s, fitted((astra_grid){2048, 2048, 1, 1, 0, 0, 1, 2}, s), 1);
}
END_TEST

static float *noisy_ball(scene s) {
    float *data = ball_sinogram(s, &(ball){0.5, -0.3, 0.2, 3.5, 0.1}, 1);
    for (int64_t i = 0; i < count_in(scene_shape(s)); ++i)
        data[i] += (float)(0.012 * random_signed()); /* 1% of the largest */
    return data;
}

START_TEST(the_true_residual_of_cgls_never_rises) {
    static const layout KINDS[] = {FAN, CONE, CONE_LAMINO};
    const scene s = scene_for(KINDS[_i], (astra_shape){_i ? 10 : 1, 16, 12}, 24);
    const astra_grid grid = fitted(cube(10, 1), s);
    astra_operator *op = scene_operator(s, grid, 1);
    if (!op)
        return;
    const int64_t rays = count_in(scene_shape(s)), voxels = count_in(grid_shape(grid));
    const float *data = noisy_ball(s);
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(grid), NULL);
    astra_solver *solver = solver_of(ASTRA_ALGORITHM_CGLS, op,
                                     array_of(ASTRA_SINOGRAM, scene_shape(s), data), volume, NULL);
    double lowest = 1;
    for (int done = 0; done < 500; done += 20) {
        OK(astra_solver_run(solver, 20, NULL, &error));
        const double *ax = scene_forward(s, grid, 1, values_of(volume));
        double squared = 0;
        for (int64_t i = 0; i < rays; ++i)
            squared += pow(ax[i] - data[i], 2);
        const double residual = sqrt(squared / dot(data, data, rays));
        ck_assert_double_lt(residual, lowest * 1.01);
        lowest = fmin(lowest, residual);
    }
    ck_assert_double_lt(lowest, 0.1);
    for (int algorithm = ASTRA_ALGORITHM_FBP; algorithm <= ASTRA_ALGORITHM_LBFGS; ++algorithm) {
        const float *nothing =
            scene_reconstruct(s, grid, (astra_algorithm)algorithm, 3, filled(rays, 0));
        ck_assert_double_eq(dot(nothing, nothing, voxels), 0);
    }
}
END_TEST

/* All three sizes differ, in the sinogram and in the volume, and so do the markers. */
START_TEST(markers_appear_where_they_are) {
    static const ball MARKERS[] = {
        {4, 1, -7, 3, 0.02}, {-3.5, -6, 1, 3, 0.04}, {-3, 6.5, 8, 3, 0.06}};
    const layout kind = (layout)(_i / 2);
    const scene s = scene_for(kind, (astra_shape){kind < CONE ? 1 : 39, 30, 36}, 80);
    const astra_grid grid = fitted((astra_grid){17, 23, 1, 1, 0, 0, 31, 1}, s);
    const bool sirt = _i % 2;
    if (sirt && kind != FAN && kind != HELIX)
        return;
    const float *volume =
        scene_reconstruct(s, grid, sirt ? ASTRA_ALGORITHM_SIRT : ASTRA_ALGORITHM_CGLS,
                          sirt ? 40 : 8, ball_sinogram(s, MARKERS, 3));
    for (int i = 0; i < 3 && volume; ++i) {
        ball marker = MARKERS[i];
        marker.z = s.flat ? 0 : marker.z;
        const shell found = measure_shell(volume, grid, marker, 0, 1.4);
        ck_assert_double_lt(
            hypot(hypot(found.x - marker.x, found.y - marker.y), found.z - marker.z), 0.2);
    }
}
END_TEST

START_TEST(level_parallel_vectors_are_a_stack) {
    const double row_height = 1.0 / 3;
    scene s = scene_for(PARALLEL_VECTORS_2D, (astra_shape){9, 20, 30}, 0);
    for (int64_t view = 0; view < s.views; ++view)
        memcpy(s.vectors[view] + 9, (double[]){0, 0, row_height}, 3 * sizeof(double));
    s.flat = false;
    s = scene_as_vectors(s);
    s.flat = true;
    const astra_grid grid = {24, 22, 1, 1, 0, 0, s.rows, row_height, 0};
    astra_operator *op = scene_operator(s, grid, 1);
    if (op) {
        ck_assert(astra_operator_is_stack(op));
        assert_projects_scene(op, s, grid, 1);
    }
}
END_TEST

void add_geometry_tests(Suite *suite) {
    TCase *tests = add_case(suite, "geometries"), *lengthy = add_lengthy_case(suite, "geometries");
    tcase_add_loop_test(tests, each_geometry_matches_the_reference_and_its_adjoint, 0, 3 * LAYOUTS);
    tcase_add_loop_test(tests, any_box_of_voxels_matches_the_reference, 0, COUNT_OF(BOXES));
    tcase_add_loop_test(tests, a_detector_may_be_flipped_or_on_its_side, 0, 4);
    tcase_add_loop_test(tests, runs_of_close_views_match_the_reference, 0, 12);
    tcase_add_test(tests, a_long_helix_matches_the_reference);
    tcase_add_loop_test(tests, a_parallel_beam_takes_slices_between_its_rows, 0, 2);
    tcase_add_test(tests, level_parallel_vectors_are_a_stack);
    tcase_add_loop_test(tests, the_store_is_fused_and_stays_in_bounds, 0, 12);
    tcase_add_loop_test(tests, a_fan_s_slice_depends_on_no_other, 0, 2);
    tests = add_case(suite, "geometry matrices");
    tcase_add_loop_test(tests, the_matrices_are_transposes, 0, 3 * LAYOUTS);
    tests = add_case(suite, "geometry sizes");
    tcase_add_loop_test(tests, no_axis_has_a_limit, 0, 3 * COUNT_OF(LARGE));
    tcase_add_loop_test(lengthy, a_large_slice_keeps_its_precision, 0, 2);
    tests = add_case(suite, "geometry solvers");
    tcase_add_loop_test(tests, the_true_residual_of_cgls_never_rises, 0, 3);
    tcase_add_loop_test(tests, markers_appear_where_they_are, 0, 2 * LAYOUTS);
    if (target->device != ASTRA_DEVICE_CPU)
        return;
    tests = add_thin_case(suite, "thin geometries");
    tcase_add_loop_test(tests, any_box_in_a_thin_stack_matches_the_reference, 0, COUNT_OF(BOXES));
    tcase_add_test(tests, a_large_slice_keeps_its_precision);
}
