/* Whether a run goes on from the work that it finds. It does only if it would get the same bits. */
#include "run/job.h"

#include <stdlib.h>

astra_status job_find_work(recon_job *job, astra_error *error) {
    volume_output *out = &job->output;
    const char *folder = out->work.path.text;
    job->has_unread_work = is_folder(folder);
    if (!job->has_unread_work)
        TRY(placement_check(&out->place, error));
    TRY(output_check_writable(out, error));
    /* Earlier work takes room that is either counted or freed, but only later. */
    if (!job->has_unread_work && !out->is_dry_run)
        TRY(output_check_room(out, 0, 0, error));
    if (!out->is_dry_run)
        TRY(work_folder_hold(&out->work, out->place.path.text, error));
    TRY(checkpoint_read(folder, &job->done, error));
    job->has_unread_work = false;
    if (!job->done.identity && size_of_file(file_in(folder, CHECKPOINT_NAME).text) >= 0)
        WARN(job->start->observer, "the checkpoint in %s is damaged, so that work is of no use",
             folder);
    /* What is there may be the earlier run's own, if that was stopped as it moved in. */
    return job->done.placing_stamp ? ASTRA_OK : placement_check(&out->place, error);
}

bool job_has_work(const recon_job *job) {
    return job->done.identity &&
           (job->done.written.slices > 0 || checkpoint_has_choices(&job->done) ||
            iterates_exist(job->output.work.path.text));
}

/* Other cuts would change the last bits, or in a plain stack at least lose the iterates. */
static astra_status keep_earlier_cuts(recon_job *job, astra_error *error) {
    slab_cuts *earlier = &job->done.cuts;
    if (memcmp(earlier, &job->plan.cuts, sizeof *earlier) == 0)
        return ASTRA_OK;
    job_release_workers(job);
    astra_error why;
    if (startup_plan(job->start, &job->problem, (variant_load){0}, earlier, &job->plan, &why) !=
        ASTRA_OK) {
        if (!problem_ignores_cuts(&job->problem))
            return FAIL(error, why.status,
                        "cannot go on from the work in %s, which was cut for more memory or fewer "
                        "--threads; remove that folder to start afresh. To go on, %s",
                        job->output.work.path.text, why.message);
        TRY(startup_plan(job->start, &job->problem, (variant_load){0}, NULL, &job->plan, error));
        *earlier = job->plan.cuts;
    }
    return job_start_first_worker(job, error);
}

static void find_change(const checkpoint *earlier, const char *identity, char *change,
                        size_t size) {
    if (earlier->is_outdated)
        text_format(change, size, "the release of astra_c");
    else
        identity_compare(earlier->identity, identity, change, size);
}

/* Says why not, or leaves `obstacle` empty. */
static astra_status try_going_on(recon_job *job, const char *identity, char *obstacle, size_t size,
                                 astra_error *error) {
    const checkpoint *earlier = &job->done;
    const char *folder = job->output.work.path.text;
    char change[64];
    find_change(earlier, identity, change, sizeof change);
    /* A GPU that is busy or faulty for a moment must not cost all the work that was done on it. */
    if (strcmp(change, KERNEL_NAME) == 0 && job->plan.budget.gpus.count == 0 &&
        job->start->request.device.device != ASTRA_DEVICE_CPU)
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
        TRY(placement_stamp(&job->output.place, folder, &stamp, error));
    bool is_lost = stamp != earlier->placing_stamp;
    if (!is_lost && !earlier->placing_stamp)
        TRY(output_open(&job->output, job->start->scan.file.path, earlier->written, &is_lost,
                        error));
    text_format(obstacle, size, "%s", is_lost ? "some of it is gone" : "");
    return is_lost || earlier->placing_stamp ? ASTRA_OK : keep_earlier_cuts(job, error);
}

static astra_status start_afresh(recon_job *job, char **identity, astra_error *error) {
    const double *range = job->output.volume.range;
    checkpoint_release(&job->done);
    job->done = (checkpoint){*identity,
                             .cuts = job->plan.cuts,
                             .output_range = {range[0], range[1]},
                             .iterations = job->solver.iterations,
                             .regularization = NAN,
                             .sums.values.extremes = NO_EXTREMES};
    *identity = NULL;
    job->has_taken_over = true;
    ALLOCATE(job->done.sums.residuals_squared, problem_most_iterations(&job->problem), error);
    TRY(work_folder_empty(&job->output.work, error));
    bool is_lost = false;
    return output_open(&job->output, job->start->scan.file.path, job->done.written, &is_lost,
                       error);
}

/* For a member of a team, once the leader has made it. */
static astra_status join_output(recon_job *job, astra_error *error) {
    output_share(&job->output);
    return job->output.is_reopened
               ? ASTRA_OK
               : output_reopen(&job->output, job->start->scan.file.path, job->done.written, error);
}

