/* A CSV file with a row for each scan, and a column for each flag. */
#pragma once

#include "io/files/names.h"

#include <astra_c/batch.h>

typedef struct table_row {
    const char *scan;
    int64_t line;
    astra_settings settings; /* the common ones, with its own */
} table_row;

typedef struct batch_table {
    table_row *rows;
    int64_t count, capacity;
    name_list texts; /* that the rows borrow */
} batch_table;

/* Even after a failure, release it; a zeroed one is fine. */
astra_status batch_table_read(const char *path, const astra_settings *common, batch_table *made,
                              astra_error *error);
void batch_table_release(batch_table *self);
