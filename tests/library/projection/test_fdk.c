/* Filtered back projection of fans, cones and laminography, against formulas. */
#include "scene.h"

#define DEGREES (M_PI / 180)

static const ball BALL = {0, 0, 0, 40, 0.02};
static const ball MARKERS[] = {
    {22, 9, -4, 5, 0.02}, {-11, 25, 0, 5, 0.04}, {-16, -14, 3.5, 5, 0.06}};

/* The middle rows of a 128-wide detector, whose pixel is 1 at the axis. */
static astra_orbit orbit_of(astra_beam beam, int64_t views, double degrees, int64_t rows) {
    const bool parallel = beam == ASTRA_BEAM_PARALLEL;
    return (astra_orbit){views,
                         even_angles(views, degrees),
                         rows,
                         128,
                         parallel ? 1 : 2,
                         63.5,
                         beam,
                         parallel ? 0 : 500,
                         parallel ? 0 : 500};
}

static astra_grid slab(int64_t side, int64_t slices, double voxel) {
    return (astra_grid){side, side, voxel, voxel, 0, 0, slices, voxel, 0};
}

static float *fbp_of_balls(scene s, astra_grid grid, const ball *balls, int count) {
    return scene_reconstruct(s, grid, ASTRA_ALGORITHM_FBP, 0, ball_sinogram(s, balls, count));
}

static astra_weighting weighting_of(scene s) {
    astra_weighting weighting;
    OK(astra_fbp_weighting(s.geometry, &weighting, &error));
    return weighting;
}

/* A tall voxel is the mean of layers through it, about a pixel apart. */
static double *fdk_in_layers(astra_orbit o, astra_grid grid, int layers, const float *sinogram) {
    const int64_t count = count_in(grid_shape(grid));
    double *mean = zeros(count, sizeof *mean);
    for (int layer = 0; layer < layers; ++layer) {
        astra_grid moved = grid;
        moved.center_z += grid.voxel_z * (2 * layer + 1 - layers) / (2 * layers);
        const double *values = scene_fdk(o, moved, sinogram);
        for (int64_t i = 0; i < count; ++i)
            mean[i] += values[i] / layers;
    }
    return mean;
}

/* The last is a hair off upright, which takes the kernels for any geometry. */
START_TEST(matches_feldkamp_s_formula_on_noise) {
    static const struct {
        astra_beam beam;
        int64_t views, rows, slices;
        double voxel_z, tilt;
        int64_t more_layers;
    } CASES[] = {{ASTRA_BEAM_FAN, 9, 2, 2, 1},
                 {ASTRA_BEAM_FAN, 9, 35, 35, 1},
                 {ASTRA_BEAM_CONE, 9, 15, 19, 0.7},
                 {ASTRA_BEAM_CONE, 5, 40, 6, 3.1, 0, 2},
                 {ASTRA_BEAM_CONE, 5, 60, 230, 0.25},
                 {ASTRA_BEAM_CONE, 2100, 4, 1, 1, 2e-7},
                 {ASTRA_BEAM_CONE, 9, 15, 19, 0.7, 2e-7},
                 {ASTRA_BEAM_CONE, 90, 130, 140, 1},
                 {ASTRA_BEAM_CONE, 300, 9, 7, 1},
                 {ASTRA_BEAM_CONE, 5, 60, 6, 9, 0, 8}};
    astra_orbit o = {CASES[_i].views,
                     even_angles(CASES[_i].views, 360),
                     CASES[_i].rows,
                     25,
                     1.6,
                     11.3,
                     CASES[_i].beam,
                     70,
                     40};
    o.row_shift = o.beam == ASTRA_BEAM_CONE ? 0.6 : 0;
    o.detector_tilt = CASES[_i].tilt;
    const int64_t side = o.views > 100 ? 3 : 17;
    const astra_grid grid = {side + 2,          side, 1.1, 0.9, 1, -2, CASES[_i].slices,
                             CASES[_i].voxel_z, 0};
    const scene s = scene_of(o);
    float *y = noise(count_in(scene_shape(s)));
    for (int64_t i = 0; i < count_in(scene_shape(s)); i += o.columns)
        y[i] = y[i + o.columns - 1] = 0;
    const float *volume = scene_reconstruct(s, grid, ASTRA_ALGORITHM_FBP, 0, y);
    if (volume)
        ck_assert_double_lt(
            relative_error(volume, fdk_in_layers(o, grid, 1 + (int)CASES[_i].more_layers, y),
                           count_in(grid_shape(grid))),
            scene_tolerance(s));
}
END_TEST

