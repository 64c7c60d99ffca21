/* What a few rows of a scan tell about the whole. */
#include "calibrate/check.h"

#include "base/math/quick.h"
#include "base/math/sort.h"
#include "calibrate/center/center.h"
#include "core/bytes.h"

#include <stdlib.h>

/* Whether the search for the centre sees other values than the check did. */
static bool cleans_views(const correction_chain *chain) {
    bool cleans = false;
    for (int i = 0; correction_at(i); ++i)
        cleans |=
            correction_at(i)->left_out & FOR_CHECK && correction_runs(correction_at(i), chain);
    return cleans;
}

astra_status sampler_take(sampler *self, row_choice rows, bool upright, astra_error *error) {
    self->rows = rows;
    self->is_stale = upright || (self->chain.purpose == FOR_CENTER && cleans_views(&self->chain));
    self->chain.turns_upright = upright;
    self->chain.repairs = (scan_repairs){0};
    OWNED(astra_array_destroy) astra_array *array = NULL;
    TRY(astra_array_wrap(self->chain.context, ASTRA_SINOGRAM, chain_shape(&self->chain, rows.count),
                         (astra_memory){self->sinogram}, &array, error));
    return chain_fill(&self->chain, rows, array, self->progress, error);
}

/* From the median of second differences along the row, which edges hardly move. */
double sampled_noise(const sampler *self, int64_t row) {
    enum { MOST_TRIED = 1024 };
    const int64_t columns = self->chain.acquisition.columns,
                  count = self->chain.acquisition.views * columns;
    const float *values = sampled_line(self, row, 0);
    float second_differences[MOST_TRIED] = {0};
    int64_t tried = 0;
    for (int64_t i = 0; i < count; i += ceil_div(count, MOST_TRIED) | 1)
        if (i % columns > 0 && i % columns < columns - 1)
            second_differences[tried++] =
                fabsf(values[i - 1] / 4 - values[i] / 2 + values[i + 1] / 4);
    sort_floats(second_differences, tried);
    return 4.0 * second_differences[tried / 2] / (0.6745 * sqrt(6));
}

double usual_noise(const sampler *self) {
    float of_rows[SAMPLE_ROWS];
    for (int64_t row = 0; row < self->rows.count; ++row)
        of_rows[row] = (float)sampled_noise(self, row);
    sort_floats(of_rows, self->rows.count);
    return of_rows[self->rows.count / 2];
}

float sampled_peak(const sampler *self) {
    const int64_t count =
        self->rows.count * self->chain.acquisition.views * self->chain.acquisition.columns;
    float peak = 0;
    for (int64_t i = 0; i < count; ++i)
        peak = larger(self->sinogram[i], peak);
    return peak;
}

astra_status sampled_azimuths(const sampler *self, double **azimuths, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(acquisition_make_geometry(&self->chain.acquisition, true, &geometry, error));
    return coverage_azimuths(geometry, azimuths, error);
}

/* Marks the rays that the sample darkens, so that a solver can tell whether its volume holds all
 * that they cross. */
static astra_status mark_darkened(const sampler *self, astra_error *error) {
    scan_findings *seen = &self->calibration->seen;
    const int64_t count =
        self->rows.count * self->chain.acquisition.views * self->chain.acquisition.columns;
    ALLOCATE(seen->darkened, count, error);
    seen->rows = self->rows;
    const double faintest = fmax(sampled_peak(self) / 30, 6 * usual_noise(self)) + self->kept_drift;
    for (int64_t i = 0; i < count; ++i)
        seen->darkened[i] = self->sinogram[i] > faintest;
    return ASTRA_OK;
}

