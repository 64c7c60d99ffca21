/* Preloaded by a test: what the kernel says of control groups comes from the folder FAKE_ROOT. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
FILE *fopen(const char *path, const char *mode) {
    FILE *(*real)(const char *, const char *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    const char *root = getenv("FAKE_ROOT");
    char moved[PATH_MAX];
    if (root && strstr(path, "/cgroup") && snprintf(moved, sizeof moved, "%s%s", root, path) > 0)
        path = moved;
    return real(path, mode);
}
