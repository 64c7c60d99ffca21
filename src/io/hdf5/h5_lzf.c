/* h5py's LZF filter. h5py ships no plug-in for it, and Debian 12's does not load. A chunk is one
 * plain LZF stream. */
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

static size_t filter(unsigned flags, size_t count, const unsigned *terms, size_t bytes,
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

bool h5_register_lzf(void) {
    static const H5Z_class2_t LZF = {H5Z_CLASS_T_VERS, FILTER_LZF, true, true, "lzf",
                                     .filter = filter};
    return H5Zregister(&LZF) >= 0;
}
