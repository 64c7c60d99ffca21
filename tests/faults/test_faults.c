/* Each allocation and each launch fails in turn, and reports cancel in turn. The call must say so,
 * or do without and be right; and either way it must give back all that it took. */
#include "injector.h"
#include "support.h"
#include "workloads.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct trial {
    const char *name;
    workload_function *use;
    int variant;
} trial;

static const trial ON_ARRAYS[] = {{"fbp", use_fbp, 0},
                                  {"fbp", use_fbp, 3},
                                  {"fbp", use_fbp, 5},
                                  {"solvers", use_solvers, 0},
                                  {"solvers", use_solvers, 1},
                                  {"solvers", use_solvers, 2},
                                  {"solvers", use_solvers, 3},
                                  {"solvers", use_solvers, 4},
                                  {"fourier", use_fourier, 0},
                                  {"fourier", use_fourier, 1},
                                  {"helix", use_helix, 6},
                                  {"tiles", use_tiles, 2},
                                  {"corrections", use_corrections, 0},
                                  {"corrections", use_corrections, 1},
                                  {"live", use_live, 3},
                                  {"live", use_live, 4},
                                  {"analyses", use_analyses, 0},
                                  {"analyses", use_analyses, 1},
                                  {"alignment", use_alignment, 0}};
/* The last runs on the CPU, whatever the device. */
enum { LAUNCHING = COUNT_OF(ON_ARRAYS) - 1 };

static const trial ON_FILES[] = {{"simulate", use_simulate, 1},
                                 {"reconstruct", use_reconstruct, 0},
                                 {"reconstruct", use_reconstruct, 1},
                                 {"other commands", use_other_commands, 0},
                                 {"open scan", use_open_scan, 0},
                                 {"halves", use_halves, 0},
                                 {"stitch", use_stitch, 0},
                                 {"sweep", use_sweep, 0},
                                 {"batch", use_batch, 0},
                                 {"simulate", use_simulate, 2},
                                 {"file analyses", use_file_analyses, 0}};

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

static void fail_in_turn(const trial *t, workload model, fault_kind kind) {
    workload right = model;
    fault_plan(kind, 0);
    ck_assert_msg(t->use(&right) == ASTRA_OK, "%s: %s", t->name, right.error.message);
    const int files = open_files();
    int64_t failures = 0;
    for (int64_t call = 1;; ++call) {
        workload w = model;
        const int64_t held = things_held();
        fault_plan(kind, call);
        const astra_status status = t->use(&w);
        const bool has_struck = fault_has_struck();
        fault_plan(kind, 0);
        /* A batch goes on without a scan that failed, and says so in the end. */
        const bool is_told =
            names_the_cause(kind, &w.error) || (t->use == use_batch && status == ASTRA_IO_FAILED);
        ck_assert_msg(status == ASTRA_OK ? w.digest == right.digest
                                         : has_struck && status == w.error.status && is_told,
                      "%s, fault %ld: %s: %s", t->name, call, astra_status_name(status),
                      w.error.message);
        ck_assert_msg(things_held() == held && open_files() == files,
                      "%s, fault %ld: %ld things and %d files were kept, after: %s", t->name, call,
                      things_held() - held, open_files() - files, w.error.message);
        failures += status != ASTRA_OK;
        if (!has_struck)
            break;
    }
    ck_assert_int_gt(failures, 0);
}

typedef struct listener {
    pthread_t thread;
    int64_t refused, heard; /* the one report that it refuses, from 1, and how many there were */
    double fraction;        /* of that one */
} listener;

static bool refuse_one(void *user, double fraction) {
    listener *self = user;
    if (!pthread_equal(self->thread, pthread_self()) || !(fraction >= 0 && fraction <= 1))
        abort();
    if (++self->heard != self->refused)
        return true;
    self->fraction = fraction;
    return false;
}