START_TEST(a_ball_has_its_value_at_any_magnification_and_in_any_unit) {
    static const double MAGNIFICATIONS[] = {1.2, 2, 10};
    const double magnification = MAGNIFICATIONS[_i % 3];
    const float *in_mm = NULL;
    for (int metres = 0; metres < 2; ++metres) {
        const double unit = metres ? 1e-3 : 1;
        astra_orbit o = orbit_of(_i / 3 ? ASTRA_BEAM_CONE : ASTRA_BEAM_FAN, 360, 360, 3);
        o.source_distance = 1000 / magnification * unit;
        o.detector_distance = 1000 * unit - o.source_distance;
        o.pixel_size = magnification * unit;
        const ball b = {0, 0, 0, 40 * unit, 0.02 / unit};
        const astra_grid grid = slab(110, _i / 3 ? 1 : 3, unit);
        float *volume = fbp_of_balls(scene_of(o), grid, &b, 1);
        if (!volume)
            return;
        ck_assert_double_eq_tol(measure_shell(volume, grid, b, 0, 0.8).mean * unit, 0.02, 0.0002);
        ck_assert_double_eq_tol(measure_shell(volume, grid, b, 1.15, 1.3).mean * unit, 0, 0.0002);
        const int64_t voxels = count_in(grid_shape(grid));
        for (int64_t i = 0; i < voxels; ++i)
            volume[i] *= (float)unit;
        if (metres)
            ck_assert_double_lt(relative_error(volume, widened(in_mm, voxels), voxels),
                                target->tolerance);
        in_mm = volume;
    }
}
END_TEST

START_TEST(neither_views_nor_columns_have_a_limit) {
    const int64_t views = _i / 2 ? 70000 : 8, columns = _i / 2 ? 24 : 70000;
    const scene s = scene_of((astra_orbit){
        views, even_angles(views, 360), 1, columns, 2, (double)(columns - 1) / 2,
        _i % 2 ? ASTRA_BEAM_CONE : ASTRA_BEAM_FAN, 4.0 * (double)columns, 4.0 * (double)columns});
    const ball b = {0, 0, 0, 0.42 * (double)columns, 0.02};
    if (target->kernel == ASTRA_KERNEL_TEXTURE && columns == 70000)
        return; /* test_geometries.c sees it decline */
    const float *volume = fbp_of_balls(s, slab(4, 1, 1), &b, 1);
    if (volume)
        ck_assert_double_eq_tol(measure_shell(volume, slab(4, 1, 1), b, 0, 0.8).mean, 0.02, 0.0002);
}
END_TEST

START_TEST(the_default_voxel_follows_the_magnification) {
    const scene s = scene_of(
        (astra_orbit){90, even_angles(90, 360), 48, 48, 7, 23.5, ASTRA_BEAM_CONE, 300, 1800});
    astra_grid grid = astra_geometry_default_grid(_i ? scene_as_vectors(s).geometry : s.geometry);
    ck_assert(grid.voxel_x == 1 && grid.voxel_y == 1 && grid.voxel_z == 1 && grid.nx == 48 &&
              grid.nz == 48);
    grid.voxel_z = _i ? 2.5 : 1;
    const float *volume = fbp_of_balls(s, grid, &(ball){0, 0, 0, 15, 0.02}, 1);
    const int64_t strides[] = {1, 48, (int64_t)48 * 48},
                  middle = 24 * (strides[0] + strides[1] + strides[2]);
    for (int axis = 0; axis < 3 && volume; ++axis) {
        const double voxel = axis == 2 ? grid.voxel_z : 1;
        double diameter = 0;
        for (int i = -24; i < 24; ++i)
            diameter += volume[middle + i * strides[axis]] > 0.01 ? voxel : 0;
        ck_assert_double_le(fabs(diameter - 30), voxel);
    }
}
END_TEST

