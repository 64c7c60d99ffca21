#include "prep/chain.h"

#include <stdlib.h>
#include <string.h>

#define ROW(name) &name##_CORRECTION,
static const correction *const CORRECTIONS[] = {FOR_EACH_CORRECTION(ROW)};

const correction *correction_at(int index) {
    return index < COUNT_OF(CORRECTIONS) ? CORRECTIONS[index] : NULL;
}

bool correction_runs(const correction *row, const correction_chain *chain) {
    return !(row->left_out & chain->purpose) && row->is_on(chain);
}

astra_status corrections_resolve(astra_settings *request, const astra_observer *observer,
                                 astra_error *error) {
    for (int i = 0; i < COUNT_OF(CORRECTIONS); ++i)
        if (CORRECTIONS[i]->resolve)
            TRY(CORRECTIONS[i]->resolve(request, observer, error));
    return ASTRA_OK;
}

astra_status chain_check(const correction_chain *chain, astra_error *error) {
    for (int i = 0; i < COUNT_OF(CORRECTIONS); ++i)
        if (CORRECTIONS[i]->check)
            TRY(CORRECTIONS[i]->check(chain, error));
    return ASTRA_OK;
}

void chain_report(const correction_chain *chain, astra_settings *settings) {
    for (int i = 0; i < COUNT_OF(CORRECTIONS); ++i)
        if (CORRECTIONS[i]->report)
            CORRECTIONS[i]->report(chain, settings);
}

bool chain_filters_rows(const correction_chain *chain) {
    bool filters = false;
    for (int i = 0; i < COUNT_OF(CORRECTIONS); ++i)
        filters |= CORRECTIONS[i]->filters_rows && correction_runs(CORRECTIONS[i], chain);
    return filters;
}

astra_status chain_read_raw(correction_chain *chain, row_choice rows,
                            const astra_progress *progress, astra_error *error) {
    if (memcmp(&rows, &chain->held, sizeof rows) == 0)
        return ASTRA_OK;
    const astra_range columns = chain->acquisition.across.kept;
    const int64_t count = size_product(rows.count * chain->acquisition.views, count_of(columns));
    chain->held = (row_choice){0};
    TRY(buffer_reserve(&chain->raw, size_product(count, sizeof(float)), error));
    TRY(stack_read(&chain->scan->file.stacks[STACK_VIEWS], rows, columns, chain->io_threads,
                   chain_raw(chain), progress, error));
    chain->held = rows;
    return ASTRA_OK;
}

static astra_status take_batch(void *user, const frame_batch *batch, astra_error *error) {
    const astra_array *out = user;
    const pitched to = span_pitched(out->span);
    const pitched by_frames = {pitched_at(to, batch->rows.first, batch->frames.first),
                               to.slice_pitch, to.line_pitch};
    const astra_shape bytes = {count_of(batch->frames), count_of(batch->rows),
                               out->span.columns * value_bytes(batch->has_words)};
    device *dev = out->context->device;
    return dev->backend->transfer(dev, by_frames, batch->values, bytes, error);
}

/* Words cross the bus as they are, into the first half of each line. */
static astra_status load_stored(correction_chain *chain, row_choice stored, astra_array *out,
                                const astra_progress *progress, astra_error *error) {
    if (!chain->staging) {
        TRY(chain_read_raw(chain, stored, progress, error));
        return astra_array_upload(out, chain_raw(chain), error);
    }
    const frame_stack *views = &chain->scan->file.stacks[STACK_VIEWS];
    const frame_taker taker = {take_batch,
                               out,
                               stack_storage_of(views).holds_words,
                               chain->staging->threads,
                               chain->staging->slots,
                               SLOT_BYTES};
    TRY(astra_context_synchronize(chain->context, error));
    TRY(stack_stream(views, stored, chain->acquisition.across.kept, &taker, progress, error));
    device *dev = chain->context->device;
    return taker.takes_words ? dev->backend->widen(dev, out->span, error) : ASTRA_OK;
}

static pixel_window working_window(const correction_chain *chain, row_choice rows) {
    return (pixel_window){rows, {0, chain->acquisition.rows}, {0, chain->acquisition.columns}};
}

/* What a correction takes, to give `window`. */
static pixel_window source_of(const correction *row, const correction_chain *chain,
                              pixel_window window) {
    window.columns = (astra_range){0, count_of(window.columns)};
    if (row->halo && correction_runs(row, chain))
        window.rows = rows_widened(window.rows, row->halo(chain), window.all_rows);
    return row->source ? row->source(chain, window) : window;
}

static astra_shape shape_of_window(const correction_chain *chain, pixel_window window) {
    return (astra_shape){window.rows.count, chain->acquisition.views, count_of(window.columns)};
}

static bool needs_own_array(const correction *row, const correction_chain *chain,
                            pixel_window window, pixel_window source) {
    return correction_runs(row, chain) && (row->resamples || source.rows.count > window.rows.count);
}

/* Rows that lie a step apart cannot share their neighbours. */
static int64_t rows_at_once(const correction *row, const correction_chain *chain,
                            pixel_window window) {
    const int64_t all = window.rows.count;
    window.rows.count = 1;
    if (window.rows.step > 1 && source_of(row, chain, window).rows.count > 1)
        return 1;
    return row->most_rows ? min64(row->most_rows(chain), all) : all;
}

/* Applies a correction to `in`, which holds its source, and leaves `window` of that in `out`. */
static astra_status apply(const correction *row, correction_chain *chain, correction_pass pass,
                          astra_array *in, astra_error *error) {
    if (row->resamples || pass.in_rows.count == pass.rows.count)
        return row->apply(chain, &pass, error);
    TRY(row->apply(chain, &(correction_pass){in, pass.in_rows, in, pass.in_rows, pass.progress},
                   error));
    const astra_array inner =
        array_part(in, 0, pass.rows.first - pass.in_rows.first, pass.rows.count);
    TRY(astra_array_copy(pass.out, &inner, error));
    return astra_context_synchronize(chain->context, error);
}

