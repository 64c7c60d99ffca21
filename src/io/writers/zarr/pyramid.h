/* The levels of an OME-Zarr volume, each half as fine as the one before, and their chunks. */
#pragma once

#include "io/containers/zarr.h"
#include "io/writers/formats.h"

enum { ZARR_SLICES = 32, ZARR_LINES = 64, ZARR_COLUMNS = 128, MOST_LEVELS = 32 };

/* Triples are z, y, x. */
typedef struct zarr_level {
    int64_t shape[3], chunk[3];
    int64_t factor[3]; /* of its voxel over the finest */
} zarr_level;

typedef struct zarr_pyramid {
    const volume_spec *volume;
    zarr_level levels[MOST_LEVELS];
    int count;
} zarr_pyramid;

zarr_pyramid pyramid_of(const volume_spec *volume);

/* Whole lines, as far as one chunk reaches along z and y. A *layer* is all those of one z. */
typedef struct zarr_band {
    int level;
    int64_t layer, index;
    astra_range slices, lines;
    char *values; /* [slice][line][column], without padding */
} zarr_band;

/* Without its values. */
zarr_band band_at(const zarr_pyramid *pyramid, int level, int64_t layer, int64_t index);

/* What one band takes, with room to pack and to halve it. */
int64_t band_room(const zarr_pyramid *pyramid);

/* The folder of a level, or of a layer's chunks in it if that is not negative. */
file_path level_folder(const char *root, int level, int64_t layer);

/* Saves a band's chunks under `root`. False leaves the reason in errno. */
bool band_save(const zarr_pyramid *pyramid, const zarr_band *band, const char *root);

/* Gives what the band makes of the next level, in its own room: means of eight, or of labels one.
 */
zarr_band band_halved(const zarr_pyramid *pyramid, const zarr_band *band);

/* Whether all the chunks of a layer are there. */
bool layer_is_saved(const zarr_pyramid *pyramid, int level, int64_t layer, const char *root);

/* metadata.c: writes that of the group and of each level. */
astra_status zarr_write_metadata(const zarr_pyramid *pyramid, const sink_terms *terms,
                                 const char *root, astra_error *error);
bool zarr_is_of_kind(const char *path, const char *kind);

/* As Blosc names it. */
static inline const char *zarr_packer(const volume_spec *volume) {
    return volume->compression == ASTRA_COMPRESSION_GZIP ? "zlib" : "lz4";
}
enum { ZARR_PACKING_LEVEL = 3 };
