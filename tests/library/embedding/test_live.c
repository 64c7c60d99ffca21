/* Live reconstruction against formulas. tests/python/test_live.py holds it to reconstruct's. */
#include "scene.h"

#include <pthread.h>

enum { VIEWS = 90, ROWS = 12, COLUMNS = 48, PIXELS = ROWS * COLUMNS, DARK = 100, BEAM = 50000 };

static const ball BALL = {4, -3, 0, 4.5, 0.03};

typedef struct feeder {
    astra_live *live;
    astra_orbit orbit;
    astra_grid grid;
    uint16_t (*frames)[PIXELS];
    astra_live_scan scan;
    astra_settings settings;
} feeder;

static feeder feeder_of(void) {
    feeder f = {.orbit = {VIEWS, even_angles(VIEWS, 360), ROWS, COLUMNS, 2, 23.2, ASTRA_BEAM_CONE,
                          200, 200},
                .frames = zeros(VIEWS, sizeof *f.frames),
                .settings = astra_settings_defaults()};
    f.grid = default_grid(f.orbit);
    const float *integrals = ball_sinogram(scene_of(f.orbit), &BALL, 1);
    for (int view = 0; view < VIEWS; ++view)
        for (int i = 0; i < PIXELS; ++i)
            f.frames[view][i] = (uint16_t)lround(
                DARK +
                BEAM *
                    exp(-(double)integrals[(i / COLUMNS * VIEWS + view) * COLUMNS + i % COLUMNS]));
    f.scan = (astra_live_scan){VIEWS,
                               ROWS,
                               COLUMNS,
                               ASTRA_VALUE_UINT16,
                               f.orbit.angles,
                               {filled(PIXELS, DARK + BEAM), 1},
                               {filled(PIXELS, DARK), 1}};
    astra_setup *setup = &f.settings.setup;
    setup->geometry = ASTRA_GEOMETRY_CONE;
    setup->pixel_size = f.orbit.pixel_size;
    setup->center = f.orbit.center;
    setup->source_distance = setup->detector_distance = f.orbit.source_distance;
    f.settings.device.device = target->device;
    return f;
}

static double ball_in(const feeder *f, const astra_array *volume) {
    return measure_shell(values_of(volume), f->grid, BALL, 0, 0.6).mean / BALL.attenuation;
}

START_TEST(previews_have_the_right_level_and_the_end_is_fdk_s) {
    feeder f = feeder_of();
    OK(astra_live_create(&f.scan, &f.settings, NULL, &f.live, &error));
    memset((void *)f.scan.flats.data, 0, sizeof(float) * PIXELS); /* they were copied */
    if (_i)
        move_to_host();
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(f.grid), NULL);
    ck_assert_int_eq(astra_live_report(f.live)->shape[0], f.grid.nz);
    OK(astra_live_preview(f.live, 0, volume, NULL, &error));
    ck_assert_double_eq(ball_in(&f, volume), 0);
    for (int i = 0; i < VIEWS; ++i) {
        OK(astra_live_push(f.live, i * 37 % VIEWS, f.frames[i * 37 % VIEWS], &error));
        if (i % 20 == 19) {
            OK(astra_live_preview(f.live, 0, volume, NULL, &error));
            ck_assert_double_eq_tol(ball_in(&f, volume), 1, 0.03);
        }
    }
    OK(astra_live_finish(f.live, volume, NULL, &error));
    const int64_t count = count_in(grid_shape(f.grid)), in_slice = count / f.grid.nz;
    const float *whole = values_of(volume);
    const double *right = scene_fdk(f.orbit, f.grid, ball_sinogram(scene_of(f.orbit), &BALL, 1));
    ck_assert_double_lt(relative_error(whole, right, count), 1e-3);

    const guarded_array some = guarded(ASTRA_VOLUME, (astra_shape){3, f.grid.ny, f.grid.nx}, NULL);
    OK(astra_live_preview(f.live, 5, some.array, NULL, &error));
    ck_assert(same_bits(values_of(some.array), whole + 5 * in_slice, 12 * in_slice));
    assert_guards_intact(some);
    astra_live_destroy(f.live);
}
END_TEST

typedef struct hand {
    const feeder *f;
    int first;
    astra_status status;
} hand;

enum { HANDS = 3 };

/* Each pushes its share, and looks at a slice now and then. */
static void *push_and_look(void *data) {
    hand *h = data;
    astra_context *own = NULL;
    astra_array *slice = NULL;
    h->status = astra_context_create(&(astra_context_options){target->device}, &own, NULL);
    if (!h->status)
        h->status = astra_array_create(
            own, ASTRA_VOLUME, (astra_shape){1, h->f->grid.ny, h->f->grid.nx}, &slice, NULL);
    for (int view = h->first; view < VIEWS && !h->status; view += HANDS) {
        h->status = astra_live_push(h->f->live, view, h->f->frames[view], NULL);
        if (!h->status && view % 41 == 0)
            h->status = astra_live_preview(h->f->live, 6, slice, NULL, NULL);
    }
    astra_array_destroy(slice);
    astra_context_destroy(own);
    return NULL;
}

