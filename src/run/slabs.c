/* Workers take the slabs in turn, and each reads, solves and writes its own. Only one reads at a
 * time, one solves on each device, and one writes, always in the slabs' order. So the stages
 * overlap, and all that is finished is the first so many slices. In a team, each of those turns is
 * a round, with a slab for every member. */
#include "base/threads.h"
#include "run/job.h"

typedef struct slab_turns {
    recon_job *job;
    astra_range slices; /* that are left */
    int64_t rounds;
    int workers, devices;
    double loaded_at, solved_at; /* as shares of a slab's time */
    atomic_llong loaded, solved[ASTRA_MOST_CARDS], written;
} slab_turns;

static astra_status start_worker(recon_job *job, int index, astra_error *error) {
    const worker_terms terms = {&job->problem,
                                &job->plan,
                                &job->solver,
                                &job->start->beat,
                                job->cache,
                                &job->start->team,
                                job->problem.request.scratch ? job->problem.request.scratch
                                                             : job->start->scratch_home.text};
    return worker_init(&job->workers[index], terms,
                       index % (int)max64(job->plan.budget.gpus.count, 1), error);
}

void job_release_workers(recon_job *job) {
    for (int i = 0; job->workers && i < MOST_WORKERS_IN_ALL; ++i)
        worker_release(&job->workers[i]);
}

astra_status job_start_first_worker(recon_job *job, astra_error *error) {
    job_release_workers(job);
    if (!job->workers)
        ALLOCATE(job->workers, MOST_WORKERS_IN_ALL, error);
    TRY(start_worker(job, 0, error));
    job->kernel = job->workers->kernel;
    return ASTRA_OK;
}

static astra_status sample_slices(recon_job *job, row_choice slices, astra_error *error) {
    for (int64_t i = 0; i < slices.count; ++i) {
        const astra_array slice = worker_slices(job->workers, slices.first + i * slices.step, 1);
        TRY(output_sample(&job->output, &slice, error));
    }
    return ASTRA_OK;
}

static void keep_range(recon_job *job) {
    memcpy(job->done.output_range, job->output.volume.range, sizeof job->done.output_range);
}

/* An automatic range starts from the same few slices, however many slabs there are. Where there are
 * several, those slices are reconstructed ahead. */
static astra_status sample_range(recon_job *job, const astra_progress *progress,
                                 astra_error *error) {
    const row_choice all = rows_spread_over(job->problem.box.slices);
    const int64_t most =
        job->problem.box.is_stack && !problem_margin(&job->problem) ? job->plan.cuts.slices : 1;
    for (int64_t first = 0; first < all.count; first += most) {
        const int64_t count = min64(most, all.count - first);
        TRY(worker_load(job->workers,
                        (row_choice){all.first + first * all.step, count, count > 1 ? all.step : 1},
                        progress, error));
        TRY(worker_solve(job->workers, NULL, progress, error));
        TRY(sample_slices(job, (row_choice){0, count, 1}, error));
    }
    output_resolve_range(&job->output);
    keep_range(job);
    return ASTRA_OK;
}

astra_status job_measure_range(recon_job *job, const astra_progress *progress, astra_error *error) {
    TRY(sample_range(job, progress, error));
    const astra_range all = problem_slices(&job->problem);
    slab_worker *worker = job->workers;
    value_extremes found = NO_EXTREMES, own;
    for (int64_t first = all.first; first < all.end; first += job->plan.cuts.slices) {
        const row_choice slab = {first, min64(job->plan.cuts.slices, all.end - first), 1};
        const astra_range asked = overlap_of(range_of(slab), job->problem.box.slices);
        TRY(worker_load(worker, slab, progress, error));
        TRY(worker_solve(worker, NULL, progress, error));
        const astra_array slices = worker_slices(worker, asked.first - first, count_of(asked));
        TRY(output_measure(&job->output, &worker->staging, &slices, &own, progress, error));
        found = extremes_joined(found, own);
    }
    (void)output_widen_range(&job->output, found);
    return ASTRA_OK;
}

/* The slab in hand, and those of a team's other members, are all that there is. `asked` are those
 * of its slices that are to be written, and may be none. */
static astra_status find_range(recon_job *job, slab_worker *worker, astra_range asked,
                               const astra_progress *progress, astra_error *error) {
    const row_choice spread = rows_spread_over(job->problem.box.slices);
    for (int64_t i = 0; i < spread.count; ++i) {
        const int64_t slice = spread.first + i * spread.step;
        if (slice >= asked.first && slice < asked.end)
            TRY(sample_slices(job, (row_choice){slice - worker->slices.first, 1, 1}, error));
    }
    value_extremes found = NO_EXTREMES;
    if (count_of(asked) > 0) {
        const astra_array slices =
            worker_slices(worker, asked.first - worker->slices.first, count_of(asked));
        TRY(output_measure(&job->output, &worker->staging, &slices, &found, progress, error));
    }
    TRY(job_pool_samples(job, &found, progress, error));
    output_resolve_range(&job->output);
    (void)output_widen_range(&job->output, found);
    keep_range(job);
    return ASTRA_OK;
}

