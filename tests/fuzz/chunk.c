/* The framing of packed chunks. Six bytes choose the filter, its terms and the size. */
#include "fuzz.h"
#include "io/containers/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const int IDS[] = {FILTER_BITSHUFFLE, FILTER_LZ4, FILTER_BLOSC, FILTER_ZSTD};
    enum { TERMS = 6 };
    if (size <= TERMS)
        return 0;
    const chunk_filter filter = {IDS[bytes[0] % COUNT_OF(IDS)],
                                 {[2] = bytes[1], bytes[2], bytes[3]}};
    const int64_t unpacked = 1 + bytes[4] + 256 * bytes[5], stored = (int64_t)size - TERMS;
    const char *in = (const char *)bytes + TERMS;
    char *out = malloc((size_t)unpacked);
    if (out && codec_unpack(&filter, in, stored, out, unpacked) && filter.id == FILTER_BITSHUFFLE)
        HOLDS(codec_unpacked_size(&filter, in, stored) == unpacked);
    free(out);
    return 0;
}
