/* A job that several processes share. Rank 0 holds the work folder, settles all that is automatic
 * and saves the checkpoint, from which the others start as a resumed run would. They take the slabs
 * in rounds, and each writes its own. */
#include "base/host.h"
#include "pipeline/job.h"

#include <stdlib.h>
#include <unistd.h>

static astra_status gather(const job *run, const void *own, void *all, int64_t bytes,
                           const astra_progress *progress, astra_error *error) {
    progress_stage stage;
    return run->team.gather(run->team.user, own, all, bytes,
                            progress_between(&stage, progress, 0, 0))
               ? ASTRA_OK
               : FAIL(error, ASTRA_CANCELLED, "cancelled, or another rank has failed");
}

/* Cards that were named go round the ranks of a host, and else all its cards do. */
static void take_card(job *run) {
    astra_device_choice *choice = &run->settings->device;
    const bool are_named = choice->is_numbered || choice->cuda_index > 0 || choice->more_cards > 0;
    const int count = are_named ? 1 + choice->more_cards : (int)max64(context_count_cards(), 1),
              place = run->team.rank_on_host % count;
    if (place > 0)
        choice->cuda_index = are_named ? choice->more_indices[place - 1] : place;
    choice->more_cards = 0;
    run->card_sharers =
        run->settings->gpu_memory_limit ? 1 : (int)ceil_div(run->team.size_on_host - place, count);
}

astra_status job_join(job *run, const astra_team *team, astra_error *error) {
    if (!team || team->size == 1)
        return ASTRA_OK;
    CHECK_ROOM(team, astra_team, error);
    REQUIRE(team->rank >= 0 && team->rank < team->size && team->rank_on_host >= 0 &&
                team->rank_on_host < team->size_on_host && team->gather,
            error, "a team needs ranks from 0 to below its sizes, and a gather function");
    astra_settings *s = run->settings;
    TRY(settings_check(s, error));
    run->team = *team;
    const int64_t fair_cores = max64(sysconf(_SC_NPROCESSORS_ONLN) / team->size_on_host, 1);
    s->threads = given_or(s->threads, min64(host_cores(), fair_cores));
    if (s->device.device != ASTRA_DEVICE_CPU)
        take_card(run);
    return ASTRA_OK;
}

astra_status job_check_divisible(const job *run, astra_error *error) {
    REQUIRE(run->team.size == 1 || !problem_is_one_slab(&run->problem), error,
            "%d ranks cannot share this run: its beam couples the slices, so a solver needs them "
            "all at once; use --algorithm fbp, or one process with --device cuda:0,1",
            run->team.size);
    REQUIRE(run->team.size == 1 || problem_margin(&run->problem) == 0, error,
            "%d ranks cannot share this run: a 3D prior couples the slices; use "
            "--prior-dimensions 2d, or one process with --device cuda:0,1",
            run->team.size);
    return ASTRA_OK;
}

/* The leanest that any member has planned fit them all. */
static astra_status agree_on_cuts(job *run, const astra_progress *progress, astra_error *error) {
    slab_cuts cuts = run->plan.cuts, *all = NULL;
    ALLOCATE(all, run->team.size, error);
    const astra_status status = gather(run, &cuts, all, sizeof cuts, progress, error);
    for (int rank = 0; rank < run->team.size; ++rank)
        cuts = (slab_cuts){min64(cuts.slices, all[rank].slices),
                           min64(cuts.band_rows, all[rank].band_rows)};
    free(all);
    TRY(status);
    return job_plan(run, &cuts, error);
}

astra_status job_meet(const job *run, const astra_progress *progress, astra_error *error) {
    if (run->team.size == 1)
        return ASTRA_OK;
    char *all = NULL;
    ALLOCATE(all, run->team.size, error);
    const astra_status status = gather(run, "", all, 1, progress, error);
    free(all);
    return status;
}

