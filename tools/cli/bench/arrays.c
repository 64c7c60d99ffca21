/* Element-wise operators and reductions, against the device's own memory copy. Rates count the
 * bytes read and the bytes written. */
#include "bench/bench.h"

#include <stdio.h>

enum { OPERANDS = 3, BATCH = 4 };

/* `passes` counts the arrays that are read and those that are written. */
static const struct op_row {
    const char *name;
    astra_op op;
    int arrays, passes;
} OPS[] = {
    {"invert", ASTRA_OP_INVERT, 0, 2},
    {"set scalar", ASTRA_OP_SET_SCALAR, 0, 1},
    {"multiply by scalar", ASTRA_OP_MULTIPLY_SCALAR, 0, 2},
    {"clamp to array", ASTRA_OP_CLAMP_MIN, 1, 3},
    {"add scaled", ASTRA_OP_ADD_SCALED, 1, 3},
    {"set quotient", ASTRA_OP_SET_QUOTIENT, 2, 3},
    {"add product", ASTRA_OP_ADD_PRODUCT, 2, 4},
    {"add scaled product", ASTRA_OP_ADD_SCALED_PRODUCT, 2, 4},
};

static const struct reduction_row {
    const char *name;
    astra_reduction reduction;
    bool per_slice;
} REDUCTIONS[] = {
    {"sum", ASTRA_REDUCE_SUM, false},   {"dot", ASTRA_REDUCE_DOT, false},
    {"norm", ASTRA_REDUCE_NORM, false}, {"min", ASTRA_REDUCE_MIN, false},
    {"max", ASTRA_REDUCE_MAX, false},   {"norm per slice", ASTRA_REDUCE_NORM, true},
};

typedef struct workload {
    astra_array *arrays[OPERANDS], *per_slice;
    double bytes, copy_rate;
    const struct op_row *op;
    const struct reduction_row *reduction;
} workload;

static astra_status call_copy(void *work, astra_error *error) {
    const workload *w = work;
    return astra_array_copy(w->arrays[0], w->arrays[1], error);
}

static astra_status call_op(void *work, astra_error *error) {
    const workload *w = work;
    return astra_process_vol(w->op->op, w->arrays[0], w->op->arrays >= 1 ? w->arrays[1] : NULL,
                             w->op->arrays == 2 ? w->arrays[2] : NULL, 0.9F, error);
}

static astra_status call_reduction(void *work, astra_error *error) {
    const workload *w = work;
    const astra_reduction reduction = w->reduction->reduction;
    const astra_array *b = reduction == ASTRA_REDUCE_DOT ? w->arrays[2] : NULL;
    double value = 0;
    return w->reduction->per_slice
               ? astra_reduce_into(reduction, w->arrays[1], b, w->per_slice, error)
               : astra_reduce(reduction, w->arrays[1], b, &value, error);
}

astra_status bench_bandwidth(bench *run, const char *operation, bench_call *call, void *work,
                             double bytes, double *copy_rate) {
    double seconds = 0;
    TRY(bench_time(run, call, work, BATCH, &seconds));
    const double rate = bytes / seconds / 1e9;
    *copy_rate = *copy_rate > 0 ? *copy_rate : rate;
    char share[32];
    if (snprintf(share, sizeof share, "%.0f%% of copy", 100 * rate / *copy_rate) < 0)
        share[0] = '\0';
    return bench_report(run, operation, seconds, rate, "GB/s", share);
}

static astra_status measure(bench *run, workload *w, const char *name, bench_call *call,
                            int passes) {
    return bench_bandwidth(run, name, call, w, passes * w->bytes, &w->copy_rate);
}

static astra_status measure_all(bench *run, workload *w) {
    const bool on_gpu = astra_context_device(run->context) == ASTRA_DEVICE_CUDA;
    const astra_shape shape =
        on_gpu ? (astra_shape){64, 2048, 2048} : (astra_shape){64, 1024, 1024};
    w->bytes = (double)(shape.slices * shape.lines * shape.columns) * sizeof(float);
    for (int i = 0; i < OPERANDS; ++i)
        TRY(bench_random_array(run, ASTRA_VOLUME, shape, &w->arrays[i]));
    TRY(astra_array_create(run->context, ASTRA_VOLUME, (astra_shape){shape.slices, 1, 1},
                           &w->per_slice, &run->error));

    TRY(measure(run, w, "copy", call_copy, 2));
    for (w->op = OPS; w->op < OPS + sizeof OPS / sizeof OPS[0]; ++w->op) {
        TRY(call_copy(w, &run->error));
        TRY(measure(run, w, w->op->name, call_op, w->op->passes));
    }
    for (size_t i = 0; i < sizeof REDUCTIONS / sizeof REDUCTIONS[0]; ++i) {
        w->reduction = &REDUCTIONS[i];
        TRY(measure(run, w, w->reduction->name, call_reduction,
                    w->reduction->reduction == ASTRA_REDUCE_DOT ? 2 : 1));
    }
    return ASTRA_OK;
}

astra_status bench_arrays(bench *run, projection_case unused) {
    workload w = {0};
    const astra_status status = measure_all(run, &w);
    for (int i = 0; i < OPERANDS; ++i)
        astra_array_destroy(w.arrays[i]);
    astra_array_destroy(w.per_slice);
    return status;
}
