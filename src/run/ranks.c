/* A job that several processes share. Rank 0 holds the work folder, resolves all that is automatic
 * and saves the checkpoint, from which the others start as a resumed run would. They take the slabs
 * in rounds, and each writes its own. */
#include "run/job.h"

#include <stdlib.h>

static astra_status gather(const recon_job *job, const void *own, void *all, int64_t bytes,
                           const astra_progress *progress, astra_error *error) {
    return job->start->team.gather(job->start->team.user, own, all, bytes,
                                   PROGRESS_BETWEEN(progress, 0, 0))
               ? ASTRA_OK
               : FAIL(error, ASTRA_CANCELLED, "cancelled, or another rank has failed");
}

astra_status job_check_divisible(const recon_job *job, astra_error *error) {
    REQUIRE(job->start->team.size == 1 || !problem_is_one_slab(&job->sketch), error,
            "%d ranks cannot share this run: its beam couples the slices, so a solver needs them "
            "all at once; use --algorithm fbp, or one process with --device cuda:0,1",
            job->start->team.size);
    REQUIRE(job->start->team.size == 1 || problem_margin(&job->sketch) == 0, error,
            "%d ranks cannot share this run: a 3D prior couples the slices; use "
            "--prior-dimensions 2d, or one process with --device cuda:0,1",
            job->start->team.size);
    return ASTRA_OK;
}

/* The leanest cuts that any member has planned fit them all. */
static astra_status agree_on_cuts(recon_job *job, const astra_progress *progress,
                                  astra_error *error) {
    slab_cuts cuts = job->plan.cuts;
    OWNED(free) slab_cuts *all = NULL;
    ALLOCATE(all, job->start->team.size, error);
    TRY(gather(job, &cuts, all, sizeof cuts, progress, error));
    for (int rank = 0; rank < job->start->team.size; ++rank)
        cuts = (slab_cuts){min64(cuts.slices, all[rank].slices),
                           min64(cuts.band_rows, all[rank].band_rows)};
    return startup_plan(job->start, &job->problem, (variant_load){0}, &cuts, &job->plan, error);
}

astra_status job_meet(const recon_job *job, const astra_progress *progress, astra_error *error) {
    if (job->start->team.size == 1)
        return ASTRA_OK;
    OWNED(free) char *all = NULL;
    ALLOCATE(all, job->start->team.size, error);
    return gather(job, "", all, 1, progress, error);
}

astra_status job_await_leader(recon_job *job, const astra_progress *progress, astra_error *error) {
    if (job->start->team.size == 1)
        return ASTRA_OK;
    TRY(agree_on_cuts(job, progress, error));
    return job_leads(job) || job->start->request.dry_run ? ASTRA_OK
                                                         : job_meet(job, progress, error);
}

/* No slab is written, and no checkpoint replaced, until all have read the one that they start from.
 */
astra_status job_start_team(recon_job *job, const astra_progress *progress, astra_error *error) {
    if (job->start->team.size == 1)
        return ASTRA_OK;
    if (job_leads(job)) {
        output_share(&job->output);
        TRY(job_save(job, error));
        TRY(job_meet(job, progress, error));
    }
    return job_meet(job, progress, error);
}

/* What a member tells the others of its slab. Its residuals follow. */
typedef struct slab_news {
    sink_mark written;
    tally sums;
    double residuals_squared[];
} slab_news;

static astra_status hear_round(recon_job *job, const slab_news *own, char *all, int64_t bytes,
                               astra_range ranks, const astra_progress *progress,
                               astra_error *error) {
    TRY(gather(job, own, all, bytes, progress, error));
    for (int64_t rank = ranks.first; rank < ranks.end; ++rank) {
        slab_news *news = (slab_news *)(all + rank * bytes);
        news->sums.residuals_squared = news->residuals_squared;
        checkpoint_add(&job->done, &news->sums);
        job->done.written = news->written;
    }
    return ASTRA_OK;
}

static astra_status write_own(recon_job *job, slab_worker *worker, int64_t slabs_before,
                              slab_news *news, const astra_progress *progress, astra_error *error) {
    news->written = job->done.written;
    if (job->output.is_reopened)
        TRY(output_reopen(&job->output, job->start->scan.file.path, news->written, error));
    news->written.slices += slabs_before * job->plan.cuts.slices;
    const astra_array slices = worker_slices(worker, 0, worker->slices.count);
    TRY(output_write(&job->output, &worker->staging, &slices, &news->written, &worker->sums.values,
                     progress, error));
    news->sums = worker->sums;
    memcpy(news->residuals_squared, worker->sums.residuals_squared,
           sizeof(double) * (size_t)job->done.iterations);
    return ASTRA_OK;
}

static astra_status write_turns(recon_job *job, slab_worker *worker, slab_news *own, char *all,
                                int64_t bytes, const astra_progress *progress, astra_error *error) {
    const int64_t left = job->output.volume.shape[0] - job->done.written.slices,
                  writers = min64(ceil_div(left, job->plan.cuts.slices), job->start->team.size),
                  at_once = job->output.is_reopened ? 1 : writers;
    for (astra_range ranks = {0, at_once}; ranks.first < writers;
         ranks = (astra_range){ranks.end, ranks.end + at_once}) {
        if (job->start->team.rank >= ranks.first && job->start->team.rank < ranks.end)
            TRY(write_own(job, worker, job->start->team.rank - ranks.first, own, progress, error));
        TRY(hear_round(job, own, all, bytes, ranks, progress, error));
    }
    return ASTRA_OK;
}

astra_status job_write_round(recon_job *job, slab_worker *worker, const astra_progress *progress,
                             astra_error *error) {
    const int64_t bytes =
        (int64_t)sizeof(slab_news) + job->done.iterations * (int64_t)sizeof(double);
    OWNED(free) char *room = host_allocate(1 + job->start->team.size, bytes, error);
    if (!room)
        return ASTRA_OUT_OF_MEMORY;
    const int64_t first = job->problem.box.slices.first, before = job->done.written.slices;
    TRY(write_turns(job, worker, (slab_news *)room, room + bytes, bytes, progress, error));
    TRY(job_save(job, error));
    /* Until that is saved, a stop would need the iterates. */
    const int64_t step = job->plan.cuts.slices, end = first + job->done.written.slices;
    for (int64_t slice = first + before; slice < end && job_leads(job); slice += step)
        iterate_remove(job->output.work.path.text, (astra_range){slice, min64(slice + step, end)});
    return ASTRA_OK;
}
