#include "reference.h"

static const disc DISC = {0, 0, 40, 0.02};

static astra_orbit beam_at(const double *angles, int64_t views) {
    return (astra_orbit){views, angles, 1, 128, 1, 63.5};
}

static float *ramp_of_discs(astra_orbit beam, const disc *discs, int count) {
    return fbp_of(beam, NULL, ASTRA_FILTER_RAMP, disc_sinogram(beam, discs, count));
}

START_TEST(matches_direct_convolution_on_noise) {
    const astra_orbit beam = {31, even_angles(31, 180), _i ? 35 : 2, 45, 0.5, 20.3};
    const astra_grid grid = {29, 25, 0.7, 0.6, 1, -2};
    const int64_t rays = beam.rows * beam.views * beam.columns;
    float *y = noise(rays);
    for (int64_t i = 0; i < rays; i += beam.columns)
        y[i] = y[i + beam.columns - 1] = 0;
    ck_assert_double_lt(relative_error(fbp_of(beam, &grid, ASTRA_FILTER_RAMP, y),
                                       reference_fbp(beam, grid, widened(y, rays)),
                                       beam.rows * grid.nx * grid.ny),
                        target->tolerance);
}
END_TEST

START_TEST(each_filter_gives_the_disc_and_its_air) {
    const astra_orbit beam = beam_at(even_angles(180, 180), 180);
    const float *slice = fbp_of(beam, NULL, (astra_filter)_i, disc_sinogram(beam, &DISC, 1));
    const astra_grid grid = default_grid(beam);
    ck_assert_double_eq_tol(measure_ring(slice, grid, DISC, 0, 0.8).mean, 0.02, 0.0002);
    ck_assert_double_eq_tol(measure_ring(slice, grid, DISC, 1.2, 1.55).mean, 0, 0.0002);
    ck_assert_double_eq_tol(measure_ring(slice, grid, DISC, 1.7, 3).mean, 0,
                            0.0002); /* the corners */
}
END_TEST

/* One view of a cosine at half the Nyquist frequency comes back times pi |f| window(f). */
START_TEST(each_filter_has_its_response) {
    const double windows[] = {1, sin(M_PI / 4) / (M_PI / 4), cos(M_PI / 4), 0.54, 0.5, 0.25};
    const astra_orbit beam = {1, even_angles(1, 180), 1, 513, 1, 256};
    float *view = filled(513, 0);
    for (int c = 0; c < 513; ++c)
        view[c] = (float)cos(M_PI / 2 * c);
    const float *middle = fbp_of(beam, &(astra_grid){1, 1, 1, 1}, (astra_filter)_i, view);
    ck_assert_double_eq_tol(middle[0] / (M_PI / 4), windows[_i], 2e-3);
}
END_TEST

START_TEST(a_disc_that_fills_the_view_does_not_cup) {
    const astra_orbit beam = {400, even_angles(400, 180), 1, _i, 1, (_i - 1) / 2.0};
    const disc wide = {0, 0, 0.95 * _i / 2, 0.02};
    const float *slice = ramp_of_discs(beam, &wide, 1);
    const double middle = measure_ring(slice, default_grid(beam), wide, 0, 0.1).mean;
    ck_assert_double_eq_tol(measure_ring(slice, default_grid(beam), wide, 0.78, 0.82).mean / middle,
                            1, 0.005);
    ck_assert_double_eq_tol(middle, 0.02, 0.0001);
}
END_TEST

/* Zero padding would make the rim several times as bright as the middle. */
START_TEST(a_wider_sample_gets_no_bright_rim) {
    const astra_orbit beam = beam_at(even_angles(180, 180), 180);
    const disc wide = {0, 0, 90, 0.02};
    const float *slice = ramp_of_discs(beam, &wide, 1);
    ck_assert_double_eq_tol(measure_ring(slice, default_grid(beam), wide, 0.66, 0.7).mean /
                                measure_ring(slice, default_grid(beam), wide, 0, 0.1).mean,
                            1, 0.25);
}
END_TEST

START_TEST(the_number_of_views_does_not_move_the_mean) {
    static const int64_t COUNTS[] = {1023, 1025, 2047, 2048, 2561, 4097};
    const astra_grid grid = {16, 16, 4, 4};
    double low = INFINITY, high = 0;
    for (int i = 0; i < COUNT_OF(COUNTS); ++i) {
        const astra_orbit beam = beam_at(even_angles(COUNTS[i], 180), COUNTS[i]);
        const float *slice = fbp_of(beam, &grid, ASTRA_FILTER_RAMP, disc_sinogram(beam, &DISC, 1));
        low = fmin(low, measure_ring(slice, grid, DISC, 0, 0.8).mean);
        high = fmax(high, measure_ring(slice, grid, DISC, 0, 0.8).mean);
    }
    ck_assert_double_lt(high / low, 1.001);
    ck_assert_double_eq_tol(low, 0.02, 0.0002);
}
END_TEST

