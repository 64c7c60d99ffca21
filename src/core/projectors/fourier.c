/* The Fourier projector, from a device's non-uniform FFTs and its DFTs across slices. */
#include "base/progress.h"
#include "core/core.h"

#include <stdlib.h>

typedef struct fourier_projector {
    projector base;
    device *device;
    fourier_plan plan;
    nufft *nufft;
    /* Only in laminography. */
    astra_array *z_table, *row_table;
    astra_array *slices;  /* of one batch of frequencies down the detector */
    astra_array *rows;    /* of all the frequencies */
    astra_array *partial; /* the backprojection of the batches so far */
    bool borrows;         /* those arrays */
} fourier_projector;

/* About the share of the time that the DFT along the rows takes. */
static const double ROWS_SHARE = 0.25;

static astra_status stack_forward(projector *base, span volume, const span_store *store,
                                  const astra_progress *progress, astra_error *error) {
    nufft *own = ((fourier_projector *)base)->nufft;
    return own->project(own, true, volume, 0, store, progress, error);
}

static astra_status stack_back(projector *base, span sinogram, const span_store *store,
                               const astra_progress *progress, astra_error *error) {
    nufft *own = ((fourier_projector *)base)->nufft;
    return own->project(own, false, sinogram, 0, store, progress, error);
}

/* Of the projector's own views, which may be fewer than the array has room for. */
static span spectra_of_rows(const fourier_projector *self, int64_t first, int64_t count) {
    span rows = array_part(self->rows, 0, 2 * first, 2 * count).span;
    rows.lines = self->plan.terms.sinogram.lines;
    return rows;
}

typedef struct frequency_batch {
    span z_table, slices, rows;
    double from, to; /* its share of all the batches */
} frequency_batch;

static frequency_batch batch_from(const fourier_projector *self, int first) {
    const int all = self->plan.sizes.frequencies, count = (int)min64(FREQUENCY_BATCH, all - first);
    return (frequency_batch){array_part(self->z_table, 1, first, count).span,
                             array_part(self->slices, 0, 0, 2 * (int64_t)count).span,
                             spectra_of_rows(self, first, count), (double)first / all,
                             (double)(first + count) / all};
}

static astra_status run_dft(const fourier_projector *self, slice_dft_request dft,
                            const astra_progress *progress, astra_error *error) {
    return self->device->backend->slice_dft(self->device, &dft, progress, error);
}

static astra_status coupled_forward(projector *base, span volume, const span_store *store,
                                    const astra_progress *progress, astra_error *error) {
    const fourier_projector *self = (const fourier_projector *)base;
    const int frequencies = self->plan.sizes.frequencies;
    const astra_progress *batches = PROGRESS_BETWEEN(progress, 0, 1 - ROWS_SHARE);
    for (int first = 0; first < frequencies; first += FREQUENCY_BATCH) {
        const frequency_batch batch = batch_from(self, first);
        const span_store rows = store_into(batch.rows);
        TRY(run_dft(self, (slice_dft_request){volume, store_into(batch.slices), batch.z_table},
                    PROGRESS_BETWEEN(batches, batch.from, batch.from), error));
        TRY(self->nufft->project(self->nufft, true, batch.slices, first, &rows,
                                 PROGRESS_BETWEEN(batches, batch.from, batch.to), error));
    }
    return run_dft(self,
                   (slice_dft_request){spectra_of_rows(self, 0, frequencies), *store,
                                       self->row_table->span, true},
                   PROGRESS_BETWEEN(progress, 1 - ROWS_SHARE, 1), error);
}

