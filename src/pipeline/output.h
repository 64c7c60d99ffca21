/* A volume on its way to the disk, in any format and type. */
#ifndef PIPELINE_OUTPUT_H
#define PIPELINE_OUTPUT_H

#include "io/placement.h"
#include "io/work_folder.h"
#include "pipeline/checkpoint.h"

/* A zeroed one can be released. */
typedef struct output {
    astra_report *report;
    const astra_observer *observer;
    volume_story story; /* with no teller, it is a reconstruction's */
    placement place;
    work_folder work;
    bool has_unread_work; /* so there is no telling whether it may be removed */
    sink *files;
    bool is_reopened; /* for each write, as other processes write in between */

    float *sample; /* of the voxels, for an automatic range */
    int64_t sampled;
    bool is_range_automatic;
} output;

/* Settles the format and refuses settings that do not go with it, without touching the disk. */
astra_status output_settle(astra_settings *settings, const char *path,
                           const astra_observer *observer, astra_error *error);

/* It borrows `report` and `observer`, and touches nothing. */
void output_init(output *made, const char *path, astra_report *report,
                 const astra_observer *observer);

/* Refuses a name that cannot be written, holds the work folder unless the run is dry, and reads the
 * checkpoint that is there. */
astra_status output_begin(output *self, checkpoint *earlier, astra_error *error);

astra_status output_check_preview(const char *path, astra_error *error);

/* What each thread that writes takes, beside its slot. */
int64_t output_thread_bytes(const astra_report *report);

/* Refuses a disk too small for the slices after the first `written`, and warns if it may lack room
 * for `more` bytes as well. */
astra_status output_check_room(const output *self, int64_t written, int64_t more,
                               astra_error *error);

void output_warn_of_format(const output *self);

/* Opens its files, to go on after a mark, unless some of the work before that `is_lost`. */
astra_status output_open(output *self, const char *input, sink_mark from, bool *is_lost,
                         astra_error *error);

/* The same, where none of that work may be lost. */
astra_status output_reopen(output *self, const char *input, sink_mark from, astra_error *error);

void output_close(output *self);

/* Readies it for several processes. They may write at once, unless it `is_reopened`. */
void output_share(output *self);

/* Adds the next slices, and commits them. */
astra_status output_write(output *self, const ring *way, const astra_array *slices, sink_mark *mark,
                          tally *sums, const astra_progress *progress, astra_error *error);

/* Of those slices, as they would be written. */
astra_status output_measure(const output *self, const ring *way, const astra_array *slices,
                            value_extremes *found, const astra_progress *progress,
                            astra_error *error);

/* Makes the files whole, in the work folder. */
astra_status output_finish(output *self, const astra_progress *progress, astra_error *error);

/* While the work folder is there: fills one slice with the middle one, or draws that. */
astra_status output_read_middle(const output *self, float *slice, astra_error *error);
astra_status output_preview(const output *self, astra_error *error);

void output_release(output *self, bool keep_work);

/* output_values.c */

/* While this holds, give it up to SAMPLE_ROWS slices, and then settle the range from them. */
bool output_lacks_range(const output *self);
astra_status output_sample(output *self, const astra_array *slice, astra_error *error);
void output_settle_range(output *self);

/* The same for values that are never negative, whose range then starts at 0. */
void output_settle_magnitudes(output *self);

/* Widens the range to hold all that is solid, and gives whether it had to. */
bool output_widen_range(output *self, value_extremes found);

value_extremes output_extremes(const astra_report *report, ring_piece piece);

void output_mask(const astra_report *report, ring_piece piece);

/* Turns floats into the output's type, in place, and counts those below and above its range. */
void output_narrow(const astra_settings *settings, float *values, int64_t count, int64_t beyond[2]);

void output_tell_saturation(const output *self, const tally *sums);

#endif
