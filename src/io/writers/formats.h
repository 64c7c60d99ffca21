/* The table of volume formats. */
#pragma once

#include "base/observer.h"
#include "io/writers/sink.h"

/* How a format stores one volume. */
typedef struct volume_layout {
    int64_t bytes;       /* about, were it not compressed */
    int64_t spare_bytes; /* that it takes as well, while it is made */
    int64_t piece_lines; /* that its sink takes at once; a slice's last piece may have fewer */
    bool is_appended;    /* so its writers must take turns */
    /* If it gathers a piece of so many slices, from a multiple of that on: the RAM that this takes
     * for each thread. */
    int64_t gathered_slices, gathering_bytes;
} volume_layout;

typedef struct volume_format {
    const char *title;
    const char *suffixes[6]; /* that choose it; batches use the first. None for a folder */
    unsigned compressions;   /* the bit 1 << c for each astra_compression beside none */
    bool takes_parts;
    bool is_tree; /* a folder that is one volume */
    const char
        *values_suffix; /* of the file beside it that has its values, if it is only a header */
    bool may_shrink;    /* when it is edited, so only opening it tells whether it is whole */
    /* `preferred_lines` is the piece that would suit the caller. */
    volume_layout (*lay_out)(const volume_spec *volume, int64_t preferred_lines);
    /* It sets `made` as soon as there is something to close. */
    astra_status (*open)(sink_terms terms, sink_mark from, sink **made, astra_error *error);
    /* Whether we wrote this file, as a volume of that kind. No other is ever replaced. */
    bool (*is_ours)(const char *path, const char *kind);

    /* The rest may be NULL. */
    astra_status (*check)(const volume_spec *volume, const char *path, astra_error *error);
    void (*advise)(const volume_spec *volume, const char *path, const astra_observer *observer);
    /* A folder has a file for each slice: their names as a pattern, and whether one that stays has
     * the voxels of this volume. */
    const char *slice_pattern;
    bool (*has_grid_of)(const char *path, const volume_spec *volume);
} volume_format;

/* In the order of astra_output_format, each with the name that --output-format takes. The first is
 * for names that choose no other. */
#define FOR_EACH_FORMAT(X)                                                                         \
    X(HDF5, "h5")                                                                                  \
    X(TIFF, "tiff")                                                                                \
    X(TIFF_STACK, "tiff-stack") X(NRRD, "nrrd") X(NHDR, "nhdr") X(MRC, "mrc") X(ZARR, "zarr")

#define DECLARE(id, name) extern const volume_format id##_FORMAT;
FOR_EACH_FORMAT(DECLARE)
#undef DECLARE
#define FORMAT_NAME(id, name) "|" name
#define FORMAT_NAMES "auto" FOR_EACH_FORMAT(FORMAT_NAME)

/* The first for ASTRA_FORMAT_AUTO, and NULL after the last. */
const volume_format *format_of(astra_output_format format);
/* The one whose suffix the name has, or ASTRA_FORMAT_AUTO. */
astra_output_format format_by_suffix(const char *path);
/* Resolves the volume's format from its name, and refuses what that format cannot do. */
astra_status format_resolve(volume_spec *volume, const char *path, astra_error *error);

static inline volume_layout volume_layout_of(const volume_spec *volume, int64_t preferred_lines) {
    return format_of(volume->format)->lay_out(volume, preferred_lines);
}

static inline int64_t volume_disk_bytes(const volume_spec *volume) {
    return volume_layout_of(volume, 1).bytes;
}
