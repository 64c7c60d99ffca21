/* One run of astra_reconstruct, and its parts. */
#ifndef PIPELINE_JOB_H
#define PIPELINE_JOB_H

#include "pipeline/engine.h"
#include "pipeline/output.h"

typedef struct job {
    astra_report report;
    astra_settings *settings; /* the report's */
    astra_settings asked;     /* those, before the algorithm's defaults are filled in */
    const astra_observer *observer;
    scan scan;
    uint64_t input_stamp;
    problem problem;
    output output;

    bool wants_cpu; /* by name, rather than for want of a card */
    card_set cards;
    unpacking unpacked;
    slab_plan plan;
    engine *engines; /* one for each lane, the first of which is ready */

    checkpoint done;
    bool has_taken_over; /* the work folder: `done` is this run's, and no longer an earlier one's */
} job;

/* job_algorithm.c: first what needs no scan; the rest comes with each geometry. */
astra_status job_settle_algorithm(job *run, astra_error *error);
astra_status job_settle_solver(job *run, astra_error *error);

/* job_settle.c */

/* Before the survey, so that mistakes are refused at once, and again with its centre. */
astra_status job_settle_geometry(job *run, astra_error *error);
astra_status job_advise(job *run, astra_error *error);

/* job_plan.c */

/* Refuses what cannot fit, then unpacks and surveys the scan while the cards start. */
astra_status job_survey(job *run, const astra_progress *progress, astra_error *error);

/* Settles the device and the plan, keeping to `cuts` unless that is NULL, and reports them. */
astra_status job_plan(job *run, const slab_cuts *cuts, astra_error *error);

/* Unpacks the frames, if the plan makes that worthwhile and it has not been done. In memory, they
 * leave room for the plan to grow by this factor. */
astra_status job_unpack(job *run, double growth, const astra_progress *progress,
                        astra_error *error);

stage_seconds job_seconds(const job *run);
void job_tell_plan(const job *run);

/* job_resume.c: starts the first lane, and goes on from earlier work of the same run, or removes
 * any other. */
astra_status job_take_over(job *run, astra_error *error);
/* For a dry run: says what would become of earlier work. */
astra_status job_tell_of_work(job *run, astra_error *error);

bool job_has_work(const job *run);
void job_release_engines(job *run);

static inline astra_status job_save(const job *run, astra_error *error) {
    return checkpoint_write(&run->done, run->output.work.path.text, run->output.place.path.text,
                            error);
}

/* job_choose.c: settles what is automatic, or takes it from the earlier run. */
astra_status job_choose(job *run, const astra_progress *progress, astra_error *error);

/* job_lanes.c: does the slabs that are left. */
astra_status job_run_lanes(job *run, const astra_progress *progress, astra_error *error);

#endif