/* Finds the rows that hold much of the sample, so that a solver's trial is not made on air. */
static void find_full_rows(const sampler *self) {
    const row_choice rows = self->rows;
    const int64_t in_row = self->chain.acquisition.views * self->chain.acquisition.columns;
    double sums[SAMPLE_ROWS] = {0};
    int64_t fullest = 0;
    for (int64_t row = 0; row < rows.count; ++row) {
        for (int64_t i = 0; i < in_row; ++i)
            sums[row] += self->sinogram[row * in_row + i];
        fullest = sums[row] > sums[fullest] ? row : fullest;
    }
    int64_t first = fullest, last = fullest;
    while (first > 0 && sums[first - 1] >= sums[fullest] / 2)
        --first;
    while (last + 1 < rows.count && sums[last + 1] >= sums[fullest] / 2)
        ++last;
    open_scan *scan = self->scan;
    const double a = scan_working_row(scan, rows.first + first * rows.step),
                 b = scan_working_row(scan, rows.first + last * rows.step);
    self->calibration->seen.full_rows = (astra_range){llround(fmin(a, b)), llround(fmax(a, b)) + 1};
}

/* Judges the views and the beam as they were measured, so that no choice of rings or zingers
 * changes the verdict. */
static astra_status cure_views(sampler *self, astra_error *error) {
    open_scan *scan = self->scan;
    TRY(check_frames(self, error));
    TRY(find_eigenflats(self, error));
    TRY(sampler_take(self, self->rows, false, error));
    TRY(scan_check_usable(scan, self->chain.repairs, error));
    TRY(drop_stray_views(self, error));
    if (!scan->request->beam_drift) {
        TRY(level_beam(self, error));
    } else if (!air_is_given(scan->request)) {
        TRY(find_air(self, error));
        TRY(sampler_take(self, self->rows, false, error));
    }
    TRY(drop_dim_views(self, error));
    self->calibration->seen.repairs = self->chain.repairs;
    return ASTRA_OK;
}

/* Whether the run may have slices that are not each a row of their own. */
static bool may_cross_slices(const sampler *self) {
    const astra_settings *s = self->terms->volume;
    const astra_setup *setup = &self->scan->acquisition.setup;
    return !isnan(s->voxel_size[2]) || !isnan(s->volume_center[2]) || s->volume_size[2] > 0 ||
           !acquisition_is_circle(&self->scan->acquisition) ||
           setup->geometry == ASTRA_GEOMETRY_CONE || or_else(setup->lamino_angle, 0) != 0 ||
           !isnan(setup->center_row);
}

static astra_status level_under_wide_sample(sampler *self, astra_error *error) {
    const open_scan *scan = self->scan;
    if (!(self->cut[0].values || self->cut[1].values) || self->calibration->fitted.beam_levels ||
        self->keeps_drift || scan->request->beam_drift ||
        !acquisition_is_circle(&scan->acquisition))
        return ASTRA_OK;
    TRY(level_beam_by_ends(self, error));
    return self->calibration->fitted.beam_levels ? find_truncation(self, error) : ASTRA_OK;
}

/* What the rows show of the sample, once the geometry is known. */
static astra_status look_at_sample(sampler *self, row_choice rows, astra_error *error) {
    self->chain.purpose = FOR_CHECK;
    if (memcmp(&rows, &self->rows, sizeof rows) != 0 || self->is_stale)
        TRY(sampler_take(self, rows, false, error));
    const row_shadows spread = may_cross_slices(self) ? measure_rows(self) : (row_shadows){0};
    if (check_serves_solvers(self)) {
        TRY(mark_darkened(self, error));
        find_full_rows(self);
    }
    TRY(level_under_wide_sample(self, error));
    TRY(resolve_padding(self, error));
    TRY(find_support(self, error));
    TRY(check_artefacts(self, error));
    return spread.rows.count > 0 ? find_ends(self, &spread, error) : ASTRA_OK;
}

static astra_status check_rows(sampler *self, astra_error *error) {
    const row_choice rows = self->rows;
    TRY(cure_views(self, error));
    if (self->terms->is_tile)
        return ASTRA_OK;
    TRY(find_truncation(self, error));
    check_spots(self);
    self->chain.purpose = FOR_CENTER;
    if (cleans_views(&self->chain))
        TRY(sampler_take(self, rows, false, error));
    TRY(measure_shadow(self, error));
    TRY(align_scan(self, error));
    return self->calibration->alignment.needs_transposing ? ASTRA_OK
                                                          : look_at_sample(self, rows, error);
}

