#include "support.h"

static void assert_near(const float *values, const double *truth, int count) {
    for (int i = 0; i < count; ++i)
        ck_assert_double_eq_tol(values[i], truth[i], 1e-6);
}

START_TEST(counts_become_line_integrals) {
    float counts[] = {110, 70, 60, 45, 310, 130, 85, 80};
    const float flat[] = {110, 120, 310, 430}, dark[] = {10, 20, 10, 30};
    astra_repairs repairs = {0};
    OK(astra_correct(context, ASTRA_INPUT_COUNTS, (astra_shape){2, 2, 2}, counts, flat, dark,
                     &repairs, &error));
    assert_near(counts, (double[]){0, log(2), log(2), log(4), 0, log(4), log(4), log(8)}, 8);
    ck_assert(repairs.dead_pixels == 0 && repairs.bad_samples == 0);
}
END_TEST

START_TEST(faults_are_counted_and_bridged) {
    float counts[] = {NAN, 11, 50, 50, 1.01F, /**/ 101, 0, 50, INFINITY, 1.01F};
    const float flat[] = {101, 101, 1, 101, 101}, dark[] = {1, 1, 1, 1, 1};
    astra_repairs repairs = {0};
    OK(astra_correct(context, ASTRA_INPUT_COUNTS, (astra_shape){1, 2, 5}, counts, flat, dark,
                     &repairs, &error));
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
    OK(astra_correct(context, ASTRA_INPUT_COUNTS, (astra_shape){1, 1, 9}, counts, NULL, NULL,
                     &repairs, &error));
    assert_near(counts + 3, (double[]){log(4), log(8), 0}, 3);
}
END_TEST

START_TEST(other_kinds_ignore_the_flats) {
    float transmission[] = {0.5F, 1}, attenuation[] = {-1, NAN, 3, NAN, NAN, NAN};
    const float *flat = filled(3, 7);
    astra_repairs repairs = {0};
    OK(astra_correct(context, ASTRA_INPUT_TRANSMISSION, (astra_shape){1, 1, 2}, transmission, flat,
                     flat, &repairs, &error));
    OK(astra_correct(context, ASTRA_INPUT_ATTENUATION, (astra_shape){1, 2, 3}, attenuation, flat,
                     flat, &repairs, &error));
    assert_near(transmission, (double[]){log(2), 0}, 2);
    assert_near(attenuation, (double[]){-1, 1, 3, 0, 0, 0}, 6);
    ck_assert_int_eq(repairs.bad_samples, 4);
}
END_TEST

void add_correct_tests(Suite *suite) {
    TCase *tests = add_case(suite, "correct");
    tcase_add_test(tests, counts_become_line_integrals);
    tcase_add_test(tests, faults_are_counted_and_bridged);
    tcase_add_test(tests, without_flats_white_is_the_brighter_edge);
    tcase_add_test(tests, other_kinds_ignore_the_flats);
}
