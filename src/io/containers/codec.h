/* The bytes of compressed chunks, made and undone without HDF5, and so on any number of threads. */
#pragma once

#include "base/size.h"

#include <astra_c/settings.h>

/* As HDF5 numbers them; and one that it lacks. */
enum {
    FILTER_ZLIB = 1,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
    FILTER_GZIP_FILE = -1
};

enum { MOST_FILTER_TERMS = 8 };

typedef struct chunk_filter {
    int id;
    unsigned terms[MOST_FILTER_TERMS]; /* zero beyond those that it was given */
} chunk_filter;

bool codec_knows(int id);

/* Gives the size of what it made, or 0 if that would not fit in `room`. */
int64_t codec_pack(astra_compression how, const char *in, int64_t bytes, char *out, int64_t room);

/* False unless the packed data is sound, and gives exactly `size` bytes. */
bool codec_unpack(const chunk_filter *filter, const char *in, int64_t bytes, char *out,
                  int64_t size);

/* What an LZ4, Blosc, bitshuffle or Zstandard chunk says that it gives; or 0. */
int64_t codec_unpacked_size(const chunk_filter *filter, const char *in, int64_t bytes);

/* Puts the first bytes of all the values first, and so on; or undoes that. */
void codec_shuffle(const char *in, int64_t values, int value_bytes, bool undo, char *out);

/* For bitshuffle.c. A number has its high byte first. */
int64_t codec_number_at(const char *at, int bytes);
int64_t bitshuffle_size(const chunk_filter *filter, const char *in, int64_t bytes);
bool bitshuffle_unpack(const chunk_filter *filter, const char *in, int64_t bytes, char *out,
                       int64_t size);
