/* Whether a run goes on from the work that it finds. It does only if it would get the same bits. */
#include "pipeline/job.h"

#include <stdlib.h>

void job_release_engines(job *run) {
    for (int lane = 0; run->engines && lane < MOST_LANES_IN_ALL; ++lane)
        engine_release(&run->engines[lane]);
}

astra_status job_start_first_lane(job *run, astra_error *error) {
    job_release_engines(run);
    if (!run->engines)
        ALLOCATE(run->engines, MOST_LANES_IN_ALL, error);
    TRY(engine_init(run->engines, &run->problem, &run->cards, 0, &run->plan, error));
    run->report.kernel = run->engines->kernel;
    return ASTRA_OK;
}

bool job_has_work(const job *run) {
    return run->done.identity &&
           (run->done.written.slices > 0 || checkpoint_has_choices(&run->done) ||
            iterates_exist(run->output.work.path.text));
}

/* Other cuts would change the last bits, or in a plain stack at least lose the iterates. */
static astra_status keep_earlier_cuts(job *run, astra_error *error) {
    slab_cuts *earlier = &run->done.cuts;
    if (memcmp(earlier, &run->plan.cuts, sizeof *earlier) == 0)
        return ASTRA_OK;
    job_release_engines(run);
    astra_error why;
    if (job_plan(run, earlier, &why) != ASTRA_OK) {
        if (!problem_ignores_cuts(&run->problem))
            return FAIL(error, why.status,
                        "cannot go on from the work in %s, which was cut for more memory or fewer "
                        "--threads; remove that folder to start afresh. To go on, %s",
                        run->output.work.path.text, why.message);
        TRY(job_plan(run, NULL, error));
        *earlier = run->plan.cuts;
    }
    return job_start_first_lane(run, error);
}

static void find_change(const checkpoint *earlier, const char *identity, char *change,
                        size_t size) {
    if (earlier->is_outdated)
        text_format(change, size, "the release of astra_c");
    else
        identity_compare(earlier->identity, identity, change, size);
}

/* Says why not, or leaves `obstacle` empty. */
static astra_status try_going_on(job *run, const char *identity, char *obstacle, size_t size,
                                 astra_error *error) {
    const checkpoint *earlier = &run->done;
    const char *folder = run->output.work.path.text;
    char change[64];
    find_change(earlier, identity, change, sizeof change);
    /* A card that is busy or faulty for a moment must not cost all the work that was done on it. */
    if (strcmp(change, KERNEL_NAME) == 0 && run->cards.count == 0 && !run->wants_cpu)
        return FAIL(error, ASTRA_NO_DEVICE,
                    "the work in %s cannot go on with this CPU; run again on a device like the one "
                    "that began it, or start afresh with --device cpu",
                    folder);
    if (change[0]) {
        text_format(obstacle, size, "%s has changed", change);
        return ASTRA_OK;
    }
    int64_t stamp = 0;
    if (earlier->placing_stamp)
        TRY(placement_stamp(&run->output.place, folder, &stamp, error));
    bool is_lost = stamp != earlier->placing_stamp;
    if (!is_lost && !earlier->placing_stamp)
        TRY(output_open(&run->output, run->scan.file.path, earlier->written, &is_lost, error));
    text_format(obstacle, size, "%s", is_lost ? "some of it is gone" : "");
    return is_lost || earlier->placing_stamp ? ASTRA_OK : keep_earlier_cuts(run, error);
}

static astra_status start_afresh(job *run, char **identity, astra_error *error) {
    const double *range = run->settings->output_range;
    checkpoint_release(&run->done);
    run->done = (checkpoint){*identity,
                             .cuts = run->plan.cuts,
                             .output_range = {range[0], range[1]},
                             .iterations = run->settings->iterations,
                             .regularization = NAN,
                             .sums.extremes = NO_EXTREMES};
    *identity = NULL;
    run->has_taken_over = true;
    ALLOCATE(run->done.sums.residuals_squared, problem_most_iterations(&run->problem), error);
    TRY(work_folder_empty(&run->output.work, error));
    bool is_lost = false;
    return output_open(&run->output, run->scan.file.path, run->done.written, &is_lost, error);
}

/* For a member of a team, once the leader has made it. */
static astra_status join_output(job *run, astra_error *error) {
    output_share(&run->output);
    return run->output.is_reopened
               ? ASTRA_OK
               : output_reopen(&run->output, run->scan.file.path, run->done.written, error);
}

