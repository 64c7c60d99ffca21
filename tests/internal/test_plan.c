/* Plans for scans and machines that are only described. */
#include "internal.h"

#define GIB (INT64_C(1) << 30)
#define CONE "geometry=cone pixel-size=0.2 source-distance=500 detector-distance=500 "

enum { SIZE = 1024, VIEWS = 720 };
static job_startup start;
static recon_problem problem;

static void describe(const char *words) {
    const astra_settings settings = settings_with(words);
    const astra_live_scan scan = {VIEWS, SIZE, SIZE, ASTRA_VALUE_FLOAT32, even_angles(VIEWS, 360)};
    OK(startup_open(&start, &settings, (startup_terms){.live = &scan}, NULL, &error));
    OK(problem_make(&problem, &start.request, start.calibration, NULL, &error));
}

static void forget(void) {
    problem_release(&problem);
    startup_close(&start);
}

static plan_budget machine(int64_t host_bytes, int gpus, int64_t gpu_bytes) {
    return (plan_budget){{gpus, 1, .bytes = gpu_bytes, .capability = 90}, 16, host_bytes};
}

static slab_plan plan_on(plan_budget budget) {
    slab_plan plan;
    OK(plan_make(&problem, &budget, NULL, &plan, &error));
    return plan;
}

#define DESCRIBE(words) describe("input-kind=attenuation " words)

static const char *const JOBS[] = {"",
                                   "algorithm=cgls",
                                   "algorithm=tv prior-dimensions=3 rings=auto",
                                   "paganin=100 energy=20 propagation-distance=50 pixel-size=1um",
                                   CONE,
                                   (CONE "algorithm=sirt")};

START_TEST(a_plan_keeps_to_any_budget_and_more_memory_never_fails) {
    char words[256];
    text_format(words, sizeof words, "input-kind=attenuation %s", JOBS[_i / 2]);
    describe(words);
    int fits = 0, refusals = 0;
    for (int64_t bytes = GIB / 16; bytes <= 64 * GIB; bytes += bytes / 2) {
        const plan_budget budget =
            _i % 2 ? machine(bytes + GIB / 2, 1, bytes) : machine(bytes, 0, 0);
        slab_plan plan;
        if (plan_make(&problem, &budget, NULL, &plan, &error) != ASTRA_OK) {
            FAILS(ASTRA_OUT_OF_MEMORY, error.status, "needs at least");
            ck_assert_int_eq(fits, 0);
            ++refusals;
            continue;
        }
        ++fits;
        ck_assert_double_le(plan.host_bytes, (double)budget.host_bytes);
        ck_assert_double_le(plan.gpu_bytes, (double)budget.gpus.bytes);
        ck_assert_int_eq(plan.slabs,
                         ceil_div(count_of(problem_slices(&problem)), plan.cuts.slices));
        ck_assert(plan.workers >= 1 && plan.workers <= plan.slabs && plan.io_threads >= 1);
    }
    ck_assert(fits > 0 && refusals > 0);
    forget();
}

START_TEST(with_room_to_spare_a_slab_fills_the_kernel_and_the_stages_overlap) {
    DESCRIBE("");
    const slab_plan plan = plan_on(machine(100 * GIB, 1, 70 * GIB));
    ck_assert_int_eq(plan.cuts.slices, STACK_GROUP);
    ck_assert_int_eq(plan.workers, MOST_WORKERS);
    ck_assert_int_eq(plan_on(machine(100 * GIB, 2, 70 * GIB)).workers, INT64_C(2) * MOST_WORKERS);
    const double slab = STACK_GROUP * SIZE * (double)(SIZE + VIEWS) * sizeof(float);
    ck_assert(plan.gpu_bytes > MOST_WORKERS * slab && plan.gpu_bytes < 3 * MOST_WORKERS * slab);
    forget();
}

START_TEST(coupled_slices_that_no_gpu_holds_are_tiled_from_the_host) {
    DESCRIBE(CONE "algorithm=cgls");
    const slab_plan whole = plan_on(machine(100 * GIB, 1, 70 * GIB)),
                    tiled = plan_on(machine(100 * GIB, 1, 4 * GIB));
    ck_assert(whole.slabs == 1 && whole.cuts.tile_bytes == 0 && whole.host_bytes < 4 * GIB);
    ck_assert(tiled.slabs == 1 && tiled.cuts.tile_bytes == 4 * GIB);
    ck_assert_double_gt(tiled.host_bytes, 3.0 * SIZE * SIZE * SIZE * sizeof(float));
    const plan_budget small = machine(8 * GIB, 1, 4 * GIB);
    FAILS(ASTRA_OUT_OF_MEMORY, plan_make(&problem, &small, NULL, &(slab_plan){0}, &error),
          "can only iterate all at once");
    forget();
}

START_TEST(a_resumed_run_keeps_its_cuts_or_is_refused) {
    DESCRIBE(CONE);
    const slab_plan lean = plan_on(machine(100 * GIB, 1, GIB)),
                    ample = plan_on(machine(100 * GIB, 1, 70 * GIB));
    slab_plan again;
    ck_assert_int_lt(lean.cuts.slices * lean.cuts.band_rows,
                     ample.cuts.slices * ample.cuts.band_rows);
    OK(plan_make(&problem, &ample.budget, &lean.cuts, &again, &error));
    ck_assert(same_bits(&again.cuts, &lean.cuts, sizeof lean.cuts));
    FAILS(ASTRA_OUT_OF_MEMORY, plan_make(&problem, &lean.budget, &ample.cuts, &again, &error),
          "GPU memory");
    forget();
}

START_TEST(a_plan_is_for_the_kernel_that_its_gpu_will_run) {
    DESCRIBE("algorithm=cgls projector=direct");
    slab_plan plan = plan_on(machine(100 * GIB, 1, 70 * GIB));
    const double on_tensor_cores = plan_seconds(&problem, &plan).solving;
    plan.budget.gpus.capability = 75;
    const method_load load = plan_load(&problem, &plan);
    ck_assert_int_eq(kernel_choose(&load.task)->kernel, ASTRA_KERNEL_TEXTURE);
    ck_assert_double_gt(plan_seconds(&problem, &plan).solving, 2 * on_tensor_cores);
    forget();
}

void add_plan_tests(Suite *suite) {
    TCase *tests = add_case_with_files(suite, "plan");
    tcase_add_loop_test(tests, a_plan_keeps_to_any_budget_and_more_memory_never_fails, 0,
                        2 * COUNT_OF(JOBS));
    tcase_add_test(tests, with_room_to_spare_a_slab_fills_the_kernel_and_the_stages_overlap);
    tcase_add_test(tests, coupled_slices_that_no_gpu_holds_are_tiled_from_the_host);
    tcase_add_test(tests, a_resumed_run_keeps_its_cuts_or_is_refused);
    tcase_add_test(tests, a_plan_is_for_the_kernel_that_its_gpu_will_run);
}
