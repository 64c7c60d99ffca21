#include "support.h"

static void assert_near(const float *values, const double *truth, int count) {
    for (int i = 0; i < count; ++i)
        ck_assert_double_eq_tol(values[i], truth[i], 1e-6);
}

static void correct(astra_input_kind kind, astra_shape shape, float *values,
                    const astra_fields *fields, astra_repairs *repairs) {
    const guarded_array sinogram = guarded(ASTRA_SINOGRAM, shape, values);
    OK(astra_correct(sinogram.array, kind, fields, repairs, NULL, &error));
    assert_guards_intact(sinogram);
    OK(astra_array_download(sinogram.array, values, &error));
}

START_TEST(counts_become_line_integrals) {
    float counts[] = {110, 70, 60, 45, 310, 130, 85, 80};
    const float flat[] = {110, 120, 310, 430}, dark[] = {10, 20, 10, 30};
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_COUNTS, (astra_shape){2, 2, 2}, counts,
            &(astra_fields){flat, 1, NULL, dark}, &repairs);
    assert_near(counts, (double[]){0, log(2), log(2), log(4), 0, log(4), log(4), log(8)}, 8);
    ck_assert(repairs.dead_pixels == 0 && repairs.bad_samples == 0);
}
END_TEST

START_TEST(faults_are_counted_and_bridged) {
    float counts[] = {NAN, 11, 50, 50, 1.01F, /**/ 101, 0, 50, INFINITY, 1.01F};
    const float flat[] = {101, 101, 1, 101, 101}, dark[] = {1, 1, 1, 1, 1};
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_COUNTS, (astra_shape){1, 2, 5}, counts,
            &(astra_fields){flat, 1, NULL, dark}, &repairs);
    const double tenth = log(10), half = -log(0.49), last = -log((1.01F - 1) / 100.0);
    assert_near(counts,
                (double[]){tenth, tenth, (tenth + half) / 2, half, last, 0, last / 4, last / 2,
                           3 * last / 4, last},
                10);
    ck_assert_int_eq(repairs.dead_pixels, 1);
    ck_assert_int_eq(repairs.bad_samples, 3);
}
END_TEST

START_TEST(without_flats_white_is_the_brighter_edge) {
    float counts[] = {50, 50, 50, 50, 25, 200, 200, 200, 200};
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_COUNTS, (astra_shape){1, 1, 9}, counts,
            &(astra_fields){NULL, 1, NULL, NULL}, &repairs);
    assert_near(counts + 3, (double[]){log(4), log(8), 0}, 3);
}
END_TEST

START_TEST(other_kinds_ignore_the_flats) {
    float transmission[] = {0.5F, 1}, attenuation[] = {-1, NAN, 3, NAN, NAN, NAN};
    const float *flat = filled(3, 7);
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_TRANSMISSION, (astra_shape){1, 1, 2}, transmission,
            &(astra_fields){flat, 1, NULL, flat}, &repairs);
    correct(ASTRA_INPUT_ATTENUATION, (astra_shape){1, 2, 3}, attenuation,
            &(astra_fields){flat, 1, NULL, flat}, &repairs);
    assert_near(transmission, (double[]){log(2), 0}, 2);
    assert_near(attenuation, (double[]){-1, 1, 3, -1, 1, 3}, 6);
    ck_assert_int_eq(repairs.bad_samples, 4);
}
END_TEST

START_TEST(flats_are_interpolated_between_their_sets) {
    const float flats[] = {110, 210, 410}, dark[] = {10};
    float placed[] = {60, 60, 60, 60}, even[] = {60, 60, 60, 60, 60};
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_COUNTS, (astra_shape){1, 4, 1}, placed,
            &(astra_fields){flats, 3, (double[]){0, 0.25, 1.5, 2}, dark}, &repairs);
    correct(ASTRA_INPUT_COUNTS, (astra_shape){1, 5, 1}, even, &(astra_fields){flats, 3, NULL, dark},
            &repairs);
    assert_near(placed, (double[]){log(2), log(2.5), log(6), log(8)}, 4);
    assert_near(even, (double[]){log(2), log(3), log(4), log(6), log(8)}, 5);
}
END_TEST

START_TEST(a_pixel_that_noise_lifts_above_its_dark_is_still_dead) {
    float *flat = filled(9, 1100), *counts = filled(9, 600);
    flat[4] = 102;
    counts[4] = 103;
    astra_repairs repairs = {0};
    correct(ASTRA_INPUT_COUNTS, (astra_shape){1, 1, 9}, counts,
            &(astra_fields){flat, 1, NULL, filled(9, 100)}, &repairs);
    assert_near(counts + 4, (double[]){log(2)}, 1);
    ck_assert_int_eq(repairs.dead_pixels, 1);
}
END_TEST

