/* The passes of src/analysis that are no steps. */
#include "backend/sobel.h"
#include "cpu/cpu.h"

/* Large arrays lie alike within their pages, so a store straight to `out` would look as if it met
 * the next loads, and stall them. */
static void sobel_line(const span *in, bool per_slice, int64_t slice, int64_t line, float *out) {
    enum { STRETCH = 512 };
    for (int64_t first = 0; first < in->columns; first += STRETCH) {
        const astra_range columns = {first, min64(first + STRETCH, in->columns)};
        float edges[STRETCH];
        sobel_stretch(in, per_slice, slice, line, columns, edges);
        memcpy(out + first, edges, sizeof *edges * (size_t)count_of(columns));
    }
}

astra_status cpu_sobel(device *self, span in, span out, bool per_slice, astra_error *error) {
#pragma omp parallel for collapse(2) schedule(dynamic, 64) num_threads(cpu_threads_for(self, in))
    for (int64_t slice = 0; slice < in.slices; ++slice)
        for (int64_t line = 0; line < in.lines; ++line)
            if (heartbeat_goes_on(self->beat))
                sobel_line(&in, per_slice, slice, line, span_at(&out, slice, line, 0));
    return heartbeat_check(self->beat, error);
}

astra_status cpu_histogram(device *self, const histogram_request *request, int64_t *counts,
                           astra_error *error) {
    const span *in = &request->values;
#pragma omp parallel for collapse(2) schedule(dynamic, 64) reduction(+ : counts[:HISTOGRAM_BINS]) \
    num_threads(cpu_threads_for(self, *in))
    for (int64_t slice = 0; slice < in->slices; ++slice)
        for (int64_t line = 0; line < in->lines; ++line) {
            const int64_t end = heartbeat_goes_on(self->beat) ? in->columns : 0;
            for (int64_t column = 0; column < end; ++column) {
                const float value = *span_at(in, slice, line, column);
                if (is_counted(request, value))
                    ++counts[histogram_bin(request, value)];
            }
        }
    return heartbeat_check(self->beat, error);
}
