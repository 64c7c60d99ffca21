/* A scan with every question about it settled. A feed turns it into corrected sinograms. */
#ifndef PIPELINE_SCAN_H
#define PIPELINE_SCAN_H

#include "base/cures.h"
#include "base/heartbeat.h"
#include "base/observer.h"
#include "io/volume_reader.h"
#include "pipeline/rig.h"
#include "prep/flat_field.h"

#include <stdatomic.h>

enum { SAMPLE_ROWS = 8, WIDEST_PAD = 8, MOST_IO_THREADS = 32 };

typedef struct scan_repairs {
    astra_repairs made;
    int64_t rows; /* stored ones, in which they were; one that was read twice counts twice */
} scan_repairs;

/* What a few rows show. They are cropped and flipped, but not binned or padded. */
typedef struct survey {
    row_choice rows;
    astra_range shadow;    /* the columns that the sample darkens */
    astra_range full_rows; /* working ones, with half as much sample as any or more */
    bool *darkened;        /* which rays it does, as [row][view][column] */
    scan_repairs repairs;

    /* If the sample is truncated, about how many times as wide as the view it is; else 0. */
    double width_ratio;
    /* At the first row and at the last: whether the sample runs off the detector there, and if not,
     * the nearest row of air that bounds it. Only a run whose rays cross slices has them. */
    bool has_ends, runs_off[2];
    int64_t air_rows[2];
} survey;

/* Pixels that see nothing and lie too close together to be repaired along their row. */
typedef struct scan_gaps {
    int64_t reach;          /* the most rows that one of them spans */
    astra_range sound_rows; /* stored ones, without the wholly blind rows at each end */
    float *floors;          /* as [stored row][band of columns], or NULL; a flat below is dead */
} scan_gaps;

typedef struct scan {
    scan_file file; /* whose views are only those in use */
    astra_settings *settings;
    const astra_observer *observer;
    rig rig;
    double *shifts;       /* for each view, in stored columns and rows; or NULL */
    stored_volume mask;   /* --sinogram-mask, if it is open */
    float *means[STACKS]; /* after scan_keep_fields, as [stored row][set][column] */
    char angle_source[ASTRA_NAME_SIZE];
    bool is_angle_unit_assumed;
    const char *orientation;
    int64_t memory; /* the bytes that the whole process may take */
    int io_threads;
    bool serves_solvers;  /* even if its own settings are for FBP */
    bool is_kind_assumed; /* counts, for no better reason than that it holds integers */
    bool pads_unasked;    /* since --pad was not given */
    int64_t cures;

    /* Settled by the survey */
    survey seen;
    astra_range air[2];       /* for --beam-drift, counted from the first column that is kept */
    double center_confidence; /* NaN for one that was given */
    double axis_column, sample_radius; /* for --pad, in working columns */
    scan_gaps gaps;
    double pedestal;    /* of a signal */
    float *beam_levels; /* how much the beam's change adds to each view's attenuation; or NULL */
} scan;

/* Settles all that needs no frames, in `settings`, which the scan borrows. Even after a failure,
 * `opened` needs scan_close. */
astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error);
astra_status scan_open_live(scan *opened, const astra_live_scan *given, astra_settings *settings,
                            const astra_observer *observer, astra_error *error);
void scan_close(scan *opened);

/* Comes next. From a few rows spread over the detector, it cures what it can, says what else looks
 * wrong, and settles the centre. If those rows show no centre, it tries the working
 * rows that were `asked` for. It runs on the CPU, so that every device gets the same answers. */
astra_status scan_survey(scan *from, astra_range asked, const astra_progress *progress,
                         astra_error *error);

/* Only where the sample runs off the view: at the top and the bottom, and at how many sides. */
astra_status scan_survey_borders(scan *from, int *cut_sides, astra_error *error);

/* The parts of that which need no views. The first leaves out spoiled flats and darks. The second
 * widens the rig, once the centre and --pad are settled. */
astra_status scan_check_fields(scan *from, astra_error *error);
astra_status scan_pad(scan *from, astra_error *error);

/* At most what a survey takes, beside its threads for reading. */
double survey_bytes(const scan *from);

static inline astra_status scan_require_frames(const scan *from, astra_error *error) {
    const astra_error *lack = &from->file.lack;
    return lack->status == ASTRA_OK ? ASTRA_OK : FAIL(error, lack->status, "%s", lack->message);
}

static inline rig scan_surveyed_rig(const scan *from) {
    return rig_framed(&from->rig, framing_unbinned(from->rig.up),
                      framing_unbinned(from->rig.across));
}

static inline double scan_working_row(const scan *from, int64_t surveyed) {
    const framing up = from->rig.up;
    return working_position(up, stored_position(framing_unbinned(up), (double)surveyed));
}

static inline bool scan_has(const scan *from, scan_stack stack) {
    return from->file.stacks[stack].count > 0 || !isnan(from->file.stacks[stack].constant);
}

/* A mask of a circle says that nothing lies beside the volume. */
static inline bool masks_circle(const astra_settings *s) {
    return s->volume_mask && strcmp(s->volume_mask, "circle") == 0;
}

