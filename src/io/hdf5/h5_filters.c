/* The filters that need no plug-in. h5py ships none for its LZF, and Debian 12's does not load. The
 * others only unpack, for the reads that are left to HDF5. LZ4 says that it packs too, or no data
 * set could be made for the chunks that we pack ourselves. */
#include "io/hdf5/h5.h"

#include <errno.h>
#include <limits.h>
#include <lzf.h>

/* Zero is a failure. A chunk that would not shrink is one, and HDF5 then stores it as it is. */
static size_t convert(bool expands, size_t bytes, size_t room, size_t *capacity, void **buffer) {
    void *result = H5allocate_memory(room, false);
    errno = 0;
    const size_t made = !result   ? 0
                        : expands ? lzf_decompress(*buffer, (unsigned)bytes, result, (unsigned)room)
                                  : lzf_compress(*buffer, (unsigned)bytes, result, (unsigned)room);
    const int cause = errno;
    (void)H5free_memory(made ? *buffer : result);
    errno = cause;
    if (made) {
        *buffer = result;
        *capacity = room;
    }
    return made;
}

static size_t filter_lzf(unsigned flags, size_t count, const unsigned *terms, size_t bytes,
                         size_t *capacity, void **buffer) {
    if (!(flags & H5Z_FLAG_REVERSE))
        return convert(false, bytes, bytes, capacity, buffer);
    /* The chunk's size is a hint: it may be absent, or an earlier filter may have added bytes. */
    size_t room = count > LZF_SIZE_TERM && terms[LZF_SIZE_TERM] ? terms[LZF_SIZE_TERM] : bytes;
    for (; room > 0 && room <= UINT_MAX; room *= 2) {
        const size_t made = convert(true, bytes, room, capacity, buffer);
        if (made > 0 || errno != E2BIG)
            return made;
    }
    return 0;
}

static size_t unpack(int id, size_t count, const unsigned *terms, size_t bytes, size_t *capacity,
                     void **buffer) {
    chunk_filter filter = {id};
    for (size_t i = 0; i < count && i < MOST_FILTER_TERMS; ++i)
        filter.terms[i] = terms[i];
    const int64_t size = codec_unpacked_size(&filter, *buffer, (int64_t)bytes);
    void *result = size > 0 ? H5allocate_memory((size_t)size, false) : NULL;
    const bool is_sound = result && codec_unpack(&filter, *buffer, (int64_t)bytes, result, size);
    (void)H5free_memory(is_sound ? *buffer : result);
    if (!is_sound)
        return 0;
    *buffer = result;
    return *capacity = (size_t)size;
}

/* HDF5 does not tell a filter which it is. */
#define DEFINE_UNPACK(name, id)                                                                    \
    static size_t unpack_##name(unsigned flags, size_t count, const unsigned *terms, size_t bytes, \
                                size_t *capacity, void **buffer) {                                 \
        return flags & H5Z_FLAG_REVERSE ? unpack(id, count, terms, bytes, capacity, buffer) : 0;   \
    }
DEFINE_UNPACK(blosc, FILTER_BLOSC)
DEFINE_UNPACK(bitshuffle, FILTER_BITSHUFFLE)
DEFINE_UNPACK(zstd, FILTER_ZSTD)
DEFINE_UNPACK(lz4, FILTER_LZ4)

bool h5_register_filter(H5Z_filter_t id) {
    static const H5Z_class2_t OWN[] = {
        {H5Z_CLASS_T_VERS, FILTER_LZF, true, true, "lzf", .filter = filter_lzf},
        {H5Z_CLASS_T_VERS, FILTER_LZ4, true, true, "lz4", .filter = unpack_lz4},
        {H5Z_CLASS_T_VERS, FILTER_BLOSC, false, true, "blosc", .filter = unpack_blosc},
        {H5Z_CLASS_T_VERS, FILTER_BITSHUFFLE, false, true, "bitshuffle",
         .filter = unpack_bitshuffle},
        {H5Z_CLASS_T_VERS, FILTER_ZSTD, false, true, "zstd", .filter = unpack_zstd}};
    for (int i = 0; i < COUNT_OF(OWN); ++i)
        if (OWN[i].id == id)
            return H5Zregister(&OWN[i]) >= 0;
    return false;
}
