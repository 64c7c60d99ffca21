/* What a merge finds out about the points, and the files that show it. */
#pragma once

#include "commands/results/markup.h"
#include "commands/results/thumbnail.h"
#include "commands/sweep/sweep.h"

/* The columns of numbers, in the table's order. */
typedef enum result_column {
    COLUMN_RESIDUAL,
    COLUMN_HOLDOUT,
    COLUMN_SHARPNESS,
    COLUMN_ENTROPY,
    COLUMN_TRUTH,
    SCORE_COLUMNS,
    COLUMN_CENTER = SCORE_COLUMNS, /* these three where they were left to us */
    COLUMN_ITERATIONS,
    COLUMN_REGULARIZATION,
    RESULT_COLUMNS
} result_column;

extern const char *const COLUMN_NAMES[RESULT_COLUMNS];

typedef struct point_result {
    double numbers[RESULT_COLUMNS]; /* NaN for what was not measured */
    char *whole, *middle;           /* thumbnails; the second only where the first is shrunk */
} point_result;

typedef struct sweep_results {
    const sweep *of;
    point_result *points; /* by row */
    bool has[RESULT_COLUMNS];
    result_column best_by;
    int64_t best; /* or -1 */
    grey_scale scale;
} sweep_results;

/* Fills in the best point, both here and in the report. */
void sweep_find_best(sweep_results *results, astra_sweep_report *report);

/* Each is a text_printer of sweep_results. */
text_printer print_sweep_table, print_sweep_config, print_sweep_page;
