/* Preloaded by a test: a file system that cannot lock, as NFS without its lock daemon. */
#include <errno.h>
#include <sys/file.h>

#pragma GCC visibility push(default)

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int flock(int descriptor, int operation) {
    errno = ENOLCK;
    return -1;
}
