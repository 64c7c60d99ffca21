/* One task of a dft_job: two matrix products, one with the cosines and one with the sines. */
#pragma once

#include "cpu/fourier/ends.h"

/* A block of sums that fills the registers. */
enum { DFT_OUTPUTS = 6, DFT_VECTORS = 2, DFT_WIDTH = DFT_VECTORS * FLOATS };

/* Some columns of one line of the inputs: [term][cosine's, sine's][column]. */
typedef float dft_term[2][DFT_COLUMNS];

static void gather_terms(const slice_dft_request *dft, int64_t line, int64_t first, int columns,
                         dft_term *terms, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
        const int64_t partner = dft->is_transposed ? 2 * i + 1 : dft->in.slices - 1 - i;
        const float *a = span_at(&dft->in, dft->is_transposed ? 2 * i : i, line, first),
                    *b = span_at(&dft->in, partner, line, first);
        for (int c = 0; c < columns; ++c) {
            terms[i][0][c] = dft->is_transposed || partner == i ? a[c] : a[c] + b[c];
            terms[i][1][c] = dft->is_transposed ? b[c] : a[c] - b[c];
        }
        for (int c = columns; c < DFT_COLUMNS; ++c)
            terms[i][0][c] = terms[i][1][c] = 0;
    }
}

/* `table` is [part][output][term]. Outputs past its last repeat that. */
INLINE void multiply_block(const span *table, int part, int64_t first_output, const float *terms,
                           dft_term *sums, int column) {
    const float *rows[DFT_OUTPUTS];
    vector block[DFT_OUTPUTS][DFT_VECTORS] = {0};
    for (int o = 0; o < DFT_OUTPUTS; ++o)
        rows[o] = span_at(table, part, min64(first_output + o, table->lines - 1), 0);
    for (int64_t i = 0; i < table->columns; ++i, terms += sizeof(dft_term) / sizeof *terms)
#pragma GCC unroll 6
        for (int o = 0; o < DFT_OUTPUTS; ++o)
            for (ptrdiff_t v = 0; v < DFT_VECTORS; ++v)
                block[o][v] += rows[o][i * table->column_stride] * vector_load(terms + v * FLOATS);
    for (int o = 0; o < DFT_OUTPUTS; ++o)
        for (ptrdiff_t v = 0; v < DFT_VECTORS; ++v)
            vector_store(&sums[o][part][column + v * FLOATS], block[o][v]);
}

static void store_sums(const slice_dft_request *dft, int64_t output, int64_t line, int64_t first,
                       int columns, dft_term sums) {
    const int64_t own = dft->is_transposed ? output : 2 * output,
                  partner = dft->is_transposed ? dft->store.out.slices - 1 - output : own + 1;
    for (int c = 0; c < columns && dft->is_transposed; ++c) {
        const float cosine = sums[0][c], sine = sums[1][c];
        sums[0][c] = cosine + sine;
        sums[1][c] = cosine - sine;
    }
    store_line(&dft->store, own, line, first, sums[0], columns);
    if (partner != own)
        store_line(&dft->store, partner, line, first, sums[1], columns);
}

static void dft_task(const void *work, int64_t task, int thread) {
    const dft_job *job = work;
    const slice_dft_request *dft = &job->request;
    const span table = dft->is_transposed ? span_transposed(dft->table) : dft->table;
    const int64_t stretches = ceil_div(dft->in.columns, DFT_COLUMNS), line = task / stretches,
                  first = task % stretches * DFT_COLUMNS;
    const int columns = (int)min64(DFT_COLUMNS, dft->in.columns - first);
    dft_term *terms = (dft_term *)scratch_of(job->room, thread);
    gather_terms(dft, line, first, columns, terms, table.columns);
    for (int64_t output = 0; output < table.lines; output += DFT_OUTPUTS) {
        dft_term sums[DFT_OUTPUTS];
        for (int part = 0; part < 2; ++part)
            for (int c = 0; c < columns; c += DFT_WIDTH)
                multiply_block(&table, part, output, &terms[0][part][c], sums, c);
        for (int o = 0; o < DFT_OUTPUTS && output + o < table.lines; ++o)
            store_sums(dft, output + o, line, first, columns, sums[o]);
    }
}
