/* The header of an MRC file, as MRC2014 and IMOD describe it. */
#pragma once

#include "io/containers/raw_store.h"

enum { MRC_LABELS = 10, MRC_LABEL_SIZE = 80, MRC_VERSION = 20140 };
enum { MRC_INT8 = 0, MRC_INT16 = 1, MRC_FLOAT32 = 2, MRC_UINT16 = 6, MRC_FLOAT16 = 12 };

/* IMOD's stamp says that its flags count. Without this flag, its bytes have no sign. */
enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1 };

static const double ANGSTROM = 1e-7; /* in mm */

/* Triples are x, y, z, and lengths are in angstroms. */
typedef struct mrc_header {
    int32_t sizes[3], mode, starts[3], grid[3];
    float cell[3], cell_angles[3];
    int32_t axes[3];
    float lowest, highest, mean;
    int32_t space_group, extension_bytes, unused[2];
    char extension_type[4];
    int32_t version, more_unused[4];
    int16_t integers, reals; /* in each frame's record; for SerialEM, its bytes and its flags */
    int32_t yet_more_unused[5], imod_stamp, imod_flags, last_unused[9];
    float origin[3];
    char map[4];
    uint8_t machine[4];
    float rms;
    int32_t label_count;
    char labels[MRC_LABELS][MRC_LABEL_SIZE];
} mrc_header;
_Static_assert(sizeof(mrc_header) == 1024, "the header has a fixed size");

typedef struct mrc_file {
    mrc_header header; /* in this machine's byte order */
    bool is_swapped;
    raw_frames frames;
} mrc_file;

astra_status mrc_read(const char *path, mrc_file *made, astra_error *error);

/* Along an axis, in mm; NaN for a cell that is missing or is the usual placeholder. */
double mrc_spacing(const mrc_header *header, int axis);

/* Our labels are NAME=VALUE. Gives the value, or "". */
typedef struct mrc_label {
    char text[MRC_LABEL_SIZE + 1];
} mrc_label;
mrc_label mrc_find_label(const mrc_header *header, const char *name);

bool has_mrc_suffix(const char *path);
