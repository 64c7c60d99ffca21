/* Stands between the library and the allocators, through the linker's --wrap. It makes one call
 * fail, and counts what has not been given back. Libraries that ours calls are not touched, but for
 * Jansson, which has a hook. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum fault_kind {
    FAULT_ALLOCATION, /* of memory on the host or the GPU, a thread, a stream or a texture */
    FAULT_LAUNCH,
    FAULT_NO_CODE /* for the GPU */
} fault_kind;

/* The call of this kind with this number, counted from 1, will fail; or none for 0. */
void fault_plan(fault_kind kind, int64_t call);
bool fault_has_struck(void);

int64_t things_held(void);

/* The most memory, on the host and the GPU together, that has been added since the reset. */
void peak_reset(void);
double peak_bytes(void);

/* In a hurry, a twentieth of a second passes whenever the library looks at the clock. */
void hurry_clock(bool hurries);

/* For the wrappers. `hold` gives back its argument; both accept NULL. */
bool fault_is_due(fault_kind kind);
void *hold(void *thing, size_t bytes);
void let_go(const void *thing);
