#include "shards.h"

#include <stdlib.h>
#include <string.h>

/* The cores for a task. Any node has this many, and they keep one GPU fed with a sweep. */
enum { USUAL_TASK_THREADS = 2 };

/* Slurm refuses a longer array, unless its site has raised MaxArraySize. */
enum { MOST_TASKS = 1001 };

static bool take_count(const char **text, int64_t *count) {
    const size_t digits = strspn(*text, "0123456789");
    *count = strtoll(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits < 10;
}

bool parse_pair(const char *text, char separator, int64_t *first, int64_t *second) {
    *second = 0;
    if (!take_count(&text, first) || (*text && *text++ != separator))
        return false;
    return text[-1] != separator || (take_count(&text, second) && *second > 0 && !*text);
}

int64_t count_tasks(const cluster_flags *flags, int64_t pieces) {
    const int64_t most = pieces < MOST_TASKS ? pieces : MOST_TASKS;
    return flags->slurm < most ? flags->slurm : most;
}

astra_status resolve_part(const cluster_flags *flags, const arguments *given, console *screen,
                          astra_settings *settings, astra_part *part, astra_error *error) {
    *part = (astra_part){.shards = count_tasks(flags, INT64_MAX), .only_merges = flags->merge};
    if (flags->slurm && (flags->shard || flags->merge))
        return fail(error, ASTRA_BAD_INPUT,
                    "--slurm gives its jobs --shard and --merge itself; leave those out");
    if (flags->shard && !(parse_pair(flags->shard, '/', &part->shard, &part->shards) &&
                          part->shards > 0 && part->shard <= part->shards))
        return fail(error, ASTRA_BAD_INPUT,
                    "--shard cannot be \"%s\"; it takes I/N, such as 3/8, with I from 0 to N-1 or "
                    "from 1 to N",
                    flags->shard);
    part->shard = flags->shard ? part->shard % part->shards : 0;
    if (flags->sbatch && !flags->slurm)
        screen->observer.warning(screen, "--sbatch has no effect without --slurm");
    if (!flags->slurm)
        return ASTRA_OK;
    settings->dry_run = true;
    settings->threads = settings->threads ? settings->threads : USUAL_TASK_THREADS;
    if (settings->device.device == ASTRA_DEVICE_AUTO && sbatch_asks_for_gpus(given))
        settings->device.device = ASTRA_DEVICE_CUDA;
    return ASTRA_OK;
}
