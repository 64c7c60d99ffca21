/* Preloaded by a test: the disk is full after WRITES_LEFT writes, or the program is killed after
 * CHANGES_LEFT writes, renames, links and removals. Files with no name are spared. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static int is_past(const char *variable, atomic_long *count) {
    const char *allowed = getenv(variable);
    return allowed && ++*count > strtol(allowed, NULL, 10);
}

static void count_change(void) {
    static atomic_long changes;
    if (is_past("CHANGES_LEFT", &changes) && raise(SIGKILL) != 0)
        abort();
}

static int is_full(int descriptor) {
    static atomic_long writes;
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || file.st_nlink == 0)
        return 0;
    count_change();
    if (!is_past("WRITES_LEFT", &writes))
        return 0;
    errno = ENOSPC;
    return 1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
ssize_t write(int descriptor, const void *bytes, size_t count) {
    return is_full(descriptor) ? -1 : syscall(SYS_write, descriptor, bytes, count);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
    return is_full(descriptor) ? -1 : syscall(SYS_pwrite64, descriptor, bytes, count, offset);
}

int rename(const char *from, const char *to) {
    count_change();
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int link(const char *from, const char *to) {
    count_change();
    return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char *path) {
    count_change();
    return unlinkat(AT_FDCWD, path, 0);
}

int remove(const char *path) {
    count_change();
    return unlinkat(AT_FDCWD, path, 0) == 0 ? 0 : unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

ssize_t pwrite64(int, const void *, size_t, off_t) __attribute__((alias("pwrite")));
