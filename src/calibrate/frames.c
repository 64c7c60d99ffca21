/* What a few stored rows show: frames that are blank or spoiled. */
#include "calibrate/check.h"
#include "io/frames/stream.h"

#include <stdlib.h>

/* A flat is shaded where it is this much dimmer than in its clearest part. */
static const double SHADED_BELOW = 0.7;

/* Shares of the beam: what a flat has with the shutter closed, and a dark with it open. */
static const double SHUT_BELOW = 0.25, LIT_ABOVE = 0.2;

/* The mean size of a frame's values, less those that an unwritten frame would read as. */
static double substance_of(raw_rows raw, int64_t index, float fill, bool *has_finite) {
    double sum = 0;
    *has_finite = false;
    for (int64_t row = 0; row < raw.rows; ++row)
        for (int64_t c = 0; c < raw.columns; ++c) {
            const float value = line_of(raw, row, index)[c];
            const bool counts = isfinite(value) && (value != fill || fill == 0);
            sum += counts ? fabsf(value) : 0;
            *has_finite |= counts;
        }
    return sum / (double)(raw.rows * raw.columns);
}

/* Zeros are never counts of a beam. As attenuation they are air, and as darks they are a quiet
 * detector, unless the frame before or after them is far from that: nothing vanishes in
 * one step. */
static astra_status mark_blank(const open_scan *scan, scan_stack stack, raw_rows raw, bool *blank,
                               astra_error *error) {
    OWNED(free) double *substance = NULL;
    double most = 0;
    ALLOCATE(substance, raw.frames, error);
#pragma omp parallel for num_threads(scan->request->threads) reduction(max : most)
    for (int64_t i = 0; i < raw.frames; ++i) {
        bool has_finite = false;
        substance[i] =
            substance_of(raw, i, scan->file.stacks[stack].frames[i].store->fill, &has_finite);
        blank[i] = !has_finite;
        most = fmax(most, substance[i]);
    }
    const bool may_be_zero = stack == STACK_DARKS || kind_is_linear(scan->kind);
    const double sudden = stack == STACK_DARKS ? fmax(most / 2, 1) : most / 2;
    for (int64_t first = 0, end = 0; first < raw.frames; first = end + 1) {
        for (end = first; end < raw.frames && substance[end] == 0;)
            ++end;
        const bool is_sudden = (first > 0 && substance[first - 1] > sudden) ||
                               (end < raw.frames && substance[end] > sudden);
        for (int64_t i = first; i < end; ++i)
            blank[i] |= !may_be_zero || is_sudden;
    }
    return ASTRA_OK;
}

/* `marks` has room for every row's. */
static astra_status drop_marked(open_scan *scan, scan_stack stack, raw_rows *raw, bool *marks,
                                const char *what, const char *advice, astra_error *error) {
    TRY(scan_drop_frames(scan, stack, marks, what, advice, error));
    for (int64_t row = 1; row < raw->rows; ++row)
        memcpy(marks + row * raw->frames, marks, (size_t)raw->frames);
    raw->frames = remove_marked(raw->values, sizeof(float) * (size_t)raw->columns, marks,
                                raw->rows * raw->frames) /
                  raw->rows;
    return ASTRA_OK;
}

static astra_status drop_blank(open_scan *scan, scan_stack stack, raw_rows *raw,
                               astra_error *error) {
    OWNED(free) bool *blank = NULL;
    ALLOCATE(blank, raw->rows * raw->frames, error);
    TRY(mark_blank(scan, stack, *raw, blank, error));
    return drop_marked(scan, stack, raw, blank,
                       "are blank, with no finite value but zero or the fill value", IF_CUT_SHORT,
                       error);
}

static void sum_blocks(raw_rows raw, int64_t view, double dark, double sums[BLOCKS]) {
    for (int64_t row = 0; row < raw.rows; ++row)
        for (int block = 0; block < BLOCKS; ++block)
            for (int64_t c = block * raw.columns / BLOCKS; c < (block + 1) * raw.columns / BLOCKS;
                 ++c)
                sums[block] +=
                    isfinite(line_of(raw, row, view)[c]) ? line_of(raw, row, view)[c] - dark : 0;
}

static double total_of(const double sums[BLOCKS]) {
    double total = 0;
    for (int block = 0; block < BLOCKS; ++block)
        total += sums[block];
    return total;
}

/* Blocks below this hold only noise, and are passed over. */
static double faint_level(const double sums[BLOCKS]) {
    return total_of(sums) / BLOCKS / 4;
}

/* The mean values of a typical view and of a typical dark. */
typedef struct light {
    double view, dark;
} light;

static double mean_of_frame(raw_rows raw, int64_t index) {
    bool has_finite = false;
    return substance_of(raw, index, 0, &has_finite);
}

static void mark_lit_darks(raw_rows darks, light usual, bool *lit) {
    double lowest = INFINITY;
    for (int64_t i = 0; i < darks.frames; ++i)
        lowest = fmin(lowest, mean_of_frame(darks, i));
    for (int64_t i = 0; i < darks.frames; ++i)
        lit[i] = mean_of_frame(darks, i) > lowest + LIT_ABOVE * fmax(usual.view - lowest, lowest);
}

/* A beam that only fades dims all blocks alike. A shutter dims them far more, and a sample some of
 * them, by more than counting could. */
