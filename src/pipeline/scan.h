/* A scan with every question about it settled, which gives corrected sinograms. */
#ifndef PIPELINE_SCAN_H
#define PIPELINE_SCAN_H

#include "pipeline/rig.h"

enum { SAMPLE_ROWS = 8 };

typedef struct scan_repairs {
    astra_repairs made;
    int64_t rows; /* in which they were; one that was read twice counts twice */
} scan_repairs;

typedef struct scan {
    scan_file *file;
    const scan_contents *contents;
    astra_settings *settings;
    const astra_observer *observer;
    int64_t frames; /* as stored */
    rig rig;        /* whose views leave out the blank frames */
    const char *angle_source;

    /* From the survey */
    bool *blank;        /* for each frame */
    astra_range shadow; /* the columns that the sample darkens */
    row_choice sample_rows;
    bool *darkened; /* which rays of those rows it does, as [row][view][column] */
    scan_repairs sample_repairs;
} scan;

/* Settles the setup, the angles and the input kind, in `settings`, which the scan borrows. Even
 * after a failure, `opened` needs scan_close. */
astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error);
void scan_close(scan *opened);

/* Comes next. From a few rows spread over the detector, it leaves out blank views and settles the
 * centre. If those rows show none, it tries the rows that were `asked` for. */
astra_status scan_survey(scan *from, astra_context *context, astra_range asked,
                         const astra_progress *progress, astra_error *error);

static inline astra_shape scan_shape(const scan *from, row_choice rows) {
    return (astra_shape){rows.count, from->rig.views, from->rig.columns};
}

static inline bool scan_is_tilted(const scan *from) {
    return or_else(from->rig.setup->detector_tilt, 0) != 0;
}

/* Fills `sinogram` with attenuation, as [row][view][column], and adds to `repairs`. It needs room
 * for all the frames. scan_correct is the part that follows the reading. */
astra_status scan_read(const scan *from, astra_context *context, row_choice rows, float *sinogram,
                       scan_repairs *repairs, const astra_progress *progress, astra_error *error);
astra_status scan_correct(const scan *from, astra_context *context, row_choice rows,
                          float *sinogram, scan_repairs *repairs, astra_error *error);

/* scan_read, for the rows of rig_upright_orbit. */
astra_status scan_read_upright(const scan *from, astra_context *context, row_choice rows,
                               float *sinogram, scan_repairs *repairs,
                               const astra_progress *progress, astra_error *error);

/* A refusal if the repairs left nothing to go on, and the warnings about them. */
astra_status scan_check_usable(const scan *from, scan_repairs repairs, astra_error *error);
void scan_warn_of_repairs(const scan *from, scan_repairs repairs);

/* Parts of scan_open and scan_survey. `sinogram` holds `rows`, and has room for SAMPLE_ROWS. */
astra_status scan_settle_angles(scan *opened, astra_error *error);
astra_status scan_measure_shadow(scan *from, const float *sinogram, row_choice rows,
                                 astra_error *error);
astra_status scan_settle_center(scan *from, astra_context *context, float *sinogram,
                                row_choice rows, astra_range asked, const astra_progress *progress,
                                astra_error *error);
row_choice rows_spread_over(astra_range range);

#endif
