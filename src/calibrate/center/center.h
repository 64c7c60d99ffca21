#pragma once

#include "base/heartbeat.h"

#include <astra_c/center.h>

typedef struct search_means {
    int threads;
    heartbeat *beat;
} search_means;

/* astra_find_center, with the same result on any number of threads. */
astra_status center_of_orbit(const astra_orbit *orbit, const float *sinogram, search_means means,
                             astra_center *center, astra_error *error);

/* astra_measure_mismatch. */
astra_status mismatch_of_orbit(const astra_orbit *orbit, const float *sinogram, heartbeat *beat,
                               double *mismatch, astra_error *error);
