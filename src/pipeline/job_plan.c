/* What a run will use: its devices, its plan, and a copy of frames that are slow to read. */
#include "base/threads.h"
#include "pipeline/job.h"

/* For a dry run that has neither a card nor a limit. */
static const int64_t ASSUMED_CARD = INT64_C(8) << 30;

static budget budget_of(const job *run, const card_set *cards) {
    return (budget){cards,
                    (int)run->settings->threads,
                    run->scan.memory,
                    run->unpacked.uses_scratch ? 0 : run->unpacked.bytes,
                    output_thread_bytes(&run->report),
                    run->team.size - 1};
}

/* Frames that were unpacked into RAM give way to a plan that needs their room. */
static astra_status plan_for(job *run, const card_set *cards, const slab_cuts *cuts,
                             astra_error *error) {
    budget limits = budget_of(run, cards);
    astra_status status = slab_plan_make(&run->problem, &limits, cuts, &run->plan, error);
    if (status == ASTRA_OUT_OF_MEMORY && limits.unpacked_bytes > 0) {
        limits.unpacked_bytes = 0;
        TRY(slab_plan_make(&run->problem, &limits, cuts, &run->plan, error));
        for (int stack = 0; stack < STACKS; ++stack)
            stack_forget_unpacked(&run->scan.file.stacks[stack]);
        run->unpacked = (unpacking){0};
        status = ASTRA_OK;
    }
    run->scan.io_threads = run->plan.io_threads;
    return status;
}

/* `cards` become none if only the CPU can, and may, do the job. `why` says what the cards lack. */
static astra_status plan_or_fall_back(job *run, card_set *cards, const slab_cuts *cuts,
                                      astra_error *why) {
    const astra_status status = plan_for(run, cards, cuts, why);
    if (status != ASTRA_OUT_OF_MEMORY || cards->count == 0 ||
        run->settings->device.device != ASTRA_DEVICE_AUTO)
        return status;
    if (plan_for(run, &(card_set){0}, cuts, NULL) != ASTRA_OK)
        return status;
    *cards = (card_set){0};
    return ASTRA_OK;
}

bool job_fits(const job *run, const slab_cuts *cuts) {
    const budget limits = budget_of(run, &run->cards);
    slab_plan plan;
    return slab_plan_make(&run->problem, &limits, cuts, &plan, NULL) == ASTRA_OK;
}

stage_seconds job_seconds(const job *run) {
    const budget limits = budget_of(run, &run->cards);
    const stage_seconds alone = slab_plan_seconds(&run->problem, &limits, &run->plan);
    const double share =
        (double)ceil_div(run->plan.slabs, run->team.size) / (double)run->plan.slabs;
    return (stage_seconds){alone.reading, share * alone.solving, alone.writing};
}

double job_seconds_to_solve(const job *run, int64_t riders) {
    const budget limits = budget_of(run, &run->cards);
    problem ridden = run->problem;
    ridden.riders.at_once = riders;
    return riders > 0 ? slab_plan_seconds(&ridden, &limits, &run->plan).solving : 0;
}

static int64_t whole_bytes(double bytes) {
    return (int64_t)fmin(ceil(bytes), 0x1p62);
}

static void report_plan(job *run) {
    const slab_plan *plan = &run->plan;
    const astra_settings *s = run->settings;
    const stage_seconds seconds = job_seconds(run);
    const double disk = seconds.reading + seconds.writing;
    /* Packed chunks are kept twice over while their file is made. */
    const int copies = s->compression && s->output_format == ASTRA_FORMAT_HDF5 ? 2 : 1;
    run->report.plan = (astra_plan){
        .slabs = plan->slabs,
        .slab_slices = plan->cuts.slices,
        .lanes = plan->lanes,
        .is_tiled = plan->cuts.tile_bytes > 0,
        .gpu_memory = run->cards.count
                          ? CARD_OVERHEAD + whole_bytes(plan->card_bytes) * run->cards.most_named
                          : 0,
        .memory = whole_bytes(plan->host_bytes),
        .disk = whole_bytes(copies * (double)sink_bytes(&run->report) +
                            4.0 * (double)run->report.shape[1] * (double)run->report.shape[2] +
                            slab_plan_iterate_bytes(&run->problem, plan)),
        .scratch = run->unpacked.uses_scratch ? run->unpacked.bytes : 0,
        .seconds = 1 + (plan->lanes > 1 ? fmax(disk, seconds.solving) : disk + seconds.solving)};
}

