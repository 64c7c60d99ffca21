/* What a few rows of a scan tell about the whole. */
#include "pipeline/survey.h"

#include "base/quick.h"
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

/* For the advice on an iterative run's box. A third of the darkest ray is clear of most noise. */
static astra_status mark_darkened(const sampler *self, astra_error *error) {
    survey *seen = &self->from->seen;
    const int64_t count = self->rows.count * self->feed.rig.views * self->feed.rig.columns;
    ALLOCATE(seen->darkened, count, error);
    seen->rows = self->rows;
    float darkest = 0;
    for (int64_t i = 0; i < count; ++i)
        darkest = larger(self->sinogram[i], darkest);
    for (int64_t i = 0; i < count; ++i)
        seen->darkened[i] = self->sinogram[i] > darkest / 3;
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

static astra_status survey_rows(sampler *self, astra_range asked, astra_error *error) {
    scan *from = self->from;
    const row_choice rows = self->rows = rows_spread_over((astra_range){0, self->feed.rig.rows});
    self->sinogram = host_reserve((int64_t)array_bytes(feed_shape(&self->feed, rows.count)), error);
    if (!self->sinogram)
        return ASTRA_OUT_OF_MEMORY;
    TRY(check_frames(self, error));
    TRY(sampler_take(self, rows, false, error));
    from->seen.repairs = self->feed.repairs;
    TRY(scan_check_usable(from, from->seen.repairs, error));
    if (from->settings->beam_drift && count_of(from->air[0]) == 0) {
        TRY(find_air(self, error));
        TRY(sampler_take(self, rows, false, error));
    }
    TRY(measure_shadow(self, error));
    if (from->settings->algorithm != ASTRA_ALGORITHM_FBP || from->serves_solvers) {
        TRY(mark_darkened(self, error));
        find_full_rows(self);
    }
    if (rig_has_vectors(&from->rig))
        return ASTRA_OK;
    TRY(settle_center(self, as_surveyed(from, asked), error));
    return check_edges(self, error);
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
    return array_bytes(feed_shape(&source, rows + ROWS_FOR_THE_CENTER)) + feeding.device +
           feeding.host;
}

astra_status scan_survey(scan *from, astra_range asked, const astra_progress *progress,
                         astra_error *error) {
    TRY(scan_require_frames(from, error));
    heartbeat beat;
    sampler self = {from, survey_feed(from), heartbeat_start(&beat, progress)};
    if (survey_bytes(from) > (double)from->memory)
        return FAIL(error, ASTRA_OUT_OF_MEMORY,
                    "%s: even a few rows of its %" PRId64
                    " views need %s of RAM, and the most that "
                    "can be had is %s; take fewer with --views or --columns",
                    from->file.path, from->rig.views, size_text(survey_bytes(from)).text,
                    size_text((double)from->memory).text);
    const astra_context_options cpu = {ASTRA_DEVICE_CPU, .threads = (int)from->settings->threads};
    TRY(astra_context_create(&cpu, &self.feed.context, error));
    self.feed.context->device->beat = &beat;
    const astra_status status = survey_rows(&self, asked, error);
    free(self.sinogram);
    feed_release(&self.feed);
    astra_context_destroy(self.feed.context);
    return status;
}
