/* What a few rows of a scan tell about the whole: which views are blank, where the axis is, and how
 * far the sample reaches. */
#include "pipeline/observer.h"
#include "pipeline/scan.h"

#include <stdlib.h>

/* The sample ends where the mean of the views falls to this share of its peak. */
static const double FAINTEST_SAMPLE = 0.1;

row_choice rows_spread_over(astra_range range) {
    const int64_t rows = range.end - range.first, count = min64(rows, SAMPLE_ROWS),
                  step = rows / count;
    return (row_choice){range.first + (rows - 1 - (count - 1) * step) / 2, count, step};
}

/* A frame that was never written reads as zeros. Zero attenuation, though, is only air. */
static bool is_blank(const scan *from, const float *frames, row_choice rows, int64_t frame) {
    const bool zero_is_blank = from->settings->input_kind != ASTRA_INPUT_ATTENUATION;
    const int64_t columns = from->contents->columns;
    for (int64_t row = 0; row < rows.count; ++row)
        for (int64_t c = 0; c < columns; ++c) {
            const float value = frames[(row * from->frames + frame) * columns + c];
            if (isfinite(value) && !(zero_is_blank && value == 0))
                return false;
        }
    return true;
}

static void move_view(const rig *stage, int64_t from, int64_t to) {
    const int64_t width = stage->angles ? 1 : stage->vectors.columns;
    double *numbers = stage->angles ? stage->angles : stage->vectors.values;
    memmove(numbers + to * width, numbers + from * width, sizeof *numbers * (size_t)width);
}

static astra_status drop_blank_views(scan *from, const float *frames, row_choice rows,
                                     astra_error *error) {
    ALLOCATE(from->blank, from->frames, error);
    int64_t first = from->frames, last = 0, kept = 0;
    for (int64_t frame = 0; frame < from->frames; ++frame) {
        from->blank[frame] = is_blank(from, frames, rows, frame);
        if (from->blank[frame]) {
            first = min64(first, frame);
            last = frame;
        } else {
            move_view(&from->rig, frame, kept++);
        }
    }
    REQUIRE(kept > 0, error,
            "%s: " VIEWS_PATH
            " has no finite value but zero in the rows that were read; check that "
            "the frames were written, and that any files it refers to are there",
            from->contents->path);
    from->rig.views = kept;
    if (kept < from->frames)
        WARN(from->observer,
             "blank views were left out: %" PRId64 " of %" PRId64 ", from view %" PRId64
             " to %" PRId64 "; the scan may have stopped early, or a file that " VIEWS_PATH
             " refers to may be missing",
             from->frames - kept, from->frames, first, last);
    return ASTRA_OK;
}

/* Where the sample's shadow begins and ends in these rows, in columns. */
astra_status scan_measure_shadow(scan *from, const float *sinogram, row_choice rows,
                                 astra_error *error) {
    const int64_t columns = from->contents->columns;
    double *sums = NULL, peak = 0;
    ALLOCATE(sums, columns, error);
    for (int64_t line = 0; line < rows.count * from->rig.views; ++line)
        for (int64_t c = 0; c < columns; ++c)
            sums[c] += sinogram[line * columns + c];
    for (int64_t c = 0; c < columns; ++c)
        peak = fmax(peak, sums[c]);
    from->shadow = (astra_range){columns, 0};
    for (int64_t c = 0; c < columns; ++c)
        if (peak > 0 && sums[c] > FAINTEST_SAMPLE * peak)
            from->shadow = (astra_range){min64(from->shadow.first, c), c + 1};
    free(sums);
    return ASTRA_OK;
}

/* A third of the darkest ray is clear of most noise. */
static astra_status mark_darkened(scan *from, const float *sinogram, row_choice rows,
                                  astra_error *error) {
    const int64_t count = rows.count * from->rig.views * from->rig.columns;
    ALLOCATE(from->darkened, count, error);
    from->sample_rows = rows;
    float darkest = 0;
    for (int64_t i = 0; i < count; ++i)
        darkest = sinogram[i] > darkest ? sinogram[i] : darkest;
    for (int64_t i = 0; i < count; ++i)
        from->darkened[i] = sinogram[i] > darkest / 3;
    return ASTRA_OK;
}

static astra_status survey(scan *from, astra_context *context, float *sinogram, astra_range asked,
                           const astra_progress *progress, astra_error *error) {
    const row_choice rows = rows_spread_over((astra_range){0, from->rig.rows});
    TRY(scan_file_read_rows(from->file, STACK_VIEWS, rows, sinogram, progress, error));
    TRY(drop_blank_views(from, sinogram, rows, error));
    TRY(scan_correct(from, context, rows, sinogram, &from->sample_repairs, error));
    TRY(scan_check_usable(from, from->sample_repairs, error));
    TRY(scan_measure_shadow(from, sinogram, rows, error));
    TRY(mark_darkened(from, sinogram, rows, error));
    return rig_has_vectors(&from->rig)
               ? ASTRA_OK
               : scan_settle_center(from, context, sinogram, rows, asked, progress, error);
}

astra_status scan_survey(scan *from, astra_context *context, astra_range asked,
                         const astra_progress *progress, astra_error *error) {
    float *sinogram = NULL;
    ALLOCATE(sinogram, min64(from->rig.rows, SAMPLE_ROWS) * from->frames * from->rig.columns,
             error);
    const astra_status status = survey(from, context, sinogram, asked, progress, error);
    free(sinogram);
    return status;
}
