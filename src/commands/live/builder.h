/* The work of a live reconstruction, on one thread: it corrects some raw frames as a file's would
 * be, and adds them to the volume. */
#pragma once

#include "recon/fbp/fbp_sum.h"
#include "run/startup/startup.h"

#include <astra_c/live.h>

/* A frame that waits in a slot. */
typedef struct arrival {
    int64_t view; /* counted among those in use */
    int64_t slot;
} arrival;

typedef struct builder {
    job_startup start;
    recon_problem problem;
    astra_report report;
    astra_observer observer;
    astra_range rows; /* working ones, that the volume needs */

    /* Two batches: one fills while the other is added. */
    int64_t batch_views, frame_bytes;
    char *slots;
    frame_store *slot_store;

    staging_buffers staging;
    astra_array *sinogram, *volume;
    fbp_sum sum;
    scan_repairs repairs;

    /* A live run cannot check its scan before it starts. So it makes room for a tall sample, and
     * its first frames say where that runs off the view. */
    bool knows_borders, repeats_rows;
    int cut_sides;

    /* For a batch */
    frame_ref *frames;
    int64_t *views;
    double *shifts;
} builder;

/* It starts as zeros, and cannot be moved. Even after a failure, it needs builder_release. */
astra_status builder_init(builder *made, const astra_live_scan *given,
                          const astra_settings *settings, const astra_observer *observer,
                          astra_error *error);
void builder_release(builder *self);

/* It sorts `arrivals`, and blocks. After a failure, the volume is spoiled. */
astra_status builder_add(builder *self, arrival *arrivals, int64_t count,
                         const astra_progress *progress, astra_error *error);

/* Once all views are in: refuses a scan with nothing in it, and says what was found. */
astra_status builder_finish(builder *self, astra_error *error);

/* refusals.c: before the scan is opened, and after. */
astra_status live_check_settings(const astra_settings *settings, astra_error *error);
astra_status live_check_scan(const job_startup *start, astra_error *error);
