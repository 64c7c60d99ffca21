/* What the benchmark's cases share. */
#pragma once

#include "common/cli.h"

typedef struct bench {
    astra_context *context;
    console screen;
    astra_error error;
    astra_precision precision;
    astra_projector projector;
    astra_kernel kernel;
    int64_t repeats;
    bool print_rows;
    char case_name[16];
    json_t *rows;
} bench;

typedef astra_status bench_call(void *work, astra_error *error);

/* The median time of `call` after one to warm up, on the host's clock, with the device idle before
 * and after. Each timing covers `batch` calls, which hides the cost of that waiting. */
astra_status bench_time(bench *run, bench_call *call, void *work, int batch, double *seconds);

/* `detail` is the kernel, or a comparison. */
astra_status bench_report(bench *run, const char *operation, double seconds, double rate,
                          const char *unit, const char *detail);

/* Times and reports a call that moves so many bytes. The first of a case must be the device's own
 * copy, whose rate the others are compared with. */
astra_status bench_bandwidth(bench *run, const char *operation, bench_call *call, void *work,
                             double bytes, double *copy_rate);

/* A new array of values from 0 to 1. Zeros would let a GPU run cooler, and so faster. */
astra_status bench_random_array(bench *run, astra_array_kind kind, astra_shape shape,
                                astra_array **array);

astra_status bench_out_of_memory(bench *run);

/* A parallel beam covers a half turn, and its voxel is the pixel. The others cover a full turn,
 * with both distances twice the side, and a pixel of two voxels. */
typedef struct projection_case {
    int64_t side, slices, views;
    astra_beam beam;
    double row_shift, tilt;
    double laminography; /* over a full turn */
    int64_t rows;        /* if not as many as the slices */
    bool irregular;      /* uneven views, and an axis off the middle */
    bool helical;        /* two turns, which climb by the volume's height */
    bool disturbed; /* a cone whose every vector is a little off, as a calibration leaves them */
    bool times_solvers; /* an iteration of each, with and without priors */
} projection_case;

astra_status bench_projection(bench *run, projection_case size);
astra_status bench_corrections(bench *run, projection_case size);
astra_status bench_arrays(bench *run, projection_case unused);
astra_status bench_analysis(bench *run, projection_case size);
