/* The ramp is the transform of its band-limited kernel, on a line of twice the width or more,
 * so that the image does not cup. */
#include "recon/fbp/ramp.h"

#include "base/math/fft.h"

#include <math.h>

int64_t ramp_length(int64_t least) {
    static const int BASES[] = {4, 4 * 3, 4 * 5};
    return fft_shortest_length(least, BASES, COUNT_OF(BASES));
}

/* `f` runs from 0 to 1 at the Nyquist frequency. */
static double window(astra_filter filter, double f) {
    switch (filter) {
    case ASTRA_FILTER_RAMP:
        break;
    case ASTRA_FILTER_SHEPP_LOGAN:
        return f > 0 ? sin(M_PI_2 * f) / (M_PI_2 * f) : 1;
    case ASTRA_FILTER_COSINE:
        return cos(M_PI_2 * f);
    case ASTRA_FILTER_HAMMING:
        return 0.54 + 0.46 * cos(M_PI * f);
    case ASTRA_FILTER_HANN:
        return 0.5 + 0.5 * cos(M_PI * f);
    case ASTRA_FILTER_PARZEN:
        return f <= 0.5 ? 1 - 6 * f * f * (1 - f) : 2 * pow(1 - f, 3);
    }
    return 1;
}

/* The transform at frequency k / length of the ramp's kernel (1/4 at 0, -1/(pi n)^2 at odd n), cut
 * off at half the length. Sampling |frequency| would wrap the kernel's tails around the line
 * instead, and cup the image. A float FFT of the kernel would lose the small values near zero. */
static double ramp(int64_t k, int64_t length) {
    /* The tails' share falls with the cube of the distance from either end of the spectrum. */
    if (min64(k, length / 2 - k) > 128)
        return (double)k / (double)length;
    double sum = 0;
    for (int64_t n = 1; n < length / 2; n += 2)
        sum += cos(2 * M_PI * (double)(k * n) / (double)length) / (double)(n * n);
    return 0.25 - 2 * sum / (M_PI * M_PI);
}

/* The mean of `width` pixels, at `f` cycles a pixel. It ends at its first zero, the voxels' own
 * frequency, so that nothing folds back onto zero in any direction, and a small particle has the
 * same mass wherever it lies among them. */
static double voxel_mean(double width, double f) {
    if (width < LEAST_AVERAGED_WIDTH - 1e-6 || f == 0)
        return 1;
    return f * width < 1 ? sin(M_PI * f * width) / (width * sin(M_PI * f)) : 0;
}

void ramp_response(astra_filter filter, double width, int64_t length, float *response) {
    for (int64_t k = 0; k <= length / 2; ++k) {
        const double f = (double)k / (double)length,
                     windowed = ramp(k, length) * window(filter, 2 * f) * voxel_mean(width, f);
        response[k] = response[(length - k) % length] = (float)(windowed / (double)length);
    }
}
