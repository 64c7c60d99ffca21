/* FBP's filter with KISS FFT. The response is real and even, so one complex transform filters two
 * views at once: one as its real part, one as its imaginary part. */
#include "backend/padding.h"
#include "base/progress.h"
#include "cpu/cpu.h"

#include <kiss_fft.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

typedef struct cpu_filter {
    row_filter base;
    int threads, length;
    int64_t first_column;
    float *response, *weight_values;
    cone_slant *slants;
    line_weights weights; /* over the two above */
    kiss_fft_cfg forward, inverse;
    kiss_fft_cpx *work; /* two transforms for each thread */
} cpu_filter;

static void filter_pair(const cpu_filter *filter, const span *in, const span *out, int64_t slice,
                        int64_t view) {
    const int length = filter->length;
    kiss_fft_cpx *line = filter->work + (int64_t)omp_get_thread_num() * 2 * length;
    kiss_fft_cpx *spectrum = line + length;
    const int64_t partner = min64(view + 1, in->lines - 1);

    const weighted_line real = weighted_line_of(in, &filter->weights, slice, view),
                        imaginary = weighted_line_of(in, &filter->weights, slice, partner);
    for (int i = 0; i < length; ++i)
        line[i] =
            (kiss_fft_cpx){padded_value(&real, length, i), padded_value(&imaginary, length, i)};
    kiss_fft(filter->forward, line, spectrum);
    for (int i = 0; i < length; ++i) {
        spectrum[i].r *= filter->response[i];
        spectrum[i].i *= filter->response[i];
    }
    kiss_fft(filter->inverse, spectrum, line);
    for (int64_t c = 0; c < out->columns; ++c) {
        const kiss_fft_cpx value = line[padded_index(c + filter->first_column, length)];
        *span_at(out, slice, partner, c) = value.i;
        *span_at(out, slice, view, c) = value.r;
    }
}

static astra_status filter_load(row_filter *self, const filter_plan *plan, astra_error *error) {
    cpu_filter *filter = (cpu_filter *)self;
    const line_weights *weights = &plan->weights;
    memcpy(filter->response, plan->response, sizeof(float) * (size_t)filter->length);
    free(filter->weight_values);
    free(filter->slants);
    filter->slants = NULL;
    DUPLICATE(filter->weight_values, weights->values, plan->views * weights->columns, error);
    if (weights->slants)
        DUPLICATE(filter->slants, weights->slants, plan->views, error);
    filter->weights = (line_weights){filter->weight_values, weights->columns, filter->slants};
    filter->first_column = plan->first_column;
    return ASTRA_OK;
}

static astra_status filter_apply(row_filter *self, span in, span out,
                                 const astra_progress *progress, astra_error *error) {
    const cpu_filter *filter = (const cpu_filter *)self;
    for (int64_t slice = 0; slice < in.slices; ++slice) {
        TRY(progress_report(progress, (double)slice / (double)in.slices, error));
#pragma omp parallel for num_threads(filter->threads)
        for (int64_t view = 0; view < in.lines; view += 2)
            filter_pair(filter, &in, &out, slice, view);
    }
    return ASTRA_OK;
}

static void filter_destroy(row_filter *self) {
    cpu_filter *filter = (cpu_filter *)self;
    kiss_fft_free(filter->forward);
    kiss_fft_free(filter->inverse);
    free(filter->response);
    free(filter->weight_values);
    free(filter->slants);
    free(filter->work);
    free(filter);
}

astra_status cpu_create_filter(device *self, int64_t length, row_filter **made,
                               astra_error *error) {
    cpu_filter *filter = NULL;
    ALLOCATE(filter, 1, error);
    *filter = (cpu_filter){.base = {filter_load, filter_apply, filter_destroy},
                           .threads = self->threads,
                           .length = (int)length};
    *made = &filter->base;
    ALLOCATE(filter->response, length, error);
    ALLOCATE(filter->work, length * 2 * filter->threads, error);
    filter->forward = kiss_fft_alloc(filter->length, 0, NULL, NULL);
    filter->inverse = kiss_fft_alloc(filter->length, 1, NULL, NULL);
    if (!filter->forward || !filter->inverse)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "no memory for an FFT of %d points",
                    filter->length);
    return ASTRA_OK;
}
