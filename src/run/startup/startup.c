#include "run/startup/startup.h"

#include "base/host.h"
#include "base/threads.h"

#include <math.h>

void startup_measure_memory(job_startup *start) {
    static const double USABLE_SHARE = 0.9;
    const int64_t limit = start->request.memory_limit,
                  usable = (int64_t)(USABLE_SHARE * (double)host_free_memory());
    /* A dry run may be planning for another machine. */
    start->memory = !limit                   ? usable / start->team.size_on_host
                    : start->request.dry_run ? limit
                                             : min64(limit, usable);
    start->io_threads = scan_io_threads(&start->scan, start->memory);
}

astra_status startup_open(job_startup *made, const astra_settings *settings, startup_terms terms,
                          const astra_observer *observer, astra_error *error) {
    *made = (job_startup){
        .observer = observer, .team = {.size = 1, .size_on_host = 1}, .scan_path = terms.scan_path};
    const astra_settings *request = &made->request;
    TRY(request_make(settings, terms.request, observer, &made->request, error));
    if (terms.request.team && terms.request.team->size > 1)
        made->team = *terms.request.team;
    made->gpus = gpus_asked(request);
    made->gpus.other_users = request_gpu_sharers(settings ? settings : request, &made->team) - 1;

    const open_scan *scan = &made->scan;
    TRY(scan_open(&made->scan, terms.scan_path, terms.live, request, observer, error));
    const astra_error *lack = &scan->file.lack;
    if (lack->status != ASTRA_OK && !terms.only_describes)
        return FAIL(error, lack->status, "%s", lack->message);
    if (terms.output_path) {
        REQUIRE(!scan_file_uses(&scan->file, terms.output_path), error,
                "%s is the scan itself; choose another name for the output", terms.output_path);
        made->scratch_home = home_of(terms.output_path);
    }
    if (!terms.live)
        TRY(identity_of_files(&scan->file, &made->input_stamps, error));
    made->scan_stamps = made->input_stamps;
    made->scan_stamps.by[STAMP_CURRENT] =
        identity_of_views(scan, made->input_stamps.by[STAMP_CURRENT]);
    startup_measure_memory(made);

    made->calibration = &made->assumed;
    TRY(calibration_assume(&made->assumed, scan, made->io_threads, error));
    const correction_chain chain = calibration_chain(&made->assumed, request);
    return lack->status == ASTRA_OK ? chain_check(&chain, error) : ASTRA_OK;
}

void startup_close(job_startup *start) {
    calibration_release(&start->measured);
    calibration_release(&start->assumed);
    scan_close(&start->scan);
}

astra_status startup_sketch(const job_startup *start, const astra_settings *request,
                            const char *output_path, recon_problem *made, astra_error *error) {
    const astra_status status = problem_make(made, request, start->calibration, output_path, error);
    const acquisition_geometry *frames = &start->scan.acquisition;
    const int64_t needed = max64(request->slices.first + 1, request->slices.end);
    if (status != ASTRA_BAD_INPUT || needed <= frames->rows || needed > frames->columns ||
        !check_may_transpose(&start->scan))
        return status;
    astra_settings first = *request;
    first.slices = (astra_range){0, 1};
    problem_release(made);
    return problem_make(made, &first, start->calibration, output_path, error);
}

static astra_status check_as_it_lies(job_startup *start, const recon_problem *sketch,
                                     check_terms terms, const astra_progress *progress,
                                     astra_error *error) {
    terms.volume = sketch ? &sketch->request : &start->request;
    /* A run that cannot fall back on the CPU must keep CUDA's share free. */
    const int gpus =
        start->request.device.device == ASTRA_DEVICE_CUDA ? (int)max64(start->gpus.count, 1) : 0;
    terms.memory = start->memory - (int64_t)gpus_host_bytes(gpus);
    terms.io_threads = start->io_threads;
    calibration_release(&start->measured);
    TRY(calibration_measure(&start->measured, &start->scan, terms, progress, error));
    start->calibration = &start->measured;
    return ASTRA_OK;
}