static correction_chain unbinned_chain(const scan_calibration *calibration, chain_purpose purpose) {
    correction_chain chain = calibration_chain(calibration, calibration->scan.request);
    chain.acquisition = scan_unbinned(&calibration->scan);
    chain.purpose = purpose;
    return chain;
}

double sampler_bytes(const scan_calibration *calibration) {
    correction_chain chain = unbinned_chain(calibration, FOR_CENTER);
    chain.turns_upright = acquisition_is_tilted(&chain.acquisition);
    const int64_t rows = min64(chain.acquisition.rows, SAMPLE_ROWS);
    const correction_bytes correcting = chain_bytes(&chain, rows, false);
    return array_bytes(chain_shape(&chain, rows)) + correcting.device + correcting.host;
}

double check_bytes(const scan_calibration *calibration) {
    const correction_chain chain = unbinned_chain(calibration, FOR_CENTER);
    return sampler_bytes(calibration) +
           fmax(fmax(center_search_bytes(chain_shape(&chain, 1)) +
                         (chain.acquisition.heights ? array_bytes(chain_shape(&chain, SAMPLE_ROWS))
                                                    : 0),
                     alignment_bytes(calibration)),
                fmax(fmax(gaps_bytes(&calibration->scan), artefacts_bytes(calibration)),
                     1024 * (double)chain.acquisition.views));
}

static astra_status sampler_open(sampler *self, astra_error *error) {
    const astra_context_options cpu = {ASTRA_DEVICE_CPU,
                                       .threads = (int)self->scan->request->threads};
    self->rows = rows_spread_over((astra_range){0, self->chain.acquisition.rows});
    TRY(astra_context_create(&cpu, &self->chain.context, error));
    self->sinogram =
        host_reserve((int64_t)array_bytes(chain_shape(&self->chain, self->rows.count)), error);
    return self->sinogram ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
}

static void sampler_close(sampler *self) {
    free(self->cut[0].values);
    free(self->cut[1].values);
    free(self->sinogram);
    chain_release(&self->chain);
    astra_context_destroy(self->chain.context);
}

astra_status calibration_measure(scan_calibration *made, const open_scan *scan, check_terms terms,
                                 const astra_progress *progress, astra_error *error) {
    TRY(calibration_assume(made, scan, terms.io_threads, error));
    if (check_bytes(made) > (double)terms.memory)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "%s: even a few rows of its %" PRId64
                    " views need %s of RAM, and the most that "
                    "can be had is %s; take fewer with --views or --columns",
                    scan->file.path, scan->acquisition.views, size_text(check_bytes(made)).text,
                    size_text((double)terms.memory).text);
    heartbeat beat;
    SCOPED(sampler_close)
    sampler self = {made, &made->scan, &terms, unbinned_chain(made, FOR_CHECK),
                    heartbeat_start(&beat, progress)};
    TRY(sampler_open(&self, error));
    self.chain.context->device->beat = &beat;
    /* What it would say of frames that turn out to lie on their side is of no use. */
    held_messages messages;
    messages_hold(&messages, scan->observer);
    made->scan.observer = &messages.observer;
    const astra_status status = check_rows(&self, error);
    made->scan.observer = scan->observer;
    messages_release(&messages, !made->alignment.needs_transposing);
    return status;
}

static astra_status find_borders(sampler *self, astra_error *error) {
    TRY(sampler_open(self, error));
    TRY(sampler_take(self, self->rows, false, error));
    TRY(find_truncation(self, error));
    const row_shadows spread = measure_rows(self);
    return find_ends(self, &spread, error);
}

astra_status check_borders(const scan_calibration *live, const open_scan *some, bool runs_off[2],
                           int *cut_sides, astra_error *error) {
    scan_calibration batch = *live;
    batch.scan = *some;
    SCOPED(sampler_close)
    sampler self = {&batch, &batch.scan, &(check_terms){0}, unbinned_chain(&batch, FOR_CHECK)};
    TRY(find_borders(&self, error));
    *cut_sides = (self.cut[0].values != NULL) + (self.cut[1].values != NULL);
    memcpy(runs_off, batch.seen.runs_off, sizeof batch.seen.runs_off);
    return ASTRA_OK;
}
