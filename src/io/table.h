/* A text file of numbers, as people and spreadsheets save it: with a byte-order mark, any line
 * ends, titles, comments after #, and blank lines; between spaces, tabs, commas or semicolons;
 * quoted or not; and with decimal points or decimal commas. */
#ifndef IO_TABLE_H
#define IO_TABLE_H

#include "base/error.h"

typedef struct table {
    int64_t rows, columns;
    double *values;
    char heading[128]; /* the last title or comment above the numbers */
} table;

/* Every row must be as long as the first. Even after a failure, free the values. */
astra_status table_read(const char *path, table *read, astra_error *error);

/* The same for one column. It may be written as one line, or after a column of running numbers,
 * unless a heading calls those by one of the values' `names`. That list ends with NULL. */
astra_status table_read_list(const char *path, const char *const *names, table *read,
                             astra_error *error);

/* If there is one column more than this, and the first counts up by one. */
void table_drop_running_numbers(table *read, int64_t columns);

/* Where in the heading the first of these words stands, whatever its case, or -1. The list ends
 * with NULL. */
int table_find_heading(const table *read, const char *const *words);

#endif
