/* The textbook algorithms in double, in physical coordinates, one ray at a time. They share no code
 * and no formulation with the library's kernels. All results are released when the test ends. */
#pragma once

#include "support.h"

double *reference_forward(astra_orbit beam, astra_grid grid, const double *volume);
double *reference_adjoint(astra_orbit beam, astra_grid grid, const double *sinogram);

/* Ramp FBP of evenly spaced views by direct convolution. Views must end in zeros. */
double *reference_fbp(astra_orbit beam, astra_grid grid, const double *sinogram);
