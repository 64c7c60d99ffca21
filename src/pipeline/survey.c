/* What a few rows of a scan tell about the whole. */
#include "pipeline/survey.h"

#include "base/quick.h"
#include "base/sort.h"
#include "core/footprint.h"

#include <stdlib.h>

row_choice rows_spread_over(astra_range range) {
    const int64_t rows = count_of(range), count = min64(rows, SAMPLE_ROWS), step = rows / count;
    return (row_choice){range.first + (rows - 1 - (count - 1) * step) / 2, count, step};
}

astra_status sampler_take(sampler *self, row_choice rows, bool upright, astra_error *error) {
    self->rows = rows;
    self->feed.turns_upright = upright;
    self->feed.repairs = (scan_repairs){0};
    astra_array *array = NULL;
    TRY(astra_array_wrap(self->feed.context, ASTRA_SINOGRAM, feed_shape(&self->feed, rows.count),
                         (astra_memory){self->sinogram}, &array, error));
    const astra_status status = feed_fill(&self->feed, rows, array, self->progress, error);
    astra_array_destroy(array);
    return status;
}

/* From the median of second differences along the row, which edges hardly move. */
double sampled_noise(const sampler *self, int64_t row) {
    enum { MOST_TRIED = 1024 };
    const int64_t columns = self->feed.rig.columns, count = self->feed.rig.views * columns;
    const float *values = sampled_line(self, row, 0);
    float bends[MOST_TRIED] = {0};
    int64_t tried = 0;
    for (int64_t i = 0; i < count; i += ceil_div(count, MOST_TRIED) | 1)
        if (i % columns > 0 && i % columns < columns - 1)
            bends[tried++] = fabsf(values[i - 1] / 4 - values[i] / 2 + values[i + 1] / 4);
    sort_floats(bends, tried);
    return 4.0 * bends[tried / 2] / (0.6745 * sqrt(6));
}

double usual_noise(const sampler *self) {
    float of_rows[SAMPLE_ROWS];
    for (int64_t row = 0; row < self->rows.count; ++row)
        of_rows[row] = (float)sampled_noise(self, row);
    sort_floats(of_rows, self->rows.count);
    return of_rows[self->rows.count / 2];
}

astra_status sampled_azimuths(const sampler *self, double **azimuths, astra_error *error) {
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(&self->feed.rig, true, &geometry, error));
    const astra_status status = coverage_azimuths(geometry, azimuths, error);
    astra_geometry_destroy(geometry);
    return status;
}

/* So that a solver can tell whether its volume holds all that they cross. */
static astra_status mark_darkened(const sampler *self, astra_error *error) {
    survey *seen = &self->from->seen;
    const int64_t count = self->rows.count * self->feed.rig.views * self->feed.rig.columns;
    ALLOCATE(seen->darkened, count, error);
    seen->rows = self->rows;
    float darkest = 0;
    for (int64_t i = 0; i < count; ++i)
        darkest = larger(self->sinogram[i], darkest);
    const double faintest = fmax(darkest / 30, 6 * usual_noise(self)) + self->kept_drift;
    for (int64_t i = 0; i < count; ++i)
        seen->darkened[i] = self->sinogram[i] > faintest;
    return ASTRA_OK;
}

/* So that a solver's trial is not made on air. */
static void find_full_rows(const sampler *self) {
    const row_choice rows = self->rows;
    const int64_t in_row = self->feed.rig.views * self->feed.rig.columns;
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
    scan *from = self->from;
    const double a = scan_working_row(from, rows.first + first * rows.step),
                 b = scan_working_row(from, rows.first + last * rows.step);
    from->seen.full_rows = (astra_range){llround(fmin(a, b)), llround(fmax(a, b)) + 1};
}

static astra_range as_surveyed(const scan *from, astra_range asked) {
    const framing up = from->rig.up;
    const int64_t skipped = up.is_flipped ? count_of(up.kept) % up.bin : 0;
    return (astra_range){skipped + asked.first * up.bin, skipped + asked.end * up.bin};
}

/* Judges the views and the beam as they were measured, so that no choice of rings or zingers
 * changes the verdict. */
static astra_status cure_views(sampler *self, astra_error *error) {
    scan *from = self->from;
    TRY(check_frames(self, error));
    TRY(sampler_take(self, self->rows, false, error));
    TRY(scan_check_usable(from, self->feed.repairs, error));
    TRY(drop_stray_views(self, error));
    if (!from->settings->beam_drift) {
        TRY(level_beam(self, error));
    } else if (count_of(from->air[0]) == 0) {
        TRY(find_air(self, error));
        TRY(sampler_take(self, self->rows, false, error));
    }
    TRY(drop_dim_views(self, error));
    from->seen.repairs = self->feed.repairs;
    return ASTRA_OK;
}

