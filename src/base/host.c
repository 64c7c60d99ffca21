#include "base/host.h"

#include "base/size.h"

#include <limits.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* The numbers at the start of a file's line, after `key`. One that is absent, or is "max", is
 * -1. */
typedef struct figures {
    int64_t first, second;
} figures;

static figures read_figures(const char *folder, const char *name, const char *key) {
    figures found = {-1, -1};
    char path[PATH_MAX], line[128];
    text_format(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return found;
    while (found.first < 0 && fgets(line, sizeof line, file)) {
        char *start = line + strlen(key), *rest = start;
        const int64_t first = strncmp(line, key, strlen(key)) == 0 ? strtoll(start, &rest, 10) : 0;
        if (rest != start)
            found = (figures){first, *rest == ' ' ? strtoll(rest, NULL, 10) : -1};
    }
    (void)fclose(file); /* nothing was written, so nothing can be lost */
    return found;
}

static int64_t read_figure(const char *folder, const char *name, const char *key) {
    return read_figures(folder, name, key).first;
}

/* What one control group leaves, or -1 if it sets no limit. */
typedef int64_t group_function(const char *folder, bool is_unified);

/* The page cache counts as used, but is given back on demand. */
static int64_t memory_left_in(const char *folder, bool is_unified) {
    const int64_t hard =
                      read_figure(folder, is_unified ? "memory.max" : "memory.limit_in_bytes", ""),
                  soft = read_figure(folder, "memory.high", ""),
                  limit = hard < 0 || (soft >= 0 && soft < hard) ? soft : hard;
    int64_t used = read_figure(folder, is_unified ? "memory.current" : "memory.usage_in_bytes", "");
    static const char *const CACHE[2][2] = {{"total_active_file ", "total_inactive_file "},
                                            {"active_file ", "inactive_file "}};
    for (int i = 0; i < 2; ++i)
        used -= max64(read_figure(folder, "memory.stat", CACHE[is_unified][i]), 0);
    return limit < 0 ? -1 : max64(limit - max64(used, 0), 0);
}

static int64_t cores_in(const char *folder, bool is_unified) {
    const figures quota = is_unified ? read_figures(folder, "cpu.max", "")
                                     : (figures){read_figure(folder, "cpu.cfs_quota_us", ""),
                                                 read_figure(folder, "cpu.cfs_period_us", "")};
    return quota.first > 0 && quota.second > 0 ? ceil_div(quota.first, quota.second) : -1;
}

static bool lists(char *names, const char *name) {
    while (names)
        if (strcmp(strsep(&names, ","), name) == 0)
            return true;
    return false;
}

/* A group's ancestors limit it too. In a container only the nearest to the root may be seen. */
static int64_t least_of_groups(const char *controller, group_function *left_in, int64_t least) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return least;
    char line[PATH_MAX], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        const bool is_unified = group && !*controllers;
        if (!group || !(is_unified || lists(controllers, controller)))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            text_format(folder, sizeof folder, "/sys/fs/cgroup/%s%s", is_unified ? "." : controller,
                        group);
            const int64_t left = left_in(folder, is_unified);
            least = left < 0 ? least : min64(least, left);
        }
    }
    (void)fclose(file);
    return least;
}

int64_t host_free_memory(void) {
    const int64_t kibibytes = read_figure("/proc", "meminfo", "MemAvailable:");
    return least_of_groups("memory", memory_left_in,
                           kibibytes < 0 ? physical_memory() / 2 : size_product(kibibytes, 1024));
}

int host_cores(void) {
    const int cores = omp_get_max_threads();
    return getenv("OMP_NUM_THREADS") ? cores : (int)least_of_groups("cpu", cores_in, cores);
}
