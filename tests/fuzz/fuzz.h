/* libFuzzer targets for the parsers. tools/fuzz.sh builds and runs them. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define HOLDS(condition) ((condition) ? (void)0 : abort())

/* The path of a file in memory that holds these bytes, until the next call. */
static inline const char *file_of(const uint8_t *bytes, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        HOLDS(snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor) > 0);
    }
    HOLDS(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, bytes, size, 0) == (ssize_t)size);
    return path;
}
