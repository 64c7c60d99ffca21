/* Phantoms made of ellipsoids. Lengths are fractions of half the detector's width, except that z
 * runs from -1 to 1 over its height; attenuation is per that half width. */
#ifndef PIPELINE_PHANTOM_H
#define PIPELINE_PHANTOM_H

#include <astra_c/simulate.h>

/* Both add to `values`, at the points `start`, `start + step` and so on along a line. */
typedef struct sampling {
    double start, step;
    int64_t count;
} sampling;

/* Line integrals, along the detector. */
void phantom_project(astra_phantom phantom, double z, double angle, sampling along, double *values);

/* Attenuation along x, averaged over each step. */
void phantom_sample(astra_phantom phantom, double z, double y, sampling along, double *values);

#endif
