/* What every command that reads a scan begins with:
 *
 *     settings -> request -> scan -> calibration
 *
 * Problems and plans are then made from it: one for a reconstruction, and many for a sweep. */
#pragma once

#include "plan/plan.h"
#include "run/startup/identity.h"

typedef struct startup_terms {
    const char *scan_path;
    const astra_live_scan *live; /* in place of that */
    request_terms request;
    const char *output_path; /* which must not be the scan; or NULL */
    bool only_describes;     /* so a scanner's settings will do without their frames */
} startup_terms;

/* It cannot be moved. */
typedef struct job_startup {
    astra_settings request;
    const astra_observer *observer;
    astra_team team;       /* of one, unless it was given another */
    const char *scan_path; /* as it was given; NULL for a live scan */
    open_scan scan;
    file_stamps input_stamps; /* of the scan's files */
    file_stamps scan_stamps;  /* of those and its views */

    scan_calibration assumed, measured;
    const scan_calibration *calibration; /* the second, once there is one */

    /* What the machine offers */
    int64_t memory; /* the bytes that the whole process may take */
    int io_threads;
    gpu_set gpus;
    unpacking unpacked;
    file_path scratch_home; /* for unpacked frames, unless --scratch names another */
    heartbeat beat;         /* of the call under way */
} job_startup;

/* Resolves and refuses all that needs no frames. `settings` may be NULL. Even after a failure,
 * close it; a zeroed one is fine. */
astra_status startup_open(job_startup *made, const astra_settings *settings, startup_terms terms,
                          const astra_observer *observer, astra_error *error);
void startup_close(job_startup *start);

/* Measures the free memory again. */
void startup_measure_memory(job_startup *start);

/* A sketch is the problem as it would be if the scan check found nothing. It lets a mistake be
 * refused before a frame is read, and says which rows are wanted. */

/* Even after a failure, release it. Slices that only transposed frames would have are left for the
 * problem to refuse. */
astra_status startup_sketch(const job_startup *start, const astra_settings *request,
                            const char *output_path, recon_problem *made, astra_error *error);

/* The scan check alone. `sketch` may be NULL. Of `terms`, it fills in what it knows. */
astra_status startup_check(job_startup *start, const recon_problem *sketch, check_terms terms,
                           const astra_progress *progress, astra_error *error);
/* Refuses what cannot fit, and starts the GPUs. Meanwhile it unpacks and checks the scan, unless
 * that is done or `terms` is NULL. */
astra_status startup_prepare(job_startup *start, const recon_problem *sketch,
                             const check_terms *terms, const astra_progress *progress,
                             astra_error *error);
/* Before startup_prepare, while another job computes: checks the scan and reads its frames, as far
 * as `spare` bytes allow. Once `is_due`, it leaves what the job can as well read itself. */
astra_status startup_read_ahead(job_startup *start, const recon_problem *sketch, int64_t spare,
                                const atomic_bool *is_due, const astra_progress *progress,
                                astra_error *error);

/* Plans for the GPUs, or else for the CPU if the request allows. It keeps to `cuts`, unless that is
 * NULL. */
astra_status startup_plan(job_startup *start, const recon_problem *problem, variant_load variants,
                          const slab_cuts *cuts, slab_plan *plan, astra_error *error);
/* Unpacks the frames, if these reads make that worthwhile and it has not been done. In memory, they
 * leave room for the plan to grow by the factor `growth`. */
astra_status startup_unpack(job_startup *start, const slab_plan *plan, scan_reads reads,
                            double growth, const astra_progress *progress, astra_error *error);
