/* A volume on its way to the disk, in any format and type. */
#pragma once

#include "core/staging.h"
#include "io/files/work_folder.h"
#include "io/writers/formats.h"
#include "io/writers/placement.h"

/* How far some voxels go: any of them, and squares of four, which noise and specks do not make. */
typedef struct value_extremes {
    double peaks[2], solid[2]; /* the lowest and the highest; NaN before any voxel */
} value_extremes;

static const value_extremes NO_EXTREMES = {{NAN, NAN}, {NAN, NAN}};

static inline value_extremes extremes_joined(value_extremes a, value_extremes b) {
    return (value_extremes){{fmin(a.peaks[0], b.peaks[0]), fmax(a.peaks[1], b.peaks[1])},
                            {fmin(a.solid[0], b.solid[0]), fmax(a.solid[1], b.solid[1])}};
}

/* The counts of voxels that were written as integers. */
typedef struct value_tally {
    int64_t too_low, too_high; /* for the range */
    value_extremes extremes;
} value_tally;

static inline value_tally tallies_joined(value_tally a, value_tally b) {
    return (value_tally){a.too_low + b.too_low, a.too_high + b.too_high,
                         extremes_joined(a.extremes, b.extremes)};
}

/* It cannot be moved. A zeroed one can be released. */
typedef struct volume_output {
    volume_spec volume;
    const char *preview; /* or NULL */
    bool is_dry_run;
    const astra_observer *observer;
    volume_provenance provenance;

    bool keeps_cuts; /* for output_read_cuts */

    placement place;
    work_folder work;
    sink *files;
    bool is_reopened; /* for each write, as other processes write in between */
    float *sample;    /* of the voxels, for an automatic range */
    int64_t sampled;
    bool is_range_automatic;
} volume_output;

/* How a request wants its volume saved. It has no grid yet. */
volume_spec volume_spec_of(const astra_settings *request);

/* Resolves the format and the range, and refuses what does not go with them. It touches no file. */
astra_status output_resolve(volume_spec *volume, const char *preview, const char *path,
                            const astra_observer *observer, astra_error *error);

/* Comes once its first five fields are filled in, and touches no file either. */
void output_init(volume_output *self, const char *path);

/* Refuses a preview or a work folder that could not be written. */
astra_status output_check_writable(const volume_output *self, astra_error *error);

/* What each thread that writes takes, beside its slot. */
int64_t output_thread_bytes(const volume_spec *volume);

/* Refuses a disk too small for the slices after the first `written`, and warns if it may lack room
 * for `more` bytes as well. */
astra_status output_check_room(const volume_output *self, int64_t written, int64_t more,
                               astra_error *error);

void output_advise(const volume_output *self);

/* Opens its files, to go on after a mark, unless some of the work before that `is_lost`. */
astra_status output_open(volume_output *self, const char *input, sink_mark from, bool *is_lost,
                         astra_error *error);

/* output_open, where none of the earlier work may be lost. */
astra_status output_reopen(volume_output *self, const char *input, sink_mark from,
                           astra_error *error);

void output_close(volume_output *self);

/* Readies it for several processes. They may write at once, unless it `is_reopened`. */
void output_share(volume_output *self);

/* Adds the next slices, and commits them. */
astra_status output_write(volume_output *self, const staging_buffers *staging,
                          const astra_array *slices, sink_mark *mark, value_tally *sums,
                          const astra_progress *progress, astra_error *error);

/* Measures some slices as they would be written. */
astra_status output_measure(const volume_output *self, const staging_buffers *staging,
                            const astra_array *slices, value_extremes *found,
                            const astra_progress *progress, astra_error *error);

/* Makes the files whole, in the work folder. */
astra_status output_finish(volume_output *self, const astra_progress *progress, astra_error *error);

/* While the work folder is there: fills one slice with the middle one, or draws that. */
astra_status output_read_middle(const volume_output *self, float *slice, astra_error *error);
/* For each slice, its middle line and then its middle column. */
astra_status output_read_cuts(const volume_output *self, float *cuts, astra_error *error);
astra_status output_preview(const volume_output *self, astra_error *error);

void output_release(volume_output *self, bool keep_work);

/* values.c */

enum { MOST_SAMPLED_SLICES = 8 };

/* While this holds, give the output sample slices, and then resolve its range from them. */
bool output_lacks_range(const volume_output *self);
/* The most values that the sample holds. */
int64_t output_sample_room(const volume_output *self);
astra_status output_make_sample_room(volume_output *self, astra_error *error);
astra_status output_sample(volume_output *self, const astra_array *slice, astra_error *error);
void output_resolve_range(volume_output *self);

/* Resolves the range of values that are never negative, which then starts at 0. */
void output_resolve_magnitudes(volume_output *self);

/* Widens the range to hold all that is solid, and gives whether it had to. */
bool output_widen_range(volume_output *self, value_extremes found);

value_extremes output_extremes(const volume_spec *volume, staging_piece piece);

void output_mask(const volume_spec *volume, staging_piece piece);

/* Turns floats into the output's type, in place, and counts those below and above its range. */
void output_narrow(const volume_spec *volume, float *values, int64_t count, int64_t beyond[2]);

void output_tell_saturation(const volume_output *self, const value_tally *sums);
