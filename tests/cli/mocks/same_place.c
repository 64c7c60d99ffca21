/* Preloaded by a test: the working folder has one real path wherever it lies, so that stamps which
 * were made in another still hold. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
char *realpath(const char *path, char *resolved) {
    char *(*real)(const char *, char *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "realpath");
    char home[PATH_MAX], whole[PATH_MAX];
    if (!getcwd(home, sizeof home) || !real(path, whole))
        return NULL;
    const size_t shared = strncmp(whole, home, strlen(home)) == 0 ? strlen(home) : 0;
    char moved[PATH_MAX];
    if (snprintf(moved, sizeof moved, "%s%s", shared ? "/proc/self/cwd" : "", whole + shared) < 0)
        return NULL;
    return resolved ? memcpy(resolved, moved, strlen(moved) + 1) : strdup(moved);
}