/* Each list of angles must give the values and the air of two balls, and say how. */
START_TEST(weights_suit_the_angles) {
    static const struct {
        int64_t views;
        double arc, start, unevenness;
        astra_redundancy redundancy;
        int64_t repeated;
    } LISTS[] = {{360, 360, 0, 0, ASTRA_REDUNDANCY_FULL_TURN},
                 {361, 361, 0, 0, ASTRA_REDUNDANCY_FULL_TURN, 1},
                 {360, -360, 2, 0, ASTRA_REDUNDANCY_FULL_TURN},
                 {500, 360, 0, 0.3, ASTRA_REDUNDANCY_FULL_TURN},
                 {500, 500, 0, 0, ASTRA_REDUNDANCY_FULL_TURN, 140},
                 {200, 200, 0, 0, ASTRA_REDUNDANCY_SHORT_SCAN},
                 {200, -200, 1, 0, ASTRA_REDUNDANCY_SHORT_SCAN},
                 {400, 250, 5, 0.3, ASTRA_REDUNDANCY_SHORT_SCAN},
                 {330, 330, -3, 0, ASTRA_REDUNDANCY_SHORT_SCAN}};
    static const ball PAIR[] = {{-25, 8, 0, 22, 0.02}, {27, -10, 0, 18, 0.04}};
    const int list = _i / 2;
    astra_orbit o = orbit_of(_i % 2 ? ASTRA_BEAM_CONE : ASTRA_BEAM_FAN, LISTS[list].views,
                             LISTS[list].arc, 1 + _i % 2);
    double *angles = even_angles(o.views, LISTS[list].arc);
    for (int64_t view = 0; view < o.views; ++view)
        angles[view] += LISTS[list].start + LISTS[list].unevenness * sin(2 * angles[view]);
    shuffle(angles, o.views);
    o.angles = angles;
    o.axis_offset = list % 2 ? 30 : 0;
    const scene s = list == 6 ? scene_as_vectors(scene_of(o)) : scene_of(o);
    const astra_weighting weighting = weighting_of(s);
    ck_assert_int_eq(weighting.redundancy, LISTS[list].redundancy);
    ck_assert_int_eq(weighting.repeated_views, LISTS[list].repeated);
    ck_assert(weighting.is_uneven == (LISTS[list].unevenness > 0) &&
              weighting.arc >= weighting.needed_arc);

    const astra_grid grid = slab(128, 1, 1);
    const float *volume = fbp_of_balls(s, grid, PAIR, 2);
    for (int i = 0; i < 2 && volume; ++i) {
        ck_assert_double_eq_tol(
            measure_shell(volume, grid, PAIR[i], 0, 0.8).mean / PAIR[i].attenuation, 1, 0.005);
        ck_assert_double_eq_tol(
            measure_shell(volume, grid, (ball){5, i ? 45 : -45, 0, 10}, 0, 1).mean, 0, 0.0001);
    }
}
END_TEST

