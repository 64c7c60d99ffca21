/* Each fill_ function gives rows one stage further on than the one above it. Stripes go before
 * anything that would smear them across the detector. The corrections hear a cancel through the
 * context's heartbeat. */
#include "pipeline/feed.h"

#include "core/footprint.h"
#include "io/stream.h"
#include "prep/workshop.h"

#include <stdlib.h>

/* Stored rows are taken in pieces, since binning may shrink a slab many times over. */
enum { PIECE_ROWS = 128, CUBIC_REACH = 2 };

static row_choice widened(row_choice rows, int64_t margin, astra_range within) {
    const int64_t first = max64(rows.first - margin, within.first);
    return margin
               ? (row_choice){first, min64(rows.first + rows.count + margin, within.end) - first, 1}
               : rows;
}

static int64_t shift_margin(const scan *from) {
    double farthest = 0;
    for (int64_t view = 0; view < from->rig.views && from->shifts; ++view)
        farthest = fmax(farthest, fabs(from->shifts[2 * view + 1]));
    return farthest > 0 ? (int64_t)farthest + CUBIC_REACH : 0;
}

/* A survey can do without a blind row, and each margin would be one more pass over the frames. */
static int64_t repair_margin(const feed *self) {
    return self->is_for_survey ? 0 : self->from->gaps.reach;
}

static int64_t stored_margin(const feed *self) {
    return shift_margin(self->from) + repair_margin(self);
}

static int64_t paganin_margin(const feed *self) {
    if (self->is_for_survey || isnan(self->from->settings->paganin))
        return 0;
    const astra_propagation beam = scan_propagation(self->from);
    return astra_phase_margin(&beam);
}

