/* The library's only global state: one recursive mutex around HDF5 and FFT planning, which are not
 * thread-safe in every build. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include <astra_c/status.h>

ASTRA_BEGIN_C

void library_lock(void);
void library_unlock(void);

ASTRA_END_C
#endif
