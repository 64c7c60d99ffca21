#include "scene.h"

static const disc SAMPLE[] = {{3, -5, 40, 0.02}, {20, 10, 6, 0.05}, {-12, 25, 4, 0.08}};

static astra_center center_of(astra_orbit beam, const float *sinogram) {
    astra_center center;
    beam.pixel_size = beam.pixel_size > 0 ? beam.pixel_size : 1;
    beam.center = (double)(beam.columns - 1) / 2;
    OK(astra_find_center(&beam, sinogram, &center, NULL, &error));
    return center;
}

START_TEST(an_off_centre_axis_is_found) {
    static const struct {
        int64_t views, columns;
        double arc, start, center, noise;
        astra_center_method method;
    } SCANS[] = {
        {180, 128, 180, 0, 70.25, 0},
        {181, 128, 181, 0, 58.6, 0},
        {181, 129, 180, -1.5, 64.9, 0},
        {360, 128, 360, 2, 70.25, 0},
        {223, 128, -180, 5, 61.1, 0},
        {30, 128, 180, 0, 70.25, 0},
        {180, 128, 180, 0, 70.25, 0.08},
        {400, 400, 180, 0, 90.4, 0},
        {180, 64, 180, 0, 30.3, 0},  /* narrower than the sample */
        {180, 128, 180, 0, 22.6, 0}, /* the sample runs off one side */
        {360, 128, 360, 0, 112.3, 0},
        {180, 128, 180, 0, 70.25, 0.5},
        {120, 128, 120, 0, 70.25, 0, ASTRA_CENTER_CENTROID},
        {5, 128, 180, 0, 70.25, 0, ASTRA_CENTER_CENTROID},
    };
    for (int i = 0; i < COUNT_OF(SCANS); ++i) {
        double *angles = even_angles(SCANS[i].views, SCANS[i].arc);
        for (int64_t view = 0; view < SCANS[i].views; ++view)
            angles[view] += SCANS[i].start;
        shuffle(angles, SCANS[i].views);
        const astra_orbit beam = {SCANS[i].views, angles, 2, SCANS[i].columns, 1, SCANS[i].center};
        float *sinogram = disc_sinogram(beam, SAMPLE, COUNT_OF(SAMPLE));
        for (int64_t k = 0; k < 2 * beam.views * beam.columns; ++k)
            sinogram[k] += (float)(SCANS[i].noise * random_signed());
        const astra_center found = center_of(beam, sinogram);
        ck_assert_msg(fabs(found.column - beam.center) < 0.25 && found.method == SCANS[i].method,
                      "scan %d: %g by method %d", i, found.column, (int)found.method);
    }
}
END_TEST

START_TEST(a_faulty_column_is_not_the_axis) {
    const astra_orbit beam = {180, even_angles(180, 180), 1, 128, 1, 66.3};
    float *sinogram = disc_sinogram(beam, SAMPLE, COUNT_OF(SAMPLE));
    for (int view = 0; view < 180; ++view)
        sinogram[view * 128 + 40] = 5;
    ck_assert_double_eq_tol(center_of(beam, sinogram).column, 66.3, 0.25);
}
END_TEST

/* The overlap holds only the smooth top of the disc, and the rim outside it is far stronger. */
START_TEST(a_featureless_overlap_is_right_or_not_trusted) {
    for (int column = 6; column < 30; column += 2) {
        const astra_orbit beam = {180, even_angles(180, 360), 1, 64, 1, column + 0.3};
        const astra_center found = center_of(beam, disc_sinogram(beam, &(disc){0, 0, 40, 0.02}, 1));
        ck_assert_msg(found.method != ASTRA_CENTER_MIRROR ||
                          fabs(found.column - beam.center) < 0.25,
                      "%g for %g", found.column, beam.center);
    }
}
END_TEST

START_TEST(noise_alone_is_not_trusted) {
    const astra_orbit beam = {180, even_angles(180, 180), 8, 256};
    for (int trial = 0; trial < 10; ++trial)
        ck_assert_int_ne(center_of(beam, noise(beam.rows * beam.views * beam.columns)).method,
                         ASTRA_CENTER_MIRROR);
}
END_TEST

START_TEST(a_centred_disc_gives_the_very_middle) {
    const astra_orbit beam = {180, even_angles(180, 180), 1, _i, 1, (_i - 1) / 2.0};
    ck_assert_double_eq(center_of(beam, disc_sinogram(beam, &(disc){0, 0, 40, 0.02}, 1)).column,
                        beam.center);
}
END_TEST

START_TEST(with_nothing_to_see_the_middle_is_assumed) {
    const astra_orbit beam = {_i % 2 ? 1 : 90, even_angles(90, 180), 1, _i / 2 ? 1 : 50};
    const astra_center found = center_of(beam, filled(beam.views * beam.columns, 0));
    ck_assert_int_eq(found.method, ASTRA_CENTER_ASSUMED);
    ck_assert_double_eq(found.column, (double)(beam.columns - 1) / 2);
}
END_TEST