/* On a hurried clock, each line of each pass on the CPU reports. A sample of those must do. */
static void cancel_in_turn(const trial *t, workload model) {
    enum { CANCELS = 60 };
    workload right = model;
    ck_assert_msg(t->use(&right) == ASTRA_OK, "%s: %s", t->name, right.error.message);
    const int64_t held = things_held();
    const int files = open_files();
    int64_t reports = 0, cancels = 0;
    for (int64_t turn = 0; turn <= reports; turn += 1 + reports / CANCELS) {
        listener ear = {pthread_self(), turn, .fraction = 1};
        workload w = model;
        w.observer.progress = (astra_progress){refuse_one, &ear};
        const astra_status status = t->use(&w);
        /* Only work that is whole may go on. */
        ck_assert_msg(status == ASTRA_OK ? ear.fraction == 1 && w.digest == right.digest
                                         : status == ASTRA_CANCELLED && turn > 0,
                      "%s, report %ld, at %g: %s: %s", t->name, turn, ear.fraction,
                      astra_status_name(status), w.error.message);
        ck_assert_msg(things_held() == held && open_files() == files,
                      "%s, report %ld: something was kept", t->name, turn);
        reports = turn ? reports : ear.heard;
        cancels += status == ASTRA_CANCELLED;
    }
    ck_assert_int_gt(cancels, 0);
}

static void hurry(void) {
    hurry_clock(true);
}

static void relax(void) {
    hurry_clock(false);
}

static workload on_arrays(const trial *t) {
    return (workload){target->device, 1, t->variant};
}

static char *folder;

static workload on_files(const trial *t) {
    workload model = {target->device, 1, t->variant, .folder = folder = scratch_create()};
    ck_assert_int_eq(use_simulate(&model), ASTRA_OK);
    return model;
}

static void remove_folder(void) {
    scratch_remove(folder);
    free(folder);
}

START_TEST(each_allocation_may_fail_on_arrays) {
    fail_in_turn(&ON_ARRAYS[_i], on_arrays(&ON_ARRAYS[_i]), FAULT_ALLOCATION);
}
END_TEST

START_TEST(each_launch_may_fail) {
    fail_in_turn(&ON_ARRAYS[_i], on_arrays(&ON_ARRAYS[_i]), FAULT_LAUNCH);
}
END_TEST

START_TEST(each_allocation_may_fail_on_files) {
    fail_in_turn(&ON_FILES[_i], on_files(&ON_FILES[_i]), FAULT_ALLOCATION);
    remove_folder();
}
END_TEST

START_TEST(any_report_may_cancel_on_arrays) {
    cancel_in_turn(&ON_ARRAYS[_i], on_arrays(&ON_ARRAYS[_i]));
}
END_TEST

START_TEST(any_report_may_cancel_on_files) {
    cancel_in_turn(&ON_FILES[_i], on_files(&ON_FILES[_i]));
    remove_folder();
}
END_TEST

START_TEST(a_correction_stops_in_the_middle_of_a_pass) {
    const astra_shape shape = {1, 400, 4};
    astra_context *one_thread = NULL;
    astra_array *sinogram = NULL;
    OK(astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU, .threads = 1}, &one_thread,
                            &error));
    OK(astra_array_create(one_thread, ASTRA_SINOGRAM, shape, &sinogram, &error));
    OK(astra_array_upload(sinogram, filled(count_in(shape), 1), &error));
    listener ear = {pthread_self(), 10};
    FAILS(ASTRA_CANCELLED,
          astra_correct_hardening(sinogram, (double[]){2}, 1, &(astra_progress){refuse_one, &ear},
                                  &error),
          "cancelled");
    /* The context has forgotten the cancel. */
    OK(astra_correct_hardening(sinogram, (double[]){3}, 1, NULL, &error));
    const float *values = values_of(sinogram);
    ck_assert(ear.heard == 10 && values[0] == 6 && values[count_in(shape) - 1] == 3);
    astra_array_destroy(sinogram);
    astra_context_destroy(one_thread);
}
END_TEST

START_TEST(a_build_without_code_for_the_gpu_says_so) {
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
        tcase_add_loop_test(tests, each_launch_may_fail, 0, LAUNCHING);
        tcase_add_test(tests, a_build_without_code_for_the_gpu_says_so);
    }
    tests = add_case(suite, "cancels");
    tcase_add_checked_fixture(tests, hurry, relax);
    tcase_add_test(tests, a_correction_stops_in_the_middle_of_a_pass);
    tcase_add_loop_test(tests, any_report_may_cancel_on_arrays, 0, COUNT_OF(ON_ARRAYS));
    tcase_add_loop_test(tests, any_report_may_cancel_on_files, 0, COUNT_OF(ON_FILES));
    tcase_add_loop_test(add_case(suite, "files"), each_allocation_may_fail_on_files, 0, 2);
    tcase_add_loop_test(add_lengthy_case(suite, "more_files"), each_allocation_may_fail_on_files, 2,
                        COUNT_OF(ON_FILES));
}
