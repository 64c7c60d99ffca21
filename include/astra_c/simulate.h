/* Raw scans of phantoms whose line integrals are formulas, so no projector has a part in them. */
#ifndef ASTRA_C_SIMULATE_H
#define ASTRA_C_SIMULATE_H

#include <astra_c/option.h>

ASTRA_BEGIN_C

typedef enum astra_phantom {
    ASTRA_PHANTOM_PEBBLE = 0, /* a stone with pores and grains */
    ASTRA_PHANTOM_DISC,       /* the same disc in every slice */
    ASTRA_PHANTOM_MARKERS     /* three balls, with no symmetry */
} astra_phantom;

/* Start from astra_simulation_defaults. Each field is the flag of the same name. */
typedef struct astra_simulation {
    astra_phantom phantom;
    int64_t columns, rows, views;
    double arc, center, pixel_size;
    bool overwrite;
} astra_simulation;

ASTRA_API astra_simulation astra_simulation_defaults(void);
ASTRA_API const astra_option *astra_simulation_options(void);

/* Writes a Data Exchange file of 16-bit counts, flats and darks, with the true volume. Blocks. */
ASTRA_API astra_status astra_simulate(const char *output, const astra_simulation *simulation,
                                      const astra_progress *progress, astra_error *error);

ASTRA_END_C
#endif