/* Whether the run may have slices that are not each a row of their own. */
static bool may_cross_slices(const scan *from) {
    const astra_settings *s = from->settings;
    return !isnan(s->voxel_size[2]) || !isnan(s->volume_center[2]) || s->volume_size[2] > 0 ||
           rig_has_vectors(&from->rig) || s->setup.geometry == ASTRA_GEOMETRY_CONE ||
           or_else(s->setup.lamino_angle, 0) != 0 || !isnan(s->setup.center_row);
}

static astra_status level_under_wide_sample(sampler *self, row_choice rows, astra_error *error) {
    const scan *from = self->from;
    if (!(self->cut[0].values || self->cut[1].values) || from->beam_levels ||
        self->kept_drift > 0 || from->settings->beam_drift || rig_has_vectors(&from->rig))
        return ASTRA_OK;
    TRY(sampler_take(self, rows, false, error));
    TRY(level_beam_by_ends(self, error));
    return from->beam_levels ? find_truncation(self, error) : ASTRA_OK;
}

static astra_status survey_rows(sampler *self, astra_range asked, astra_error *error) {
    scan *from = self->from;
    const astra_settings *s = from->settings;
    const row_choice rows = self->rows;
    TRY(cure_views(self, error));
    TRY(find_truncation(self, error));
    const row_shadows spread = may_cross_slices(from) ? measure_rows(self) : (row_shadows){0};
    if (s->algorithm != ASTRA_ALGORITHM_FBP || from->serves_solvers) {
        TRY(mark_darkened(self, error));
        find_full_rows(self);
    }
    self->feed.keeps_artefacts = false;
    if (s->zingers || s->rings)
        TRY(sampler_take(self, rows, false, error));
    TRY(measure_shadow(self, error));
    if (!rig_has_vectors(&from->rig))
        TRY(settle_center(self, as_surveyed(from, asked), error));
    self->feed.keeps_artefacts = true;
    TRY(level_under_wide_sample(self, rows, error));
    if (spread.rows.count > 0)
        TRY(find_ends(self, &spread, error));
    return settle_padding(from, self->cut, error);
}

static feed survey_feed(const scan *from) {
    return (feed){from, .rig = scan_surveyed_rig(from), .is_for_survey = true};
}

double survey_bytes(const scan *from) {
    enum { ROWS_FOR_THE_CENTER = 6 };
    feed source = survey_feed(from);
    source.turns_upright = rig_is_tilted(&source.rig);
    const int64_t rows = min64(source.rig.rows, SAMPLE_ROWS);
    const feed_bytes feeding = feed_weigh(&source, rows, false);
    return array_bytes(feed_shape(&source, rows)) + feeding.device + feeding.host +
           fmax(array_bytes(feed_shape(&source, ROWS_FOR_THE_CENTER)),
                fmax(scan_gaps_bytes(from), 1024 * (double)source.rig.views));
}

/* Even after a failure, it needs sampler_close. */
static astra_status sampler_open(sampler *self, astra_error *error) {
    const astra_context_options cpu = {ASTRA_DEVICE_CPU,
                                       .threads = (int)self->from->settings->threads};
    self->feed = survey_feed(self->from);
    self->feed.keeps_artefacts = true;
    self->rows = rows_spread_over((astra_range){0, self->feed.rig.rows});
    TRY(astra_context_create(&cpu, &self->feed.context, error));
    self->sinogram =
        host_reserve((int64_t)array_bytes(feed_shape(&self->feed, self->rows.count)), error);
    return self->sinogram ? ASTRA_OK : ASTRA_OUT_OF_MEMORY;
}

static void sampler_close(sampler *self) {
    free(self->cut[0].values);
    free(self->cut[1].values);
    free(self->sinogram);
    feed_release(&self->feed);
    astra_context_destroy(self->feed.context);
}

astra_status scan_survey(scan *from, astra_range asked, const astra_progress *progress,
                         astra_error *error) {
    TRY(scan_require_frames(from, error));
    heartbeat beat;
    sampler self = {from, .progress = heartbeat_start(&beat, progress)};
    if (survey_bytes(from) > (double)from->memory)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "%s: even a few rows of its %" PRId64
                    " views need %s of RAM, and the most that "
                    "can be had is %s; take fewer with --views or --columns",
                    from->file.path, from->rig.views, size_text(survey_bytes(from)).text,
                    size_text((double)from->memory).text);
    astra_status status = sampler_open(&self, error);
    if (status == ASTRA_OK) {
        self.feed.context->device->beat = &beat;
        status = survey_rows(&self, asked, error);
    }
    sampler_close(&self);
    return status;
}

static astra_status survey_borders(sampler *self, astra_error *error) {
    TRY(sampler_open(self, error));
    TRY(sampler_take(self, self->rows, false, error));
    TRY(find_truncation(self, error));
    const row_shadows spread = measure_rows(self);
    return find_ends(self, &spread, error);
}

astra_status scan_survey_borders(scan *from, int *cut_sides, astra_error *error) {
    sampler self = {from};
    const astra_status status = survey_borders(&self, error);
    *cut_sides = (self.cut[0].values != NULL) + (self.cut[1].values != NULL);
    sampler_close(&self);
    return status;
}
