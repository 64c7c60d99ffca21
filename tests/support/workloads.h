/* Whole uses of the library, from a context's creation to its end, for tests that run them on many
 * threads or make them fail. They assert nothing, and clean up after any failure. */
#pragma once

#include <astra_c/astra_c.h>

typedef struct workload {
    astra_device device;
    int threads;
    int variant;        /* of the geometry; no two are alike */
    int repeats;        /* of the work that has no set-up */
    const char *folder; /* its own, for files */
    astra_observer observer;
    uint64_t digest; /* of every bit of its results */
    astra_error error;
} workload;

typedef astra_status workload_function(workload *w);

/* On arrays */
workload_function use_fbp, use_solvers, use_fourier, use_helix, use_tiles, use_corrections,
    use_alignment, use_live, use_analyses, use_and_cancel;

/* On files. The first makes the scan that the rest read. */
workload_function use_simulate, use_reconstruct, use_other_commands, use_open_scan, use_halves,
    use_stitch, use_sweep, use_batch, use_file_analyses;

void workload_digest(workload *w, const void *data, size_t bytes);

/* A new, empty folder for free(), and the end of one. */
char *scratch_create(void);
void scratch_remove(const char *folder);

#define STEP(call)                                                                                 \
    do {                                                                                           \
        const astra_status stepped = (call);                                                       \
        if (stepped != ASTRA_OK)                                                                   \
            return stepped;                                                                        \
    } while (0)
