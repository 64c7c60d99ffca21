/* The Fourier projector's model in double, by plain sums over every frequency and every voxel. It
 * has no FFT, no window and no period of the library's. */
#pragma once

#include "scene.h"

/* For a parallel scene. The result is released when the test ends. */
double *band_limited_forward(scene s, astra_grid grid, const float *volume);
