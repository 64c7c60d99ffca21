/* A scan with every question about it settled, which gives corrected sinograms. */
#ifndef PIPELINE_SCAN_H
#define PIPELINE_SCAN_H

#include "io/scan_file.h"

typedef struct scan {
    scan_file *file;
    const scan_contents *contents;
    astra_settings *settings;
    const astra_observer *observer;
    int64_t frames, views; /* as stored, and without the blank ones */
    double *angles;        /* of the views, in radians */
    const char *angle_source;

    /* From the survey */
    bool *blank;        /* for each frame */
    astra_range shadow; /* the columns that the sample darkens */
    int64_t sample_rows;
    astra_repairs sample_repairs;
} scan;

/* Settles the angles, the input kind, the pixel size and the slices, in `settings`, which the scan
 * borrows. Even after a failure, `opened` needs scan_close. */
astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error);
void scan_close(scan *opened);

/* Comes next. From a few rows spread over the detector, it leaves out blank views and settles the
 * centre. */
astra_status scan_survey(scan *from, astra_context *context, const astra_progress *progress,
                         astra_error *error);

static inline astra_shape scan_shape(const scan *from, row_choice rows) {
    return (astra_shape){rows.count, from->views, from->contents->columns};
}

/* Fills `sinogram` with attenuation, as [row][view][column], and adds to `repairs`. It needs room
 * for all the frames. scan_correct is the part that follows the reading. */
astra_status scan_read(const scan *from, astra_context *context, row_choice rows, float *sinogram,
                       astra_repairs *repairs, const astra_progress *progress, astra_error *error);
astra_status scan_correct(const scan *from, astra_context *context, row_choice rows,
                          float *sinogram, astra_repairs *repairs, astra_error *error);

/* For the repairs in `rows` rows: a refusal if nothing was left to go on, and the warnings. */
astra_status scan_check_usable(const scan *from, astra_repairs repairs, int64_t rows,
                               astra_error *error);
void scan_warn_of_repairs(const scan *from, astra_repairs repairs, int64_t rows);

/* The angles' parts of scan_open and scan_survey. */
astra_status scan_settle_angles(scan *opened, astra_error *error);
astra_status scan_warn_of_gaps(const scan *opened, astra_error *error);

#endif
