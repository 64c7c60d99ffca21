/* Arrays that RAM has no room for, in nameless files that are mapped into memory. */
#pragma once

#include "core/core.h"

typedef struct scratch_memory scratch_memory;

/* Checks that the folder has room for `bytes`, beside a process that takes `resident` of RAM. From
 * then on the context's array_create_cold uses it. */
astra_status scratch_memory_open(astra_context *context, const char *folder, int64_t bytes,
                                 int64_t resident, scratch_memory **made, astra_error *error);

/* After its arrays have been destroyed. NULL is fine. */
void scratch_memory_close(scratch_memory *self);
