/* Contexts side by side. CI also runs these under ThreadSanitizer. */
#include "support.h"
#include "workloads.h"

#include <pthread.h>
#include <stdlib.h>

enum { WORKERS = 16 };

/* Check's assertions belong to the test's own thread. */
static void *work(void *data) {
    workload *w = data;
    workload_function *const uses[] = {use_fbp,      use_solvers,     use_corrections,    use_live,
                                       use_simulate, use_reconstruct, use_other_commands, use_sweep,
                                       use_batch,    use_tiles};
    const bool is_coupled = w->variant % 4 >= 2;
    for (int i = 0; i < COUNT_OF(uses) - !is_coupled; ++i)
        if (uses[i](w) != ASTRA_OK)
            break;
    return NULL;
}

START_TEST(sixteen_geometries_at_once_match_their_serial_runs) {
    workload serial[WORKERS], parallel[WORKERS];
    char *folders[WORKERS];
    pthread_t threads[WORKERS];
    /* ThreadSanitizer cannot see the barriers inside GCC's OpenMP, so there a context has no team.
     */
    const int team = getenv("OMP_THREAD_LIMIT") ? 1 : 2;
    for (int i = 0; i < WORKERS; ++i) {
        folders[i] = scratch_create();
        parallel[i] = (workload){target->device, team, i, 99, folders[i]};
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
    tcase_add_test(add_case(suite, "threads"), sixteen_geometries_at_once_match_their_serial_runs);
}
