/* One problem on its way through the slab workers. Its problem and plan are made once, and all that
 * changes as it runs is in `solver`, `output` and `done`. */
#pragma once

#include "run/checkpoint.h"
#include "run/startup/startup.h"

/* It cannot be moved. It starts as zeros with its `start`, and from then on needs job_release. */
typedef struct recon_job {
    job_startup *start;
    recon_problem sketch, problem;
    slab_plan plan;

    solver_schedule solver; /* the problem's, until job_choose has run */
    bool has_chosen;
    slab_worker *workers; /* the first of which is ready */
    row_cache *cache;     /* for them, or NULL */
    astra_kernel kernel;

    volume_output output;
    bool may_widen_range; /* that the request gives, as it is only a series' estimate */
    bool replaces_own;    /* volume, as if with --overwrite */
    bool follows;         /* another in a series, whose views were others, and starts from it */
    checkpoint done;
    bool has_unread_work; /* in the work folder, so there is no telling whether it may be removed */
    bool has_taken_over;  /* that folder: `done` is this run's, and no longer an earlier one's */
    int64_t resumed_slices, resumed_iterations;
    double *residuals;             /* as in a report, once all slabs are done */
    astra_curve shell_correlation; /* likewise, once its halves are */
    double resolution;

    int64_t spare_memory;    /* that it leaves, which another thread may read once... */
    atomic_llong is_planned; /* ...this is 1 */
} recon_job;

/* job.c */

/* Makes the sketch, and refuses all that needs no frames. */
astra_status job_open(recon_job *job, const char *output_path, astra_error *error);
/* Follows job_open: checks the scan unless told not to, and makes the problem and the plan. */
astra_status job_prepare(recon_job *job, const char *output_path, bool checks_scan,
                         const astra_progress *progress, astra_error *error);
/* Unpacks the frames, if its plan makes that worthwhile. */
astra_status job_unpack(recon_job *job, const astra_progress *progress, astra_error *error);
/* Follows job_open, in place of job_prepare and job_unpack, and does the whole job. It leaves its
 * work folder as it is until the release. */
astra_status job_run(recon_job *job, const char *output_path, astra_error *error);
void job_release(recon_job *job, astra_status status);

/* report.c */

/* The job's report as it stands. It borrows its residuals and its curves from the job. */
astra_report job_report(const recon_job *job);
volume_provenance job_provenance(const recon_job *job);
void job_tell_plan(const recon_job *job);

/* resume.c */

/* Refuses a name that cannot be written, holds the work folder unless the run is dry, and reads the
 * checkpoint that is there. */
astra_status job_find_work(recon_job *job, astra_error *error);
/* Starts the first worker, and goes on from earlier work of the same run, or removes any other. */
astra_status job_take_over(recon_job *job, astra_error *error);
/* For a dry run: says what would become of earlier work. */
astra_status job_tell_of_work(recon_job *job, astra_error *error);
/* Forgets the slabs that were written, but not what was chosen. A whole team does so together. */
astra_status job_write_afresh(recon_job *job, const astra_progress *progress, astra_error *error);
bool job_has_work(const recon_job *job);

/* Only a job that holds a work folder has a checkpoint to save. */
static inline astra_status job_save(const recon_job *job, astra_error *error) {
    const volume_output *out = &job->output;
    return out->work.is_held
               ? checkpoint_write(&job->done, out->work.path.text, out->place.path.text, error)
               : ASTRA_OK;
}

/* choose.c: fills in `solver` with what is automatic, or takes that from the earlier run. */
astra_status job_choose(recon_job *job, const astra_progress *progress, astra_error *error);

/* slabs.c */

astra_status job_start_first_worker(recon_job *job, astra_error *error);
void job_release_workers(recon_job *job);
/* Finds the automatic output range that a run would end with, and writes nothing. */
astra_status job_measure_range(recon_job *job, const astra_progress *progress, astra_error *error);
/* Does the slabs that are left; and all of them again, if the automatic range proves too narrow. */
astra_status job_run_workers(recon_job *job, const astra_progress *progress, astra_error *error);

/* ranks.c. For a team of one, these need no others. */

static inline bool job_leads(const recon_job *job) {
    return job->start->team.rank == 0;
}

astra_status job_check_divisible(const recon_job *job, astra_error *error);
/* Waits until all have come this far. */
astra_status job_meet(const recon_job *job, const astra_progress *progress, astra_error *error);
/* Once each has a plan, they agree on one, and the others wait until the leader starts the team. */
astra_status job_await_leader(recon_job *job, const astra_progress *progress, astra_error *error);
astra_status job_start_team(recon_job *job, const astra_progress *progress, astra_error *error);
/* The slab that a member takes in one of the rounds that begin at `first`. There may be none left.
 */
astra_status job_slab_of(const recon_job *job, int64_t first, int64_t round, int rank,
                         astra_range *slab, astra_error *error);
/* Gives every member the output's sample and the extremes of them all. */
astra_status job_pool_samples(recon_job *job, value_extremes *found, const astra_progress *progress,
                              astra_error *error);
/* Writes the next slab of each member. This one's is in `worker`, unless it is empty. */
astra_status job_write_round(recon_job *job, slab_worker *worker, astra_range slab,
                             const astra_progress *progress, astra_error *error);
