#include "io/containers/mrc.h"

#include "base/text/number.h"
#include "io/files/files.h"
#include "io/text/text.h"

#include <errno.h>
#include <math.h>

/* All but the texts. */
static void swap_header(mrc_header *h) {
    swap_bytes(h, 4, offsetof(mrc_header, extension_type) / 4);
    swap_bytes(&h->version, 4, 1);
    swap_bytes(&h->integers, 2, 1);
    swap_bytes(&h->reals, 2, 1);
    swap_bytes(&h->imod_stamp, 4, 1);
    swap_bytes(&h->imod_flags, 4, 1);
    swap_bytes(h->origin, 4, 3);
    swap_bytes(&h->label_count, 4, 1);
}

/* Older files have no machine stamp, but in the wrong order a size or the mode is absurd. */
static bool is_plausible(const mrc_header *h) {
    bool fits = h->mode >= 0 && h->mode < 256;
    for (int axis = 0; axis < 3; ++axis)
        fits &=
            h->sizes[axis] >= 1 && h->sizes[axis] <= (axis < 2 ? MOST_PIXELS_ACROSS : MOST_FRAMES);
    return fits;
}

/* Before MRC2014, programs differed on whether bytes have a sign. */
static const char *type_of(const mrc_header *h) {
    const bool has_sign = h->imod_stamp == IMOD_STAMP
                              ? h->imod_flags & IMOD_SIGNED_BYTES
                              : h->version >= MRC_VERSION || h->highest < 128;
    return h->mode == MRC_INT8      ? (has_sign ? "int8" : "uint8")
           : h->mode == MRC_INT16   ? "int16"
           : h->mode == MRC_FLOAT32 ? "float32"
           : h->mode == MRC_UINT16  ? "uint16"
           : h->mode == MRC_FLOAT16 ? "float16"
                                    : "";
}

astra_status mrc_read(const char *path, mrc_file *made, astra_error *error) {
    mrc_header *h = &made->header;
    REQUIRE(read_from(path, h, sizeof *h, 0), error, "%s: cannot read an MRC header: %s", path,
            errno == EIO ? "the file is too short" : strerror(errno));
    mrc_header swapped = *h;
    swap_header(&swapped);
    made->is_swapped = is_plausible(&swapped) && (!is_plausible(h) || h->machine[0] == 0x11);
    *h = made->is_swapped ? swapped : *h;
    REQUIRE(
        is_plausible(h) && h->extension_bytes >= 0, error,
        "%s is no MRC file, or its header is damaged: nx, ny and nz are %d, %d and %d, the mode "
        "is %d, and the extended header has %d bytes",
        path, h->sizes[0], h->sizes[1], h->sizes[2], h->mode, h->extension_bytes);
    const sample_type *type = sample_type_in_order(type_of(h), made->is_swapped);
    REQUIRE(type, error, "%s: its mode is %d; only 0, 1, 2, 6 and 12 are read", path, h->mode);
    REQUIRE(!(h->axes[0] == 2 || h->axes[0] == 3 || h->axes[1] == 3), error,
            "%s: its axes are in the order %d, %d, %d; only 1, 2, 3 is read", path, h->axes[0],
            h->axes[1], h->axes[2]);
    made->frames = (raw_frames){
        type, {h->sizes[2], h->sizes[1], h->sizes[0]}, (int64_t)sizeof *h + h->extension_bytes};
    return ASTRA_OK;
}

double mrc_spacing(const mrc_header *header, int axis) {
    const double angstroms = (double)header->cell[axis] / header->grid[axis];
    return angstroms > 0 && angstroms != 1 && isfinite(angstroms)
               ? ANGSTROM * number_rounded(angstroms, angstroms, 7)
               : NAN;
}

mrc_label mrc_find_label(const mrc_header *header, const char *name) {
    mrc_label found = {""};
    const size_t length = strlen(name);
    for (int i = 0; i < MRC_LABELS; ++i) {
        mrc_label own = {""};
        memcpy(own.text, header->labels[i], MRC_LABEL_SIZE);
        if (strncmp(own.text, name, length) == 0 && own.text[length] == '=')
            text_format(found.text, sizeof found.text, "%s", trimmed(own.text + length + 1, " "));
    }
    return found;
}

bool has_mrc_suffix(const char *path) {
    static const char *const SUFFIXES[] = {".mrc", ".mrcs", ".st", ".ali", ".preali", ".rec"};
    bool has = false;
    for (int i = 0; i < COUNT_OF(SUFFIXES); ++i)
        has |= has_suffix(path, SUFFIXES[i]);
    return has;
}
