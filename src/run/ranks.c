/* A job that several processes share. Rank 0 holds the work folder, resolves all that is automatic
 * and saves the checkpoint, from which the others start as a resumed run would. They take the slabs
 * in rounds, and each writes its own. A solver on coupled slices has one round, whose slabs iterate
 * together. */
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
    REQUIRE(job->start->team.size == 1 || !problem_is_one_slab(&job->sketch) ||
                job->start->team.exchange,
            error,
            "%d ranks cannot share this run: its beam couples the slices, and the team has no "
            "exchange function",
            job->start->team.size);
    REQUIRE(job->start->team.size == 1 || !problem_is_one_slab(&job->sketch) ||
                job->sketch.request.projector != ASTRA_PROJECTOR_FOURIER,
            error,
            "%d ranks cannot share this run: the Fourier projector needs all of the coupled slices "
            "on one device; leave out --projector fourier",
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
        cuts = (slab_cuts){
            min64(cuts.slices, all[rank].slices), min64(cuts.band_rows, all[rank].band_rows),
            cuts.tile_bytes && all[rank].tile_bytes ? min64(cuts.tile_bytes, all[rank].tile_bytes)
                                                    : max64(cuts.tile_bytes, all[rank].tile_bytes)};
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

astra_status job_slab_of(const recon_job *job, int64_t first, int64_t round, int rank,
                         astra_range *slab, astra_error *error) {
    const int size = job->start->team.size;
    if (plan_is_shared(&job->problem, &job->plan)) {
        team_share share = {0};
        TRY(problem_share(&job->problem, rank, size, &share, error));
        *slab = share.slices;
        return ASTRA_OK;
    }
    const int64_t end = problem_slices(&job->problem).end, each = job->plan.cuts.slices;
    first = min64(first + (round * size + rank) * each, end);
    *slab = (astra_range){first, min64(first + each, end)};
    return ASTRA_OK;
}

/* What a member has seen of the values. Its sample follows. */
typedef struct sample_news {
    value_extremes found;
    int64_t count;
    float values[];
} sample_news;

astra_status job_pool_samples(recon_job *job, value_extremes *found, const astra_progress *progress,
                              astra_error *error) {
    volume_output *out = &job->output;
    const int size = job->start->team.size;
    if (size == 1)
        return ASTRA_OK;
    TRY(output_make_sample_room(out, error));
    const int64_t bytes =
        (int64_t)sizeof(sample_news) + output_sample_room(out) * (int64_t)sizeof(float);
    OWNED(free) char *room = host_allocate(1 + size, bytes, error);
    if (!room)
        return ASTRA_OUT_OF_MEMORY;
    sample_news *own = (sample_news *)room;
    *own = (sample_news){*found, out->sampled};
    memcpy(own->values, out->sample, sizeof(float) * (size_t)out->sampled);
    TRY(gather(job, own, room + bytes, bytes, progress, error));
    out->sampled = 0;
    for (int rank = 0; rank < size; ++rank) {
        const sample_news *news = (const sample_news *)(room + (1 + rank) * bytes);
        memcpy(out->sample + out->sampled, news->values, sizeof(float) * (size_t)news->count);
        out->sampled += news->count;
        *found = extremes_joined(*found, news->found);
    }
    return ASTRA_OK;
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

/* A member whose slab is empty adds nothing. One whose slices were not asked for still has sums. */
static astra_status write_own(recon_job *job, slab_worker *worker, astra_range slab,
                              slab_news *news, const astra_progress *progress, astra_error *error) {
    const astra_range all = job->problem.box.slices, asked = overlap_of(slab, all);
    news->written = job->done.written;
    news->written.slices = min64(max64(slab.first - all.first, 0), count_of(all));
    if (count_of(slab) > 0) {
        news->sums = worker->sums;
        memcpy(news->residuals_squared, worker->sums.residuals_squared,
               sizeof(double) * (size_t)job->done.iterations);
    }
    news->sums.values = (value_tally){.extremes = NO_EXTREMES};
    if (count_of(asked) <= 0)
        return ASTRA_OK;
    if (job->output.is_reopened)
        TRY(output_reopen(&job->output, job->start->scan.file.path, job->done.written, error));
    const astra_array slices = worker_slices(worker, asked.first - slab.first, count_of(asked));
    return output_write(&job->output, &worker->staging, &slices, &news->written, &news->sums.values,
                        progress, error);
}

astra_status job_write_round(recon_job *job, slab_worker *worker, astra_range slab,
                             const astra_progress *progress, astra_error *error) {
    const astra_team *team = &job->start->team;
    const int64_t bytes =
                      (int64_t)sizeof(slab_news) + job->done.iterations * (int64_t)sizeof(double),
                  first = job->problem.box.slices.first + job->done.written.slices,
                  at_once = job->output.is_reopened ? 1 : team->size;
    OWNED(free) char *room = host_allocate(1 + team->size, bytes, error);
    if (!room)
        return ASTRA_OUT_OF_MEMORY;
    for (astra_range ranks = {0, at_once}; ranks.first < team->size;
         ranks = (astra_range){ranks.end, ranks.end + at_once}) {
        if (team->rank >= ranks.first && team->rank < ranks.end)
            TRY(write_own(job, worker, slab, (slab_news *)room, progress, error));
        TRY(hear_round(job, (slab_news *)room, room + bytes, bytes, ranks, progress, error));
    }
    TRY(job_save(job, error));
    /* Until that is saved, a stop would need the iterates. */
    for (int rank = 0; rank < team->size && job_leads(job); ++rank) {
        TRY(job_slab_of(job, first, 0, rank, &slab, error));
        iterate_remove(job->output.work.path.text, slab);
    }
    return ASTRA_OK;
}
