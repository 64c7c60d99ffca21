/* Random numbers that depend only on a counter, and so not on threads or the order of work, and
 * a hash that is made of them. */
#pragma once

#include "base/size.h"

/* The output function of SplitMix64. */
SHARED_INLINE uint64_t random_bits(uint64_t counter) {
    uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Not for secrets. `bytes` may be NULL, for none. */
static inline uint64_t hash_more(uint64_t hash, const void *bytes, int64_t count) {
    for (int64_t i = 0; i < count && bytes; i += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, (size_t)(count - i < 8 ? count - i : 8));
        hash = random_bits(hash ^ word);
    }
    return hash;
}

/* Above 0 and below 1. */
SHARED_INLINE double random_share(uint64_t counter) {
    return ((double)(random_bits(counter) >> 12) + 0.5) * 0x1p-52;
}
