/* What makes two runs the same one, so that the second may go on from the first, or reuse it. */
#pragma once

#include "problem/problem.h"

/* A file is unchanged if its size and both of its times are: its contents cannot change without the
 * time of its last status change. Sweeps and batches of version 1 went by the size and the last
 * write of fewer files, and their records are still judged by that. */
typedef enum stamp_rule { STAMP_CURRENT, STAMP_VERSION_1, STAMP_RULES } stamp_rule;

typedef struct file_stamps {
    uint64_t by[STAMP_RULES];
} file_stamps;

/* Stamps that change when any of a scan's files does. */
astra_status identity_of_files(const scan_file *file, file_stamps *stamps, astra_error *error);

/* Adds the angles, the vectors and the shifts. */
uint64_t identity_of_views(const open_scan *scan, uint64_t stamp);

/* Adds the files of a name, a folder, a glob or FILE::PATH. Any other text adds nothing. */
astra_status identity_of_source(const char *source, stamp_rule rule, uint64_t *stamp,
                                astra_error *error);

/* Lines of NAME=VALUE, to be freed, for all that a result depends on but its cuts. */
astra_status identity_of(const recon_problem *problem, const char *output, uint64_t input,
                         int ranks, const char *kernel, char **identity, astra_error *error);

/* Lines of NAME=VALUE for settings as they were asked for, on any device, and then `more`. */
astra_status identity_of_request(const astra_settings *given, stamp_rule rule, uint64_t input,
                                 const char *more, char **identity, astra_error *error);

#define KERNEL_NAME "the device's kernel"

/* What differs first, such as "--filter"; or "". The kernel comes last. */
void identity_compare(const char *before, const char *now, char *change, size_t size);
