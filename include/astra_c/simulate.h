/* Scans that are computed: of phantoms, and of volumes. Both calls block, and save the geometry in
 * the file, so that astra_reconstruct needs no settings for it. */
#ifndef ASTRA_C_SIMULATE_H
#define ASTRA_C_SIMULATE_H

#include <astra_c/operator.h>
#include <astra_c/setup.h>

ASTRA_BEGIN_C

typedef enum astra_phantom {
    ASTRA_PHANTOM_PEBBLE = 0, /* a stone with pores and grains */
    ASTRA_PHANTOM_DISC,       /* the same disc in every slice */
    ASTRA_PHANTOM_MARKERS,    /* three blobs, with no symmetry */
    ASTRA_PHANTOM_BALL,
    ASTRA_PHANTOM_BALLS, /* a heap of them, in which each touches another */
    ASTRA_PHANTOM_GRAINS /* the cells of a centroidal Voronoi tessellation */
} astra_phantom;

/* Start from astra_simulation_defaults. Each field is the flag of the same name. */
typedef struct astra_simulation {
    astra_acquisition acquisition;
    astra_phantom phantom;
    int64_t photons, seed;
    bool overwrite;
    int64_t objects;
    int64_t reserved[15];
} astra_simulation;

ASTRA_API astra_simulation astra_simulation_defaults(void);
ASTRA_API const astra_option *astra_simulation_options(void);

/* Writes a Data Exchange file of 16-bit counts, flats and darks, with the true volume. The line
 * integrals are formulas, so no projector has a part in them. `shape` gets that of the sinogram.
 * It, `simulation` and `observer` may be NULL. */
ASTRA_API astra_status astra_simulate(const char *output, const astra_simulation *simulation,
                                      const astra_observer *observer, astra_shape *shape,
                                      astra_error *error);

/* Start from astra_projection_defaults. Each field is the flag of the same name. */
typedef struct astra_projection {
    astra_acquisition acquisition;
    double voxel_size[3], volume_center[3];
    int64_t supersampling;
    astra_device_choice device;
    int64_t threads;
    astra_precision precision;
    bool overwrite;
    astra_projector projector;
    int64_t reserved[15];
} astra_projection;

ASTRA_API astra_projection astra_projection_defaults(void);
ASTRA_API const astra_option *astra_projection_options(void);

/* Writes a Data Exchange file of the line integrals through a stored volume. The volume
 * and the scan must fit in memory. The last three arguments before `error` are as above. */
ASTRA_API astra_status astra_project(const char *volume, const char *output,
                                     const astra_projection *projection,
                                     const astra_observer *observer, astra_shape *shape,
                                     astra_error *error);

ASTRA_END_C
#endif
