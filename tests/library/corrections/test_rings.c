#include "support.h"

#include <stdlib.h>

enum { VIEWS = 180, COLUMNS = 128, VALUES = VIEWS * COLUMNS, PIXELS = COLUMNS * COLUMNS };

static const astra_shape SHAPE = {1, VIEWS, COLUMNS};
static const disc SAMPLES[][2] = {{{0, 0, 40, 0.02}, {0, 0, 1, 0}},
                                  {{8, 3, 40, 0.02}, {15, -9, 6, 0.03}}};

static astra_orbit half_turn(void) {
    return (astra_orbit){VIEWS, even_angles(VIEWS, 180), 1, COLUMNS, 1, 63.5};
}

static float *clean_scan(int sample) {
    return disc_sinogram(half_turn(), SAMPLES[sample], 2);
}

static float *after_removal(astra_shape shape, const float *values, astra_rings method,
                            int window) {
    const guarded_array sinogram = guarded(ASTRA_SINOGRAM, shape, values);
    OK(astra_remove_rings(sinogram.array, method, window, NULL, &error));
    assert_guards_intact(sinogram);
    return values_of(sinogram.array);
}

static float *slice_of(const float *sinogram) {
    return fbp_of(half_turn(), NULL, ASTRA_FILTER_RAMP, sinogram);
}

/* Against the clean scan's own slice, so harm to the sample counts too. */
static double rings_cut(const float *clean, const float *striped, astra_rings method) {
    const double *truth = widened(slice_of(clean), PIXELS);
    return relative_error(slice_of(striped), truth, PIXELS) /
           relative_error(slice_of(after_removal(SHAPE, striped, method, 0)), truth, PIXELS);
}

static void add_stripe(float *sinogram, int first, int width, double gain) {
    for (int i = 0; i < VALUES; ++i)
        if (i % COLUMNS >= first && i % COLUMNS < first + width)
            sinogram[i] -= (float)log(gain);
}

START_TEST(five_columns_of_two_percent_are_cut_fivefold) {
    static const int PLACES[][5] = {
        {30, 45, 58, 77, 96}, {40, 41, 63, 65, 90}, {10, 36, 64, 82, 118}};
    float *striped = clean_scan(_i % 2);
    for (int k = 0; k < 5; ++k)
        add_stripe(striped, PLACES[_i / 2][k], 1, k == 3 ? 0.98 : 1.02);
    ck_assert_double_gt(rings_cut(clean_scan(_i % 2), striped, ASTRA_RINGS_AUTO), 5);
}
END_TEST

START_TEST(a_clean_scan_keeps_its_mean) {
    const disc around = SAMPLES[_i][0];
    const astra_grid grid = default_grid(half_turn());
    const float *clean = clean_scan(_i);
    for (astra_rings method = ASTRA_RINGS_AUTO; method <= ASTRA_RINGS_SORT; ++method) {
        const float *slice = slice_of(after_removal(SHAPE, clean, method, 5));
        ck_assert_double_eq_tol(measure_ring(slice, grid, around, 0, 32).mean /
                                    measure_ring(slice_of(clean), grid, around, 0, 32).mean,
                                1, 0.005);
        if (method != ASTRA_RINGS_SORT)
            ck_assert_double_lt(relative_error(slice, widened(slice_of(clean), PIXELS), PIXELS),
                                0.002);
    }
}
END_TEST

START_TEST(a_thin_margin_of_air_stays_air) {
    const int margin = 2 + 3 * _i;
    const disc swinging = {14, 0, 50 - margin, 0.02};
    const astra_orbit beam = {VIEWS, even_angles(VIEWS, 360), 1, COLUMNS, 1, 63.5};
    const float *after =
        after_removal(SHAPE, disc_sinogram(beam, &swinging, 1), ASTRA_RINGS_AUTO, 0);
    for (int i = 0; i < VALUES; ++i)
        if (i % COLUMNS < margin || i % COLUMNS >= COLUMNS - margin)
            ck_assert_float_eq_tol(after[i], 0, 0.002F);
}
END_TEST

START_TEST(wide_stripes_are_levelled) {
    float *striped = clean_scan(_i % 2);
    add_stripe(striped, 44, 11, 1.04);
    add_stripe(striped, 75, 4, 0.95);
    ck_assert_double_gt(
        rings_cut(clean_scan(_i % 2), striped, _i / 2 ? ASTRA_RINGS_WIDE : ASTRA_RINGS_AUTO), 20);
}
END_TEST

/* Stuck columns, one of them at the edge; one that flickers; and one whose response is
 * not linear. */