/* A sketch still speaks of the frames as they lay, so no other thread may be reading one. */
static astra_status transpose_if_needed(job_startup *start, check_terms terms,
                                        const astra_progress *progress, astra_error *error) {
    if (!start->measured.alignment.needs_transposing)
        return ASTRA_OK;
    NOTE(start->observer, "the axis runs along the frames' rows, so they are transposed; "
                          "--no-transpose-frames turns that off");
    start->unpacked = (unpacking){0};
    start->scan.cures |= cure_bit(ASTRA_CURE_TRANSPOSE_FRAMES);
    TRY(scan_transpose(&start->scan, error));
    return check_as_it_lies(start, NULL, terms, progress, error);
}

astra_status startup_check(job_startup *start, const recon_problem *sketch, check_terms terms,
                           const astra_progress *progress, astra_error *error) {
    TRY(check_as_it_lies(start, sketch, terms, progress, error));
    return transpose_if_needed(start, terms, progress, error);
}

/* Frames that were unpacked into RAM give way to a plan that needs their room. */
static astra_status plan_within(job_startup *start, const recon_problem *problem,
                                plan_budget budget, const slab_cuts *cuts, slab_plan *plan,
                                astra_error *error) {
    const astra_status status = plan_make(problem, &budget, cuts, plan, error);
    if (status != ASTRA_OUT_OF_MEMORY || budget.unpacked_bytes == 0)
        return status;
    budget.unpacked_bytes = 0;
    TRY(plan_make(problem, &budget, cuts, plan, error));
    for (int stack = 0; stack < STACKS; ++stack)
        unpacked_forget(&start->scan.unpacked[stack]);
    start->unpacked = (unpacking){0};
    return ASTRA_OK;
}

/* After a fall back on the CPU, `why` says what the GPUs lack. */
static astra_status plan_or_fall_back(job_startup *start, const recon_problem *problem,
                                      const gpu_set *gpus, variant_load variants,
                                      const slab_cuts *cuts, slab_plan *plan, astra_error *why) {
    plan_budget budget = {*gpus,
                          (int)start->request.threads,
                          start->memory,
                          unpacked_in_memory(&start->unpacked),
                          start->team.size - 1,
                          variants};
    const astra_status status = plan_within(start, problem, budget, cuts, plan, why);
    if (status != ASTRA_OUT_OF_MEMORY || gpus->count == 0 ||
        start->request.device.device != ASTRA_DEVICE_AUTO)
        return status;
    budget.gpus = (gpu_set){0};
    return plan_within(start, problem, budget, cuts, plan, NULL) == ASTRA_OK ? ASTRA_OK : status;
}

astra_status startup_plan(job_startup *start, const recon_problem *problem, variant_load variants,
                          const slab_cuts *cuts, slab_plan *plan, astra_error *error) {
    astra_error why;
    const astra_status status =
        plan_or_fall_back(start, problem, &start->gpus, variants, cuts, plan, &why);
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s", why.message);
    if (plan->budget.gpus.count < start->gpus.count)
        WARN(start->observer, "using the CPU instead of the GPU: %s", why.message);
    return ASTRA_OK;
}

astra_status startup_unpack(job_startup *start, const slab_plan *plan, scan_reads reads,
                            double growth, const astra_progress *progress, astra_error *error) {
    if (start->unpacked.bytes > 0)
        return ASTRA_OK;
    const double spare = (double)start->memory - growth * plan->host_bytes;
    const unpacking how = scan_plan_unpacking(&start->scan, reads, (int64_t)fmax(spare, 0));
    if (growth > 1 && !how.takes[STACK_VIEWS]) /* the final plan may yet want them too */
        return ASTRA_OK;
    start->unpacked = how;
    return start->request.dry_run ? ASTRA_OK
                                  : scan_unpack(&start->scan, &how, plan->io_threads,
                                                start->scratch_home.text, progress, error);
}

