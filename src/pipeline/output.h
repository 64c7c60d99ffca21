/* A volume on its way to the disk, in any format and type. */
#ifndef PIPELINE_OUTPUT_H
#define PIPELINE_OUTPUT_H

#include "io/folder_draft.h"
#include "io/tiff_volume.h"
#include "io/writer.h"

/* A zeroed one can be released. */
typedef struct output {
    astra_report *report;
    const astra_observer *observer;
    const char *path;
    draft preview;

    /* One of these three */
    writer *h5;
    draft pages;
    folder_draft stack;
    tiff_file tiff;
    char *record; /* of the settings, for TIFF */

    float *sample; /* of the voxels, for an automatic range */
    int64_t sampled, too_low, too_high;
    bool is_range_automatic;
} output;

/* Settles the format and refuses settings that do not go with it, without touching the disk. */
astra_status output_settle(astra_settings *settings, const char *path,
                           const astra_observer *observer, astra_error *error);

/* Refuses a name that cannot be written, or a disk too small for `shape`. It borrows the rest, and
 * reads the report only from output_lay_out on. */
astra_status output_begin(output *made, const char *path, astra_shape shape, astra_report *report,
                          const astra_observer *observer, astra_error *error);
astra_status output_lay_out(output *self, astra_error *error);

/* While this holds, give it up to SAMPLE_ROWS slices, and then settle the range from them. */
bool output_lacks_range(const output *self);
astra_status output_sample(output *self, const float *slice, astra_error *error);
void output_settle_range(output *self);

/* Slices of the file, in rising order. It masks and rounds `values` in place. */
astra_status output_write(output *self, int64_t first, int64_t count, float *values,
                          astra_error *error);

astra_status output_publish(output *self, const char *scan_path, astra_error *error);
void output_release(output *self);

#endif
