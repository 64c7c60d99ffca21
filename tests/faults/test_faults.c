/* Each allocation and each launch fails in turn. The call must say so, or do without and be right;
 * and either way it must give back all that it took. */
#include "../support.h"
#include "../workloads.h"
#include "injector.h"

#include <dirent.h>
#include <stdlib.h>

static const struct {
    const char *name;
    workload_function *use;
    int variant;
} ON_ARRAYS[] = {{"fbp", use_fbp, 0},
                 {"fbp", use_fbp, 3},
                 {"fbp", use_fbp, 5},
                 {"solvers", use_solvers, 0},
                 {"solvers", use_solvers, 1},
                 {"solvers", use_solvers, 2},
                 {"solvers", use_solvers, 3},
                 {"solvers", use_solvers, 4},
                 {"tiles", use_tiles, 2},
                 {"corrections", use_corrections, 0},
                 {"corrections", use_corrections, 1},
                 {"live", use_live, 3},
                 {"live", use_live, 4}},
  ON_FILES[] = {{"simulate", use_simulate, 1},
                {"reconstruct", use_reconstruct, 0},
                {"reconstruct", use_reconstruct, 1},
                {"other commands", use_other_commands, 0},
                {"sweep", use_sweep, 0},
                {"batch", use_batch, 0}};

static int open_files(void) {
    DIR *list = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(list);
    int count = 0;
    while (readdir(list))
        ++count;
    ck_assert_int_eq(closedir(list), 0);
    return count;
}

static bool names_the_cause(fault_kind kind, const astra_error *why) {
    if (kind == FAULT_LAUNCH)
        return why->status == ASTRA_DEVICE_FAILED && strstr(why->message, "too many resources");
    return why->status == ASTRA_OUT_OF_MEMORY && why->message[0];
}

static void fail_in_turn(const char *name, workload_function *use, workload model,
                         fault_kind kind) {
    workload right = model;
    fault_plan(kind, 0);
    ck_assert_msg(use(&right) == ASTRA_OK, "%s: %s", name, right.error.message);
    const int files = open_files();
    int64_t failures = 0;
    for (int64_t call = 1;; ++call) {
        workload w = model;
        const int64_t held = things_held();
        fault_plan(kind, call);
        const astra_status status = use(&w);
        const bool has_struck = fault_has_struck();
        fault_plan(kind, 0);
        /* A batch goes on without a scan that failed, and says so in the end. */
        const bool is_told =
            names_the_cause(kind, &w.error) || (use == use_batch && status == ASTRA_IO_FAILED);
        ck_assert_msg(status == ASTRA_OK ? w.digest == right.digest
                                         : has_struck && status == w.error.status && is_told,
                      "%s, fault %ld: %s: %s", name, call, astra_status_name(status),
                      w.error.message);
        ck_assert_msg(things_held() == held && open_files() == files,
                      "%s, fault %ld: %ld things and %d files were kept, after: %s", name, call,
                      things_held() - held, open_files() - files, w.error.message);
        failures += status != ASTRA_OK;
        if (!has_struck)
            break;
    }
    ck_assert_int_gt(failures, 0);
}

START_TEST(each_allocation_may_fail_on_arrays) {
    fail_in_turn(ON_ARRAYS[_i].name, ON_ARRAYS[_i].use,
                 (workload){target->device, 1, ON_ARRAYS[_i].variant}, FAULT_ALLOCATION);
}
END_TEST

START_TEST(each_launch_may_fail) {
    fail_in_turn(ON_ARRAYS[_i].name, ON_ARRAYS[_i].use,
                 (workload){target->device, 1, ON_ARRAYS[_i].variant}, FAULT_LAUNCH);
}
END_TEST

START_TEST(each_allocation_may_fail_on_files) {
    char *folder = scratch_create();
    workload model = {target->device, 1, ON_FILES[_i].variant, .folder = folder};
    ck_assert_int_eq(use_simulate(&model), ASTRA_OK);
    fail_in_turn(ON_FILES[_i].name, ON_FILES[_i].use, model, FAULT_ALLOCATION);
    scratch_remove(folder);
    free(folder);
}
END_TEST

START_TEST(a_build_without_code_for_the_card_says_so) {
    astra_context *other = NULL;
    fault_plan(FAULT_NO_CODE, 1);
    FAILS(ASTRA_NO_DEVICE,
          astra_context_create(&(astra_context_options){ASTRA_DEVICE_CUDA}, &other, &error),
          "rebuild with -DCMAKE_CUDA_ARCHITECTURES=");
}
END_TEST

START_TEST(a_thousand_cancelled_cycles_keep_nothing) {
    const int64_t held = things_held();
    for (int cycle = 0; cycle < 1000; ++cycle) {
        workload w = {target->device, 1, cycle % 7, cycle};
        ck_assert_msg(use_and_cancel(&w) == ASTRA_CANCELLED, "%d: %s", cycle, w.error.message);
        ck_assert_int_eq(things_held(), held);
    }
    /* The count is not blind. */
    array_of(ASTRA_VOLUME, (astra_shape){1, 1, 1}, NULL);
    ck_assert_int_eq(things_held(), held + 2);
}
END_TEST

void add_tests(Suite *suite) {
    TCase *tests = add_case(suite, "arrays");
    tcase_add_loop_test(tests, each_allocation_may_fail_on_arrays, 0, COUNT_OF(ON_ARRAYS));
    tcase_add_test(tests, a_thousand_cancelled_cycles_keep_nothing);
    if (target->device == ASTRA_DEVICE_CUDA) {
        tcase_add_loop_test(tests, each_launch_may_fail, 0, COUNT_OF(ON_ARRAYS));
        tcase_add_test(tests, a_build_without_code_for_the_card_says_so);
    }
    tcase_add_loop_test(add_case(suite, "files"), each_allocation_may_fail_on_files, 0, 2);
    tcase_add_loop_test(add_lengthy_case(suite, "more_files"), each_allocation_may_fail_on_files, 2,
                        COUNT_OF(ON_FILES));
}
