/* Lanes take the slabs in turn, and each reads, solves and writes its own. Only one reads at a
 * time, one solves on each device, and one writes, always in the slabs' order. So the stages
 * overlap, and all that is finished is the first so many slices. In a team, each of those turns is
 * a round, with a slab for every member. */
#include "base/threads.h"
#include "pipeline/job.h"

typedef struct relay {
    job *run;
    astra_range slices; /* that are left */
    int64_t rounds;
    int lanes, devices;
    double loaded_at, solved_at; /* as shares of a slab's time */
    atomic_llong loaded, solved[ASTRA_MOST_CARDS], written;
} relay;

static astra_status sample_slices(job *run, row_choice slices, astra_error *error) {
    for (int64_t i = 0; i < slices.count; ++i) {
        const astra_array slice = engine_slices(run->engines, slices.first + i * slices.step, 1);
        TRY(output_sample(&run->output, &slice, error));
    }
    return ASTRA_OK;
}

static void keep_range(job *run) {
    memcpy(run->done.output_range, run->settings->output_range, sizeof run->done.output_range);
}

/* An automatic range starts from the same few slices, however many slabs there are. Where there are
 * several, those slices are reconstructed ahead. */
static astra_status sample_range(job *run, const astra_progress *progress, astra_error *error) {
    const row_choice all = rows_spread_over(run->problem.box.slices);
    const int64_t most =
        run->problem.box.is_stack && !problem_margin(&run->problem) ? run->plan.cuts.slices : 1;
    for (int64_t first = 0; first < all.count; first += most) {
        const int64_t count = min64(most, all.count - first);
        TRY(engine_load(run->engines,
                        (row_choice){all.first + first * all.step, count, count > 1 ? all.step : 1},
                        progress, error));
        TRY(engine_solve(run->engines, NULL, progress, error));
        TRY(sample_slices(run, (row_choice){0, count, 1}, error));
    }
    output_settle_range(&run->output);
    keep_range(run);
    return ASTRA_OK;
}

astra_status job_measure_range(job *run, const astra_progress *progress, astra_error *error) {
    TRY(sample_range(run, progress, error));
    const astra_range all = problem_slices(&run->problem);
    engine *lane = run->engines;
    value_extremes found = NO_EXTREMES, own;
    for (int64_t first = all.first; first < all.end; first += run->plan.cuts.slices) {
        const row_choice slab = {first, min64(run->plan.cuts.slices, all.end - first), 1};
        const astra_range asked = overlap_of(range_of(slab), run->problem.box.slices);
        TRY(engine_load(lane, slab, progress, error));
        TRY(engine_solve(lane, NULL, progress, error));
        const astra_array slices = engine_slices(lane, asked.first - first, count_of(asked));
        TRY(output_measure(&run->output, &lane->way, &slices, &own, progress, error));
        found = extremes_joined(found, own);
    }
    (void)output_widen_range(&run->output, found);
    return ASTRA_OK;
}

/* It writes those of the slab's slices that were asked for. */
static astra_status write_slab(job *run, engine *lane, astra_range slab,
                               const astra_progress *progress, astra_error *error) {
    const astra_range asked = overlap_of(slab, run->problem.box.slices),
                      own = {asked.first - slab.first, asked.end - slab.first};
    const astra_array slices = engine_slices(lane, own.first, count_of(own));
    if (output_lacks_range(&run->output)) { /* so this is the only slab */
        progress_stage stage;
        value_extremes found;
        TRY(sample_slices(run, rows_spread_over(own), error));
        TRY(output_measure(&run->output, &lane->way, &slices, &found,
                           progress_between(&stage, progress, 0, 0), error));
        output_settle_range(&run->output);
        (void)output_widen_range(&run->output, found);
        keep_range(run);
    }
    TRY(output_write(&run->output, &lane->way, &slices, &run->done.written, &lane->sums, progress,
                     error));
    checkpoint_add(&run->done, &lane->sums);
    TRY(job_save(run, error));
    iterate_remove(run->output.work.path.text, slab);
    return ASTRA_OK;
}

