/* How a tiled operator cuts its work, which is alike in both directions.
 *
 * A tile of the output is some lines of some slices, and is summed on one device. Its input is the
 * slices that it sees, and they come in pieces of a few lines: of the volume going forward, and of
 * views going back. Cut that way, no step of any ray is taken twice. Only where memory is very
 * short do the slices come in parts as well.
 *
 * A GPU has two workers, and one copies while the other computes. Their memory is set aside
 * once, because cudaFree would make each wait for the other. */
#pragma once

#include "core/bytes.h"
#include "core/staging.h"

/* Workers on each device: two, so that one can copy while the other computes. */
enum { WORKERS_ON_DEVICE = 2 };

/* All that the cuts depend on. */
typedef struct tile_terms {
    astra_shape volume, sinogram;
    int64_t rays_per_pixel;
    bool steps_through_slices, uses_textures;
    int64_t bytes; /* on each device */
    bool is_warped;
    warp_terms warp;
} tile_terms;

/* For a resolved grid. They have no bytes yet. */
astra_status tile_terms_of(const astra_geometry *geometry, const astra_grid *grid,
                           const astra_operator_options *options, tile_terms *terms,
                           astra_error *error);

/* The least memory for a device. With less, not even single lines fit. */
int64_t tile_least_bytes(const tile_terms *terms);

/* The part of a worker's bytes that it can set aside. Textures lie outside it. */
int64_t tile_plain_bytes(const tile_terms *terms);

astra_shape tile_shape(const tile_terms *terms, bool forward);

/* The fewest slices of the volume that have a tile for every worker. */
int64_t tile_slab_slices(const tile_terms *terms, int devices);

/* For a tile that sees this many slices. */
astra_shape piece_shape(const tile_terms *terms, bool forward, int64_t slices);
