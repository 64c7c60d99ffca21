#ifndef PREP_CENTER_H
#define PREP_CENTER_H

#include <astra_c/center.h>

/* astra_find_center, with the same result on any number of threads. */
astra_status center_of_orbit(const astra_orbit *orbit, const float *sinogram, int threads,
                             astra_center *center, astra_error *error);

#endif
