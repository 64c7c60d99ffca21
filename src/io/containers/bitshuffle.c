/* HDF5's bitshuffle filter, which fast detectors write. It cuts a chunk into blocks, and stores
 * each as planes: the lowest bit of all its values, then the next, and so on. */
#include "io/containers/codec.h"

#include <lz4.h>
#include <zstd.h>

/* Its terms, and what it may pack the blocks with. */
enum { VALUE_BYTES_TERM = 2, BLOCK_VALUES_TERM, PACKING_TERM };
enum { UNPACKED = 0, BY_LZ4 = 2, BY_ZSTD = 3 };

enum { HEADER = 12, BLOCK_HEADER = 4, USUAL_BLOCK_BYTES = 8192, LEAST_BLOCK_VALUES = 128 };

typedef uint64_t bits __attribute__((vector_size(16), aligned(1), may_alias));
enum { AT_ONCE = sizeof(bits) };

/* Each byte position holds a matrix of 8 by 8 bits, a row in each vector. It is transposed by
 * swapping its corners, then theirs, then single bits. */
static inline void transpose_bits(bits rows[8]) {
    static const uint64_t MASKS[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
#pragma GCC unroll 3
    for (int level = 0; level < 3; ++level)
#pragma GCC unroll 8
        for (int low = 0, apart = 1 << level; low < 8; ++low)
            if (!(low & apart)) {
                const bits swapped = (rows[low] >> apart ^ rows[low + apart]) & MASKS[level];
                rows[low + apart] ^= swapped;
                rows[low] ^= swapped << apart;
            }
}

/* From eight planes of `length` bytes to one byte of each of eight times as many values. */
static void join_planes(const char *restrict planes, int64_t length, char *restrict out) {
    for (int64_t first = 0; first < length; first += AT_ONCE) {
        const int64_t count = min64(AT_ONCE, length - first);
        bits rows[8];
        for (int plane = 0; plane < 8; ++plane) /* the last may read on into the next plane */
            rows[plane] = *(const bits *)(planes + plane * length + first);
        transpose_bits(rows);
        char joined[8 * AT_ONCE];
        for (int i = 0; i < AT_ONCE; ++i)
#pragma GCC unroll 8
            for (int k = 0; k < 8; ++k)
                joined[8 * i + k] = ((const char *)&rows[k])[i];
        memcpy(out + 8 * first, joined, count == AT_ONCE ? sizeof joined : (size_t)(8 * count));
    }
}

typedef struct block_reader {
    const char *in, *end;
    unsigned packing;
    ZSTD_DCtx *zstd;
    char *planes; /* and after them, room for as many bytes more */
} block_reader;

static void block_reader_release(block_reader *self) {
    ZSTD_freeDCtx(self->zstd);
    free(self->planes);
}

static bool read_planes(block_reader *self, int64_t size) {
    const int64_t header = self->packing == UNPACKED ? 0 : BLOCK_HEADER;
    if (self->end - self->in < header)
        return false;
    const int64_t stored = header ? codec_number_at(self->in, BLOCK_HEADER) : size;
    const char *in = self->in + header;
    if (stored > self->end - in)
        return false;
    self->in = in + stored;
    if (self->packing == UNPACKED)
        return memcpy(self->planes, in, (size_t)size);
    return self->packing == BY_LZ4
               ? LZ4_decompress_safe(in, self->planes, (int)stored, (int)size) == size
               : ZSTD_decompressDCtx(self->zstd, self->planes, (size_t)size, in, (size_t)stored) ==
                     (size_t)size;
}

int64_t bitshuffle_size(const chunk_filter *filter, const char *in, int64_t bytes) {
    return filter->terms[PACKING_TERM] == UNPACKED ? bytes
           : bytes < HEADER                        ? 0
                                                   : codec_number_at(in, 8);
}

/* A block has a multiple of eight values. Up to seven more are left as they are. */
bool bitshuffle_unpack(const chunk_filter *filter, const char *in, int64_t bytes, char *out,
                       int64_t size) {
    const int64_t width = filter->terms[VALUE_BYTES_TERM];
    const unsigned packing = filter->terms[PACKING_TERM];
    if (width < 1 || width > USUAL_BLOCK_BYTES || size % width ||
        bitshuffle_size(filter, in, bytes) != size ||
        (packing != UNPACKED && packing != BY_LZ4 && packing != BY_ZSTD))
        return false;
    const int64_t values = size / width / 8 * 8,
                  said = packing ? codec_number_at(in + 8, 4) / width
                                 : filter->terms[BLOCK_VALUES_TERM],
                  block = min64(
                      given_or(said, max64(USUAL_BLOCK_BYTES / width / 8 * 8, LEAST_BLOCK_VALUES)),
                      values);
    SCOPED(block_reader_release)
    block_reader self = {in + (packing ? HEADER : 0), in + bytes, packing,
                         packing == BY_ZSTD ? ZSTD_createDCtx() : NULL,
                         host_allocate(2 * block * width + AT_ONCE, 1, NULL)};
    if (block % 8 || !self.planes || (packing == BY_ZSTD && !self.zstd))
        return false;
    char *by_bytes = self.planes + block * width + AT_ONCE;
    for (int64_t first = 0; first < values; first += block) {
        const int64_t count = min64(block, values - first);
        if (!read_planes(&self, count * width))
            return false;
        for (int64_t byte = 0; byte < width; ++byte)
            join_planes(self.planes + byte * count, count / 8, by_bytes + byte * count);
        codec_shuffle(by_bytes, count, (int)width, true, out + first * width);
    }
    const int64_t rest = size - values * width;
    return rest <= self.end - self.in && memcpy(out + values * width, self.in, (size_t)rest);
}