static astra_status coupled_back(projector *base, span sinogram, const span_store *store,
                                 const astra_progress *progress, astra_error *error) {
    const fourier_projector *self = (const fourier_projector *)base;
    const int frequencies = self->plan.sizes.frequencies;
    TRY(run_dft(self,
                (slice_dft_request){sinogram, store_into(spectra_of_rows(self, 0, frequencies)),
                                    self->row_table->span},
                PROGRESS_BETWEEN(progress, 0, ROWS_SHARE), error));
    const astra_progress *batches = PROGRESS_BETWEEN(progress, ROWS_SHARE, 1);
    span_store sum = store_into(self->partial->span);
    sum.scale = store->scale;
    for (int first = 0; first < frequencies; first += FREQUENCY_BATCH) {
        const frequency_batch batch = batch_from(self, first);
        const span_store slices = store_into(batch.slices);
        TRY(self->nufft->project(self->nufft, false, batch.rows, first, &slices,
                                 PROGRESS_BETWEEN(batches, batch.from, batch.to), error));
        TRY(run_dft(self, (slice_dft_request){batch.slices, sum, batch.z_table, true},
                    PROGRESS_BETWEEN(batches, batch.to, batch.to), error));
        sum.addend = sum.out;
    }
    return store_in_steps(self->device, sum.out, store, error);
}

/* The table of a slice_dft_request over `slices`, whose frequencies are `cycles` a slice apart. */
static astra_status make_table(astra_context *context, int frequencies, int64_t slices,
                               double cycles, astra_array **table, astra_error *error) {
    const int64_t half = ceil_div(slices, 2), count = frequencies * half;
    OWNED(free) float *values = NULL;
    ALLOCATE(values, 2 * count, error);
    for (int m = 0; m < frequencies; ++m)
        for (int64_t i = 0; i < half; ++i) {
            const double angle = 2 * M_PI * cycles * m * ((double)i - (double)(slices - 1) / 2);
            values[m * half + i] = (float)cos(angle);
            values[count + m * half + i] = (float)-sin(angle);
        }
    TRY(astra_array_create(context, ASTRA_VOLUME, (astra_shape){2, frequencies, half}, table,
                           error));
    return astra_array_upload(*table, values, error);
}

static astra_status make_arrays(fourier_projector *self, const astra_operator *op,
                                astra_error *error) {
    const fourier_sizes *sizes = &self->plan.sizes;
    astra_shape slices = op->plan.volume, rows = op->plan.sinogram;
    TRY(make_table(op->context, sizes->frequencies, slices.slices,
                   op->plan.views->row.slope.z / sizes->row_period, &self->z_table, error));
    TRY(make_table(op->context, sizes->frequencies, rows.slices, 1.0 / sizes->row_period,
                   &self->row_table, error));
    TRY(array_reserve(op->context, ASTRA_VOLUME, slices, &self->partial, error));
    slices.slices = 2 * min64(FREQUENCY_BATCH, sizes->frequencies);
    rows.slices = 2 * (int64_t)sizes->frequencies;
    TRY(array_reserve(op->context, ASTRA_VOLUME, slices, &self->slices, error));
    return array_reserve(op->context, ASTRA_SINOGRAM, rows, &self->rows, error);
}

static void destroy(projector *base) {
    fourier_projector *self = (fourier_projector *)base;
    astra_array *arrays[] = {self->rows, self->slices, self->partial, self->row_table,
                             self->z_table};
    if (self->nufft)
        self->nufft->destroy(self->nufft);
    for (int i = 0; i < COUNT_OF(arrays) && !self->borrows; ++i)
        astra_array_destroy(arrays[i]);
    fourier_plan_release(&self->plan);
    free(self);
}

astra_status fourier_projector_init(astra_operator *op, const fourier_terms *terms,
                                    const astra_operator *whole, astra_error *error) {
    const fourier_projector *lender = whole ? (const fourier_projector *)whole->projector : NULL;
    device *dev = op->context->device;
    fourier_projector *self = NULL;
    ALLOCATE(self, 1, error);
    op->projector = &self->base;
    *self = lender ? *lender
                   : (fourier_projector){
                         {ASTRA_KERNEL_FOURIER, terms->is_stack ? stack_forward : coupled_forward,
                          terms->is_stack ? stack_back : coupled_back, NULL, destroy},
                         dev};
    self->borrows = lender;
    self->nufft = NULL;
    TRY(fourier_plan_init(&self->plan, &op->plan, lender ? &lender->plan.terms : terms, error));
    if (!lender && !terms->is_stack)
        TRY(make_arrays(self, op, error));
    return dev->backend->create_nufft(dev, &self->plan, &op->options, lender ? lender->nufft : NULL,
                                      &self->nufft, error);
}