START_TEST(a_short_scan_with_a_slight_offset_is_not_shaded) {
    astra_orbit o = orbit_of(_i ? ASTRA_BEAM_CONE : ASTRA_BEAM_FAN, 200, 200, 1 + _i);
    o.center += 0.3;
    const astra_grid grid = slab(128, 1, 1);
    const float *volume = fbp_of_balls(scene_of(o), grid, &BALL, 1);
    for (int axis = 0; axis < 2 && volume; ++axis) {
        const ball left = {-22.0 * !axis, -22.0 * axis, 0, 10}, right = {-left.x, -left.y, 0, 10};
        ck_assert_double_eq_tol(measure_shell(volume, grid, left, 0, 1).mean /
                                    measure_shell(volume, grid, right, 0, 1).mean,
                                1, 0.01);
    }
    const astra_weighting too_short = weighting_of(scene_of(orbit_of(o.beam, 185, 185, 1)));
    ck_assert_double_eq_tol(too_short.arc, 185 * DEGREES, 1e-9);
    ck_assert_double_eq_tol(too_short.needed_arc, M_PI + 2 * atan(0.128), 1e-9);
}
END_TEST

START_TEST(an_offset_detector_leaves_no_ring) {
    static const double SHIFTS[] = {0.25, -0.25, 0.4, -0.4};
    const bool sirt = _i >= 12;
    astra_orbit o =
        orbit_of(sirt ? ASTRA_BEAM_CONE : (astra_beam)(_i / 4), sirt ? 60 : 360, 360, 1);
    o.center += 128 * SHIFTS[_i % 4];
    const scene s = scene_of(o);
    ck_assert_int_eq(weighting_of(s).redundancy, ASTRA_REDUNDANCY_OFFSET_DETECTOR);
    ck_assert_int_eq(astra_geometry_default_grid(s.geometry).nx, _i % 4 < 2 ? 192 : 230);
    const astra_grid grid = slab(sirt ? 48 : 96, 1, sirt ? 2 : 1);
    const float *volume =
        scene_reconstruct(s, grid, sirt ? ASTRA_ALGORITHM_SIRT : ASTRA_ALGORITHM_FBP, 100,
                          ball_sinogram(s, &BALL, 1));
    for (int ring = 0; ring < 17 && volume; ++ring)
        ck_assert_double_eq_tol(
            measure_shell(volume, grid, BALL, ring * 0.05, (ring + 1) * 0.05).mean, 0.02, 0.0004);
}
END_TEST

/* Stray views past a short scan, a hole in a full turn, and both at an offset detector. */
START_TEST(wedges_are_made_up_by_the_opposite_views) {
    static const struct {
        astra_beam beam;
        int holes[2][2]; /* in degrees */
        double center;
    } SCANS[] = {{ASTRA_BEAM_FAN, {{230, 270}, {271, 360}}, 63.5},
                 {ASTRA_BEAM_FAN, {{20, 50}, {120, 145}}, 63.5},
                 {ASTRA_BEAM_FAN, {{340, 360}}, 48.5},
                 {ASTRA_BEAM_PARALLEL, {{20, 50}, {120, 145}}, 48.5}};
    astra_orbit o = orbit_of(SCANS[_i].beam, 360, 360, 1);
    double *angles = zeros(360, sizeof *angles);
    const int(*holes)[2] = SCANS[_i].holes;
    o.views = 0;
    for (int a = 0; a < 360; ++a)
        if ((a < holes[0][0] || a >= holes[0][1]) && (a < holes[1][0] || a >= holes[1][1]))
            angles[o.views++] = a * DEGREES;
    o.angles = angles;
    o.center = SCANS[_i].center;
    const scene s = scene_of(o);
    ck_assert_int_eq(weighting_of(s).redundancy,
                     _i < 2 ? ASTRA_REDUNDANCY_SHORT_SCAN : ASTRA_REDUNDANCY_OFFSET_DETECTOR);
    ck_assert_int_eq(weighting_of(s).wedges, _i == 2 ? 1 : 2);
    const astra_grid grid = slab(96, 1, 1);
    const float *volume = fbp_of_balls(s, grid, &(ball){5, -3, 0, 38, 0.02}, 1);
    for (int i = 0; i < 6 && volume; ++i)
        ck_assert_double_eq_tol(
            measure_shell(volume, grid, (ball){5 + 24 * cos(i), 24 * sin(i) - 3, 0, 6}, 0, 1).mean,
            0.02, 0.0002);
}
END_TEST