/* Each list covers the same directions as 240 even views do, and must give their picture. */
START_TEST(weights_follow_the_real_gaps) {
    enum { VIEWS = 240 };
    static const struct {
        int64_t views;
        double arc;
    } LISTS[] = {{VIEWS + 1, 180.75}, {480, 360}, {360, 270}, {VIEWS, -180}, {721, 540.75}};
    static const disc PAIR[] = {{-20, 5, 25, 0.02}, {30, -10, 12, 0.05}};
    double *angles = even_angles(LISTS[_i].views, LISTS[_i].arc);
    shuffle(angles, LISTS[_i].views);
    const float *truth = ramp_of_discs(beam_at(even_angles(VIEWS, 180), VIEWS), PAIR, 2);
    const int64_t voxels = (int64_t)128 * 128;
    ck_assert_double_lt(relative_error(ramp_of_discs(beam_at(angles, LISTS[_i].views), PAIR, 2),
                                       widened(truth, voxels), voxels),
                        target->tolerance);
}
END_TEST

/* With equal weights, the crowded directions would smear each disc into its neighbour's air. */
START_TEST(crowded_views_count_for_less) {
    static const disc PAIR[] = {{-25, 0, 20, 0.02}, {25, 0, 20, 0.04}};
    double *angles = even_angles(500, 180);
    for (int view = 0; view < 500; ++view)
        angles[view] += 0.4 * sin(2 * angles[view]);
    const astra_orbit beam = beam_at(angles, 500);
    const float *slice = ramp_of_discs(beam, PAIR, 2);
    ck_assert_double_eq_tol(measure_ring(slice, default_grid(beam), PAIR[0], 0, 0.8).mean, 0.02,
                            0.0002);
    ck_assert_double_eq_tol(measure_ring(slice, default_grid(beam), (disc){0, 40, 10}, 0, 1).mean,
                            0, 0.0002);
}
END_TEST

/* Every view of a centred disc adds the same to its middle. */
START_TEST(a_missing_wedge_is_not_bridged) {
    const astra_orbit beam = beam_at(even_angles(120, 120), 120);
    const double mean =
        measure_ring(ramp_of_discs(beam, &DISC, 1), default_grid(beam), DISC, 0, 0.5).mean;
    ck_assert_double_eq_tol(mean, 0.02 * 120 / 180, 0.0001);
}
END_TEST

START_TEST(a_centred_disc_is_symmetric) {
    const astra_orbit beam = {180, even_angles(180, 180), 1, _i, 1, (_i - 1) / 2.0};
    const float *slice = ramp_of_discs(beam, &DISC, 1);
    const int64_t voxels = (int64_t)_i * _i;
    double *turned = zeros(voxels, sizeof *turned);
    for (int64_t i = 0; i < voxels; ++i)
        turned[i] = slice[voxels - 1 - i];
    ck_assert_double_lt(relative_error(slice, turned, voxels), 1e-4);
}
END_TEST

START_TEST(a_slice_does_not_depend_on_its_slab) {
    astra_orbit beam = {33, even_angles(33, 180), 70, 41, 1, 19.2};
    const int64_t rays = beam.views * beam.columns, voxels = beam.columns * beam.columns;
    const float *y = noise(70 * rays), *stack = fbp_of(beam, NULL, ASTRA_FILTER_HANN, y);
    beam.rows = 3;
    ck_assert(same_bits(fbp_of(beam, NULL, ASTRA_FILTER_HANN, y + 63 * rays), stack + 63 * voxels,
                        voxels * 3 * 4));
}
END_TEST

void add_fbp_tests(Suite *suite) {
    TCase *tests = add_case(suite, "fbp");
    tcase_add_loop_test(tests, matches_direct_convolution_on_noise, 0, 2);
    tcase_add_loop_test(tests, each_filter_gives_the_disc_and_its_air, 0, ASTRA_FILTER_PARZEN + 1);
    tcase_add_loop_test(tests, each_filter_has_its_response, 0, ASTRA_FILTER_PARZEN + 1);
    tcase_add_loop_test(tests, a_disc_that_fills_the_view_does_not_cup, 255, 258);
    tcase_add_test(tests, a_wider_sample_gets_no_bright_rim);
    tcase_add_test(tests, the_number_of_views_does_not_move_the_mean);
    tcase_add_loop_test(tests, weights_follow_the_real_gaps, 0, 5);
    tcase_add_test(tests, crowded_views_count_for_less);
    tcase_add_test(tests, a_missing_wedge_is_not_bridged);
    tcase_add_loop_test(tests, a_centred_disc_is_symmetric, 128, 130);
    tcase_add_test(tests, a_slice_does_not_depend_on_its_slab);
    if (target->device == ASTRA_DEVICE_CPU)
        tcase_add_loop_test(add_thin_case(suite, "thin fbp"), matches_direct_convolution_on_noise,
                            0, 2);
}
