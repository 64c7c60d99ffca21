/* The frequency response of FBP's filters. */
#ifndef RECON_RAMP_H
#define RECON_RAMP_H

#include <astra_c/fbp.h>

/* The shortest even FFT length of `least` or more that has only small factors. */
int64_t ramp_length(int64_t least);

/* `length` factors for pixels one unit apart, with the inverse FFT's 1 / length folded in. They
 * also average over a voxel that is `width` pixels wide, if that is above 1. */
void ramp_response(astra_filter filter, double width, int64_t length, float *response);

#endif
