/* The CSV table of a volume's objects; docs/analysis.md describes its columns. */
#pragma once

#include "io/files/temp_file.h"
#include "io/writers/volume_spec.h"

#include <astra_c/labels.h>

/* Some of its rows. */
typedef struct object_rows {
    const volume_spec *grid;
    astra_range labels;
    const astra_object *objects; /* of those */
    const double *sites;         /* of all labels, as (z, y, x) in voxel indices; or NULL */
} object_rows;

/* With its header. */
astra_status object_table_begin(temp_file *file, const char *path, bool overwrite, bool has_sites,
                                astra_error *error);

/* A row for each label that some voxel has. */
astra_status object_table_add(const temp_file *file, object_rows rows, astra_error *error);
