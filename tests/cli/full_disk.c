/* Preloaded by a test: the disk is full after WRITES_LEFT writes. Files in memory have no name, and
 * are spared. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static int is_full(int descriptor) {
    static long writes;
    const char *allowed = getenv("WRITES_LEFT");
    struct stat file;
    if (!allowed || fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || file.st_nlink == 0 ||
        ++writes <= strtol(allowed, NULL, 10))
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
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

ssize_t pwrite64(int, const void *, size_t, off_t) __attribute__((alias("pwrite")));