static astra_status run_slab(relay *turns, engine *lane, int64_t index,
                             const astra_progress *progress, astra_error *error) {
    job *run = turns->run;
    const int64_t first =
        turns->slices.first + (index * run->team.size + run->team.rank) * run->plan.cuts.slices;
    const astra_range slab =
        overlap_of((astra_range){first, first + run->plan.cuts.slices}, turns->slices);
    atomic_llong *solved = &turns->solved[index % turns->devices];
    progress_stage stage;

    TRY(crew_await(&turns->loaded, index, progress, error));
    if (count_of(slab) > 0)
        TRY(engine_load(lane, (row_choice){first, count_of(slab), 1},
                        progress_between(&stage, progress, 0, turns->loaded_at), error));
    ++turns->loaded;

    TRY(crew_await(solved, index / turns->devices, progress, error));
    if (count_of(slab) > 0)
        TRY(engine_solve(lane, run->output.work.path.text,
                         progress_between(&stage, progress, turns->loaded_at, turns->solved_at),
                         error));
    ++*solved;

    TRY(crew_await(&turns->written, index, progress, error));
    const astra_progress *writing = progress_between(&stage, progress, turns->solved_at, 1);
    TRY(run->team.size > 1 ? job_write_round(run, lane, writing, error)
                           : write_slab(run, lane, slab, writing, error));
    ++turns->written;
    return progress_report(progress, 1, error);
}

static astra_status run_lane(void *data, int member, const astra_progress *progress,
                             astra_error *error) {
    relay *turns = data;
    job *run = turns->run;
    engine *lane = &run->engines[member];
    if (member > 0)
        TRY(engine_init(lane, &run->problem, &run->cards, member % turns->devices, &run->plan,
                        error));
    for (int64_t index = member; index < turns->rounds; index += turns->lanes) {
        progress_stage stage;
        TRY(run_slab(turns, lane, index,
                     progress_of_step(&stage, progress, index / turns->lanes, turns->rounds),
                     error));
    }
    return ASTRA_OK;
}

static astra_status run_lanes(job *run, const astra_progress *progress, astra_error *error) {
    progress_stage stage;
    const astra_progress *at_start = progress_between(&stage, progress, 0, 0);
    if (run->done.written.slices == run->report.shape[0])
        return job_start_team(run, at_start, error);
    const stage_seconds seconds = job_seconds(run);
    const double total = seconds.reading + seconds.solving + seconds.writing;
    relay turns = {run, problem_slices(&run->problem), .devices = (int)max64(run->cards.count, 1),
                   .loaded_at = seconds.reading / total, .solved_at = 1 - seconds.writing / total};
    turns.slices.first += run->done.written.slices;
    turns.rounds = ceil_div(count_of(turns.slices), run->plan.cuts.slices * run->team.size);
    turns.lanes = (int)min64(run->plan.lanes, turns.rounds);
    if (output_lacks_range(&run->output) && turns.rounds * run->team.size > 1)
        TRY(sample_range(run, at_start, error));
    TRY(job_start_team(run, at_start, error));
    /* An iterate is of no use without the checkpoint that says whose it is. */
    if (!problem_is_fbp(&run->problem))
        TRY(job_save(run, error));
    const astra_status status = crew_run(turns.lanes, run_lane, &turns, progress, error);
    const astra_error *unsaved = NULL;
    for (const engine *lane = run->engines; lane < run->engines + turns.lanes; ++lane) {
        run->report.resumed_iterations =
            max64(run->report.resumed_iterations, lane->resumed_iterations);
        unsaved = lane->unsaved.status ? &lane->unsaved : unsaved;
    }
    if (unsaved)
        WARN(run->observer, "some iterates could not be saved: %s", unsaved->message);
    return status;
}

astra_status job_run_lanes(job *run, const astra_progress *progress, astra_error *error) {
    TRY(run_lanes(run, progress, error));
    if (!run->output.is_range_automatic ||
        !output_widen_range(&run->output, run->done.sums.extremes))
        return ASTRA_OK;
    NOTE(run->observer, "the sample is denser or lighter than in the slices that set the integers' "
                        "range, so all are made again with a wider one");
    progress_stage stage;
    const astra_progress *at_end = progress_between(&stage, progress, 1, 1);
    keep_range(run);
    TRY(job_write_afresh(run, at_end, error));
    return run_lanes(run, at_end, error);
}
