/* The steps of backend/steps.h, and the sort that one of them needs. */
#include "cpu/cpu.h"
#include "every_step.h"

#include <omp.h>
#include <stdlib.h>

/* A step may be a single line of heavy calls, so lines are shared out in pieces. */
enum { PIECE = 256, TURNS_EACH = 64 };

#define DEFINE_RUN(name)                                                                           \
    static void run_##name(const void *arguments, int64_t slice, int64_t line, int64_t first,      \
                           int64_t end) {                                                          \
        const name##_step step = *(const name##_step *)arguments;                                  \
        for (int64_t column = first; column < end; ++column)                                       \
            name##_at(&step, slice, line, column);                                                 \
    }
FOR_EACH_STEP(DEFINE_RUN)

/* Calls differ in cost, and a cancel goes unheard once the caller's thread has run out of them. */
static int64_t pieces_at_once(const device *self, astra_shape over) {
    const int64_t pieces = over.slices * over.lines * ceil_div(over.columns, PIECE);
    return max64(pieces / TURNS_EACH / self->threads, 1);
}

astra_status cpu_run_step(device *self, step_kind kind, const void *arguments, astra_shape over,
                          astra_error *error) {
    static void (*const RUNS[])(const void *, int64_t, int64_t, int64_t, int64_t) = {
#define ENTRY(name) run_##name,
        FOR_EACH_STEP(ENTRY)};
#pragma omp parallel for collapse(3) schedule(dynamic, pieces_at_once(self, over))                 \
    num_threads(self->threads) if (over.slices * over.lines > 1 || over.columns > PIECE)
    for (int64_t slice = 0; slice < over.slices; ++slice)
        for (int64_t line = 0; line < over.lines; ++line)
            for (int64_t first = 0; first < over.columns; first += PIECE)
                if (heartbeat_goes_on(self->beat))
                    RUNS[kind](arguments, slice, line, first, min64(first + PIECE, over.columns));
    return heartbeat_check(self->beat, error);
}

#define DEFINE_SUM(name)                                                                           \
    static double sum_##name(const void *arguments, int64_t slice, int64_t line,                   \
                             int64_t columns) {                                                    \
        const name##_step step = *(const name##_step *)arguments;                                  \
        double sum = 0;                                                                            \
        for (int64_t column = 0; column < columns; ++column)                                       \
            sum += name##_at(&step, slice, line, column);                                          \
        return sum;                                                                                \
    }
FOR_EACH_SUMMED_STEP(DEFINE_SUM)

astra_status cpu_sum_step(device *self, summed_step_kind kind, const void *arguments,
                          astra_shape over, double *sums, astra_error *error) {
    static double (*const SUMS[])(const void *, int64_t, int64_t, int64_t) = {
#define SUM_ENTRY(name) sum_##name,
        FOR_EACH_SUMMED_STEP(SUM_ENTRY)};
    double *of_line = NULL;
    ALLOCATE(of_line, over.slices * over.lines, error);
#pragma omp parallel for num_threads(self->threads)
    for (int64_t i = 0; i < over.slices * over.lines; ++i)
        if (heartbeat_goes_on(self->beat))
            of_line[i] = SUMS[kind](arguments, i / over.lines, i % over.lines, over.columns);
    memset(sums, 0, sizeof *sums * (size_t)over.slices);
    for (int64_t i = 0; i < over.slices * over.lines; ++i)
        sums[i / over.lines] += of_line[i];
    free(of_line);
    return heartbeat_check(self->beat, error);
}

static int compare_keys(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

astra_status cpu_sort_columns(device *self, span x, uint64_t *keys, astra_error *error) {
#pragma omp parallel for collapse(2) num_threads(self->threads)
    for (int64_t row = 0; row < x.slices; ++row)
        for (int64_t c = 0; c < x.columns; ++c) {
            if (!heartbeat_goes_on(self->beat))
                continue;
            uint64_t *column = keys + (row * x.columns + c) * x.lines;
            for (int64_t view = 0; view < x.lines; ++view)
                column[view] = sort_key(*span_at(&x, row, view, c), view);
            qsort(column, (size_t)x.lines, sizeof *column, compare_keys);
        }
    return heartbeat_check(self->beat, error);
}
