/* What the readers of lab scanners share. Each scanner saves a file of settings, and a numbered
 * image for each view. */
#pragma once

#include "io/files/files.h"
#include "io/readers/readers.h"
#include "io/text/ini_file.h"

/* Adds a folder's images that are named by `stem`, a number and their suffix, and so are no flats
 * or previews. A stem of NULL is any. It does nothing once `frames` has some. */
astra_status find_numbered_frames(const char *folder, const char *stem, name_list *frames,
                                  astra_error *error);

/* The same for numbers of so many digits, which tell the scans s1 and s10 apart; or 0 for any. */
astra_status find_padded_frames(const char *folder, const char *stem, int64_t digits,
                                name_list *frames, astra_error *error);

/* file_like, for a file that may have been copied from Windows with its ending in capitals. */
file_path companion_of(const char *path, const char *ending);

/* As the settings give them, or NaN. */
typedef struct frame_counts {
    double views, rows, columns;
    const char *views_name; /* in the settings */
} frame_counts;

/* Gives the scan those sizes, and holds these frames against them. None may be lost. One more is a
 * last frame back at the first angle, and is dropped from the list. If there are none, that is the
 * scan's `lack`, and `example` is how one would be named. */
astra_status count_frames(scan_file *scan, frame_counts said, name_list *frames,
                          const char *example, astra_error *error);

/* Makes them the views, if there are any. */
astra_status add_frames(scan_file *scan, name_list *frames, astra_error *error);

/* take_pose, without the last digits, which are only its arithmetic's. */
astra_status take_rounded_pose(scan_file *scan, pose scanner, astra_error *error);

/* An upright cone, whose frames are stored top row first. Lengths are mm. Places are in stored
 * pixels, and NaN where the settings give none. */
typedef struct lab_cone {
    double source_to_object, source_to_detector, pixel;
    double center;
    double foot_column, foot_row; /* of the ray that is perpendicular to the detector */
} lab_cone;

astra_status take_cone(scan_file *scan, lab_cone cone, astra_error *error);

/* Refuses distances that put the sample behind the detector. The names are those in the file. */
astra_status check_distances(const scan_file *scan, double source_to_object,
                             const char *object_name, double source_to_detector,
                             const char *detector_name, astra_error *error);

/* Leaves the scan lacking its vectors, unless flags give them. */
void require_vectors(scan_file *scan, const char *evidence);
