/* An open scan: its frames, and the geometry in which they were taken. It is made once from the
 * request and the files, without reading a frame. */
#pragma once

#include "base/observer.h"
#include "base/text/cures.h"
#include "core/staging.h"
#include "io/frames/stream.h"
#include "io/volumes/volume_reader.h"
#include "scan/acquisition.h"

#include <stdatomic.h>

enum { SAMPLE_ROWS = 8 };

typedef struct scan_repairs {
    astra_repairs made;
    int64_t rows; /* stored ones, in which they were; one that was read twice counts twice */
} scan_repairs;

enum { MOST_LENS_FACTORS = 12 };

/* What belongs at a radius r from the centre is recorded at r (f0 + f1 r + f2 r^2 + ...). Lengths
 * are in the pixels of the frames as their file holds them. */
typedef struct lens_distortion {
    double center_x, center_y, factors[MOST_LENS_FACTORS];
    double farthest_x, farthest_y; /* that it moves any pixel */
} lens_distortion;

typedef struct open_scan {
    scan_file file; /* whose frames are only those in use */
    const astra_settings *request;
    const astra_observer *observer;
    acquisition_geometry acquisition;
    astra_input_kind kind;
    double *shifts;       /* for each view, in stored columns and rows; or NULL */
    stored_volume mask;   /* --sinogram-mask, if it is open */
    lens_distortion lens; /* of --distortion */
    unpacked_frames unpacked[STACKS];

    char angle_source[ASTRA_NAME_SIZE];
    astra_angle_unit angle_unit;
    bool is_angle_unit_assumed;
    const char *orientation;
    bool is_reversed, is_transposed; /* against what the file holds */
    bool is_kind_assumed;            /* counts, for no better reason than that it holds integers */
    int64_t cures;
} open_scan;

/* From files, or else from `live`. It borrows `request`, and cannot be moved. Even after a failure,
 * it needs scan_close. */
astra_status scan_open(open_scan *made, const char *path, const astra_live_scan *live,
                       const astra_settings *request, const astra_observer *observer,
                       astra_error *error);
void scan_close(open_scan *scan);

/* Transposes the frames of a scan whose request names no pixels. */
astra_status scan_transpose(open_scan *scan, astra_error *error);
/* Negates its angles. */
void scan_reverse(open_scan *scan);

/* A copy that may lose frames, and borrows the files. Even after a failure, release it. */
astra_status scan_derive(open_scan *made, const open_scan *whole, astra_error *error);
/* The same with only these views, which are in rising order. */
astra_status scan_derive_views(open_scan *made, const open_scan *whole, const int64_t *views,
                               int64_t count, astra_error *error);
void scan_release_derived(open_scan *scan);

/* Writes what it has resolved into a report's settings. */
void scan_report(const open_scan *scan, astra_settings *settings);

/* Writes what --paganin would take from it into a computed scan. */
void scan_record_beam(const open_scan *scan, writer *file);

/* Cropped and flipped, but not binned or padded, as the scan check reads it. */
static inline acquisition_geometry scan_unbinned(const open_scan *scan) {
    return acquisition_framed(&scan->acquisition, framing_unbinned(scan->acquisition.up),
                              framing_unbinned(scan->acquisition.across));
}

static inline double scan_working_row(const open_scan *scan, int64_t unbinned) {
    const framing up = scan->acquisition.up;
    return working_position(up, stored_position(framing_unbinned(up), (double)unbinned));
}

static inline bool scan_has(const open_scan *scan, scan_stack stack) {
    return scan->file.stacks[stack].count > 0 || !isnan(scan->file.stacks[stack].constant);
}

/* A signal's pedestal as --darks gives it, or NaN. */
static inline double scan_given_pedestal(const open_scan *scan) {
    return scan->request->darks ? scan->file.stacks[STACK_DARKS].constant : NAN;
}

/* A refusal if the repairs left nothing to go on, and the warnings about them. */
astra_status scan_check_usable(const open_scan *scan, scan_repairs repairs, astra_error *error);
void scan_warn_of_repairs(const open_scan *scan, scan_repairs repairs);

row_choice rows_spread_over(astra_range range);

/* angles.c: the angles of all the stored views, in radians. Even after a failure,
 * free them. */
