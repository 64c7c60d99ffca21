/* A scan's corrected views, one slab of rows after another. */
#include "commands/scan/views.h"

#include "io/hdf5/writer.h"

enum { SLAB_ROWS = 2 * CHUNK_LINES };

astra_status views_prepare(const job_startup *start, const correction_chain *chain,
                           astra_range rows, int64_t *slab_rows, const astra_progress *progress,
                           astra_error *error) {
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(chain->context, &free_bytes, error));
    const bool on_gpu = astra_context_device(chain->context) == ASTRA_DEVICE_CUDA;
    const double room = (double)min64(free_bytes, start->memory) / 2;
    int64_t each = min64(SLAB_ROWS, count_of(rows));
    while (each > 1 &&
           2 * array_bytes(chain_shape(chain, each)) + chain_bytes(chain, each, on_gpu).device >
               room)
        each /= 2;
    *slab_rows = each;
    const scan_reads reads = chain_reads(chain, rows, ceil_div(count_of(rows), each), each);
    const unpacking how = scan_plan_unpacking(&start->scan, reads, start->memory / 3);
    if (how.uses_scratch && !*start->scratch_home.text && !start->request.scratch)
        return ASTRA_OK;
    return scan_unpack(&start->scan, &how, start->io_threads, start->scratch_home.text, progress,
                       error);
}

astra_status views_fill(correction_chain *chain, int64_t first, astra_array *slab,
                        const astra_progress *progress, astra_error *error) {
    TRY(chain_fill(chain, (row_choice){first, astra_array_shape(slab).slices, 1}, slab, progress,
                   error));
    double peak = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, slab, NULL, &peak, error));
    REQUIRE(isfinite(peak), error,
            "the corrected views overflow float32; check --input-kind and --beam-hardening");
    return ASTRA_OK;
}
