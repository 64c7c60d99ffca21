/* IEEE floats of 16 bits. */
#pragma once

#include "base/size.h"

#include <math.h>

SHARED_INLINE float half_to_float(uint16_t bits) {
    const int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    const float special = mantissa ? NAN : INFINITY;
    const float size =
        exponent == 31 ? special
                       : ldexpf((float)(exponent ? 1024 + mantissa : 2 * mantissa), exponent - 25);
    return bits >> 15 ? -size : size;
}
