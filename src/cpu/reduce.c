/* Each slice is cut into a fixed number of bands of lines. Threads take bands in any order, and the
 * bands' results are merged in one. */
#include "backend/formulas.h"
#include "cpu/cpu.h"

#include <stdlib.h>

enum { BANDS = 32, CHAINS = 8 };

/* Independent chains of additions fill a vector without reordering any of them. */
static inline __attribute__((always_inline)) double
reduce_line(astra_reduction reduction, const float *a, const float *b, int b_step, int64_t count) {
    double chain[CHAINS];
    for (int k = 0; k < CHAINS; ++k)
        chain[k] = reduction_identity(reduction);
    int64_t i = 0;
    for (; i + CHAINS <= count; i += CHAINS)
        for (int k = 0; k < CHAINS; ++k)
            chain[k] = reduction_merge(reduction, chain[k],
                                       reduction_term(reduction, a[i + k], b[(i + k) * b_step]));
    double merged = reduction_identity(reduction);
    for (int k = 0; k < CHAINS; ++k)
        merged = reduction_merge(reduction, merged, chain[k]);
    for (; i < count; ++i)
        merged = reduction_merge(reduction, merged, reduction_term(reduction, a[i], b[i * b_step]));
    return merged;
}

static double reduce_any_line(const reduce_request *request, int64_t slice, int64_t line) {
    const float *a = span_at(&request->a, slice, line, 0);
    const float *b = request->b.data ? span_at(&request->b, slice, line, 0) : a;
    const int64_t count = request->a.columns;
    switch (request->reduction) {
#define REDUCE(name)                                                                               \
    case ASTRA_REDUCE_##name:                                                                      \
        return request->b.column_stride ? reduce_line(ASTRA_REDUCE_##name, a, b, 1, count)         \
                                        : reduce_line(ASTRA_REDUCE_##name, a, b, 0, count);
        FOR_EACH_REDUCTION(REDUCE)
#undef REDUCE
    }
    return NAN;
}

static double reduce_band(const reduce_request *request, int64_t slice, int64_t band) {
    const int64_t lines = request->a.lines;
    double merged = reduction_identity(request->reduction);
    for (int64_t line = lines * band / BANDS; line < lines * (band + 1) / BANDS; ++line)
        merged = reduction_merge(request->reduction, merged, reduce_any_line(request, slice, line));
    return merged;
}

astra_status cpu_reduce(device *self, const reduce_request *request, astra_error *error) {
    const astra_reduction reduction = request->reduction;
    const int64_t bands = request->a.slices * BANDS, per_result = bands / request->results;
    double *partial = NULL;
    ALLOCATE(partial, bands, error);
#pragma omp parallel for num_threads(cpu_threads_for(self, request->a))
    for (int64_t i = 0; i < bands; ++i)
        if (heartbeat_goes_on(self->beat))
            partial[i] = reduce_band(request, i / BANDS, i % BANDS);

    for (int64_t result = 0; result < request->results; ++result) {
        double merged = reduction_identity(reduction);
        for (int64_t i = 0; i < per_result; ++i)
            merged = reduction_merge(reduction, merged, partial[result * per_result + i]);
        const double value = reduction_finish(reduction, merged);
        if (request->to_host)
            request->to_host[result] = value;
        else
            *span_at(&request->to_device, result, 0, 0) = (float)value;
    }
    free(partial);
    return heartbeat_check(self->beat, error);
}