astra_status job_await_leader(job *run, const astra_progress *progress, astra_error *error) {
    if (run->team.size == 1)
        return ASTRA_OK;
    TRY(agree_on_cuts(run, progress, error));
    return job_leads(run) || run->settings->dry_run ? ASTRA_OK : job_meet(run, progress, error);
}

/* No slab is written, and no checkpoint replaced, until all have read the one that they start from.
 */
astra_status job_start_team(job *run, const astra_progress *progress, astra_error *error) {
    if (run->team.size == 1)
        return ASTRA_OK;
    if (job_leads(run)) {
        output_share(&run->output);
        TRY(job_save(run, error));
        TRY(job_meet(run, progress, error));
    }
    return job_meet(run, progress, error);
}

/* What a member tells the others of its slab. Its residuals follow. */
typedef struct slab_news {
    sink_mark written;
    tally sums;
    double residuals_squared[];
} slab_news;

static astra_status hear_round(job *run, const slab_news *own, char *all, int64_t bytes,
                               astra_range ranks, const astra_progress *progress,
                               astra_error *error) {
    TRY(gather(run, own, all, bytes, progress, error));
    for (int64_t rank = ranks.first; rank < ranks.end; ++rank) {
        slab_news *news = (slab_news *)(all + rank * bytes);
        news->sums.residuals_squared = news->residuals_squared;
        checkpoint_add(&run->done, &news->sums);
        run->done.written = news->written;
    }
    return ASTRA_OK;
}

static astra_status write_own(job *run, engine *lane, int64_t slabs_before, slab_news *news,
                              const astra_progress *progress, astra_error *error) {
    news->written = run->done.written;
    if (run->output.is_reopened)
        TRY(output_reopen(&run->output, run->scan.file.path, news->written, error));
    news->written.slices += slabs_before * run->plan.cuts.slices;
    const astra_array slices = engine_slices(lane, 0, lane->slices.count);
    TRY(output_write(&run->output, &lane->way, &slices, &news->written, &lane->sums, progress,
                     error));
    news->sums = lane->sums;
    memcpy(news->residuals_squared, lane->sums.residuals_squared,
           sizeof(double) * (size_t)run->done.iterations);
    return ASTRA_OK;
}

static astra_status write_turns(job *run, engine *lane, slab_news *own, char *all, int64_t bytes,
                                const astra_progress *progress, astra_error *error) {
    const int64_t left = run->report.shape[0] - run->done.written.slices,
                  writers = min64(ceil_div(left, run->plan.cuts.slices), run->team.size),
                  at_once = run->output.is_reopened ? 1 : writers;
    for (astra_range ranks = {0, at_once}; ranks.first < writers;
         ranks = (astra_range){ranks.end, ranks.end + at_once}) {
        if (run->team.rank >= ranks.first && run->team.rank < ranks.end)
            TRY(write_own(run, lane, run->team.rank - ranks.first, own, progress, error));
        TRY(hear_round(run, own, all, bytes, ranks, progress, error));
    }
    return ASTRA_OK;
}

astra_status job_write_round(job *run, engine *lane, const astra_progress *progress,
                             astra_error *error) {
    const int64_t bytes =
        (int64_t)sizeof(slab_news) + run->done.iterations * (int64_t)sizeof(double);
    char *room = host_allocate(1 + run->team.size, bytes, error);
    if (!room)
        return ASTRA_OUT_OF_MEMORY;
    const int64_t first = run->problem.box.slices.first, before = run->done.written.slices;
    const astra_status status =
        write_turns(run, lane, (slab_news *)room, room + bytes, bytes, progress, error);
    free(room);
    TRY(status);
    TRY(job_save(run, error));
    /* Until that is saved, a stop would need the iterates. */
    const int64_t step = run->plan.cuts.slices, end = first + run->done.written.slices;
    for (int64_t slice = first + before; slice < end && job_leads(run); slice += step)
        iterate_remove(run->output.work.path.text, (astra_range){slice, min64(slice + step, end)});
    return ASTRA_OK;
}