typedef struct resolved_angles {
    double *values;
    char source[ASTRA_NAME_SIZE];
    astra_angle_unit unit; /* in which they were stored */
    bool is_unit_assumed;
} resolved_angles;
astra_status resolve_angles(const scan_file *file, const astra_settings *s, resolved_angles *angles,
                            astra_error *error);

/* picks.c: which pixels and frames are used. */
astra_status scan_resolve_framing(open_scan *scan, astra_error *error);
astra_status scan_pick_views(open_scan *scan, astra_error *error);

void scan_remove_frames(open_scan *scan, scan_stack stack, const bool *marks);

/* Removes the marked frames, with a warning that they are `what`. It refuses to lose all views. */
astra_status scan_drop_frames(open_scan *scan, scan_stack stack, const bool *marks,
                              const char *what, const char *advice, astra_error *error);

/* shifts.c. The first is for --shifts, and comes before the views are picked. The second
 * comes after, for the motion that the file records. */
astra_status scan_read_shifts(open_scan *scan, astra_error *error);
astra_status scan_take_translations(open_scan *scan, astra_error *error);
/* Where the stage holds the sample, across the beam or up, in working pixels; NaN if not known. */
double scan_stage_position(const open_scan *scan, bool is_up);
/* Those that the file records with no known sign, for the alignment to try; for free(). It leaves
 * them NULL where there are none. */
astra_status scan_doubtful_shifts(const open_scan *scan, double **shifts, astra_error *error);

/* lens.c: comes before the frames are transposed. */
astra_status scan_read_lens(open_scan *scan, astra_error *error);

/* earlier.c: what an earlier output records of its alignment. */

/* For --alignment. It comes before the file's geometry is used, and replaces that. */
astra_status scan_take_alignment(open_scan *scan, astra_error *error);
/* For --shifts: gives a table of no rows if `path` is no HDF5 file. */
astra_status read_earlier_shifts(const char *path, table *shifts, astra_error *error);

#define IF_CUT_SHORT "the scan may have stopped early, so check that the file is whole"

/* The marked frames as --exclude-views would take them. */
void scan_list_views(const frame_stack *frames, const bool *marks, char *text, size_t size);

/* mask.c */

/* Leaves out the views that it hides wholly. */
astra_status scan_open_mask(open_scan *scan, astra_error *error);

/* What moves the views, beyond their framing. The mask follows them. */
typedef struct mask_motion {
    const double *shifts; /* the scan's, or NULL */
    bool turns_upright;
} mask_motion;

/* The shape of the mask's array beside this sinogram; all zero where there is no mask. */
astra_shape scan_mask_shape(const open_scan *scan, mask_motion motion, astra_shape sinogram);

/* Fills such an array with these rows, framed as `acquisition` frames them. `staging` may be NULL.
 */
astra_status scan_read_mask(const open_scan *scan, const acquisition_geometry *acquisition,
                            mask_motion motion, row_choice rows, const staging_buffers *staging,
                            astra_array *out, const astra_progress *progress, astra_error *error);

/* flats.c */

/* Sorts the flats into sets by their time. */
astra_status scan_resolve_flats(open_scan *scan, astra_error *error);

/* The end of the set that starts at `first`. Darks are all one set. */
int64_t scan_set_end(const open_scan *scan, scan_stack stack, int64_t first);

int64_t scan_flat_sets(const open_scan *scan);

/* memory.c */

/* Refuses a scan that needs more open files than the process may have, or an unusable --scratch. */
astra_status scan_check_resources(const open_scan *scan, astra_error *error);
/* How many threads can read it, in a process that may take so many bytes. */
int scan_io_threads(const open_scan *scan, int64_t memory);

/* At most what each thread that reads it takes, and what it keeps while it is open. */
double scan_thread_bytes(const open_scan *scan);
double scan_lasting_bytes(const open_scan *scan);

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

static inline int64_t unpacked_in_memory(const unpacking *how) {
    return how->uses_scratch ? 0 : how->bytes;
}

unpacking scan_plan_unpacking(const open_scan *scan, scan_reads reads, int64_t spare_memory);

/* `folder` serves where the settings name no other for scratch. */
astra_status scan_unpack(const open_scan *scan, const unpacking *how, int threads,
                         const char *folder, const astra_progress *progress, astra_error *error);

/* Reads these stored rows of plain frames for nothing but the system's cache, until `is_due`. */
astra_status scan_warm_cache(const open_scan *scan, astra_range rows, int threads,
                             const atomic_bool *is_due, const astra_progress *progress,
                             astra_error *error);
