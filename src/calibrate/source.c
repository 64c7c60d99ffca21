/* A scan's views as the alignment reads them: any rows of any few, as they were measured. */
#include "calibrate/check.h"
#include "core/bytes.h"

/* Values in one read. Plain frames are best read in pieces that stay in the cache. Packed ones are
 * unpacked whole for each piece. */
enum { PLAIN_BATCH = 1 << 20, PACKED_BATCH = 1 << 25 };

static correction_chain chain_of(const sampler *self, const open_scan *scan) {
    return (correction_chain){scan,
                              scan->request,
                              &self->calibration->fitted,
                              scan_unbinned(scan),
                              .purpose = FOR_CHECK,
                              self->chain.context,
                              .io_threads = self->chain.io_threads};
}

static astra_status read_views(void *user, view_list views, row_choice rows, float *out,
                               astra_error *error) {
    const sampler *self = user;
    SCOPED(scan_release_derived) open_scan some = {0};
    TRY(scan_derive_views(&some, self->scan, views.views, views.count, error));
    free(some.shifts); /* which a pose has */
    some.shifts = NULL;

    SCOPED(chain_release) correction_chain chain = chain_of(self, &some);
    OWNED(astra_array_destroy) astra_array *array = NULL;
    TRY(astra_array_wrap(chain.context, ASTRA_SINOGRAM, chain_shape(&chain, rows.count),
                         (astra_memory){out}, &array, error));
    return chain_fill(&chain, rows, array, self->progress, error);
}

/* The piece itself, its stored values, and a copy if it is flipped; and the flats of its rows. */
double source_bytes(const open_scan *scan, int64_t batch_values) {
    const acquisition_geometry unbinned = scan_unbinned(scan);
    const frame_stack *stacks = scan->file.stacks;
    const int64_t values = min64(max64(batch_values, unbinned.views * unbinned.columns),
                                 unbinned.views * unbinned.columns * unbinned.rows),
                  fields = max64(stacks[STACK_FLATS].count, stacks[STACK_DARKS].count) + 24;
    return sizeof(float) * (double)values *
           (3 + (double)fields / (double)min64(unbinned.views, CHECK_TRIAL.views / 2));
}

view_source sampler_source(sampler *self, double spare_bytes) {
    const acquisition_geometry *unbinned = &self->chain.acquisition;
    const stack_storage storage = stack_storage_of(&self->scan->file.stacks[STACK_VIEWS]);
    int64_t batch =
        storage.chunk_rows > 1 || self->scan->is_transposed ? PACKED_BATCH : PLAIN_BATCH;
    while (batch > PLAIN_BATCH && source_bytes(self->scan, batch) > spare_bytes / 4)
        batch /= 2;
    return (view_source){read_views,
                         self,
                         chain_shape(&self->chain, unbinned->rows),
                         batch,
                         self->chain.context->threads,
                         self->chain.context->device->beat};
}

/* The centre shows in what moves, so a row's worth is its variance from view to view, less the
 * least of any row, which is noise. Gives the stretch about the best that has a third as much. */
astra_status find_telling_rows(sampler *self, astra_range *rows, astra_error *error) {
    enum { VIEWS = 16, MOST_BANDS = 256, COLUMNS = 32 };
    const view_source source = sampler_source(self, 0);
    const astra_shape all = source.shape;
    const int64_t count = min64(VIEWS, all.lines), bands = min64(MOST_BANDS, all.slices);
    int64_t views[VIEWS];
    for (int64_t i = 0; i < count; ++i)
        views[i] = i * all.lines / count;
    const binning bins = {bins_over((astra_range){0, all.slices}, bands),
                          bins_over((astra_range){0, all.columns}, min64(COLUMNS, all.columns)),
                          all.slices / bands};
    SCOPED(binned_release) binned_views binned = {0};
    TRY(binned_read(&binned, &source, (view_list){views, count}, bins, error));
    double worth[MOST_BANDS] = {0}, least = INFINITY;
    int64_t best = 0;
    for (int64_t band = 0; band < bands; ++band) {
        for (int64_t at = band * bins.across.count; at < (band + 1) * bins.across.count; ++at)
            for (int64_t i = 1; i < count; ++i)
                worth[band] +=
                    pow(binned_frame(&binned, i)[at] - binned_frame(&binned, i - 1)[at], 2);
        best = worth[band] > worth[best] ? band : best;
        least = fmin(least, worth[band]);
    }
    const double enough = least + (worth[best] - least) / 3;
    astra_range found = {best, best + 1};
    while (found.first > 0 && worth[found.first - 1] > enough)
        --found.first;
    while (found.end < bands && worth[found.end] > enough)
        ++found.end;
    *rows = (astra_range){found.first * all.slices / bands, found.end * all.slices / bands};
    return ASTRA_OK;
}
