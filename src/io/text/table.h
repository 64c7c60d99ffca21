/* A text file of numbers, as people and spreadsheets save it: with a byte-order mark, any line
 * ends, titles, comments after #, and blank lines; between spaces, tabs, commas or semicolons;
 * quoted or not; with decimal points or decimal commas; and perhaps a column of files' names. */
#pragma once

#include "io/files/names.h"

enum { HEADING_SIZE = 256 };

typedef struct table {
    int64_t rows, columns;
    double *values;
    char heading[HEADING_SIZE]; /* the last title or comment above the numbers */
    name_list files;            /* one for each row, or none */
    int64_t file_field;         /* where among the heading's fields those stand */
} table;

/* Every row must be as long as the first. Even after a failure, release it. */
astra_status table_read(const char *path, table *read, astra_error *error);
void table_release(table *self);

/* table_read for one column: the one that is headed by one of `names`; or the only one, which may
 * be written as a line or after running numbers. The heading becomes that column's own. Every list
 * of words here ends with NULL. */
astra_status table_read_list(const char *path, const char *const *names, table *read,
                             astra_error *error);

/* Drops the first column, if there is one more than this and it counts up by one. */
void table_drop_running_numbers(table *read, int64_t columns);

/* table_heading.c */

/* Where the first of the words stands alone in the text, whatever its case; or NULL. */
const char *find_word(const char *text, const char *const *words);

static inline bool has_word(const char *text, const char *const *words) {
    return find_word(text, words);
}

/* Each title replaces the one before. But a row of units joins the names above it, and a rule of
 * dashes leaves them. */
void heading_take_line(char heading[HEADING_SIZE], const char *line);

/* Takes a line's field that names a file out of it, and gives where that was, or -1. */
int64_t take_file_name(char *line, const char *heading, char *name, size_t size);

typedef struct column_heading {
    char text[HEADING_SIZE];
} column_heading;

/* It is "" unless the heading has a field for each column. */
column_heading table_heading_of(const table *self, int64_t column);

/* The one column that is headed by one of the words; or -1, if none or several are. */
int64_t table_find_column(const table *self, const char *const *words);

/* The column that is headed as the views' numbers, or -1. */
int64_t table_find_numbers(const table *self);

/* Puts the rows in the order of that column, if it has each number once and none is left out. */
astra_status table_sort_by_numbers(table *self, astra_error *error);
