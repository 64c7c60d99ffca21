/* What the commands sweep and batch share. */
#pragma once

#include "common/cli.h"

typedef struct cluster_flags {
    const char *shard, *sbatch;
    bool merge;
    int64_t slurm;
} cluster_flags;

/* For the table of options of `type`, whose cluster_flags are `cluster`. */
// clang-format off
#define CLUSTER_OPTIONS(type)                                                                      \
    {"slurm", ASTRA_OPTION_COUNT, offsetof(type, cluster.slurm), "N",                              \
     "Only write DIR/submit.sh, which submits N array tasks and their merge"},                     \
    {"sbatch", ASTRA_OPTION_TEXT, offsetof(type, cluster.sbatch), "=OPTION",                       \
     "For that script, such as --sbatch=--partition=gpu; it may repeat"},                          \
    {"shard", ASTRA_OPTION_TEXT, offsetof(type, cluster.shard), "I/N",                             \
     "Do one of N parts, counted from 0 or from 1, and leave the merge"},                          \
    {"merge", ASTRA_OPTION_SWITCH, offsetof(type, cluster.merge), NULL,                            \
     "Only gather what the shards have done"}
// clang-format on

/* shards.c */

/* For --slurm, `settings` become those of a dry run for its tasks. */
astra_status resolve_part(const cluster_flags *flags, const arguments *given, console *screen,
                          astra_settings *settings, astra_part *part, astra_error *error);

/* Whether the text is two whole numbers about `separator`, or with `second` left at 0, just one. */
bool parse_pair(const char *text, char separator, int64_t *first, int64_t *second);

/* slurm.c */

typedef struct slurm_needs {
    const char *command;
    int64_t tasks, threads;
    astra_plan task;
    int64_t merge_memory;
    double merge_seconds;
} slurm_needs;

/* Of the job array that --slurm asks for, to share this many points or volumes. */
int64_t count_tasks(const cluster_flags *flags, int64_t pieces);

bool sbatch_asks_for_gpus(const arguments *given);

/* Creates the output's folder, with submit.sh in it. */
astra_status write_submit_script(const arguments *given, slurm_needs needs, console *screen,
                                 astra_error *error);
