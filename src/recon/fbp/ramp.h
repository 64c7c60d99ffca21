/* The frequency response of FBP's filters. */
#pragma once

#include <astra_c/fbp.h>

/* The shortest even FFT length of `least` or more that has only small factors. */
int64_t ramp_length(int64_t least);

/* Voxels of fewer pixels than this sample all that the views hold finely enough to keep its mass,
 * so averaging would only blur them. */
static const double LEAST_AVERAGED_WIDTH = 1.5;

/* `length` factors for pixels one unit apart, with the inverse FFT's 1 / length folded in. They
 * also average over a voxel that is `width` pixels wide, if it is large enough. */
void ramp_response(astra_filter filter, double width, int64_t length, float *response);
