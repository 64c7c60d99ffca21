/* The lengths and the tables of FFTs. */
#pragma once

#include "base/size.h"

ASTRA_BEGIN_C

/* The shortest that is `least` or more, and one of the bases times a power of two. */
int64_t fft_shortest_length(int64_t least, const int *bases, int count);

/* The shortest that is `least` or more, a multiple of 8, and quick on every device. */
int64_t fft_quick_length(int64_t least);

/* A twiddle factor as SIMD code multiplies by it: its real part twice, then minus and plus its
 * imaginary part. */
typedef struct twiddle {
    float real[2], imaginary[2];
} twiddle;

enum { MOST_FFT_PASSES = 20 };

/* An FFT in place, by decimation in frequency. It leaves frequency k at `place[k]`, for k from 0 to
 * `length` itself, so the inverse transform's element k is at `place[length - k]`. */
typedef struct fft_plan {
    int length, passes;
    int radix[MOST_FFT_PASSES];
    twiddle *twiddles; /* [pass][butterfly][output after the first] */
    int *place;
} fft_plan;

/* For a length with no prime factor over 5. Even after a failure, `made` needs fft_plan_release. */
astra_status fft_plan_init(fft_plan *made, int64_t length, astra_error *error);
void fft_plan_release(fft_plan *self);

ASTRA_END_C
