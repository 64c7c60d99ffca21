/* What the benchmark's cases share. */
#ifndef BENCH_H
#define BENCH_H

#include "cli.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const astra_status tried = (call);                                                         \
        if (tried != ASTRA_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

typedef struct bench {
    astra_context *context;
    console screen;
    astra_error error;
    astra_precision precision;
    int64_t repeats;
    bool print_rows;
    const char *case_name;
    json_t *rows;
} bench;

typedef astra_status bench_call(void *work, astra_error *error);

/* The median time of `call` after one to warm up, on the host's clock, with the device idle before
 * and after. Each timing covers `batch` calls, which hides the cost of that waiting. */
astra_status bench_time(bench *run, bench_call *call, void *work, int batch, double *seconds);

/* `detail` is the kernel, or a comparison. */
astra_status bench_report(bench *run, const char *operation, double seconds, double rate,
                          const char *unit, const char *detail);

/* A new array of values from 0 to 1. Zeros would let a card run cooler, and so faster. */
astra_status bench_random_array(bench *run, astra_array_kind kind, astra_shape shape,
                                astra_array **array);

astra_status bench_out_of_memory(bench *run);

typedef struct projection_case {
    int64_t side, slices, views; /* the views cover a half turn, and the voxel is the pixel */
} projection_case;

astra_status bench_projection(bench *run, projection_case size);
astra_status bench_arrays(bench *run);

#endif
