/* A scan as its files hold it, in whichever layout. Messages name the file and the data set. */
#pragma once

#include "geometry/setup.h"
#include "io/frames/frame_names.h"
#include "io/frames/frames.h"
#include "io/hdf5/h5_values.h"
#include "io/hdf5/paths.h"
#include "io/text/table.h"

#include <astra_c/live.h>

#define ANGLE_FLAGS "give --angles FILE, or --angle-start with --angle-step or --angle-end"

/* One angle for each stored view. */
typedef struct stored_angles {
    stored_values list;
    char source[ASTRA_NAME_SIZE];
    astra_angle_unit usual_unit; /* in this layout */
    /* Ours are sign * (stored + start), where the start is in the stored unit. */
    double sign, start;
    bool may_be_many_radians; /* as a program's own array may be, of a helix or golden angles */
} stored_angles;

/* Where a stage has the sample in each view. */
typedef struct stored_motion {
    stored_values list; /* of no count where the file records none */
    h5_path source;
} stored_motion;

typedef enum motion_kind {
    MOTION_OF_STAGE,       /* along the laboratory's axes */
    MOTION_IN_FRAMES,      /* a drift in stored columns and rows */
    MOTION_OF_UNKNOWN_SIGN /* the same, or its opposite; or it may have been undone already */
} motion_kind;

/* What the file does not say is NaN, zero or "". */
typedef struct scan_file {
    char path[PATH_MAX];
    const char *layout;
    h5_path entry;
    int64_t channel; /* of a data set that has an axis for them */
    frame_stack stacks[STACKS];
    int64_t views, rows, columns; /* as stored */
    astra_error lack;             /* why there are no frames, though their geometry is known */

    char view_unit[32];
    double flat_gain;  /* the views' exposure over the flats' */
    astra_setup setup; /* whose centre only seeds the search, unless it is resolved */
    double bare_pixel; /* in the unit of length, where that is not mm */
    table vectors;
    bool flip_rows, flip_columns, knows_orientation;
    bool lies_on_side;   /* so the flips and the tilt are for the transposed frames */
    bool holds_readings; /* of a detector, even if they are floats */
    double energy, propagation_distance;
    stored_motion motion[3]; /* across the beam, up, and along it */
    motion_kind motion_kind;
    double stage_height; /* in mm, for all its views, where that is all that is recorded */
    double climb; /* of a helix with no recorded places: rows in a turn, or infinite if unknown */
    const name_list *view_files; /* where each view is a file of its own; or NULL */
    name_numbers view_numbers;   /* in their names */
    bool is_center_resolved, was_padded, was_retrieved, was_linearised; /* by astra_preprocess */
    bool was_checked; /* by preprocess, so that what it left in the views was meant to stay */

    /* For the layouts, and scan_file_read_angles */
    const struct scan_reader *reader;
    const astra_settings *settings;
    const astra_observer *observer;
    hid_t h5;
    frame_store *stores;
    h5_path views_path, keys_path, angles_path;
    char angles_file[PATH_MAX];
    stored_angles angles; /* with a list only where the layout had to compute one */
    int64_t keyed_frames; /* how many frames the keys sorted into the stacks */
} scan_file;

void scan_file_close(scan_file *file);

/* From --angles, or else the file. Call it before any view is removed. Even after a failure, free
 * the list's values. */
astra_status scan_file_read_angles(const scan_file *file, stored_angles *angles,
                                   astra_error *error);

/* From here on its frames have rows for columns, so where it put the axis no longer holds. */
void scan_file_transpose(scan_file *file);

astra_stack_info scan_file_describe(const scan_file *file, scan_stack stack);

/* Whether `path` is one of the scan's own files. */
bool scan_file_uses(const scan_file *file, const char *path);
