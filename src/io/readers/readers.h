/* The table of scan readers, and opening a scan by it. */
#pragma once

#include "io/layout/layout.h"

/* The first whose probe accepts a file reads it. Of a folder's images, those of the first format
 * here are its frames, and the rest are taken for previews. */
#define FOR_EACH_READER(X) X(NIKON) X(TIFF) X(PNG) X(HDF5)

#define DECLARE(name) extern const scan_reader name##_READER;
FOR_EACH_READER(DECLARE)
#undef DECLARE

/* NULL after the last. */
const scan_reader *reader_at(int index);
/* NULL unless the file is named as a plain image. */
const scan_reader *image_reader_of(const char *path);
/* names_find_files, which also takes a folder of images. */
astra_status find_scan_files(const char *name, name_list *files, astra_error *error);

/* It borrows `settings` and `observer`. Even after a failure, `file` needs scan_file_close. */
astra_status scan_file_open(scan_file *file, const char *name, const astra_settings *settings,
                            const astra_observer *observer, astra_error *error);

/* scan_file_open for a live scan, whose views cannot be read yet. It borrows the flats and the
 * darks. */
astra_status scan_file_open_live(scan_file *file, const astra_live_scan *given,
                                 const astra_settings *settings, const astra_observer *observer,
                                 astra_error *error);

/* A store, which the scan owns, over frames of its size in borrowed memory. Messages call them
 * `what`. */
astra_status scan_file_add_memory(scan_file *file, const char *what, astra_frames frames,
                                  frame_store **store, astra_error *error);

/* The parts of scan_file_open and scan_file_open_live. */
astra_status read_live_scan(scan_file *file, const astra_live_scan *given, astra_error *error);
astra_status add_fields_from(scan_file *scan, scan_stack stack, const char *source,
                             astra_error *error);