START_TEST(dead_stripes_are_interpolated) {
    float *clean = clean_scan(1), *striped = filled(VALUES, 0);
    for (int i = 0; i < VALUES; ++i) {
        const int c = i % COLUMNS;
        clean[i] += 0.003F * (float)random_signed();
        striped[i] = c == 0 || (c >= 50 && c < 53) ? 0.3F
                     : c == 70                     ? clean[i] + 0.5F * (float)random_signed()
                     : c == 92                     ? 1.5F * clean[i]
                                                   : clean[i];
    }
    ck_assert_double_gt(rings_cut(clean, striped, ASTRA_RINGS_DEAD), 20);
}
END_TEST

static int by_value(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Over up to sixteen ranks, spread over the middle half of a column's. */
static double usual_move(const double *moves, int64_t views) {
    const int64_t first = views / 4, middle = views - 2 * first, count = middle < 16 ? middle : 16;
    double sum = 0;
    for (int64_t i = 0; i < count; ++i)
        sum += fabs(moves[first + i * middle / count]);
    return sum / (double)count;
}

/* Sorting follows ASTRA_RINGS_WIDE. The sizes reach each of a GPU's three ways to sort. */
START_TEST(sorting_takes_the_median_of_each_rank) {
    static const struct {
        astra_shape shape;
        int window;
    } CASES[] = {{{2, 37, 300}, 21}, {{1, 1, 70}, 63}, {{1, 2049, 9}, 5}, {{1, 6200, 4}, 3}};
    const astra_shape shape = CASES[_i].shape;
    const int64_t views = shape.lines, columns = shape.columns, reach = CASES[_i].window / 2;
    const float *values = noise(count_in(shape)),
                *before = after_removal(shape, values, ASTRA_RINGS_WIDE, 0),
                *after = after_removal(shape, values, ASTRA_RINGS_SORT, CASES[_i].window);
    double(*sorted)[2] = zeros(views * columns, sizeof *sorted);
    double *moves = zeros(views * columns, sizeof *moves);
    int64_t wrong = 0;
    for (int64_t first = 0; first < count_in(shape); first += views * columns) {
        for (int64_t c = 0; c < columns; ++c) {
            for (int64_t view = 0; view < views; ++view) {
                sorted[c * views + view][0] = before[first + view * columns + c];
                sorted[c * views + view][1] = (double)view;
            }
            qsort(sorted + c * views, (size_t)views, sizeof *sorted, by_value);
        }
        for (int64_t i = 0; i < views * columns; ++i) {
            double near[63];
            for (int64_t k = -reach; k <= reach; ++k) {
                const int64_t c = llabs(i / views + k);
                near[k + reach] =
                    sorted[(c < columns ? c : 2 * columns - 2 - c) * views + i % views][0];
            }
            qsort(near, (size_t)(2 * reach + 1), sizeof *near, by_value);
            moves[i] = near[reach] - sorted[i][0];
        }
        for (int64_t c = 0; c < columns; ++c) {
            const double limit = 3 * usual_move(moves + c * views, views);
            for (int64_t i = c * views; i < (c + 1) * views; ++i)
                wrong += fabs(after[first + (int64_t)sorted[i][1] * columns + c] - sorted[i][0] -
                              fmin(fmax(moves[i], -limit), limit)) > 1e-6;
        }
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

START_TEST(tiny_sinograms_stay_finite) {
    for (int size = 0; size < 4 * 12; ++size) {
        const astra_shape shape = {2, 1 + size % 4, 1 + size / 4};
        const float *values = after_removal(shape, noise(count_in(shape)), (astra_rings)_i, 63);
        ck_assert(isfinite(dot(values, values, count_in(shape))));
    }
}
END_TEST

void add_ring_tests(Suite *suite) {
    TCase *tests = add_case(suite, "rings");
    tcase_add_loop_test(tests, five_columns_of_two_percent_are_cut_fivefold, 0, 6);
    tcase_add_loop_test(tests, a_clean_scan_keeps_its_mean, 0, 2);
    tcase_add_loop_test(tests, a_thin_margin_of_air_stays_air, 0, 3);
    tcase_add_loop_test(tests, wide_stripes_are_levelled, 0, 4);
    tcase_add_test(tests, dead_stripes_are_interpolated);
    tcase_add_loop_test(tests, sorting_takes_the_median_of_each_rank, 0, 4);
    tcase_add_loop_test(tests, tiny_sinograms_stay_finite, ASTRA_RINGS_AUTO, ASTRA_RINGS_SORT + 1);
}