astra_status job_write_afresh(recon_job *job, const astra_progress *progress, astra_error *error) {
    tally *sums = &job->done.sums;
    memset(sums->residuals_squared, 0, sizeof(double) * (size_t)job->done.iterations);
    *sums = (tally){.values.extremes = NO_EXTREMES,
                    .residuals_squared = sums->residuals_squared,
                    .slabs_short_of_tolerance =
                        problem_margin(&job->problem) ? sums->slabs_short_of_tolerance : 0};
    job->done.written = (sink_mark){0};
    job->resumed_slices = 0;
    output_close(&job->output);
    TRY(job_meet(job, progress, error));
    if (job_leads(job)) {
        TRY(work_folder_empty(&job->output.work, error));
        TRY(output_reopen(&job->output, job->start->scan.file.path, job->done.written, error));
    } else {
        TRY(job_meet(job, progress, error)); /* the leader, in job_start_team */
        TRY(join_output(job, error));
    }
    return job_start_first_worker(job, error);
}

static void recall_range(recon_job *job) {
    if (job->output.is_range_automatic)
        memcpy(job->output.volume.range, job->done.output_range, sizeof job->done.output_range);
}

/* The other members of a team go on from the leader's checkpoint. */
static astra_status follow(recon_job *job, const char *identity, astra_error *error) {
    const char *folder = job->output.work.path.text;
    TRY(checkpoint_read(folder, &job->done, error));
    REQUIRE(job->done.identity, error,
            "rank 0 works in %s, which this rank cannot see; give every rank the same output, on a "
            "file system that they share",
            folder);
    char change[64];
    identity_compare(job->done.identity, identity, change, sizeof change);
    REQUIRE(!change[0], error,
            "%s is not the same as on rank 0; all ranks need one command, and one kind of device",
            change);
    recall_range(job);
    job->resumed_slices = job->done.written.slices;
    if (job->done.written.slices == job->output.volume.shape[0])
        return ASTRA_OK;
    TRY(join_output(job, error));
    return keep_earlier_cuts(job, error);
}

static astra_status take_over_as(recon_job *job, char **identity, astra_error *error) {
    const char *folder = job->output.work.path.text;
    if (!job_has_work(job))
        return start_afresh(job, identity, error);
    char obstacle[128];
    TRY(try_going_on(job, *identity, obstacle, sizeof obstacle, error));
    if (obstacle[0]) {
        TRY(placement_check(&job->output.place, error));
        WARN(job->start->observer, "starting afresh, and removing the unfinished work in %s: %s",
             folder, obstacle);
        return start_afresh(job, identity, error);
    }
    job->has_taken_over = true;
    job->resumed_slices = job->done.written.slices;
    recall_range(job);
    NOTE(job->start->observer,
         "going on from the work in %s, with %" PRId64 " of %" PRId64 " slices finished", folder,
         job->done.written.slices, job->output.volume.shape[0]);
    return ASTRA_OK;
}

astra_status job_take_over(recon_job *job, astra_error *error) {
    TRY(job_start_first_worker(job, error));
    OWNED(free) char *identity = NULL;
    /* Both devices have the Fourier and warp kernels, but they round differently. */
    char kernel[32];
    text_format(kernel, sizeof kernel, "%s%s", astra_kernel_name(job->kernel),
                kernel_ripples(job->kernel) && job->plan.budget.gpus.count > 0 ? " on cuda" : "");
    TRY(identity_of(&job->problem, job->output.place.path.text,
                    job->start->input_stamps.by[STAMP_CURRENT], job->start->team.size, kernel,
                    &identity, error));
    return job_leads(job) ? take_over_as(job, &identity, error) : follow(job, identity, error);
}

astra_status job_tell_of_work(recon_job *job, astra_error *error) {
    if (!job_has_work(job))
        return ASTRA_OK;
    const char *folder = job->output.work.path.text;
    OWNED(free) char *identity = NULL;
    TRY(identity_of(&job->problem, job->output.place.path.text,
                    job->start->input_stamps.by[STAMP_CURRENT], job->start->team.size, "auto",
                    &identity, error));
    char change[64] = "";
    find_change(&job->done, identity, change, sizeof change);
    if (strcmp(change, KERNEL_NAME) != 0) {
        WARN(job->start->observer,
             "this run would remove the unfinished work in %s: %s has changed", folder, change);
        return ASTRA_OK;
    }
    job->resumed_slices = job->done.written.slices;
    NOTE(job->start->observer,
         "on the same kind of device, this run would go on from the work in %s, with %" PRId64
         " slices finished",
         folder, job->done.written.slices);
    return ASTRA_OK;
}
