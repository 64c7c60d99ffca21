/* Contexts side by side. CI also runs these under ThreadSanitizer. */
#include "support.h"
#include "workloads.h"

#include <pthread.h>
#include <stdlib.h>

enum { WORKERS = 16 };

/* ThreadSanitizer is slow, and cannot see the barriers in GCC's OpenMP. So under it a context has
 * no team, and OMP_THREAD_LIMIT must be 1. */
#ifdef __SANITIZE_THREAD__
enum { TEAM = 1, REPEATS = 2 };
#else
enum { TEAM = 2, REPEATS = 99 };
#endif

/* Check's assertions belong to the test's own thread. */
static void *work(void *data) {
    workload *w = data;
    const bool is_coupled = w->variant % 4 >= 2, has_files = w->variant % 3 == 0;
    (void)(use_fbp(w) || use_corrections(w) || use_live(w) || use_analyses(w) ||
           (w->variant < 8 && use_solvers(w)) || (w->variant < 6 && use_fourier(w)) ||
           (is_coupled && use_tiles(w)) ||
           (has_files && (use_simulate(w) || use_reconstruct(w) || use_other_commands(w) ||
                          use_sweep(w) || use_batch(w) || use_file_analyses(w))));
    return NULL;
}

START_TEST(sixteen_geometries_at_once_match_their_serial_runs) {
    workload serial[WORKERS], parallel[WORKERS];
    char *folders[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; ++i) {
        folders[i] = scratch_create();
        parallel[i] = (workload){target->device, TEAM, i, REPEATS, folders[i]};
        serial[i] = parallel[i];
        serial[i].threads = 1;
    }
    /* These go first, so that they also race for whatever starts on first use. */
    for (int i = 0; i < WORKERS; ++i)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &parallel[i]), 0);
    for (int i = 0; i < WORKERS; ++i)
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < WORKERS; ++i) {
        work(&serial[i]);
        ck_assert_msg(!serial[i].error.status && !parallel[i].error.status, "%d: %s%s", i,
                      serial[i].error.message, parallel[i].error.message);
        ck_assert_uint_eq(parallel[i].digest, serial[i].digest);
        ck_assert(i == 0 || serial[i].digest != serial[i - 1].digest);
        scratch_remove(folders[i]);
        free(folders[i]);
    }
}
END_TEST

void add_thread_tests(Suite *suite) {
    TCase *tests = add_case(suite, "threads");
    tcase_set_tags(tests, "threads");
    tcase_add_test(tests, sixteen_geometries_at_once_match_their_serial_runs);
}