/* That of a signal is the number that --darks gives, or NaN. */
static inline double scan_given_pedestal(const scan *from) {
    return from->settings->darks ? from->file.stacks[STACK_DARKS].constant : NAN;
}

/* A refusal if the repairs left nothing to go on, and the warnings about them. */
astra_status scan_check_usable(const scan *from, scan_repairs repairs, astra_error *error);
void scan_warn_of_repairs(const scan *from, scan_repairs repairs);

row_choice rows_spread_over(astra_range range);

/* scan_angles.c: the angles of all the stored views, in radians. Even after a failure,
 * free them. */
typedef struct settled_angles {
    double *values;
    char source[ASTRA_NAME_SIZE];
    bool is_unit_assumed;
} settled_angles;
astra_status settle_angles(const scan_file *file, astra_settings *settings, settled_angles *angles,
                           astra_error *error);

/* scan_picks.c: which pixels and frames are used. */
astra_status scan_settle_framing(scan *opened, astra_error *error);
astra_status scan_pick_views(scan *opened, astra_error *error);

void scan_remove_frames(scan *from, scan_stack stack, const bool *marks);

/* The same, with a warning that they are `what`. It refuses to lose all views. */
astra_status scan_drop_frames(scan *from, scan_stack stack, const bool *marks, const char *what,
                              const char *advice, astra_error *error);

/* scan_shifts.c. The first is for --shifts, and comes before the views are picked. The second
 * comes after, for the motion that the file records. */
astra_status scan_read_shifts(scan *opened, astra_error *error);
astra_status scan_take_translations(scan *opened, astra_error *error);

/* scan_gaps.c */

/* Settles `gaps`, from one whole flat, and one whole view if those can be read yet. */
astra_status scan_find_gaps(scan *from, bool has_views, astra_error *error);
double scan_gaps_bytes(const scan *from);

/* Puts NaN in a row of a flat where it is dead, beyond what that row can tell. `dark` may be NULL.
 */
void scan_blank_blind(const scan *from, int64_t stored_row, float *flat, const float *dark);

#define IF_CUT_SHORT "the scan may have stopped early, so check that the file is whole"

/* The marked frames as --exclude-views would take them. */
void scan_list_views(const frame_stack *frames, const bool *marks, char *text, size_t size);

/* scan_mask.c */

struct ring;

/* Leaves out the views that it hides wholly. */
astra_status scan_open_mask(scan *opened, astra_error *error);

/* Of its array beside this sinogram; all zero where there is no mask. */
astra_shape scan_mask_shape(const scan *from, astra_shape sinogram);

/* Fills such an array with these rows, framed as `stage` frames them. `way` may be NULL. */
astra_status scan_read_mask(const scan *from, const rig *stage, row_choice rows,
                            const struct ring *way, astra_array *out,
                            const astra_progress *progress, astra_error *error);

/* scan_fields.c */

/* Sorts the flats into sets by their time. */
astra_status scan_settle_flats(scan *from, astra_error *error);

/* The end of the set that starts at `first`. Darks are all one set. */
int64_t scan_set_end(const scan *from, scan_stack stack, int64_t first);

int64_t scan_flat_sets(const scan *from);

/* The parts of an astra_fields, for some stored rows. Even after a failure, release them. */
typedef struct scan_fields {
    int64_t sets;
    float *flats, *dark;
    double *places;
} scan_fields;
astra_status scan_read_fields(const scan *from, row_choice rows, scan_fields *fields,
                              astra_error *error);
void scan_fields_release(scan_fields *fields);

/* Averages all the rows of the flats and the darks, whose frames are then never read again. */
astra_status scan_keep_fields(scan *from, astra_error *error);

/* scan_memory.c */

/* Settles its memory and its threads. */
astra_status scan_settle_means(scan *opened, astra_error *error);

/* At most what each thread that reads it takes, and what it keeps while it is open. */
double scan_thread_bytes(const scan *from);
double scan_lasting_bytes(const scan *from);

/* How a job is going to read it: `count` times, about `rows_each` of these stored rows. */
typedef struct scan_reads {
    astra_range rows;
    int64_t count, rows_each;
} scan_reads;

/* Which stacks to copy first, so that none of their chunks is unpacked more than a few times. */
typedef struct unpacking {
    astra_range rows;
    bool uses_scratch, takes[STACKS];
    int64_t bytes;
} unpacking;
unpacking scan_plan_unpacking(const scan *from, scan_reads reads, int64_t spare_memory);

/* `folder` serves where the settings name no other for scratch. */
astra_status scan_unpack(scan *from, const unpacking *how, const char *folder,
                         const astra_progress *progress, astra_error *error);

/* Reads these stored rows of plain frames for nothing but the system's cache, until `is_due`. */
astra_status scan_warm_cache(const scan *from, astra_range rows, const atomic_bool *is_due,
                             const astra_progress *progress, astra_error *error);

/* scan_corrections.c */
astra_status scan_settle_corrections(scan *opened, astra_error *error);
astra_propagation scan_propagation(const scan *from);

#endif
