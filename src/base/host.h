/* What this process may use of its machine, within the limits of its control groups. */
#pragma once

#include <stdint.h>

/* The bytes of RAM that could be had without swapping. */
int64_t host_free_memory(void);

/* OMP_NUM_THREADS if that is set, and else the cores that its affinity and its quota allow. */
int host_cores(void);
