/* The CSV table of a volume's objects; docs/analysis.md describes its columns. */
#ifndef IO_OBJECT_TABLE_H
#define IO_OBJECT_TABLE_H

#include "io/draft.h"

#include <astra_c/labels.h>
#include <astra_c/reconstruct.h>

/* Some of its rows. */
typedef struct object_rows {
    const astra_report *grid;
    astra_range labels;
    const astra_object *objects; /* of those */
    const double *sites;         /* of all labels, as (z, y, x) in voxel indices; or NULL */
} object_rows;

/* With its header. */
astra_status object_table_begin(draft *file, const char *path, bool overwrite, bool has_sites,
                                astra_error *error);

/* A row for each label that some voxel has. */
astra_status object_table_add(const draft *file, object_rows rows, astra_error *error);

#endif