astra_status startup_read_ahead(job_startup *start, const recon_problem *sketch, int64_t spare,
                                const atomic_bool *is_due, const astra_progress *progress,
                                astra_error *error) {
    const open_scan *scan = &start->scan;
    spare -= (int64_t)(check_bytes(&start->assumed) + scan_lasting_bytes(scan) +
                       start->io_threads * (SLOT_BYTES + scan_thread_bytes(scan)));
    if (spare < 0)
        return ASTRA_OK;
    astra_range rows;
    TRY(problem_rows(sketch, problem_slices(sketch), &rows, error));
    const correction_chain chain = problem_chain(sketch);
    const astra_range stored = chain_reads(&chain, rows, 1, count_of(rows)).rows;
    const unpacking how =
        scan_plan_unpacking(scan, (scan_reads){stored, 2, count_of(stored)}, spare);
    if (!how.uses_scratch) {
        start->unpacked = how;
        TRY(scan_unpack(scan, &how, start->io_threads, NULL, progress, error));
    }
    TRY(check_as_it_lies(start, sketch, (check_terms){0}, progress, error));
    return scan_warm_cache(scan, stored, start->io_threads, is_due, progress, error);
}

typedef struct preparation {
    job_startup *start;
    const recon_problem *sketch;
    const check_terms *terms;
    slab_plan plan; /* of the sketch */
} preparation;

static astra_status check_or_start_gpus(void *user, int member, const astra_progress *progress,
                                        astra_error *error) {
    const preparation *p = user;
    if (member == 1)
        return gpus_start(&p->start->gpus, p->sketch, error);
    if (!p->terms || p->start->calibration != &p->start->assumed)
        return ASTRA_OK;
    scan_reads reads;
    TRY(plan_reads(p->sketch, &p->plan, &reads, error));
    TRY(startup_unpack(p->start, &p->plan, reads, 2, progress,
                       error)); /* the check may yet widen the volume */
    return check_as_it_lies(p->start, p->sketch, *p->terms, progress, error);
}

/* It does not wait for the GPUs to start, unless a refusal would count one that is not there. */
static astra_status plan_sketch(preparation *p, astra_error *error) {
    gpu_set gpus = p->start->gpus;
    const astra_status status =
        plan_or_fall_back(p->start, p->sketch, &gpus, (variant_load){0}, NULL, &p->plan, error);
    if (status != ASTRA_OUT_OF_MEMORY || p->start->request.device.device != ASTRA_DEVICE_AUTO)
        return status;
    TRY(gpus_start(&gpus, p->sketch, error));
    return gpus.count ? status
                      : plan_or_fall_back(p->start, p->sketch, &gpus, (variant_load){0}, NULL,
                                          &p->plan, error);
}

/* A dry run may be on a login node, planning for a node that has GPUs. */
static void assume_gpus(job_startup *start) {
    static const int64_t ASSUMED_BYTES = INT64_C(8) << 30;
    astra_settings asked = start->request;
    if (!asked.dry_run || start->gpus.absent.status == ASTRA_OK ||
        (asked.device.device == ASTRA_DEVICE_AUTO && !asked.gpu_memory_limit))
        return;
    asked.gpu_memory_limit = given_or(asked.gpu_memory_limit, ASSUMED_BYTES);
    NOTE(start->observer, "planning for a GPU of %s, as none can be used here: %s",
         size_text((double)asked.gpu_memory_limit).text, start->gpus.absent.message);
    start->gpus = gpus_asked(&asked);
    start->gpus.is_limited = start->request.gpu_memory_limit > 0;
    text_format(start->gpus.model, sizeof start->gpus.model, "assumed");
}

astra_status startup_prepare(job_startup *start, const recon_problem *sketch,
                             const check_terms *terms, const astra_progress *progress,
                             astra_error *error) {
    preparation p = {start, sketch, terms};
    TRY(plan_sketch(&p, error));
    start->io_threads = p.plan.io_threads;
    TRY(threads_run(start->gpus.count ? 2 : 1, check_or_start_gpus, &p, progress, error));
    assume_gpus(start);
    return terms ? transpose_if_needed(start, *terms, progress, error) : ASTRA_OK;
}
