/* The library's only global state: one recursive mutex around HDF5 and FFT planning, which are not
 * thread-safe in every build. */
#pragma once

#include <astra_c/status.h>

ASTRA_BEGIN_C

void library_lock(void);
void library_unlock(void);

ASTRA_END_C
