/* A scan with every question about it settled, which gives corrected sinograms. */
#ifndef PIPELINE_SCAN_H
#define PIPELINE_SCAN_H

#include "io/scan_file.h"

typedef struct scan {
    scan_file *file;
    const scan_contents *contents;
    int64_t views;
    double *angles; /* radians */
    const char *angle_source;
    astra_settings *settings;
    const astra_observer *observer;
} scan;

/* Settles the angles, the input kind and the pixel size, in `settings`, which the scan borrows.
 * Even after a failure, `opened` needs scan_close. */
astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error);
void scan_close(scan *opened);

/* Fills `sinogram` with attenuation, as [row][view][column], and adds to `repairs`. */
astra_status scan_read(const scan *from, astra_context *context, row_choice rows, float *sinogram,
                       astra_repairs *repairs, const astra_progress *progress, astra_error *error);

/* A few rows spread over the detector. They do not depend on the slices that were asked for. */
row_choice scan_sample_rows(const scan *from);

/* Finds the centre from the sample rows, unless it was given, and adds their faults to `repairs`.
 */
astra_status scan_settle_center(const scan *from, astra_context *context, astra_repairs *repairs,
                                const astra_progress *progress, astra_error *error);

/* Warns of what was repaired in `rows` rows, and refuses them if nothing was left to go on. */
astra_status scan_judge_repairs(const scan *from, astra_repairs repairs, int64_t rows,
                                astra_error *error);

/* The angles' part of scan_open. */
astra_status scan_settle_angles(scan *opened, astra_error *error);

#endif
