/* Reading a Data Exchange scan. Messages name the file and the data set. */
#ifndef IO_SCAN_FILE_H
#define IO_SCAN_FILE_H

#include "base/progress.h"

#include <astra_c/reconstruct.h>

#define VIEWS_PATH "/exchange/data"
#define FLATS_PATH "/exchange/data_white"
#define DARKS_PATH "/exchange/data_dark"
#define ANGLES_PATH "/exchange/theta"
#define PIXEL_SIZE_PATH "/measurement/instrument/detection_system/objective/resolution"

#define GEOMETRY_PATH "/geometry"
#define VECTORS_PATH GEOMETRY_PATH "/vectors"

typedef enum scan_stack { STACK_VIEWS, STACK_FLATS, STACK_DARKS, STACKS } scan_stack;

/* Numbers as the file has them, with its word for their unit. */
typedef struct scan_values {
    int64_t count; /* 0 where the data set is missing */
    int64_t width; /* its last axis */
    double *values;
    char unit[32];
} scan_values;

typedef struct scan_contents {
    const char *path;
    astra_stack_info stacks[STACKS];
    int64_t rows, columns;
    bool integer_views;
    char view_unit[32];
    char geometry[32]; /* the name that --geometry would take, or "" */
} scan_contents;

typedef struct scan_file scan_file;

/* `count` rows, `step` apart. */
typedef struct row_choice {
    int64_t first, count, step;
} row_choice;

/* Even after a failure, `file` needs scan_file_close. It borrows `path`. */
astra_status scan_file_open(const char *path, scan_file **file, astra_error *error);
void scan_file_close(scan_file *file);

const scan_contents *scan_file_contents(const scan_file *file);

/* A list of numbers, such as ANGLES_PATH. Even after a failure, free its values. */
astra_status scan_file_read_values(scan_file *file, const char *path, scan_values *values,
                                   astra_error *error);

/* Fills `out` as [row][frame][column]. */
astra_status scan_file_read_rows(scan_file *file, scan_stack stack, row_choice rows, float *out,
                                 const astra_progress *progress, astra_error *error);

#endif
