/* Phantoms made of ellipsoids. */
#ifndef PIPELINE_PHANTOM_H
#define PIPELINE_PHANTOM_H

#include "geometry/geometry.h"

#include <astra_c/simulate.h>

enum { MOST_ELLIPSOIDS = 12 };

typedef struct phantom {
    int count;
    struct ellipsoid {
        double attenuation;
        vec3 middle, axes[3]; /* each is a direction divided by the radius along it */
    } parts[MOST_ELLIPSOIDS];
} phantom;

/* Scaled to a grid. In a stack it may reach past the first slice and the last. */
phantom phantom_fitted(astra_phantom which, const astra_grid *grid, bool is_stack);

double phantom_integral(const phantom *self, ray_line ray);

/* Adds the attenuation along x, from `first` on, averaged over each step. */
void phantom_sample(const phantom *self, vec3 first, double step, int64_t count, double *values);

#endif