static bool is_shaded(const double flat[BLOCKS], const double best[BLOCKS]) {
    const double share = total_of(flat) / total_of(best), faint = faint_level(best);
    double clearest = 0;
    for (int block = 0; block < BLOCKS; ++block)
        clearest =
            best[block] > faint ? fmax(clearest, fmin(flat[block] / best[block], 1)) : clearest;
    bool shaded = share < SHUT_BELOW;
    for (int block = 0; block < BLOCKS; ++block)
        shaded |= best[block] > faint &&
                  flat[block] < SHADED_BELOW * clearest * best[block] - 3 * sqrt(best[block]);
    return shaded && faint > 0;
}

/* Each flat is held against the brightest of those that were taken with it. */
static void mark_shaded_flats(const open_scan *scan, raw_rows flats, light usual, bool *shaded) {
    for (int64_t first = 0, end = 0; first < flats.frames; first = end) {
        end = scan_set_end(scan, STACK_FLATS, first);
        double best[BLOCKS] = {0};
        for (int64_t i = first; i < end; ++i) {
            double sums[BLOCKS] = {0};
            sum_blocks(flats, i, usual.dark, sums);
            if (total_of(sums) > total_of(best))
                memcpy(best, sums, sizeof best);
        }
        for (int64_t i = first; i < end; ++i) {
            double sums[BLOCKS] = {0};
            sum_blocks(flats, i, usual.dark, sums);
            shaded[i] = is_shaded(sums, best);
        }
    }
}

static astra_status drop_spoiled(open_scan *scan, scan_stack stack, raw_rows *raw, light usual,
                                 astra_error *error) {
    OWNED(free) bool *spoiled = NULL;
    ALLOCATE(spoiled, raw->rows * raw->frames, error);
    if (stack == STACK_DARKS)
        mark_lit_darks(*raw, usual, spoiled);
    else
        mark_shaded_flats(scan, *raw, usual, spoiled);
    return drop_marked(
        scan, stack, raw, spoiled,
        stack == STACK_DARKS ? "are far brighter than the rest" : "are far dimmer than the rest",
        stack == STACK_DARKS ? "the beam may have been on, so check the rest, or give --darks"
                             : "the shutter or the sample may have been in the way, so check the "
                               "rest, or give --flats",
        error);
}

/* The darks come first, and give their level. */
static astra_status check_fields(scan_calibration *calibration, scan_stack stack, row_choice rows,
                                 light *usual, astra_error *error) {
    open_scan *scan = &calibration->scan;
    const frame_stack *frames = &scan->file.stacks[stack];
    if (frames->count == 0)
        return ASTRA_OK;
    const astra_range columns = scan->acquisition.across.kept;
    OWNED(free) float *values = NULL;
    ALLOCATE(values, rows.count * frames->count * count_of(columns), error);
    raw_rows raw = {values, rows.count, frames->count, count_of(columns)};
    TRY(stack_read(frames, rows, columns, calibration->io_threads, values, NULL, error));
    TRY(drop_blank(scan, stack, &raw, error));
    TRY(drop_spoiled(scan, stack, &raw, *usual, error));
    if (stack == STACK_FLATS)
        check_saturation(scan, stack, raw);
    else
        usual->dark = mean_of_frame(raw, raw.frames / 2);
    return ASTRA_OK;
}

static astra_status check_darks_and_flats(scan_calibration *calibration, row_choice rows,
                                          light *usual, astra_error *error) {
    open_scan *scan = &calibration->scan;
    if (scan->kind != ASTRA_INPUT_COUNTS)
        return ASTRA_OK;
    usual->dark = or_else(scan->file.stacks[STACK_DARKS].constant, 0);
    TRY(check_fields(calibration, STACK_DARKS, rows, usual, error));
    return check_fields(calibration, STACK_FLATS, rows, usual, error);
}

/* A view is taken to be half as bright as the middle flat. */
astra_status check_fields_alone(scan_calibration *calibration, astra_error *error) {
    open_scan *scan = &calibration->scan;
    const acquisition_geometry unbinned = scan_unbinned(scan);
    const row_choice rows =
        stored_choice(unbinned.up, rows_spread_over((astra_range){0, unbinned.rows}));
    const frame_stack *flats = &scan->file.stacks[STACK_FLATS];
    light usual = {or_else(flats->constant, 0) / 2};
    if (flats->count > 0) {
        OWNED(free) float *values = NULL;
        ALLOCATE(values, rows.count * unbinned.columns, error);
        TRY(stack_read(&(frame_stack){flats->frames + flats->count / 2, 1}, rows,
                       scan->acquisition.across.kept, 1, values, NULL, error));
        usual.view = mean_of_frame((raw_rows){values, rows.count, 1, unbinned.columns}, 0) / 2;
    }
    TRY(check_darks_and_flats(calibration, rows, &usual, error));
    return find_gaps(calibration, false, error);
}

astra_status check_frames(sampler *self, astra_error *error) {
    open_scan *scan = self->scan;
    const row_choice rows = stored_choice(self->chain.acquisition.up, self->rows);
    TRY(chain_read_raw(&self->chain, rows, self->progress, error));
    raw_rows raw = {chain_raw(&self->chain), rows.count, scan->acquisition.views,
                    self->chain.acquisition.columns};
    TRY(drop_blank(scan, STACK_VIEWS, &raw, error));
    self->chain.acquisition.views = raw.frames;
    TRY(check_kind(self->calibration, raw, error));
    light usual = {mean_of_frame(raw, raw.frames / 2), 0};
    TRY(check_darks_and_flats(self->calibration, rows, &usual, error));
    self->dark = usual.dark;
    if (scan->kind != ASTRA_INPUT_ATTENUATION)
        check_saturation(scan, STACK_VIEWS, raw);
    return find_gaps(self->calibration, true, error);
}
