/* Sets of astra_cure. */
#pragma once

#include <astra_c/reconstruct.h>

static inline int64_t cure_bit(astra_cure cure) {
    return INT64_C(1) << cure;
}

/* Their names, between commas. */
typedef struct cure_list {
    char text[256];
} cure_list;
cure_list cures_listed(int64_t cures);