astra_status job_write_afresh(job *run, const astra_progress *progress, astra_error *error) {
    tally *sums = &run->done.sums;
    memset(sums->residuals_squared, 0, sizeof(double) * (size_t)run->done.iterations);
    *sums = (tally){.extremes = NO_EXTREMES,
                    .residuals_squared = sums->residuals_squared,
                    .slabs_short_of_tolerance =
                        problem_margin(&run->problem) ? sums->slabs_short_of_tolerance : 0};
    run->done.written = (sink_mark){0};
    run->report.resumed_slices = 0;
    output_close(&run->output);
    TRY(job_meet(run, progress, error));
    if (job_leads(run)) {
        TRY(work_folder_empty(&run->output.work, error));
        TRY(output_reopen(&run->output, run->scan.file.path, run->done.written, error));
    } else {
        TRY(job_meet(run, progress, error)); /* the leader, in job_start_team */
        TRY(join_output(run, error));
    }
    return job_start_first_lane(run, error);
}

static void recall_range(job *run) {
    if (run->output.is_range_automatic)
        memcpy(run->settings->output_range, run->done.output_range, sizeof run->done.output_range);
}

/* The other members of a team go on from the leader's checkpoint. */
static astra_status follow(job *run, const char *identity, astra_error *error) {
    const char *folder = run->output.work.path.text;
    TRY(checkpoint_read(folder, &run->done, error));
    REQUIRE(run->done.identity, error,
            "rank 0 works in %s, which this rank cannot see; give every rank the same output, on a "
            "file system that they share",
            folder);
    char change[64];
    identity_compare(run->done.identity, identity, change, sizeof change);
    REQUIRE(!change[0], error,
            "%s is not the same as on rank 0; all ranks need one command, and one kind of device",
            change);
    recall_range(run);
    run->report.resumed_slices = run->done.written.slices;
    if (run->done.written.slices == run->report.shape[0])
        return ASTRA_OK;
    TRY(join_output(run, error));
    return keep_earlier_cuts(run, error);
}

static astra_status take_over_as(job *run, char **identity, astra_error *error) {
    const char *folder = run->output.work.path.text;
    if (!job_has_work(run))
        return start_afresh(run, identity, error);
    char obstacle[128];
    TRY(try_going_on(run, *identity, obstacle, sizeof obstacle, error));
    if (obstacle[0]) {
        TRY(placement_check(&run->output.place, error));
        WARN(run->observer, "starting afresh, and removing the unfinished work in %s: %s", folder,
             obstacle);
        return start_afresh(run, identity, error);
    }
    run->has_taken_over = true;
    run->report.resumed_slices = run->done.written.slices;
    recall_range(run);
    NOTE(run->observer,
         "going on from the work in %s, with %" PRId64 " of %" PRId64 " slices finished", folder,
         run->done.written.slices, run->report.shape[0]);
    return ASTRA_OK;
}

astra_status job_take_over(job *run, astra_error *error) {
    TRY(job_start_first_lane(run, error));
    char *identity = NULL;
    astra_status status =
        identity_of(&run->problem, run->output.place.path.text, run->input_stamps.by[STAMP_CURRENT],
                    run->report.kernel, &identity, error);
    if (status == ASTRA_OK)
        status =
            job_leads(run) ? take_over_as(run, &identity, error) : follow(run, identity, error);
    free(identity);
    return status;
}

astra_status job_tell_of_work(job *run, astra_error *error) {
    if (!job_has_work(run))
        return ASTRA_OK;
    const char *folder = run->output.work.path.text;
    char *identity = NULL, change[64] = "";
    const astra_status status =
        identity_of(&run->problem, run->output.place.path.text, run->input_stamps.by[STAMP_CURRENT],
                    ASTRA_KERNEL_AUTO, &identity, error);
    if (status == ASTRA_OK)
        find_change(&run->done, identity, change, sizeof change);
    free(identity);
    TRY(status);
    if (strcmp(change, KERNEL_NAME) != 0) {
        WARN(run->observer, "this run would remove the unfinished work in %s: %s has changed",
             folder, change);
        return ASTRA_OK;
    }
    run->report.resumed_slices = run->done.written.slices;
    NOTE(run->observer,
         "on the same kind of device, this run would go on from the work in %s, with %" PRId64
         " slices finished",
         folder, run->done.written.slices);
    return ASTRA_OK;
}
