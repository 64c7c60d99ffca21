/* The layout of a volume's file; docs/files.md describes it. */
#pragma once

#include "io/hdf5/paths.h"
#include "io/writers/volume_spec.h"

#include <astra_c/reconstruct.h>

/* What and where the voxels of the data set at `path` are. */
void volume_file_label(writer *file, const char *path, volume_meaning meaning,
                       const double voxel_size[3], const double origin[3], const char *length_unit);

/* Makes the NeXus entry, with the data set at VOLUME_PATH as its default plot. */
void volume_file_plot(writer *file);

/* For integers, what those at VOLUME_PATH stand for. */
void volume_file_label_scale(writer *file, const volume_spec *volume);

/* Makes a file that has its stack at VOLUME_PATH whole, but for how that came about. */
astra_status volume_file_lay_out(writer *file, const volume_spec *volume, astra_error *error);

/* Begins the NXprocess group of a volume's provenance, with the `input` under `role`. Its
 * parameters are left empty. */
void volume_file_begin_process(writer *file, const char *group, const char *role,
                               const char *input);