static const ball BALLS[] = {{3, -5, 0, 40, 0.02}, {20, 10, 2, 6, 0.05}, {-12, 25, -1, 5, 0.08}};

START_TEST(the_axis_of_a_fan_or_a_cone_is_found) {
    static const struct {
        astra_beam beam;
        double arc, center, source, offset, noise, lamino;
    } SCANS[] = {
        {ASTRA_BEAM_FAN, 360, 70.25, 500},
        {ASTRA_BEAM_FAN, -360, 55.6, 120},
        {ASTRA_BEAM_FAN, 200, 66.5, 500},
        {ASTRA_BEAM_FAN, -250, 60.1, 130, 9},
        {ASTRA_BEAM_FAN, 188, 62.3, 500},
        {ASTRA_BEAM_FAN, 360, 14.4, 200},
        {ASTRA_BEAM_CONE, 360, 70.25, 200, -20},
        {ASTRA_BEAM_CONE, 220, 70.25, 300, 0, 0.1},
        {ASTRA_BEAM_CONE, 360, 68.7, 300, 0, 0, 0.5},
        {ASTRA_BEAM_PARALLEL, 360, 57.2, 0, 0, 0, -0.7},
    };
    const double source = SCANS[_i].source;
    double *angles = even_angles(240, SCANS[_i].arc);
    shuffle(angles, 240);
    const astra_orbit o = {240,
                           angles,
                           3,
                           128,
                           source > 0 ? 2 : 1,
                           SCANS[_i].center,
                           SCANS[_i].beam,
                           source,
                           source,
                           SCANS[_i].offset,
                           .lamino_angle = SCANS[_i].lamino};
    float *sinogram = ball_sinogram(scene_of(o), BALLS, COUNT_OF(BALLS));
    for (int64_t k = 0; k < o.rows * o.views * o.columns; ++k)
        sinogram[k] += (float)(SCANS[_i].noise * random_signed());
    const astra_center found = center_of(o, sinogram);
    ck_assert_msg(fabs(found.column - o.center) < 0.25 && found.method == ASTRA_CENTER_MIRROR,
                  "%g by method %d", found.column, (int)found.method);
}
END_TEST

START_TEST(a_wild_first_guess_does_no_harm) {
    astra_orbit o = {90, even_angles(90, 360), 1, 128, 2, 60.4, ASTRA_BEAM_FAN, 300, 300};
    const float *sinogram = ball_sinogram(scene_of(o), BALLS, COUNT_OF(BALLS));
    o.center = _i ? 8.9e8 : -400;
    astra_center found;
    OK(astra_find_center(&o, sinogram, &found, NULL, &error));
    ck_assert_double_eq_tol(found.column, 60.4, 0.25);
}
END_TEST

START_TEST(opposite_rays_tell_which_way_a_fan_turned) {
    astra_orbit o = {
        240, even_angles(240, _i ? -220 : 360), 1, 128, 2, 66.3, ASTRA_BEAM_FAN, 300, 300, 7};
    const float *sinogram = ball_sinogram(scene_of(o), BALLS, COUNT_OF(BALLS));
    double right = NAN, wrong = NAN, short_arc = 0;
    OK(astra_measure_mismatch(&o, sinogram, &right, NULL, &error));
    o.angles = even_angles(240, _i ? 220 : -360);
    OK(astra_measure_mismatch(&o, sinogram, &wrong, NULL, &error));
    o.angles = even_angles(240, 90);
    OK(astra_measure_mismatch(&o, sinogram, &short_arc, NULL, &error));
    ck_assert_msg(wrong > 4 * right && isnan(short_arc), "%g, %g and %g", right, wrong, short_arc);
}
END_TEST

void add_center_tests(Suite *suite) {
    TCase *tests = add_case(suite, "center");
    tcase_add_test(tests, an_off_centre_axis_is_found);
    tcase_add_loop_test(tests, the_axis_of_a_fan_or_a_cone_is_found, 0, 10);
    tcase_add_loop_test(tests, opposite_rays_tell_which_way_a_fan_turned, 0, 2);
    tcase_add_loop_test(tests, a_wild_first_guess_does_no_harm, 0, 2);
    tcase_add_test(tests, a_faulty_column_is_not_the_axis);
    tcase_add_test(tests, a_featureless_overlap_is_right_or_not_trusted);
    tcase_add_test(tests, noise_alone_is_not_trusted);
    tcase_add_loop_test(tests, a_centred_disc_gives_the_very_middle, 128, 130);
    tcase_add_loop_test(tests, with_nothing_to_see_the_middle_is_assumed, 0, 4);
}