astra_status job_reads(const job *run, scan_reads *reads, astra_error *error) {
    const slab_plan *plan = &run->plan;
    astra_range rows;
    TRY(problem_rows(&run->problem, problem_slices(&run->problem), &rows, error));
    *reads = feed_reads(&run->problem.source, rows,
                        ceil_div(plan->slabs, run->team.size) *
                            ceil_div(plan->seen_rows, plan->cuts.band_rows),
                        plan->cuts.band_rows);
    return ASTRA_OK;
}

astra_status job_unpack(job *run, double growth, const astra_progress *progress,
                        astra_error *error) {
    scan_reads reads;
    TRY(job_reads(run, &reads, error));
    return job_unpack_for(run, reads, growth, progress, error);
}

astra_status job_unpack_for(job *run, scan_reads reads, double growth,
                            const astra_progress *progress, astra_error *error) {
    if (run->unpacked.bytes > 0)
        return ASTRA_OK;
    slab_plan *plan = &run->plan;
    const double spare = (double)run->scan.memory - growth * plan->host_bytes;
    run->unpacked = scan_plan_unpacking(&run->scan, reads, (int64_t)fmax(spare, 0));
    if (growth > 1 && !run->unpacked.takes[STACK_VIEWS]) /* the final plan may yet want them too */
        run->unpacked = (unpacking){0};
    plan->host_bytes += run->unpacked.uses_scratch ? 0 : (double)run->unpacked.bytes;
    report_plan(run);
    return run->settings->dry_run
               ? ASTRA_OK
               : scan_unpack(&run->scan, &run->unpacked, home_of(run->output.work.path.text).text,
                             progress, error);
}

astra_status job_survey_alone(job *run, const astra_progress *progress, astra_error *error) {
    const box *b = &run->problem.box;
    const astra_range own_rows = {b->slices.first + b->first_row, b->slices.end + b->first_row};
    run->is_surveyed = true;
    return scan_survey(&run->scan, b->is_stack ? own_rows : (astra_range){0}, progress, error);
}

astra_status job_read_ahead(job *run, int64_t spare, const atomic_bool *is_due,
                            const astra_progress *progress, astra_error *error) {
    scan *from = &run->scan;
    TRY(scan_require_frames(from, error));
    spare -= (int64_t)(survey_bytes(from) + scan_lasting_bytes(from) +
                       from->io_threads * (SLOT_BYTES + scan_thread_bytes(from)));
    if (spare < 0)
        return ASTRA_OK;
    astra_range rows;
    TRY(problem_rows(&run->problem, problem_slices(&run->problem), &rows, error));
    const astra_range stored = feed_reads(&run->problem.source, rows, 1, count_of(rows)).rows;
    const unpacking how =
        scan_plan_unpacking(from, (scan_reads){stored, 2, count_of(stored)}, spare);
    if (!how.uses_scratch) {
        run->unpacked = how;
        TRY(scan_unpack(from, &how, NULL, progress, error));
    }
    TRY(job_survey_alone(run, progress, error));
    return scan_warm_cache(from, stored, is_due, progress, error);
}

typedef struct start {
    job *run;
    card_set cards;
} start;

static astra_status survey_or_start_cards(void *data, int member, const astra_progress *progress,
                                          astra_error *error) {
    job *run = ((start *)data)->run;
    if (member == 1)
        return cards_start(&((start *)data)->cards, &run->problem, error);
    if (run->is_surveyed)
        return ASTRA_OK;
    TRY(job_unpack(run, 2, progress, error)); /* the survey may yet widen the volume */
    return job_survey_alone(run, progress, error);
}