START_TEST(markers_appear_where_they_are) {
    astra_orbit o = orbit_of(ASTRA_BEAM_CONE, 90, _i == 0 ? -360 : 360, 28);
    o.center = _i == 1 ? 70.25 : o.center + (_i == 2 ? 3 : 0);
    o.axis_offset = _i == 2 ? 3 : 0;
    o.row_shift = _i == 3 ? 2.4 : 0;
    o.detector_tilt = _i == 4 ? 3 * DEGREES : 0;
    const scene s = _i == 5 ? scene_shaken(scene_of(o), 0.001) : scene_of(o);
    const astra_grid grid = {61, 67, 1, 1, 2, 3, 23, 1, 0};
    const float *volume = fbp_of_balls(s, grid, MARKERS, 3);
    for (int i = 0; i < 3 && volume; ++i) {
        const shell found = measure_shell(volume, grid, MARKERS[i], 0, 1.4);
        ck_assert_double_lt(
            hypot(hypot(found.x - MARKERS[i].x, found.y - MARKERS[i].y), found.z - MARKERS[i].z),
            0.1);
        ck_assert_double_eq_tol(
            measure_shell(volume, grid, MARKERS[i], 0, 0.6).mean / MARKERS[i].attenuation, 1, 0.02);
    }
}
END_TEST

/* Rays tipped by l miss the frequencies within l of the z axis, which leaves cos l of a ball. */
START_TEST(laminography_keeps_all_but_its_missing_cone) {
    astra_orbit o = {90, even_angles(90, 360), 48, 48, 1, 23.5};
    if (_i % 2)
        o = (astra_orbit){90, o.angles, 48, 48, 3, 23.5, ASTRA_BEAM_CONE, 300, 600};
    o.lamino_angle = (_i / 2 == 1 ? -50 : 25) * DEGREES;
    o.center = _i / 2 == 2 ? 7.5 : o.center;
    const scene s = scene_of(o);
    const astra_weighting weighting = weighting_of(s);
    ck_assert(weighting.is_laminography && weighting.needed_arc == 2 * M_PI);
    const ball b = _i / 2 == 2 ? (ball){0, 0, 1, 14, 0.02} : (ball){3, -2, 1, 12, 0.02};
    const astra_grid grid = cube(30, 1);
    const float *volume = fbp_of_balls(s, grid, &b, 1);
    if (volume)
        ck_assert_double_eq_tol(measure_shell(volume, grid, b, 0, 0.7).mean / cos(o.lamino_angle),
                                0.02, 0.0002);
}
END_TEST

void add_fdk_tests(Suite *suite) {
    TCase *tests = add_case(suite, "fdk"), *lengthy = add_lengthy_case(suite, "fdk");
    tcase_add_loop_test(tests, matches_feldkamp_s_formula_on_noise, 0, 10);
    tcase_add_loop_test(lengthy, a_ball_has_its_value_at_any_magnification_and_in_any_unit, 0, 6);
    tcase_add_loop_test(tests, neither_views_nor_columns_have_a_limit, 0, 4);
    tcase_add_loop_test(tests, the_default_voxel_follows_the_magnification, 0, 2);
    tcase_add_loop_test(lengthy, weights_suit_the_angles, 0, 18);
    tcase_add_loop_test(tests, a_short_scan_with_a_slight_offset_is_not_shaded, 0, 2);
    tcase_add_loop_test(lengthy, an_offset_detector_leaves_no_ring, 0, 16);
    tcase_add_loop_test(tests, wedges_are_made_up_by_the_opposite_views, 0, 4);
    tcase_add_loop_test(tests, markers_appear_where_they_are, 0, 6);
    tcase_add_loop_test(tests, laminography_keeps_all_but_its_missing_cone, 0, 6);
    if (target->device == ASTRA_DEVICE_CPU)
        tcase_add_test(add_thin_case(suite, "thin fdk"), matches_feldkamp_s_formula_on_noise);
}
