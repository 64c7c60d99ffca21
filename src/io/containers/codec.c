#include "io/containers/codec.h"

#include <blosc.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

/* HDF5's LZ4 filter stores, high byte first, the whole size in 8 bytes and a block's in 4. Each
 * block follows its own stored size, in 4; one that is stored as it is has its full size. */
enum { LZ4_HEADER = 12, LZ4_BLOCK_HEADER = 4 };

static void put_size(char *at, int bytes, int64_t size) {
    for (int i = 0; i < bytes; ++i)
        at[i] = (char)(size >> 8 * (bytes - 1 - i));
}

int64_t codec_number_at(const char *at, int bytes) {
    uint64_t size = 0;
    for (int i = 0; i < bytes; ++i)
        size = size << 8 | (unsigned char)at[i];
    return (int64_t)(size & INT64_MAX);
}

static int64_t pack_lz4(const char *in, int64_t bytes, char *out, int64_t room) {
    const int start = LZ4_HEADER + LZ4_BLOCK_HEADER;
    const int64_t most = min64(room - start, bytes - 1);
    const int made = most > 0 ? LZ4_compress_default(in, out + start, (int)bytes, (int)most) : 0;
    if (made <= 0)
        return 0;
    put_size(out, 8, bytes);
    put_size(out + 8, 4, bytes);
    put_size(out + LZ4_HEADER, LZ4_BLOCK_HEADER, made);
    return start + made;
}

static bool unpack_lz4(const char *in, int64_t bytes, char *out, int64_t size) {
    if (bytes < LZ4_HEADER || codec_number_at(in, 8) != size || codec_number_at(in + 8, 4) == 0)
        return false;
    const int64_t block = codec_number_at(in + 8, 4);
    for (int64_t done = 0, at = LZ4_HEADER; done < size; done += block) {
        if (bytes - at < LZ4_BLOCK_HEADER)
            return false;
        const int64_t whole = min64(block, size - done),
                      stored = codec_number_at(in + at, LZ4_BLOCK_HEADER);
        at += LZ4_BLOCK_HEADER;
        if (stored > bytes - at)
            return false;
        if (stored == whole)
            memcpy(out + done, in + at, (size_t)whole);
        else if (LZ4_decompress_safe(in + at, out + done, (int)stored, (int)whole) != whole)
            return false;
        at += stored;
    }
    return true;
}

/* Levels above 1 gain next to nothing on noisy volumes. */
static int64_t pack_gzip(const char *in, int64_t bytes, char *out, int64_t room) {
    struct libdeflate_compressor *packer = libdeflate_alloc_compressor(1);
    const size_t made =
        packer ? libdeflate_zlib_compress(packer, in, (size_t)bytes, out, (size_t)room) : 0;
    libdeflate_free_compressor(packer);
    return (int64_t)made;
}

static bool inflate(bool is_file, const char *in, int64_t bytes, char *out, int64_t size) {
    struct libdeflate_decompressor *unpacker = libdeflate_alloc_decompressor();
    const bool is_sound =
        unpacker && (is_file ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
                        unpacker, in, (size_t)bytes, out, (size_t)size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(unpacker);
    return is_sound;
}

int64_t codec_pack(astra_compression how, const char *in, int64_t bytes, char *out, int64_t room) {
    if (max64(bytes, room) > INT_MAX)
        return 0;
    return how == ASTRA_COMPRESSION_GZIP  ? pack_gzip(in, bytes, out, room)
           : how == ASTRA_COMPRESSION_LZ4 ? pack_lz4(in, bytes, out, room)
                                          : lzf_compress(in, (unsigned)bytes, out, (unsigned)room);
}

bool codec_knows(int id) {
    return id == FILTER_ZLIB || id == FILTER_LZF || id == FILTER_BLOSC || id == FILTER_LZ4 ||
           id == FILTER_BITSHUFFLE || id == FILTER_ZSTD;
}

int64_t codec_unpacked_size(const chunk_filter *filter, const char *in, int64_t bytes) {
    size_t size = 0;
    if (filter->id == FILTER_BITSHUFFLE)
        size = (size_t)bitshuffle_size(filter, in, bytes);
    else if (filter->id == FILTER_LZ4)
        size = bytes < LZ4_HEADER ? 0 : (size_t)codec_number_at(in, 8);
    else if (filter->id == FILTER_ZSTD)
        size = ZSTD_getFrameContentSize(in, (size_t)bytes);
    else if (blosc_cbuffer_validate(in, (size_t)bytes, &size) != 0)
        size = 0;
    return size <= INT_MAX ? (int64_t)size : 0;
}

bool codec_unpack(const chunk_filter *filter, const char *in, int64_t bytes, char *out,
                  int64_t size) {
    if (bytes < 1 || (max64(bytes, size) > INT_MAX && filter->id != FILTER_GZIP_FILE))
        return false;
    switch (filter->id) {
    case FILTER_LZF:
        return lzf_decompress(in, (unsigned)bytes, out, (unsigned)size) == size;
    case FILTER_LZ4:
        return unpack_lz4(in, bytes, out, size);
    case FILTER_BITSHUFFLE:
        return bitshuffle_unpack(filter, in, bytes, out, size);
    case FILTER_ZSTD:
        return ZSTD_decompress(out, (size_t)size, in, (size_t)bytes) == (size_t)size;
    case FILTER_BLOSC:
        return codec_unpacked_size(filter, in, bytes) == size &&
               blosc_decompress_ctx(in, out, (size_t)size, 1) == size;
    default:
        return inflate(filter->id == FILTER_GZIP_FILE, in, bytes, out, size);
    }
}

/* The size is a constant at each call, which lets the loop vectorise. */
static inline __attribute__((always_inline)) void shuffle(const char *restrict in, int64_t values,
                                                          int size, bool undo, char *restrict out) {
    for (int64_t i = 0; i < values && undo; ++i)
        for (int k = 0; k < size; ++k)
            out[i * size + k] = in[k * values + i];
    for (int64_t i = 0; i < values && !undo; ++i)
        for (int k = 0; k < size; ++k)
            out[k * values + i] = in[i * size + k];
}

void codec_shuffle(const char *in, int64_t values, int value_bytes, bool undo, char *out) {
    if (value_bytes == 2)
        shuffle(in, values, 2, undo, out);
    else if (value_bytes == 4)
        shuffle(in, values, 4, undo, out);
    else
        shuffle(in, values, value_bytes, undo, out);
}