/* It does not wait for the cards to start, unless a refusal would count one that is not there. */
static astra_status plan_before_cards(job *run, astra_error *error) {
    card_set likely = run->cards;
    const astra_status status = plan_or_fall_back(run, &likely, NULL, error);
    if (status != ASTRA_OUT_OF_MEMORY || run->wants_cpu ||
        run->settings->device.device != ASTRA_DEVICE_AUTO)
        return status;
    TRY(cards_start(&likely, &run->problem, error));
    return likely.count ? status : plan_for(run, &likely, NULL, error);
}

astra_status job_survey(job *run, const astra_progress *progress, astra_error *error) {
    TRY(scan_require_frames(&run->scan, error));
    run->cards = cards_asked(run->settings);
    run->cards.other_users = run->card_sharers - 1;
    run->wants_cpu = run->cards.count == 0;
    TRY(plan_before_cards(run, error));
    start both = {run, run->cards};
    TRY(crew_run(run->cards.count ? 2 : 1, survey_or_start_cards, &both, progress, error));
    run->cards = both.cards;
    return ASTRA_OK;
}

/* A dry run may be on a login node, planning for a node that has cards. */
static void assume_cards(job *run) {
    astra_settings asked = *run->settings;
    if (!asked.dry_run || run->cards.absent.status == ASTRA_OK ||
        (asked.device.device == ASTRA_DEVICE_AUTO && !asked.gpu_memory_limit))
        return;
    asked.gpu_memory_limit = given_or(asked.gpu_memory_limit, ASSUMED_CARD);
    NOTE(run->observer, "planning for a card of %s, as there is %s",
         size_text((double)asked.gpu_memory_limit).text, run->cards.absent.message);
    run->cards = cards_asked(&asked);
    run->cards.is_limited = run->settings->gpu_memory_limit > 0;
    text_format(run->cards.model, sizeof run->cards.model, "assumed");
}

astra_status job_plan(job *run, const slab_cuts *cuts, astra_error *error) {
    astra_settings *s = run->settings;
    assume_cards(run);
    const int cards = run->cards.count;
    astra_error why;
    const astra_status status = plan_or_fall_back(run, &run->cards, cuts, &why);
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s", why.message);
    if (run->cards.count < cards)
        WARN(run->observer, "using the CPU instead of the card: %s", why.message);
    s->device.device = run->cards.count ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU;
    s->precision = run->cards.count ? s->precision : ASTRA_PRECISION_FP32;
    report_plan(run);
    return ASTRA_OK;
}

void job_tell_device(const job *run, bool names_kernel) {
    const astra_settings *s = run->settings;
    char names[OPTION_TEXT_SIZE], kernel[32] = "";
    astra_option_format(astra_option_find(astra_settings_options(), "device"), s, names,
                        sizeof names);
    if (names_kernel)
        text_format(kernel, sizeof kernel, ", %s kernel", astra_kernel_name(run->report.kernel));
    if (run->cards.count)
        NOTE(run->observer, "device %s (%s)%s", names, run->cards.model, kernel);
    else
        NOTE(run->observer, "device cpu (%" PRId64 " thread%s%s%s)%s", s->threads,
             s->threads == 1 ? "" : "s", run->cards.absent.status ? "; " : "",
             run->cards.absent.message, kernel);
}

void job_tell_plan(const job *run) {
    const astra_settings *s = run->settings;
    const astra_plan *plan = &run->report.plan;
    char gpu[64] = "";
    job_tell_device(run, !s->dry_run);
    if (run->cards.count)
        text_format(gpu, sizeof gpu, "%s of GPU memory and ",
                    size_text((double)plan->gpu_memory).text);
    if (run->team.size > 1)
        NOTE(run->observer, "%d ranks share the slabs; the device and the memory are rank %d's",
             run->team.size, run->team.rank);
    if (!s->dry_run)
        NOTE(run->observer, "%" PRId64 " slab%s%s, in at most %s%s of RAM", plan->slabs,
             plan->slabs == 1 ? "" : "s", plan->is_tiled ? ", tiled" : "", gpu,
             size_text((double)plan->memory).text);
}