static const disc OFF_AXIS[] = {{9, -4, 40, 0.02}, {20, 11, 5, 0.05}, {-8, 6, 2, -0.02}};

START_TEST(zingers_go_and_nothing_else_changes) {
    const astra_orbit beam = {180, even_angles(180, 180), 2, 128, 1, 63.5};
    const astra_shape shape = {2, 180, 128};
    const float *clean = disc_sinogram(beam, OFF_AXIS, 3);
    float *struck = disc_sinogram(beam, OFF_AXIS, 3);
    /* At both ends of the scan, in air, in the sample, and three columns wide. */
    const int places[] = {
        0, 70, 128 * 50 + 5, 128 * 90 + 60, 128 * 90 + 61, 128 * 90 + 62, 128 * 360 - 1};
    for (int i = 0; i < COUNT_OF(places); ++i)
        struck[places[i]] -= 0.5F;
    const guarded_array sinogram = guarded(ASTRA_SINOGRAM, shape, struck);
    OK(astra_remove_zingers(sinogram.array, 0.1, NULL, &error));
    assert_guards_intact(sinogram);
    const float *mended = values_of(sinogram.array);
    for (int64_t i = 0; i < count_in(shape); ++i)
        ck_assert(struck[i] == clean[i] ? mended[i] == clean[i]
                                        : fabsf(mended[i] - clean[i]) < 0.02F);
}
END_TEST

START_TEST(drift_is_the_level_of_the_air) {
    const float values[] = {0.1F, 0.3F, 1.2F, 0.2F, /**/ -0.1F, -0.1F, 0.9F, -0.1F};
    astra_array *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){1, 2, 4}, values);
    OK(astra_remove_drift(sinogram, (astra_range){0, 2}, (astra_range){3, 4}, NULL, &error));
    assert_near(values_of(sinogram), (double[]){-0.1, 0.1, 1, 0, 0, 0, 1, 0}, 8);
}
END_TEST

START_TEST(hardening_is_a_polynomial_through_zero) {
    astra_array *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){1, 1, 3}, (float[]){0, 2, -1});
    OK(astra_correct_hardening(sinogram, (double[]){1, 0.25, 0, 0, 0, 0.015625}, 6, NULL, &error));
    assert_near(values_of(sinogram), (double[]){0, 4, -0.734375}, 3);
}
END_TEST

static double parabola(double row, double view, double column) {
    return 0.002 * row * row + 0.1 * view - 0.001 * column * column + 0.003 * row * column;
}

START_TEST(reframing_crops_picks_shifts_bins_and_flips) {
    const astra_shape from = {16, 4, 24}, to = {3, 2, 5};
    float *values = filled(count_in(from), 0);
    for (int i = 0; i < count_in(from); ++i) {
        const int row = i / 96, view = i / 24 % 4;
        values[i] = (float)parabola(row, view, i % 24);
    }
    const int64_t views[] = {3, 1};
    const double shifts[] = {0.3, -1.75, -2, 0.5};
    const astra_reframing how = {4, 3, 2, 3, _i & 1, _i & 2, _i & 4, views, shifts};
    const guarded_array out = guarded(ASTRA_SINOGRAM, to, filled(count_in(to), 0));
    OK(astra_reframe(guarded(ASTRA_SINOGRAM, from, values).array, out.array, &how, NULL, &error));
    assert_guards_intact(out);
    const float *got = values_of(out.array);
    for (int i = 0; i < count_in(to); ++i) {
        const int row = how.flip_rows ? 2 - i / 10 : i / 10,
                  c = how.flip_columns ? 4 - i % 5 : i % 5;
        const int64_t view = i / 5 % 2;
        double mean = 0;
        for (int up = 0; up < 2; ++up)
            for (int across = 0; across < 3; ++across) {
                const double p =
                    parabola(4 + 2 * row + up + shifts[2 * view + 1], (double)views[view],
                             3 + 3 * c + across + shifts[2 * view]);
                mean += (how.bins_intensity ? exp(-p) : p) / 6;
            }
        ck_assert_double_eq_tol(got[i], how.bins_intensity ? -log(mean) : mean, 2e-6);
    }
}
END_TEST

START_TEST(a_cylinder_is_extended_as_itself) {
    const astra_orbit beam = {3, even_angles(3, 180), 1, 200, 1, 97.3};
    const float *whole = disc_sinogram(beam, &(disc){0, 0, 90, 0.01}, 1);
    float *cut = filled(600, NAN);
    for (int i = 0; i < 600; ++i)
        cut[i] = i % 200 >= 60 && i % 200 < 150 ? whole[i] : NAN;
    astra_array *sinogram = array_of(ASTRA_SINOGRAM, (astra_shape){1, 3, 200}, cut);
    OK(astra_extend_views(sinogram, (astra_range){60, 150}, 97.3, 90, NULL, &error));
    ck_assert_double_lt(relative_error(values_of(sinogram), widened(whole, 600), 600), 3e-4);
}
END_TEST

