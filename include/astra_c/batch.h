/* Many scans under one set of settings, with a table and a page; docs/batches.md describes it. */
#ifndef ASTRA_C_BATCH_H
#define ASTRA_C_BATCH_H

#include <astra_c/campaign.h>

ASTRA_BEGIN_C

enum { ASTRA_MOST_VOLUMES = 10000 };

/* All zero is the default. */
typedef struct astra_batch_options {
    const char *table; /* a CSV file of settings for each scan, or NULL */
    /* A volume for each run of so many views. A stride of 0 is the length. */
    int64_t series_length, series_stride;
    astra_part part;
    bool warm_start; /* each of a series starts from the last, as it does under a
                        time_regularization */
    int64_t reserved[15];
} astra_batch_options;

typedef struct astra_batch_report {
    int64_t volumes;         /* in the part of the work that was asked for */
    int64_t computed;        /* by this call */
    int64_t failed, missing; /* the second were not run, or another process is at them */
    astra_plan plan;         /* of a dry run; only its bytes and seconds */
    int64_t reserved[8];
} astra_batch_report;

/* Without `scans`, it takes those of the table. In the settings, an entry of "all" gives a volume
 * for each, and an output range may be shared.
 *
 * It blocks. A scan that fails is a warning, and the rest go on; in the end that gives
 * ASTRA_IO_FAILED, with the report filled. `settings`, `options`, `observer` and `report` may be
 * NULL. */
ASTRA_API astra_status astra_batch(const char *const *scans, int64_t count, const char *folder,
                                   const astra_settings *settings,
                                   const astra_batch_options *options,
                                   const astra_observer *observer, astra_batch_report *report,
                                   astra_error *error);

ASTRA_END_C
#endif