/* Fills `out` with a window of what the first `count` corrections give. */
// NOLINTNEXTLINE(misc-no-recursion): once for each row of the table
static astra_status fill(correction_chain *chain, int count, pixel_window window, astra_array *out,
                         const astra_progress *progress, astra_error *error) {
    if (count == 0)
        return load_stored(chain, window.rows, out, progress, error);
    const correction *row = CORRECTIONS[count - 1];
    const row_choice all = window.rows;
    const int64_t most = rows_at_once(row, chain, window);
    for (int64_t first = 0; first < all.count; first += most) {
        const int64_t rows = min64(most, all.count - first);
        window.rows = (row_choice){all.first + first * all.step, rows, rows > 1 ? all.step : 1};
        const pixel_window source = source_of(row, chain, window);
        astra_array part = array_part(out, 0, first, rows);
        OWNED(astra_array_destroy) astra_array *own = NULL;
        if (needs_own_array(row, chain, window, source))
            TRY(astra_array_create(chain->context, ASTRA_SINOGRAM, shape_of_window(chain, source),
                                   &own, error));
        astra_array in =
            own ? *own : array_part(&part, 2, source.columns.first, count_of(source.columns));
        const astra_progress *share = PROGRESS_BETWEEN(progress, (double)first / (double)all.count,
                                                       (double)(first + rows) / (double)all.count);
        TRY(fill(chain, count - 1, source, &in, share, error));
        if (correction_runs(row, chain))
            TRY(apply(row, chain, (correction_pass){&part, window.rows, &in, source.rows, share},
                      &in, error));
    }
    return ASTRA_OK;
}

/* Those of the rows that the detector has, or else its nearest. */
static row_choice on_detector(const correction_chain *chain, row_choice rows) {
    const int64_t first = min64(max64(rows.first, 0), chain->acquisition.rows - 1),
                  end = min64(max64(rows.first + rows.count, 1), chain->acquisition.rows);
    return rows.step > 1 ? rows : (row_choice){first, end - first, 1};
}

astra_status chain_fill(correction_chain *chain, row_choice rows, astra_array *out,
                        const astra_progress *progress, astra_error *error) {
    const row_choice own = on_detector(chain, rows);
    const int64_t place = min64(max64(own.first - rows.first, 0), rows.count - own.count);
    astra_array inner = array_part(out, 0, place, own.count);
    TRY(fill(chain, COUNT_OF(CORRECTIONS), working_window(chain, own), &inner, progress, error));
    for (int64_t i = 0; i < rows.count; ++i) {
        const int64_t nearest = min64(max64(i, place), place + own.count - 1);
        const astra_array edge = array_part(out, 0, nearest, 1);
        astra_array beyond = array_part(out, 0, i, 1);
        if (i != nearest)
            TRY(astra_array_copy(&beyond, &edge, error));
    }
    return ASTRA_OK;
}

void chain_release(correction_chain *chain) {
    free(chain->raw.data);
}

/* What a fill of this many rows takes at most. */
typedef struct fill_cost {
    correction_bytes bytes;
    int64_t reads, rows_read; /* in each */
} fill_cost;

/* It keeps to the middle of the detector, where no halo is cut short. */
static fill_cost cost_of(const correction_chain *chain, int64_t rows, bool on_gpu) {
    pixel_window window = working_window(
        chain, on_detector(chain, (row_choice){(chain->acquisition.rows - rows) / 2, rows, 1}));
    fill_cost cost = {.reads = 1};
    for (int i = COUNT_OF(CORRECTIONS) - 1; i >= 0; --i) {
        const correction *row = CORRECTIONS[i];
        const int64_t most = rows_at_once(row, chain, window);
        cost.reads *= ceil_div(window.rows.count, most);
        window.rows = (row_choice){window.rows.first + (window.rows.count - most) / 2, most, 1};
        const pixel_window source = source_of(row, chain, window);
        const astra_shape in = shape_of_window(chain, source);
        const correction_bytes own = row->bytes && correction_runs(row, chain)
                                         ? row->bytes(chain, in, on_gpu)
                                         : (correction_bytes){0};
        /* Even the whole detector may be filled in parts, which then have halos. */
        const bool has_halo = row->halo && correction_runs(row, chain) && row->halo(chain) > 0;
        cost.bytes.device +=
            own.device +
            (has_halo || needs_own_array(row, chain, window, source)) * array_bytes(in);
        cost.bytes.host += own.host;
        window = source;
    }
    cost.rows_read = window.rows.count;
    if (chain->purpose != FOR_VOLUME) /* so it has no staging buffers */
        cost.bytes.host += array_bytes(shape_of_window(chain, window));
    return cost;
}

correction_bytes chain_bytes(const correction_chain *chain, int64_t rows, bool on_gpu) {
    return cost_of(chain, rows, on_gpu).bytes;
}

scan_reads chain_reads(const correction_chain *chain, astra_range rows, int64_t fills,
                       int64_t rows_each) {
    pixel_window window =
        working_window(chain, on_detector(chain, (row_choice){rows.first, count_of(rows), 1}));
    for (int i = COUNT_OF(CORRECTIONS) - 1; i >= 0; --i)
        window = source_of(CORRECTIONS[i], chain, window);
    const fill_cost each = cost_of(chain, rows_each, false);
    return (scan_reads){{window.rows.first, window.rows.first + window.rows.count},
                        fills * each.reads,
                        each.rows_read};
}
