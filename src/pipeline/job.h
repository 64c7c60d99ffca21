/* One run of astra_reconstruct, and its parts. */
#ifndef PIPELINE_JOB_H
#define PIPELINE_JOB_H

#include "pipeline/engine.h"
#include "pipeline/identity.h"
#include "pipeline/output.h"

#include <astra_c/team.h>
#include <stdatomic.h>

typedef struct job {
    astra_report report;
    astra_settings *settings; /* the report's */
    astra_settings asked;     /* those, before the algorithm's defaults are filled in */
    const astra_observer *observer;
    heartbeat beat; /* of the call under way, for its engines */
    astra_team team;
    bool may_widen_range; /* that the settings give, as it is only a series' estimate */
    int card_sharers;     /* the members that use its card */
    scan scan;
    bool is_surveyed;
    file_stamps input_stamps; /* of the scan's files */
    file_stamps scan_stamps;  /* of those and its views, before any survey */
    problem problem;
    output output;

    bool wants_cpu; /* by name, rather than for want of a card */
    card_set cards;
    unpacking unpacked;
    slab_plan plan;
    int64_t spare_memory;    /* that it leaves, which another thread may read once... */
    atomic_llong is_planned; /* ...this is 1 */
    engine *engines;         /* one for each lane, the first of which is ready */

    checkpoint done;
    bool has_taken_over; /* the work folder: `done` is this run's, and no longer an earlier one's */
} job;

/* job.c. A job points into itself, so it cannot be moved. */

/* `settings` may be NULL. From here on it needs job_release. */
void job_init(job *run, const astra_settings *settings, const astra_observer *observer);

/* Settles and refuses all that needs no frames. `output_path` is NULL for a job with no output. */
astra_status job_open(job *run, const char *scan_path, const char *output_path, astra_error *error);

/* Comes next: surveys the scan, settles the rest, and plans. */
astra_status job_prepare(job *run, const astra_progress *progress, astra_error *error);

/* In place of that, does the whole job. It leaves its work folder as it is until the release. */
astra_status job_run(job *run, const char *output_path, astra_error *error);

/* It leaves the report for astra_report_release. */
void job_release(job *run, astra_status status);

/* job_algorithm.c: first what needs no scan; the rest comes with each geometry. */
astra_status settle_algorithm(astra_settings *settings, const astra_observer *observer,
                              astra_error *error);
/* Whether such settings leave the number of iterations to the views that are held out. */
bool chooses_iterations(const astra_settings *settled);

astra_status job_settle_algorithm(job *run, astra_error *error);
astra_status job_settle_solver(job *run, astra_error *error);

/* job_settle.c */

/* Before the survey, so that mistakes are refused at once, and again with its centre. */
astra_status job_settle_geometry(job *run, astra_error *error);
astra_status job_advise(job *run, astra_error *error);
void job_tell_of_repeated_rows(job *run);

/* job_plan.c */

/* Refuses what cannot fit, then unpacks and surveys the scan while the cards start. */
astra_status job_survey(job *run, const astra_progress *progress, astra_error *error);

/* Just the survey, with no plan and no card. */
astra_status job_survey_alone(job *run, const astra_progress *progress, astra_error *error);

/* Before that, while another job computes: surveys the scan and reads its frames, as far as `spare`
 * bytes allow. Once `is_due`, it leaves what the job can as well read itself. */
astra_status job_read_ahead(job *run, int64_t spare, const atomic_bool *is_due,
                            const astra_progress *progress, astra_error *error);

/* Settles the device and the plan, keeping to `cuts` unless that is NULL, and reports them. */
astra_status job_plan(job *run, const slab_cuts *cuts, astra_error *error);

bool job_fits(const job *run, const slab_cuts *cuts);

astra_status job_reads(const job *run, scan_reads *reads, astra_error *error);

/* Unpacks the frames, if the plan makes that worthwhile and it has not been done. In memory, they
 * leave room for the plan to grow by this factor. */
astra_status job_unpack(job *run, double growth, const astra_progress *progress,
                        astra_error *error);
astra_status job_unpack_for(job *run, scan_reads reads, double growth,
                            const astra_progress *progress, astra_error *error);

stage_seconds job_seconds(const job *run);
double job_seconds_to_solve(const job *run, int64_t riders);
void job_tell_device(const job *run, bool names_kernel);
void job_tell_plan(const job *run);

/* job_resume.c: starts the first lane, and goes on from earlier work of the same run, or removes
 * any other. */
astra_status job_take_over(job *run, astra_error *error);
/* For a dry run: says what would become of earlier work. */
astra_status job_tell_of_work(job *run, astra_error *error);

/* Forgets the slabs that were written, but not what was chosen. A whole team does so together. */
astra_status job_write_afresh(job *run, const astra_progress *progress, astra_error *error);

astra_status job_start_first_lane(job *run, astra_error *error);
bool job_has_work(const job *run);
void job_release_engines(job *run);

/* Only a job that holds a work folder has a checkpoint to save. */
static inline astra_status job_save(const job *run, astra_error *error) {
    const output *out = &run->output;
    return out->work.is_held
               ? checkpoint_write(&run->done, out->work.path.text, out->place.path.text, error)
               : ASTRA_OK;
}

/* job_choose.c: settles what is automatic, or takes it from the earlier run. */
astra_status job_choose(job *run, const astra_progress *progress, astra_error *error);

/* The same for a job without a work folder, once its first lane has started. */
astra_status job_choose_afresh(job *run, const astra_progress *progress, astra_error *error);

/* job_lanes.c */

/* Settles the automatic output range that a run would end with, and writes nothing. */
astra_status job_measure_range(job *run, const astra_progress *progress, astra_error *error);

/* Does the slabs that are left; and all of them again, if the automatic range proves too narrow. */
astra_status job_run_lanes(job *run, const astra_progress *progress, astra_error *error);

/* job_team.c. A job is a team of one, for which these do nothing, until it joins another. */

static inline bool job_leads(const job *run) {
    return run->team.rank == 0;
}

/* Before job_open. `team` may be NULL. */
astra_status job_join(job *run, const astra_team *team, astra_error *error);
astra_status job_check_divisible(const job *run, astra_error *error);

/* Waits until all have come this far. */
astra_status job_meet(const job *run, const astra_progress *progress, astra_error *error);

/* Once each has a plan, they agree on one, and the others wait until the leader starts the team. */
astra_status job_await_leader(job *run, const astra_progress *progress, astra_error *error);
astra_status job_start_team(job *run, const astra_progress *progress, astra_error *error);

/* Writes the next slab of each member. This one's is in `lane`, unless none was left for it. */
astra_status job_write_round(job *run, engine *lane, const astra_progress *progress,
                             astra_error *error);

#endif
