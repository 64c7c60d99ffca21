/* An open scan of frames in memory, against formulas. tests/python/test_scans.py reads files. */
#include "support.h"

enum { VIEWS = 60, ROWS = 3, COLUMNS = 48, PIXELS = ROWS * COLUMNS, DARK = 100, BEAM = 50000 };

static const disc DISC = {4, -3, 9, 0.03};

typedef struct given_scan {
    astra_orbit orbit;
    const float *integrals;
    uint16_t *frames;
    astra_scan_arrays arrays;
} given_scan;

static given_scan disc_in_memory(void) {
    given_scan given = {{VIEWS, even_angles(VIEWS, 180), ROWS, COLUMNS, 1, 24.5},
                        .frames = zeros(VIEWS, PIXELS * sizeof(uint16_t))};
    given.integrals = disc_sinogram(given.orbit, &DISC, 1);
    for (int i = 0; i < VIEWS * PIXELS; ++i)
        given.frames[i] = (uint16_t)lround(
            DARK + BEAM * exp(-(double)given.integrals[i / PIXELS * COLUMNS + i % COLUMNS]));
    given.arrays = (astra_scan_arrays){{given.frames, VIEWS, ROWS, COLUMNS, ASTRA_VALUE_UINT16},
                                       {filled(PIXELS, DARK + BEAM), 1, ROWS, COLUMNS},
                                       {filled(PIXELS, DARK), 1, ROWS, COLUMNS},
                                       given.orbit.angles,
                                       VIEWS};
    return given;
}

static astra_status open_with(const astra_scan_arrays *arrays, astra_scan **scan) {
    astra_settings settings = astra_settings_defaults();
    settings.arrays = arrays;
    return astra_scan_open("the disc", &settings, NULL, scan, &error);
}

START_TEST(its_views_and_rays_give_the_disc) {
    const given_scan given = disc_in_memory();
    astra_scan *scan = NULL;
    OK(open_with(&given.arrays, &scan));
    const astra_scan_rays *rays = astra_scan_get_rays(scan);
    ck_assert_double_eq_tol(rays->orbit.center, given.orbit.center, 0.1);
    astra_array *sinogram = array_of(ASTRA_SINOGRAM, astra_scan_get_info(scan)->used, NULL);
    OK(astra_scan_read(scan, 0, sinogram, NULL, &error));
    const int64_t count = (int64_t)VIEWS * PIXELS;
    ck_assert_double_lt(relative_error(values_of(sinogram), widened(given.integrals, count), count),
                        1e-4);

    astra_geometry *geometry = NULL;
    OK(astra_geometry_create_scan(scan, &geometry, &error));
    const float *volume = fbp_for(geometry, rays->grid, ASTRA_FILTER_RAMP, values_of(sinogram));
    ck_assert_double_eq_tol(measure_ring(volume, rays->grid, DISC, 0, 0.7).mean, DISC.attenuation,
                            3e-4);
    astra_geometry_destroy(geometry);

    float raw[2][COLUMNS];
    OK(astra_scan_read_raw(scan, ASTRA_FRAMES_VIEWS, (astra_range){7, 9}, (astra_range){2}, raw[0],
                           NULL, &error));
    ck_assert_float_eq(raw[1][25], given.frames[8 * PIXELS + 2 * COLUMNS + 25]);
    astra_scan_destroy(scan);
}
END_TEST

START_TEST(what_does_not_fit_is_refused) {
    const given_scan given = disc_in_memory();
    astra_scan *scan = NULL;
    astra_scan_arrays wrong = given.arrays;
    wrong.flats.data = NULL;
    REFUSED(open_with(&wrong, &scan), "the flats need their data");
    wrong = given.arrays;
    wrong.views.type = ASTRA_VALUE_FLOAT16;
    REFUSED(open_with(&wrong, &scan), "other than FLOAT16");
    wrong = given.arrays;
    wrong.angle_count = 7;
    REFUSED(open_with(&wrong, &scan), "has 7 angles");
    ck_assert_ptr_null(scan);

    OK(open_with(&given.arrays, &scan));
    astra_array *rows = array_of(ASTRA_SINOGRAM, (astra_shape){2, VIEWS, COLUMNS}, NULL),
                *narrow = array_of(ASTRA_SINOGRAM, (astra_shape){2, VIEWS, 40}, NULL);
    REFUSED(astra_scan_read(scan, 2, rows, NULL, &error), "rows 2:4 must be some of the scan's 3");
    REFUSED(astra_scan_read(scan, 0, narrow, NULL, &error), "of 40 columns");
    float raw[PIXELS];
    REFUSED(astra_scan_read_raw(scan, ASTRA_FRAMES_DARKS, (astra_range){1, 2}, (astra_range){0},
                                raw, NULL, &error),
            "frames 1:2 must be some of the scan's 1");
    astra_scan_destroy(scan);
}
END_TEST

void add_scan_tests(Suite *suite) {
    TCase *tests = add_case(suite, "scan");
    tcase_add_test(tests, its_views_and_rays_give_the_disc);
    tcase_add_test(tests, what_does_not_fit_is_refused);
}