/* A weak wave in the transmission is one frequency, so the filter only scales it. */
START_TEST(paganin_damps_each_frequency_by_its_formula) {
    const astra_shape shape = {90, 5, 101};
    const astra_propagation beam = {50, 20, 10, 1e-3, 2e-3};
    const double up = 0.35, across = 0.6, l2 = 50 * 1.23984198e-6 / 20 * 10 / (4 * M_PI),
                 gain = 1 / (1 + l2 * (pow(up / 2e-3, 2) + pow(across / 1e-3, 2)));
    float *values = filled(count_in(shape), 0);
    double *waves = zeros(count_in(shape), sizeof *waves);
    for (int i = 0; i < count_in(shape); ++i) {
        const int row = i / 505, view = i / 101 % 5;
        waves[i] = 0.1 * cos(up * row + across * (i % 101) + view);
        values[i] = (float)-log(0.5 + waves[i]);
    }
    const guarded_array sinogram = guarded(ASTRA_SINOGRAM, shape, values);
    OK(astra_retrieve_phase(sinogram.array, &beam, NULL, &error));
    assert_guards_intact(sinogram);
    const float *got = values_of(sinogram.array);
    const int64_t margin = astra_phase_margin(&beam);
    ck_assert(gain < 0.6 && margin == 16);
    for (int64_t i = margin * 505; i < (90 - margin) * 505; ++i)
        if (i % 101 >= 16 && i % 101 < 85)
            ck_assert_double_eq_tol(expf(-got[i]), 0.5 + gain * waves[i], 1e-4);
}
END_TEST

START_TEST(bad_arguments_are_refused) {
    const astra_shape shape = {2, 3, 4};
    astra_array *x = array_of(ASTRA_SINOGRAM, shape, NULL),
                *y = array_of(ASTRA_SINOGRAM, shape, NULL);
    const astra_fields late = {filled(16, 1), 2, (double[]){0, 1, 1.5}};
    REFUSED(astra_correct(x, ASTRA_INPUT_COUNTS, &late, &(astra_repairs){0}, NULL, &error),
            "lies at 1.5");
    REFUSED(astra_remove_zingers(array_of(ASTRA_VOLUME, shape, NULL), 0.1, NULL, &error),
            "a volume");
    REFUSED(astra_remove_zingers(x, 0, NULL, &error), "above 0");
    REFUSED(astra_remove_drift(x, (astra_range){2, 5}, (astra_range){0}, NULL, &error),
            "from 0 to 3");
    REFUSED(astra_remove_rings(x, ASTRA_RINGS_SORT, 4, NULL, &error), "must be odd");
    REFUSED(astra_reframe(x, x, &(astra_reframing){0}, NULL, &error), "overlap");
    REFUSED(astra_reframe(x, y, &(astra_reframing){.column_bin = 2}, NULL, &error), "do not fit");
    REFUSED(astra_reframe(x, y, &(astra_reframing){.views = (int64_t[]){0, 3, 1}}, NULL, &error),
            "no view 3");
    REFUSED(astra_reframe(x, y, &(astra_reframing){.shifts = (double[6]){NAN}}, NULL, &error),
            "shift of nan");
    REFUSED(astra_retrieve_phase(x, &(astra_propagation){100, 0, 1, 1, 1}, NULL, &error),
            "energy (0)");
    REFUSED(astra_correct_hardening(x, (double[]){1, NAN}, 2, NULL, &error), "p^2");
    REFUSED(astra_extend_views(x, (astra_range){1, 5}, 2, 3, NULL, &error), "from 0 to 3");
}
END_TEST

void add_correct_tests(Suite *suite) {
    TCase *tests = add_case(suite, "correct");
    tcase_add_test(tests, counts_become_line_integrals);
    tcase_add_test(tests, faults_are_counted_and_bridged);
    tcase_add_test(tests, without_flats_white_is_the_brighter_edge);
    tcase_add_test(tests, other_kinds_ignore_the_flats);
    tcase_add_test(tests, flats_are_interpolated_between_their_sets);
    tcase_add_test(tests, a_pixel_that_noise_lifts_above_its_dark_is_still_dead);
    tcase_add_test(tests, zingers_go_and_nothing_else_changes);
    tcase_add_test(tests, drift_is_the_level_of_the_air);
    tcase_add_test(tests, hardening_is_a_polynomial_through_zero);
    tcase_add_test(tests, a_cylinder_is_extended_as_itself);
    tcase_add_test(tests, paganin_damps_each_frequency_by_its_formula);
    tcase_add_test(tests, bad_arguments_are_refused);
    tcase_add_loop_test(tests, reframing_crops_picks_shifts_bins_and_flips, 0, 8);
}
