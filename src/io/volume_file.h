/* The layout of a reconstructed volume's file; docs/files.md describes it. */
#ifndef IO_VOLUME_FILE_H
#define IO_VOLUME_FILE_H

#include "io/writer.h"

#include <astra_c/reconstruct.h>

#define VOLUME_PATH "/exchange/data"
#define PROCESS_PATH "/entry/reconstruction"
#define SETTINGS_PATH PROCESS_PATH "/parameters"

#define TRUTH_PATH "/simulation/volume"

/* Where the voxels of the data set at `path` are; both triples are z, y, x. */
void volume_file_label(writer *file, const char *path, const double voxel_size[3],
                       const double origin[3], const char *length_unit);

/* Creates the empty volume at VOLUME_PATH, with its axes, and the group at SETTINGS_PATH. */
astra_status volume_file_lay_out(writer *file, const astra_report *report, astra_error *error);

/* Records what is known only after the run. */
void volume_file_record(writer *file, const char *scan, const astra_report *report);

#endif
