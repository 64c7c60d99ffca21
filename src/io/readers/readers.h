/* The table of scan readers, and opening a scan by it. */
#pragma once

#include "io/layout/layout.h"

/* The first whose probe accepts a file reads it. Of a folder's images, those of the first format
 * here are its frames, and the rest are taken for previews. */
// clang-format off
#define FOR_EACH_READER(X)                                                                         \
    X(NIKON) X(SKYSCAN) X(WAYGATE) X(TESCAN) X(RX) X(TXRM) X(MRC)                                  \
    X(TIFF) X(FITS) X(XRM) X(PNG) X(RAW) X(HDF5)
// clang-format on

#define IS_A_VOLUME "%s: this format is read only as a volume; give the scan that it came from"

/* In the order of astra_raw_type. */
#define RAW_TYPE_NAMES                                                                             \
    "uint16|uint8|uint32|int8|int16|int32|float32|float64|uint16be|uint32be|int16be|int32be|"      \
    "float32be"

#define DECLARE(name) extern const scan_reader name##_READER;
FOR_EACH_READER(DECLARE)
#undef DECLARE

/* NULL after the last. */
const scan_reader *reader_at(int index);
/* NULL if none takes the file. */
const scan_reader *reader_of(const char *path);
/* NULL unless the file is named as a plain image. */
const scan_reader *image_reader_of(const char *path);

typedef struct suffix_list {
    char text[256];
} suffix_list;
suffix_list suffixes_read(bool only_images);

/* It borrows `settings` and `observer`. Even after a failure, `file` needs scan_file_close. */
astra_status scan_file_open(scan_file *file, const char *name, const astra_settings *settings,
                            const astra_observer *observer, astra_error *error);

/* scan_file_open for a live scan, whose views cannot be read yet. It borrows the flats and the
 * darks. */
astra_status scan_file_open_live(scan_file *file, const astra_live_scan *given,
                                 const astra_settings *settings, const astra_observer *observer,
                                 astra_error *error);

/* The parts of scan_file_open and scan_file_open_live. */
astra_status read_live_scan(scan_file *file, const astra_live_scan *given, astra_error *error);
astra_status add_fields_from(scan_file *scan, scan_stack stack, const char *source,
                             astra_error *error);

/* arrays.c */

/* A store, which the scan owns, over frames in borrowed memory. Messages call them `what`. */
astra_status scan_file_add_memory(scan_file *file, const char *what, astra_stack frames,
                                  frame_store **store, astra_error *error);
/* Checks the settings' arrays, and makes FROM_ARRAY the source of each part that they give. */
astra_status arrays_take(astra_settings *settings, astra_error *error);
/* Adds all their values, as they have no file whose time could show a change. */
uint64_t arrays_hash(const astra_scan_arrays *arrays, uint64_t hash);
astra_status read_views_in_memory(scan_file *file, astra_error *error);
astra_status add_fields_in_memory(scan_file *file, scan_stack stack, astra_error *error);

/* folders.c */

/* names_find_files, which also takes a folder of images. */
astra_status find_scan_files(const char *name, name_list *files, astra_error *error);
/* Whether it has more images than could be previews. */
astra_status folder_has_frames(const char *folder, bool *has, astra_error *error);

/* The scanners' own files that a folder has, or the parts of a multi-scan. It starts zeroed. */
typedef struct scan_list {
    name_list paths, names; /* the second as --entry takes them */
    bool is_multi_scan;
} scan_list;

/* It stays empty for any other name. */
astra_status scan_list_find(const char *name, scan_list *scans, astra_error *error);
void scan_list_release(scan_list *scans);

/* Adds the names that --entry takes for a scan; none if it cannot be opened. */
astra_status scan_file_list_entries(const char *name, name_list *entries, astra_error *error);