/* It writes those of the slab's slices that were asked for. */
static astra_status write_slab(recon_job *job, slab_worker *worker, astra_range slab,
                               const astra_progress *progress, astra_error *error) {
    const astra_range asked = overlap_of(slab, job->problem.box.slices);
    if (output_lacks_range(&job->output))
        TRY(find_range(job, worker, asked, PROGRESS_BETWEEN(progress, 0, 0), error));
    if (job->start->team.size > 1)
        return job_write_round(job, worker, slab, progress, error);
    const astra_array slices = worker_slices(worker, asked.first - slab.first, count_of(asked));
    TRY(output_write(&job->output, &worker->staging, &slices, &job->done.written,
                     &worker->sums.values, progress, error));
    checkpoint_add(&job->done, &worker->sums);
    TRY(job_save(job, error));
    iterate_remove(job->output.work.path.text, slab);
    return ASTRA_OK;
}

static astra_status run_slab(slab_turns *turns, slab_worker *worker, int64_t index,
                             const astra_progress *progress, astra_error *error) {
    recon_job *job = turns->job;
    astra_range slab;
    TRY(job_slab_of(job, turns->slices.first, index, job->start->team.rank, &slab, error));
    atomic_llong *solved = &turns->solved[index % turns->devices];

    TRY(threads_await(&turns->loaded, index, progress, error));
    const astra_progress *loading = PROGRESS_BETWEEN(progress, 0, turns->loaded_at);
    if (plan_is_shared(&job->problem, &job->plan))
        TRY(worker_load_share(worker, loading, error));
    else if (count_of(slab) > 0)
        TRY(worker_load(worker, (row_choice){slab.first, count_of(slab), 1}, loading, error));
    ++turns->loaded;

    TRY(threads_await(solved, index / turns->devices, progress, error));
    if (count_of(slab) > 0)
        TRY(worker_solve(worker, job->output.work.path.text,
                         PROGRESS_BETWEEN(progress, turns->loaded_at, turns->solved_at), error));
    ++*solved;

    TRY(threads_await(&turns->written, index, progress, error));
    TRY(write_slab(job, worker, slab, PROGRESS_BETWEEN(progress, turns->solved_at, 1), error));
    ++turns->written;
    return progress_report(progress, 1, error);
}

static astra_status run_worker(void *data, int member, const astra_progress *progress,
                               astra_error *error) {
    slab_turns *turns = data;
    recon_job *job = turns->job;
    slab_worker *worker = &job->workers[member];
    if (member > 0)
        TRY(start_worker(job, member, error));
    for (int64_t index = member, done = 0; index < turns->rounds; index += turns->workers, ++done)
        TRY(run_slab(turns, worker, index, PROGRESS_OF_STEP(progress, done, turns->rounds), error));
    return ASTRA_OK;
}

static astra_status run_workers(recon_job *job, const astra_progress *progress,
                                astra_error *error) {
    const astra_progress *at_start = PROGRESS_BETWEEN(progress, 0, 0);
    if (job->done.written.slices == job->output.volume.shape[0])
        return job_start_team(job, at_start, error);
    const stage_seconds seconds = plan_seconds(&job->problem, &job->plan);
    const double total = seconds.reading + seconds.solving + seconds.writing;
    slab_turns turns = {
        job, problem_slices(&job->problem), .devices = (int)max64(job->plan.budget.gpus.count, 1),
        .loaded_at = seconds.reading / total, .solved_at = 1 - seconds.writing / total};
    turns.slices.first += job->done.written.slices;
    turns.rounds = ceil_div(count_of(turns.slices), job->plan.cuts.slices * job->start->team.size);
    turns.workers = (int)min64(job->plan.workers, turns.rounds);
    if (output_lacks_range(&job->output) && !problem_is_one_slab(&job->problem) &&
        turns.rounds * job->start->team.size > 1)
        TRY(sample_range(job, at_start, error));
    TRY(job_start_team(job, at_start, error));
    /* An iterate is of no use without the checkpoint that says whose it is. */
    if (problem_iterates(&job->problem))
        TRY(job_save(job, error));
    const astra_status status = threads_run(turns.workers, run_worker, &turns, progress, error);
    const astra_error *unsaved = NULL;
    for (const slab_worker *worker = job->workers; worker < job->workers + turns.workers;
         ++worker) {
        job->resumed_iterations = max64(job->resumed_iterations, worker->resumed_iterations);
        unsaved = worker->unsaved.status ? &worker->unsaved : unsaved;
    }
    if (unsaved)
        WARN(job->start->observer, "some iterates could not be saved: %s", unsaved->message);
    return status;
}

astra_status job_run_workers(recon_job *job, const astra_progress *progress, astra_error *error) {
    TRY(run_workers(job, progress, error));
    if (!job->output.is_range_automatic ||
        !output_widen_range(&job->output, job->done.sums.values.extremes))
        return ASTRA_OK;
    NOTE(job->start->observer,
         "the sample is denser or lighter than in the slices that set the integers' "
         "range, so all are made again with a wider one");
    const astra_progress *at_end = PROGRESS_BETWEEN(progress, 1, 1);
    keep_range(job);
    TRY(job_write_afresh(job, at_end, error));
    return run_workers(job, at_end, error);
}
