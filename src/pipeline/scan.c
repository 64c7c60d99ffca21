#include "pipeline/scan.h"

#include "base/size.h"
#include "base/units.h"
#include "pipeline/observer.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { SAMPLE_ROWS = 8 };

static astra_input_kind input_kind_of(const scan_contents *contents) {
    if (contents->stacks[STACK_FLATS].frames > 0 || contents->integer_views ||
        strcasecmp(contents->view_unit, "counts") == 0)
        return ASTRA_INPUT_COUNTS;
    if (strcasecmp(contents->view_unit, "transmission") == 0)
        return ASTRA_INPUT_TRANSMISSION;
    return strcasecmp(contents->view_unit, "attenuation") == 0 ? ASTRA_INPUT_ATTENUATION
                                                               : ASTRA_INPUT_AUTO;
}

static astra_status settle_input_kind(const scan *opened, astra_error *error) {
    const scan_contents *contents = opened->contents;
    astra_input_kind *kind = &opened->settings->input_kind;
    if (*kind == ASTRA_INPUT_AUTO)
        *kind = input_kind_of(contents);
    REQUIRE(*kind != ASTRA_INPUT_AUTO, error,
            "%s: " VIEWS_PATH " holds floats and there are no flats at " FLATS_PATH
            "; say what they are with --input-kind counts, transmission or attenuation",
            contents->path);
    if (*kind == ASTRA_INPUT_COUNTS && contents->stacks[STACK_FLATS].frames == 0)
        WARN(opened->observer,
             "there are no flats at " FLATS_PATH ", so white is the open beam at the "
             "detector's edges; values are too low if the sample covers both");
    return ASTRA_OK;
}

/* A pixel size that cannot be used costs the scale of the result, but not the picture. */
static void settle_pixel_size(const scan *opened) {
    double *pixel_size = &opened->settings->pixel_size;
    if (!isnan(*pixel_size))
        return;
    scan_values stored;
    const bool read =
        scan_file_read_values(opened->file, PIXEL_SIZE_PATH, &stored, NULL) == ASTRA_OK;
    const double size = stored.count == 1 ? stored.values[0] * millimetres_in(stored.unit) : 0;
    free(stored.values);
    if (size > 0 && isfinite(size))
        *pixel_size = size;
    else if (!read || stored.count > 0)
        WARN(opened->observer,
             PIXEL_SIZE_PATH " is not one length with a known unit, so lengths are in "
                             "pixels; give --pixel-size");
}

astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error) {
    *opened = (scan){.settings = settings, .observer = observer};
    TRY(scan_file_open(path, &opened->file, error));
    opened->contents = scan_file_contents(opened->file);
    opened->views = opened->contents->stacks[STACK_VIEWS].frames;
    TRY(scan_settle_angles(opened, error));
    TRY(settle_input_kind(opened, error));
    settle_pixel_size(opened);

    const double last_column = (double)(opened->contents->columns - 1);
    REQUIRE(!(settings->center < -0.5 || settings->center > last_column + 0.5), error,
            "--center %g is off the detector: " VIEWS_PATH " of %s has columns 0 to %g",
            settings->center, path, last_column);
    return ASTRA_OK;
}

void scan_close(scan *opened) {
    scan_file_close(opened->file);
    free(opened->angles);
}

/* The mean frame of the flats or the darks, as [row][column]; NULL where there are none. */
static astra_status read_mean(const scan *from, scan_stack stack, row_choice rows, float **mean,
                              astra_error *error) {
    const int64_t frames = from->contents->stacks[stack].frames, columns = from->contents->columns;
    if (frames == 0 || from->settings->input_kind != ASTRA_INPUT_COUNTS)
        return ASTRA_OK;
    ALLOCATE(*mean, size_product(rows.count * columns, frames), error);
    TRY(scan_file_read_rows(from->file, stack, rows, *mean, NULL, error));
    /* In place: a mean lands on its own first term, or on a row that is done. */
    for (int64_t row = 0; row < rows.count; ++row)
        for (int64_t c = 0; c < columns; ++c) {
            double sum = 0;
            for (int64_t frame = 0; frame < frames; ++frame)
                sum += (*mean)[(row * frames + frame) * columns + c];
            (*mean)[row * columns + c] = (float)(sum / (double)frames);
        }
    return ASTRA_OK;
}

