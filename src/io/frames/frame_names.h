/* What the names of a scan's files say: what each holds, and in what order they were taken. */
#pragma once

#include "io/frames/frames.h"
#include "io/text/table.h"

/* Gives each file its stack, for free(). */
astra_status stacks_by_names(const name_list *files, scan_stack **stacks, astra_error *error);

int64_t time_by_name(const char *path);

/* The last number in each of some names, with its sign and its decimals. */
typedef struct name_numbers {
    double *values;  /* NULL unless every name has one */
    bool are_angles; /* since some have a sign or decimals */
    bool are_series; /* the names differ in nothing else */
} name_numbers;

/* A series is put in the order of its numbers. Even after a failure, free the values. */
astra_status names_sort_by_number(name_list *files, name_numbers *numbers, astra_error *error);

/* The place of the first of a series that does not follow the one before it by the usual step, or
 * 0 if there is none. */
int64_t numbers_find_skip(const name_numbers *numbers, int64_t count);

/* Leaves a table with a row for each of the views' files, in their order, if it names those. */
astra_status table_follow_files(table *self, const char *path, const name_list *views,
                                astra_error *error);
