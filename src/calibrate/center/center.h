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

double center_search_bytes(astra_shape shape);

/* Over a half exactly where another centre, `doubt` columns away, cannot fit as well, and that is
 * no more than one. `likeness` is from 0 to 1, and a doubt that is NaN gives 0. */
static inline double center_confidence(double doubt, double likeness) {
    return doubt <= 1 ? 0.5 + 0.5 * likeness / (1 + doubt) : doubt > 1 ? 0.5 * likeness / doubt : 0;
}

static inline bool center_is_sure(astra_center center) {
    return center.confidence > 0.5;
}