astra_status feed_read_raw(feed *self, row_choice rows, const astra_progress *progress,
                           astra_error *error) {
    if (memcmp(&rows, &self->held, sizeof rows) == 0)
        return ASTRA_OK;
    const astra_range columns = self->rig.across.kept;
    const int64_t count = size_product(rows.count * self->rig.views, count_of(columns));
    self->held = (row_choice){0};
    TRY(buffer_reserve(&self->raw, size_product(count, sizeof(float)), error));
    TRY(stack_read(&self->from->file.stacks[STACK_VIEWS], rows, columns, self->from->io_threads,
                   feed_raw(self), progress, error));
    self->held = rows;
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
static astra_status load_stored(feed *self, row_choice stored, astra_array *out,
                                const astra_progress *progress, astra_error *error) {
    if (!self->way) {
        TRY(feed_read_raw(self, stored, progress, error));
        return astra_array_upload(out, feed_raw(self), error);
    }
    const frame_stack *views = &self->from->file.stacks[STACK_VIEWS];
    const frame_taker taker = {
        take_batch,       out,       stack_storage_of(views).holds_words, self->way->threads,
        self->way->slots, SLOT_BYTES};
    TRY(astra_context_synchronize(self->context, error));
    TRY(stack_stream(views, stored, self->rig.across.kept, &taker, progress, error));
    device *dev = self->context->device;
    return taker.takes_words ? dev->backend->widen(dev, out->span, error) : ASTRA_OK;
}

/* It leaves NULL where the scan has none. Even after a failure, destroy it. */
static astra_status load_mask(const feed *self, row_choice stored, const astra_array *x,
                              astra_array **mask, const astra_progress *progress,
                              astra_error *error) {
    const astra_shape shape = scan_mask_shape(self->from, astra_array_shape(x));
    if (shape.slices == 0)
        return ASTRA_OK;
    const framing across = self->rig.across;
    const rig as_stored = rig_framed(&self->rig, framing_plain(self->rig.up.stored),
                                     (framing){across.stored, across.kept, 1});
    TRY(astra_array_create(self->context, ASTRA_SINOGRAM, shape, mask, error));
    progress_stage stage;
    return scan_read_mask(self->from, &as_stored, stored, self->way, *mask,
                          progress_between(&stage, progress, 1, 1), error);
}

static astra_status take_logarithm(feed *self, row_choice stored, astra_array *x,
                                   const astra_progress *progress, astra_error *error) {
    scan_fields means;
    astra_array *mask = NULL;
    astra_status status = scan_read_fields(self->from, stored, &means, error);
    if (status == ASTRA_OK)
        status = load_mask(self, stored, x, &mask, progress, error);
    const flat_field how = {self->from->settings->input_kind,
                            {means.flats, means.sets, means.places, means.dark},
                            mask,
                            self->from->file.stacks[STACK_FLATS].count > 0,
                            repair_margin(self)};
    if (status == ASTRA_OK)
        status = flat_field_correct(x, how, &self->repairs.made, NULL, error);
    self->repairs.rows += stored.count;
    astra_array_destroy(mask);
    scan_fields_release(&means);
    return status;
}

static astra_status subtract_levels(const float *levels, astra_array *x, astra_error *error) {
    astra_array *of_views = NULL;
    TRY(astra_array_create(x->context, ASTRA_SINOGRAM, (astra_shape){1, x->span.lines, 1},
                           &of_views, error));
    astra_status status = astra_array_upload(of_views, levels, error);
    if (status == ASTRA_OK)
        status = astra_process_sino(ASTRA_OP_ADD_SCALED, x, of_views, NULL, -1, error);
    if (status == ASTRA_OK)
        status = astra_context_synchronize(x->context, error);
    astra_array_destroy(of_views);
    return status;
}

static astra_status fill_stored(feed *self, row_choice stored, astra_array *out,
                                const astra_progress *progress, astra_error *error) {
    const scan *from = self->from;
    const astra_settings *s = from->settings;
    TRY(load_stored(self, stored, out, progress, error));
    TRY(take_logarithm(self, stored, out, progress, error));
    if (from->pedestal != 0)
        TRY(astra_process_sino(ASTRA_OP_ADD_SCALAR, out, NULL, NULL, (float)-from->pedestal,
                               error));
    if (from->beam_levels)
        TRY(subtract_levels(from->beam_levels, out, error));
    if (s->zingers && !self->keeps_artefacts)
        TRY(astra_remove_zingers(out, s->zinger_threshold, NULL, error));
    if (count_of(from->air[0]) + count_of(from->air[1]) > 0)
        TRY(astra_remove_drift(out, from->air[0], from->air[1], NULL, error));
    return s->rings && !self->keeps_artefacts
               ? astra_remove_rings(out, s->rings, (int)s->ring_width, NULL, error)
               : ASTRA_OK;
}

static bool moves_pixels(const feed *self) {
    return self->rig.across.bin > 1 || self->rig.up.is_flipped || self->rig.across.is_flipped ||
           self->from->shifts;
}

static bool reframes(const feed *self) {
    return moves_pixels(self) || repair_margin(self) > 0;
}

static int64_t piece_rows(const feed *self) {
    return max64(PIECE_ROWS / self->rig.up.bin, 1);
}

static astra_status fill_piece(feed *self, row_choice rows, astra_array *out,
                               const astra_progress *progress, astra_error *error) {
    const framing up = self->rig.up, across = self->rig.across;
    const row_choice own = stored_choice(up, rows),
                     stored = widened(own, stored_margin(self), up.kept);
    if (!reframes(self))
        return fill_stored(self, stored, out, progress, error);
    const astra_reframing how = {
        .first_row = own.first - stored.first,
        .row_bin = up.bin,
        .column_bin = across.bin,
        .bins_intensity = moves_pixels(self) && !kind_is_linear(self->from->settings->input_kind),
        .flip_rows = up.is_flipped,
        .flip_columns = across.is_flipped,
        .shifts = self->from->shifts};
    astra_array *in = NULL;
    TRY(astra_array_create(self->context, ASTRA_SINOGRAM,
                           (astra_shape){stored.count, self->rig.views, count_of(across.kept)}, &in,
                           error));
    astra_status status = fill_stored(self, stored, in, progress, error);
    if (status == ASTRA_OK)
        status = astra_reframe(in, out, &how, NULL, error);
    astra_array_destroy(in);
    return status;
}

typedef astra_status fill_function(feed *self, row_choice rows, astra_array *out,
                                   const astra_progress *progress, astra_error *error);

static astra_status fill_by_parts(feed *self, fill_function *fill, int64_t most, row_choice rows,
                                  astra_array *out, const astra_progress *progress,
                                  astra_error *error) {
    for (int64_t first = 0; first < rows.count; first += most) {
        const int64_t count = min64(most, rows.count - first);
        astra_array part = array_part(out, 0, first, count);
        progress_stage stage;
        TRY(fill(self,
                 (row_choice){rows.first + first * rows.step, count, count > 1 ? rows.step : 1},
                 &part,
                 progress_between(&stage, progress, (double)first / (double)rows.count,
                                  (double)(first + count) / (double)rows.count),
                 error));
    }
    return ASTRA_OK;
}

static astra_status fill_framed(feed *self, row_choice rows, astra_array *out,
                                const astra_progress *progress, astra_error *error) {
    return fill_by_parts(self, fill_piece, piece_rows(self), rows, out, progress, error);
}

static astra_status retrieve_phase(feed *self, row_choice rows, row_choice needed,
                                   astra_array *wide, astra_array *out,
                                   const astra_progress *progress, astra_error *error) {
    const astra_propagation beam = scan_propagation(self->from);
    TRY(fill_framed(self, needed, wide, progress, error));
    TRY(astra_retrieve_phase(wide, &beam, NULL, error));
    const astra_array inner = array_part(wide, 0, rows.first - needed.first, rows.count);
    TRY(astra_array_copy(out, &inner, error));
    return astra_context_synchronize(self->context, error);
}

static astra_status create_rows(const feed *self, int64_t count, astra_array **array,
                                astra_error *error) {
    const astra_shape shape = {count, self->rig.views, framing_measured(self->rig.across)};
    return astra_array_create(self->context, ASTRA_SINOGRAM, shape, array, error);
}

static astra_status fill_retrieved(feed *self, row_choice rows, astra_array *out,
                                   const astra_progress *progress, astra_error *error) {
    const int64_t margin = paganin_margin(self);
    if (margin == 0)
        return fill_framed(self, rows, out, progress, error);
    const row_choice needed = widened(rows, margin, (astra_range){0, self->rig.rows});
    astra_array *wide = NULL;
    if (needed.count > rows.count)
        TRY(create_rows(self, needed.count, &wide, error));
    const astra_status status =
        retrieve_phase(self, rows, needed, wide ? wide : out, out, progress, error);
    astra_array_destroy(wide);
    return status;
}

static astra_status fill_hardened(feed *self, row_choice rows, astra_array *out,
                                  const astra_progress *progress, astra_error *error) {
    const double *factors = self->from->settings->beam_hardening;
    int count = 0;
    while (count < ASTRA_MOST_NUMBERS && !isnan(factors[count]) && !self->is_for_survey)
        ++count;
    TRY(fill_retrieved(self, rows, out, progress, error));
    return count ? astra_correct_hardening(out, factors, count, NULL, error) : ASTRA_OK;
}

static astra_status fill_upright(feed *self, row_choice rows, astra_array *out,
                                 const astra_progress *progress, astra_error *error) {
    const rig tilted = rig_unpadded(&self->rig);
    const row_choice needed = rows_before_turning(&tilted, rows);
    astra_array *in = NULL;
    TRY(create_rows(self, needed.count, &in, error));
    astra_status status = fill_hardened(self, needed, in, progress, error);
    if (status == ASTRA_OK)
        status = turn_upright(&tilted, rows, in, out, error);
    astra_array_destroy(in);
    return status;
}

static astra_status fill_padded(feed *self, row_choice rows, astra_array *out,
                                const astra_progress *progress, astra_error *error) {
    const framing across = self->rig.across;
    const astra_range measured = {across.before, across.before + framing_measured(across)};
    astra_array inner = array_part(out, 2, measured.first, count_of(measured));
    const bool mixes_rows =
        feed_filters_rows(self) || self->rig.up.bin > 1 || stored_margin(self) > 0;
    TRY(fill_by_parts(self, self->turns_upright ? fill_upright : fill_hardened,
                      rows.step > 1 && mixes_rows ? 1 : rows.count, rows, &inner, progress, error));
    if (count_of(measured) == self->rig.columns)
        return ASTRA_OK;
    return astra_extend_views(out, measured, self->from->axis_column, self->from->sample_radius,
                              NULL, error);
}

/* Those of the rows that the detector has, or else its nearest. */
static row_choice on_detector(const feed *self, row_choice rows) {
    const int64_t first = min64(max64(rows.first, 0), self->rig.rows - 1),
                  end = min64(max64(rows.first + rows.count, 1), self->rig.rows);
    return rows.step > 1 ? rows : (row_choice){first, end - first, 1};
}

astra_status feed_fill(feed *self, row_choice rows, astra_array *out,
                       const astra_progress *progress, astra_error *error) {
    const row_choice own = on_detector(self, rows);
    const int64_t place = min64(max64(own.first - rows.first, 0), rows.count - own.count);
    astra_array inner = array_part(out, 0, place, own.count);
    TRY(fill_padded(self, own, &inner, progress, error));
    for (int64_t i = 0; i < rows.count; ++i) {
        const int64_t nearest = min64(max64(i, place), place + own.count - 1);
        const astra_array edge = array_part(out, 0, nearest, 1);
        astra_array beyond = array_part(out, 0, i, 1);
        if (i != nearest)
            TRY(astra_array_copy(&beyond, &edge, error));
    }
    return ASTRA_OK;
}

bool feed_filters_rows(const feed *self) {
    return self->turns_upright || paganin_margin(self) > 0;
}

/* The rows that each stage takes in, for those that the last gives out. */
typedef struct feed_rows {
    row_choice tilted, framed, stored;
} feed_rows;

static feed_rows rows_behind(const feed *self, row_choice rows) {
    const rig stage = rig_unpadded(&self->rig);
    rows = on_detector(self, rows);
    feed_rows needed = {self->turns_upright ? rows_before_turning(&stage, rows) : rows};
    needed.framed = widened(needed.tilted, paganin_margin(self), (astra_range){0, stage.rows});
    needed.stored =
        widened(stored_choice(stage.up, needed.framed), stored_margin(self), stage.up.kept);
    return needed;
}

/* In the middle of the detector, no margin is cut short. */
static feed_rows most_rows_behind(const feed *self, int64_t count) {
    return rows_behind(self, (row_choice){(self->rig.rows - count) / 2, count, 1});
}

static int64_t stored_in_piece(const feed *self, feed_rows rows) {
    return min64(rows.stored.count, piece_rows(self) * self->rig.up.bin + 2 * stored_margin(self));
}

feed_bytes feed_weigh(const feed *self, int64_t count, bool on_card) {
    const scan *from = self->from;
    const feed_rows rows = most_rows_behind(self, count);
    const int64_t views = self->rig.views, columns = framing_measured(self->rig.across);
    const astra_shape piece = {stored_in_piece(self, rows), views, count_of(self->rig.across.kept)},
                      framed = {rows.framed.count, views, columns},
                      tilted = {rows.tilted.count, views, columns};
    const int64_t fields = 2 * scan_flat_sets(from) + 17,
                  frames = max64(from->file.stacks[STACK_FLATS].count,
                                 from->file.stacks[STACK_DARKS].count);
    feed_bytes bytes = {
        reframes(self) * array_bytes(piece) + array_bytes(scan_mask_shape(from, piece)) +
            array_bytes((astra_shape){piece.slices, fields, piece.columns}) +
            array_bytes((astra_shape){piece.slices, 5, views}) +
            array_bytes((astra_shape){1, views, 1}) +
            workshop_bytes(piece, from->settings->zingers, from->settings->rings) +
            from->settings->beam_drift * array_bytes((astra_shape){piece.slices, 1, views}),
        array_bytes((astra_shape){piece.slices, frames + fields, piece.columns})};
    if (paganin_margin(self) > 0) {
        const astra_propagation beam = scan_propagation(from);
        bytes.device += array_bytes(framed) + (1 + on_card) * paganin_bytes(framed, &beam);
    }
    /* The views that are being turned are packed, fitted with a spline, and put in a texture. */
    if (self->turns_upright)
        bytes.device +=
            array_bytes(tilted) * (1 + 4 * fmin((double)VIEWS_TURNED_AT_ONCE / (double)views, 1));
    bytes.host += self->is_for_survey * array_bytes(piece);
    return bytes;
}

scan_reads feed_reads(const feed *self, astra_range rows, int64_t fills, int64_t rows_each) {
    const row_choice all = rows_behind(self, (row_choice){rows.first, count_of(rows), 1}).stored;
    const feed_rows each = most_rows_behind(self, rows_each);
    return (scan_reads){{all.first, all.first + all.count},
                        fills * ceil_div(each.framed.count, piece_rows(self)),
                        stored_in_piece(self, each)};
}

void feed_release(feed *self) {
    free(self->raw.data);
}
