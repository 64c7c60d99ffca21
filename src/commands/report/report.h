/* The page of --report: one finished job, for a person to judge. */
#pragma once

#include "commands/results/journal.h"
#include "commands/results/markup.h"
#include "io/preview/preview.h"
#include "run/job.h"

/* Refuses a name that is not a page's, cannot be written, or is some other file's. */
astra_status report_check(const char *path, bool is_dry_run, astra_error *error);

/* Follows job_run, while the job still has its work folder. An earlier report is replaced. */
astra_status report_publish(recon_job *job, const journal *heard, const char *path,
                            astra_error *error);

/* pictures.c */

/* A PNG in base 64, or NULL; and what it spans, in the volume's unit. */
typedef struct picture {
    char *png;
    double width, height;
} picture;

enum { BEFORE, AFTER };

/* It starts zeroed, and needs report_pictures_release even after a failure. */
typedef struct report_pictures {
    picture cuts[3]; /* across z, y and x, on one grey scale */
    grey_scale scale;
    picture cured[2]; /* a slice before the cures and after, if there were any that show */
    int64_t cured_slice;
} report_pictures;

astra_status report_pictures_draw(report_pictures *made, recon_job *job, astra_error *error);
void report_pictures_release(report_pictures *self);
