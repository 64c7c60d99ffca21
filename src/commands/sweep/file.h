/* The layout of a sweep's file of values; docs/files.md describes it. */
#pragma once

#include "io/hdf5/h5.h"
#include "io/writers/volume_file.h"

#define SWEEP_POINTS_PATH "/entry/sweep/points"
#define SWEEP_SETTINGS_PATH "/entry/sweep/parameters"

/* Lays a new file out around the values in `descriptor`, but leaves those two groups empty. */
void sweep_file_describe(writer *file, int descriptor, int64_t points, const volume_spec *volume,
                         const char *scan, const char *stamp);

/* Whether it has that stamp, and its values where we put them. */
bool sweep_file_is_of(const char *path, const char *stamp);