static astra_shape sinogram_shape(const scan *from, row_choice rows) {
    return (astra_shape){rows.count, from->views, from->contents->columns};
}

astra_status scan_read(const scan *from, astra_context *context, row_choice rows, float *sinogram,
                       astra_repairs *repairs, const astra_progress *progress, astra_error *error) {
    float *flat = NULL, *dark = NULL;
    astra_status status =
        scan_file_read_rows(from->file, STACK_VIEWS, rows, sinogram, progress, error);
    if (status == ASTRA_OK)
        status = read_mean(from, STACK_FLATS, rows, &flat, error);
    if (status == ASTRA_OK)
        status = read_mean(from, STACK_DARKS, rows, &dark, error);
    if (status == ASTRA_OK)
        status = astra_correct(context, from->settings->input_kind, sinogram_shape(from, rows),
                               sinogram, flat, dark, repairs, error);
    free(flat);
    free(dark);
    return status;
}

row_choice scan_sample_rows(const scan *from) {
    const int64_t rows = from->contents->rows, count = min64(rows, SAMPLE_ROWS),
                  step = rows / count;
    return (row_choice){(rows - 1 - (count - 1) * step) / 2, count, step};
}

static void report_center(const scan *from, astra_center center) {
    if (center.method == ASTRA_CENTER_CENTROID)
        WARN(from->observer,
             "the views do not fill a half turn, so the centre (%g) comes from their "
             "centres of mass; check it, or give --center",
             center.column);
    else if (center.method == ASTRA_CENTER_ASSUMED)
        WARN(from->observer,
             "the scan does not show its centre, so the middle column (%g) is "
             "assumed; give --center",
             center.column);
}

astra_status scan_settle_center(const scan *from, astra_context *context, astra_repairs *repairs,
                                const astra_progress *progress, astra_error *error) {
    const row_choice rows = scan_sample_rows(from);
    float *sinogram = NULL;
    ALLOCATE(sinogram, rows.count * from->views * from->contents->columns, error);
    astra_status status = scan_read(from, context, rows, sinogram, repairs, progress, error);
    astra_center center = {from->settings->center, ASTRA_CENTER_MIRROR};
    if (status == ASTRA_OK && isnan(center.column))
        status =
            astra_find_center(sinogram_shape(from, rows), sinogram, from->angles, &center, error);
    free(sinogram);
    TRY(status);
    report_center(from, center);
    from->settings->center = center.column;
    return ASTRA_OK;
}

astra_status scan_judge_repairs(const scan *from, astra_repairs repairs, int64_t rows,
                                astra_error *error) {
    const char *path = from->contents->path;
    const int64_t pixels = rows * from->contents->columns;
    const bool has_flats = from->contents->stacks[STACK_FLATS].frames > 0;
    REQUIRE(repairs.dead_pixels < pixels, error,
            "%s: %s shows no beam above the dark level in the rows that were read; check the flats "
            "and darks, or --input-kind",
            path, has_flats ? FLATS_PATH : VIEWS_PATH);
    REQUIRE(repairs.bad_samples < (pixels - repairs.dead_pixels) * from->views, error,
            "%s: " VIEWS_PATH
            " has no finite value above the dark level in the rows that were read; "
            "check that the frames were written, or --input-kind",
            path);
    if (repairs.dead_pixels > 0)
        WARN(from->observer,
             "dead pixels, with a flat no brighter than the dark: %" PRId64 " of %" PRId64
             " read; they were interpolated from their neighbours",
             repairs.dead_pixels, pixels);
    if (repairs.bad_samples > 0)
        WARN(from->observer,
             "bad samples, not finite or no brighter than the dark: %" PRId64 " of %" PRId64
             " read; they were interpolated from their neighbours",
             repairs.bad_samples, pixels * from->views);
    return ASTRA_OK;
}
