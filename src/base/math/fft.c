#include "base/math/fft.h"

#include <math.h>

int64_t fft_shortest_length(int64_t least, const int *bases, int count) {
    int64_t best = INT64_MAX;
    for (int i = 0; i < count; ++i) {
        int64_t length = bases[i];
        while (length < least)
            length *= 2;
        best = min64(best, length);
    }
    return best;
}

int64_t fft_quick_length(int64_t least) {
    static const int BASES[] = {8, 8 * 3, 8 * 5, 8 * 9, 8 * 15, 8 * 25, 8 * 27, 8 * 45};
    return fft_shortest_length(least, BASES, COUNT_OF(BASES));
}

/* Odd radices come first, where a power of two would put all of a butterfly in one cache set. */
static astra_status factor(fft_plan *self, astra_error *error) {
    static const int RADICES[] = {5, 3, 8, 4, 2};
    int left = self->length;
    for (int i = 0; i < COUNT_OF(RADICES); ++i)
        for (; left % RADICES[i] == 0; left /= RADICES[i])
            self->radix[self->passes++] = RADICES[i];
    return left == 1 ? ASTRA_OK
                     : FAIL(error, ASTRA_UNSUPPORTED, "no FFT has %d points", self->length);
}

static void fill_twiddles(const fft_plan *self) {
    twiddle *next = self->twiddles;
    for (int pass = 0, block = self->length; pass < self->passes; block /= self->radix[pass++])
        for (int butterfly = 0; butterfly < block / self->radix[pass]; ++butterfly)
            for (int output = 1; output < self->radix[pass]; ++output) {
                const double angle = -2 * M_PI * butterfly * output / block;
                const float real = (float)cos(angle), imaginary = (float)sin(angle);
                *next++ = (twiddle){{real, real}, {-imaginary, imaginary}};
            }
}

astra_status fft_plan_init(fft_plan *made, int64_t length, astra_error *error) {
    *made = (fft_plan){(int)length};
    TRY(factor(made, error));
    ALLOCATE(made->twiddles, length, error);
    ALLOCATE(made->place, length + 1, error);
    fill_twiddles(made);
    for (int k = 0; k < length; ++k)
        for (int pass = 0, digits = k, block = made->length; pass < made->passes; ++pass) {
            block /= made->radix[pass];
            made->place[k] += digits % made->radix[pass] * block;
            digits /= made->radix[pass];
        }
    return ASTRA_OK;
}

void fft_plan_release(fft_plan *self) {
    free(self->twiddles);
    free(self->place);
}
