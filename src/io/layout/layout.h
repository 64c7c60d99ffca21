/* A row of the table of scan readers, and what the readers share. A reader only says where things
 * are. It runs between h5_enter and h5_leave. */
#pragma once

#include "base/observer.h"
#include "io/layout/scan_file.h"

typedef struct scan_reader {
    const char *layouts[2]; /* as `info` shows it; the second is for images that are sinograms */
    const char *suffixes;   /* for messages; NULL if it goes by a file's contents */
    /* Whether this file, the first or only one that was named, is its own. */
    bool (*probe)(const char *path);
    astra_status (*open)(scan_file *scan, const name_list *files, astra_error *error);
    /* For a format of plain images, whose `open` is read_image_files: a store of all the frames in
     * these files. Folders, flats and darks then work by themselves. `name` is for messages. */
    astra_status (*open_frames)(const char *name, char *const *paths, int64_t count,
                                const astra_settings *settings, frame_store **made,
                                astra_error *error);
    bool takes_hdf5_flags;

    /* For a scanner's own file: whether a folder that has this one is that scan. */
    bool (*stands_for_folder)(const char *path);
    /* If the file is a multi-scan's, adds those of its parts. */
    astra_status (*list_parts)(const char *path, name_list *parts, astra_error *error);
    /* Whether a file that stands for its folder could as well be a reconstruction. */
    bool (*may_be_volume)(const char *path);
} scan_reader;

/* image_files.c */

astra_status read_image_files(scan_file *scan, const name_list *files, astra_error *error);
astra_status add_image_views(scan_file *scan, const scan_reader *format, name_list *views,
                             astra_error *error);

/* layout.c. The scan owns the stores. */

astra_status open_h5_file(const char *path, hid_t *file, astra_error *error);

/* Says why a file did not open as HDF5, which gave this cause. */
astra_status refuse_as_h5(const char *path, const char *cause, astra_error *error);

/* Takes a store, if there is one, and gives the status with which it was opened. */
astra_status adopt_store(scan_file *scan, frame_store *store, astra_status status);
astra_status open_h5_store(scan_file *scan, hid_t file, const char *name, const char *path,
                           frame_store **store, astra_error *error);
astra_status open_image_store(scan_file *scan, const scan_reader *format, const char *name,
                              char *const *paths, int64_t count, frame_store **store,
                              astra_error *error);

/* Resolves the order of a store of views, and from the first of them the scan's sizes. */
astra_status orient_views(scan_file *scan, frame_store *store, astra_error *error);

/* orient_views, for a store that has all the views and nothing else, and adds them. */
astra_status add_store_of_views(scan_file *scan, frame_store *store, astra_error *error);

/* Resolves the order of a store of flats or darks; add_fields also adds its frames. */
astra_status orient_fields(const scan_file *scan, frame_store *store, astra_error *error);
astra_status add_fields(scan_file *scan, scan_stack stack, frame_store *store, int64_t time,
                        astra_error *error);

/* add_fields for a data set of the scan's file, unless it is missing or a flag replaces it. */
astra_status add_own_fields(scan_file *scan, scan_stack stack, const char *path, int64_t time,
                            astra_error *error);

/* Stands in the settings, and so in an output's record, for a part that their arrays give. */
#define FROM_ARRAY "(an array)"

static inline bool is_from_array(const scan_file *scan, const char *source) {
    return scan->settings->arrays && strcmp(source, FROM_ARRAY) == 0;
}

/* The flag for the flats or the darks, or NULL. */
const char *flag_for(const scan_file *scan, scan_stack stack);

/* Gives the views these angles, in degrees, from `source`. `steps` may be NULL for 0, 1, 2... */
astra_status set_even_angles(scan_file *scan, double start, double step, const double *steps,
                             const char *source, astra_error *error);

/* Gives each view two shifts of zero, for the reader to fill in. */
astra_status begin_motion(scan_file *scan, motion_kind kind, const char *source,
                          astra_error *error);

/* Takes the scan's pixel size from the first of these that is there, with a warning if it cannot
 * be used. The list ends with NULL. */
void take_pixel_size(scan_file *scan, const char *group, const char *const *paths,
                     const char *usual_unit);

/* In keV, or NaN. */
double read_energy(const scan_file *scan, const char *path, const char *usual_unit);

/* Takes the geometry of a scanner. One that is no orbit is refused, unless flags replace it. */
astra_status take_pose(scan_file *scan, pose scanner, astra_error *error);

/* entries.c */

/* Whether `path` is `group`, or lies in it. */
bool entry_lies_in(const char *path, const char *group);

/* Each after its number. */
typedef struct entry_words {
    char text[ASTRA_MESSAGE_SIZE / 2];
} entry_words;
entry_words entries_in_words(const name_list *entries);

/* The one that --entry names, or numbers. */
astra_status find_wanted_entry(const scan_file *scan, const name_list *entries, int64_t *chosen,
                               astra_error *error);

/* sources.c: what --flats, --darks, --angles and --image-key name. */

typedef struct source_parts {
    char files[PATH_MAX];
    const char *path; /* or NULL */
} source_parts;

astra_status split_source(const scan_file *scan, const char *flag, const char *source,
                          source_parts *parts, astra_error *error);

astra_status read_values_from(const scan_file *scan, const char *flag, const char *source,
                              stored_values *values, astra_error *error);

/* The one data set of frames in a file of no known layout. `remedy` is for where there is
 * not one. */
astra_status find_only_frames(hid_t file, const char *name, const char *remedy, h5_path *path,
                              astra_error *error);
