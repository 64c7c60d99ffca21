/* The memory, the disk and the time of a plan. */
#include "common/cli.h"

#include <math.h>
#include <stdio.h>

/* Rounded up, so that it can be given as a limit. */
static void print_size(const char *name, int64_t bytes, const char *remark) {
    const double mebibytes = ceil((double)bytes / (1 << 20));
    if (bytes == 0)
        printf("%-12snone\n", name);
    else if (mebibytes < 1024)
        printf("%-12s%.0f MiB%s\n", name, mebibytes, remark);
    else
        printf("%-12s%.1f GiB%s\n", name, ceil(mebibytes / 102.4) / 10, remark);
}

void print_needs(const astra_plan *plan, bool is_per_gpu) {
    print_size("GPU memory", plan->gpu_memory, is_per_gpu ? " on each GPU" : "");
    print_size("RAM", plan->memory, "");
    print_size("disk", plan->disk, ", checkpoints included");
    print_size("scratch", plan->scratch, "");
    const long seconds = (long)fmin(ceil(plan->seconds), 1e12);
    printf("time        about %ld:%02ld:%02ld, with %sa disk of 1 GB/s\n", seconds / 3600,
           seconds / 60 % 60, seconds % 60, plan->gpu_memory ? "GPUs as fast as an H100 and " : "");
}

json_t *json_needs(const astra_plan *plan) {
    // clang-format off
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:f}",
        "gpu_memory", (json_int_t)plan->gpu_memory,
        "memory", (json_int_t)plan->memory,
        "disk", (json_int_t)plan->disk,
        "scratch", (json_int_t)plan->scratch,
        "seconds", plan->seconds);
    // clang-format on
}
