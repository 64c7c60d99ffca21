#pragma once

#include <time.h>

/* In seconds, from some moment in the past. */
static inline double clock_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* Linux always has this clock */
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
