/* The preprocessing chain: reads some of a scan's rows, with the halos that its corrections need,
 * and takes them through the table of corrections. */
#pragma once

#include "prep/correction/correction.h"

/* NULL after the last. */
const correction *correction_at(int index);
bool correction_runs(const correction *row, const correction_chain *chain);

/* Each calls that function of every row. */
astra_status corrections_resolve(astra_settings *request, const astra_observer *observer,
                                 astra_error *error);
astra_status chain_check(const correction_chain *chain, astra_error *error);
void chain_report(const correction_chain *chain, astra_settings *settings);

static inline float *chain_raw(const correction_chain *chain) {
    return (float *)chain->raw.data;
}

static inline astra_shape chain_shape(const correction_chain *chain, int64_t rows) {
    return (astra_shape){rows, chain->acquisition.views, chain->acquisition.columns};
}

/* `out` has the shape for these working rows. Those beyond the detector repeat its edge. */
astra_status chain_fill(correction_chain *chain, row_choice rows, astra_array *out,
                        const astra_progress *progress, astra_error *error);
/* Makes `raw` hold these stored rows. */
astra_status chain_read_raw(correction_chain *chain, row_choice rows,
                            const astra_progress *progress, astra_error *error);
/* A zeroed one is fine. */
void chain_release(correction_chain *chain);

/* Whether a row's last bits depend on which rows are filled together. */
bool chain_filters_rows(const correction_chain *chain);
/* At most what it allocates, to fill this many rows. */
correction_bytes chain_bytes(const correction_chain *chain, int64_t rows, bool on_gpu);
/* What it reads, in `fills` of `rows_each` among these working rows. */
scan_reads chain_reads(const correction_chain *chain, astra_range rows, int64_t fills,
                       int64_t rows_each);
