#include "core/team.h"

#include "backend/formulas.h"
#include "base/heartbeat.h"
#include "core/bytes.h"

#include <stdlib.h>

/* Rows cross in pieces of about this size, so that they need little room on their way. */
enum { PIECE_BYTES = 16 << 20 };

static bool goes_on(void *beat, double fraction) {
    return heartbeat_goes_on(beat);
}

/* A wait hears of a cancel, but has no progress to tell. */
#define CANCEL_OF(context) (&(astra_progress){goes_on, (context)->device->beat})

static astra_status outcome_of(bool is_done, astra_error *error) {
    return is_done ? ASTRA_OK
                   : FAIL(error, ASTRA_CANCELLED, "cancelled, or another rank has failed");
}

/* Members are merged in the order of their ranks, so all get the same bits. */
static astra_status merge(const astra_context *context, astra_reduction reduction, double *values,
                          int64_t count, astra_error *error) {
    const astra_team *team = context->team;
    OWNED(free) double *all = NULL;
    ALLOCATE(all, count * team->size, error);
    TRY(outcome_of(
        team->gather(team->user, values, all, count * (int64_t)sizeof *all, CANCEL_OF(context)),
        error));
    for (int64_t i = 0; i < count; ++i) {
        values[i] = all[i];
        for (int rank = 1; rank < team->size; ++rank)
            values[i] = reduction == ASTRA_REDUCE_NORM
                            ? hypot(values[i], all[rank * count + i])
                            : reduction_merge(reduction, values[i], all[rank * count + i]);
    }
    return ASTRA_OK;
}

astra_status team_sum(const astra_context *context, double *values, int64_t count,
                      astra_error *error) {
    return context->team ? merge(context, ASTRA_REDUCE_SUM, values, count, error) : ASTRA_OK;
}

astra_status team_merge(const astra_context *context, astra_reduction reduction, double *value,
                        astra_error *error) {
    return context->team ? merge(context, reduction, value, 1, error) : ASTRA_OK;
}

static int64_t rows_in_piece(astra_shape rows) {
    return max64(PIECE_BYTES / (rows.lines * rows.columns * (int64_t)sizeof(float)), 1);
}

double team_exchange_bytes(astra_shape rows) {
    rows.slices = min64(rows.slices, rows_in_piece(rows));
    return 4 * array_bytes(rows); /* the team may keep copies of its own */
}

static span piece_of(span all, int64_t first, int64_t most) {
    const int64_t count = max64(min64(all.slices - first, most), 0);
    all.data = count > 0 ? span_at(&all, first, 0, 0) : NULL;
    all.slices = count;
    return all;
}

static int64_t bytes_in(span s) {
    return s.slices * s.lines * s.columns * (int64_t)sizeof(float);
}

astra_status team_exchange(astra_context *context, int to, span sent, int from, span received,
                           bool adds, astra_error *error) {
    const astra_team *team = context->team;
    device *dev = context->device;
    const int64_t all = max64(sent.slices, received.slices);
    if (all == 0)
        return ASTRA_OK;
    const astra_shape shape = {min64(rows_in_piece(span_shape(sent)), all), sent.lines,
                               sent.columns};
    const int64_t floats = shape.slices * shape.lines * shape.columns;
    OWNED(free) float *host = NULL;
    OWNED(astra_array_destroy) astra_array *addend = NULL;
    ALLOCATE(host, 2 * floats, error);
    if (adds)
        TRY(array_reserve(context, ASTRA_VOLUME, shape, &addend, error));
    for (int64_t first = 0; first < all; first += shape.slices) {
        const span out = piece_of(sent, first, shape.slices),
                   in = piece_of(received, first, shape.slices),
                   leaving = dense_span(host, span_shape(out)),
                   arriving = dense_span(host + floats, span_shape(in));
        if (out.slices > 0)
            TRY(dev->backend->copy(dev, leaving, out, error));
        TRY(astra_context_synchronize(context, error));
        TRY(outcome_of(team->exchange(team->user, to, leaving.data, bytes_in(out), from,
                                      arriving.data, bytes_in(in), CANCEL_OF(context)),
                       error));
        if (in.slices == 0)
            continue;
        const span landed = adds ? piece_of(addend->span, 0, in.slices) : in;
        TRY(dev->backend->copy(dev, landed, arriving, error));
        if (adds)
            TRY(dev->backend->process(dev, ASTRA_OP_ADD, in, landed, (span){0}, 0, error));
    }
    return astra_context_synchronize(context, error);
}

astra_status team_pass_slice(astra_context *context, bool upward, span sent, span received,
                             astra_error *error) {
    if (!context->team)
        return ASTRA_OK;
    const int rank = context->team->rank, step = upward ? 1 : -1;
    sent.slices = team_has_neighbour(context, upward);
    received.slices = team_has_neighbour(context, !upward);
    return team_exchange(context, rank + step, sent, rank - step, received, false, error);
}