START_TEST(several_threads_push_and_preview_at_once) {
    feeder f = feeder_of();
    OK(astra_live_create(&f.scan, &f.settings, NULL, &f.live, &error));
    hand hands[HANDS];
    pthread_t threads[HANDS];
    for (int i = 0; i < HANDS; ++i) {
        hands[i] = (hand){&f, i};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, push_and_look, &hands[i]), 0);
    }
    for (int i = 0; i < HANDS; ++i)
        ck_assert(pthread_join(threads[i], NULL) == 0 && hands[i].status == ASTRA_OK);
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(f.grid), NULL);
    OK(astra_live_finish(f.live, volume, NULL, &error));
    const double *right = scene_fdk(f.orbit, f.grid, ball_sinogram(scene_of(f.orbit), &BALL, 1));
    ck_assert_double_lt(relative_error(values_of(volume), right, count_in(grid_shape(f.grid))),
                        1e-3);
    astra_live_destroy(f.live);
}
END_TEST

static bool refuse(void *user, double fraction) {
    return false;
}

static bool push_again(void *user, double fraction) {
    const feeder *f = user;
    REFUSED(astra_live_push(f->live, 7, f->frames[7], &error), "from its own progress function");
    return true;
}

START_TEST(mistakes_and_cancels_lose_nothing) {
    feeder f = feeder_of();
    OK(astra_live_create(&f.scan, &f.settings, NULL, &f.live, &error));
    astra_array *volume = array_of(ASTRA_VOLUME, grid_shape(f.grid), NULL);
    for (int view = 0; view < VIEWS; ++view)
        if (view != 7 && (view < 40 || view > 42))
            OK(astra_live_push(f.live, view, f.frames[view], &error));
    REFUSED(astra_live_push(f.live, VIEWS, f.frames[0], &error), "numbered 0 to 89");
    REFUSED(astra_live_push(f.live, 8, f.frames[0], &error), "view 8 was pushed before");
    REFUSED(astra_live_finish(f.live, volume, NULL, &error),
            "4 of 90 views have not been pushed: 7,40:43");
    REFUSED(astra_live_preview(f.live, 1, volume, NULL, &error), "from slice 1");
    FAILS(ASTRA_CANCELLED, astra_live_preview(f.live, 0, volume, &(astra_progress){refuse}, &error),
          "cancelled");
    OK(astra_live_preview(f.live, 0, volume, &(astra_progress){push_again, &f}, &error));
    for (const int *view = (const int[]){7, 40, 41, 42, 0}; *view; ++view)
        OK(astra_live_push(f.live, *view, f.frames[*view], &error));
    OK(astra_live_finish(f.live, volume, NULL, &error));
    ck_assert_double_eq_tol(ball_in(&f, volume), 1, 0.02);
    astra_live_destroy(f.live);
}
END_TEST

START_TEST(what_needs_the_whole_scan_is_refused) {
    static const char *const FLAGS[][3] = {{"rings", "auto", "--rings, which needs the whole scan"},
                                           {"zingers", "true", "--zingers, which needs the whole"},
                                           {"algorithm", "sirt", "--algorithm, which needs the"},
                                           {"center", "auto", "give --center"},
                                           {"pad", "auto", "--pad auto"},
                                           {"beam-drift", "true", "give --air-columns"},
                                           {"output-type", "uint8", "is for files"},
                                           {"gpu-memory-limit", "4G", "--slices or --bin"},
                                           {"angle-step", "4", "leave them out of the settings"},
                                           {"flats", "5", "both as frames and as a setting"}};
    feeder f = feeder_of();
    for (int i = 0; i < COUNT_OF(FLAGS); ++i) {
        astra_settings settings = f.settings;
        OK(astra_option_parse(astra_option_find(astra_settings_options(), FLAGS[i][0]), FLAGS[i][1],
                              &settings, &error));
        REFUSED(astra_live_create(&f.scan, &settings, NULL, &f.live, &error), FLAGS[i][2]);
    }
    astra_live_scan scan = f.scan;
    scan.flats = (astra_frames){0};
    REFUSED(astra_live_create(&scan, &f.settings, NULL, &f.live, &error), "counts needs flats");
    scan.flats = f.scan.darks;
    scan.darks = f.scan.flats;
    REFUSED(astra_live_create(&scan, &f.settings, NULL, &f.live, &error), "flats show no beam");
    scan = f.scan;
    scan.angles = NULL;
    REFUSED(astra_live_create(&scan, &f.settings, NULL, &f.live, &error), "holds no angles");
    scan = f.scan;
    scan.type = ASTRA_VALUE_FLOAT16;
    REFUSED(astra_live_create(&scan, &f.settings, NULL, &f.live, &error), "other than FLOAT16");
    scan = f.scan;
    scan.rows = 0;
    REFUSED(astra_live_create(&scan, &f.settings, NULL, &f.live, &error), "frames of 0 x 48");
    ck_assert_ptr_null(f.live);
}
END_TEST

void add_live_tests(Suite *suite) {
    TCase *tests = add_case(suite, "live");
    tcase_add_loop_test(tests, previews_have_the_right_level_and_the_end_is_fdk_s, 0, 2);
    tcase_add_test(tests, mistakes_and_cancels_lose_nothing);
    tcase_add_test(tests, what_needs_the_whole_scan_is_refused);
    TCase *threaded = add_case(suite, "live_threads");
    tcase_set_tags(threaded, "threads");
    tcase_add_test(threaded, several_threads_push_and_preview_at_once);
}
