#include "pipeline/scan.h"

#include "base/size.h"
#include "pipeline/observer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static astra_input_kind kind_named(const char *unit) {
    if (strcasecmp(unit, "counts") == 0)
        return ASTRA_INPUT_COUNTS;
    if (strcasecmp(unit, "transmission") == 0)
        return ASTRA_INPUT_TRANSMISSION;
    return strcasecmp(unit, "attenuation") == 0 ? ASTRA_INPUT_ATTENUATION : ASTRA_INPUT_AUTO;
}

static astra_status settle_input_kind(const scan *opened, astra_error *error) {
    const scan_contents *contents = opened->contents;
    astra_input_kind *kind = &opened->settings->input_kind;
    const bool has_flats = contents->stacks[STACK_FLATS].frames > 0;
    if (*kind == ASTRA_INPUT_AUTO) {
        const astra_input_kind labelled = kind_named(contents->view_unit);
        *kind = has_flats || contents->integer_views ? ASTRA_INPUT_COUNTS : labelled;
        if (labelled != ASTRA_INPUT_AUTO && labelled != *kind)
            WARN(opened->observer,
                 VIEWS_PATH " is labelled \"%s\", but is taken as counts because %s; --input-kind "
                            "overrides that",
                 contents->view_unit, has_flats ? "there are flats" : "it holds integers");
    }
    REQUIRE(*kind != ASTRA_INPUT_AUTO, error,
            "%s: " VIEWS_PATH " holds floats and there are no flats at " FLATS_PATH
            "; say what they are with --input-kind counts, transmission or attenuation",
            contents->path);
    if (*kind != ASTRA_INPUT_COUNTS && has_flats)
        WARN(opened->observer,
             "the flats at " FLATS_PATH " are ignored: only --input-kind counts uses them");
    if (*kind == ASTRA_INPUT_COUNTS && !has_flats)
        WARN(opened->observer,
             "there are no flats at " FLATS_PATH ", so white is the open beam at the "
             "detector's edges; values are too low if the sample covers both");
    return ASTRA_OK;
}

astra_status scan_open(scan *opened, const char *path, astra_settings *settings,
                       const astra_observer *observer, astra_error *error) {
    *opened = (scan){.settings = settings, .observer = observer};
    TRY(scan_file_open(path, &opened->file, error));
    opened->contents = scan_file_contents(opened->file);
    rig *stage = &opened->rig;
    TRY(rig_settle(stage, &settings->setup, opened->file, observer, error));
    stage->views = opened->frames = opened->contents->stacks[STACK_VIEWS].frames;
    stage->rows = opened->contents->rows;
    stage->columns = opened->contents->columns;
    TRY(rig_check(stage, observer, error));
    if (!rig_has_vectors(stage))
        TRY(scan_settle_angles(opened, error));
    else if (!isnan(settings->angle_start) || !isnan(settings->angle_step) ||
             !isnan(settings->angle_end) || settings->angle_unit != ASTRA_ANGLES_AUTO ||
             settings->reverse_rotation)
        WARN(observer, "the flags for angles and --reverse-rotation have no effect: the vectors "
                       "give the views");
    return settle_input_kind(opened, error);
}

void scan_close(scan *opened) {
    scan_file_close(opened->file);
    rig_release(&opened->rig);
    free(opened->blank);
    free(opened->darkened);
}

/* The mean frame of the flats or the darks, as [row][column]; NULL where there are none. A flat of
 * zero was never exposed, and is left out. */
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
            double sum = 0, count = 0;
            for (int64_t frame = 0; frame < frames; ++frame) {
                const float value = (*mean)[(row * frames + frame) * columns + c];
                if (isfinite(value) && (value != 0 || stack == STACK_DARKS)) {
                    sum += value;
                    ++count;
                }
            }
            (*mean)[row * columns + c] = count > 0 ? (float)(sum / count) : NAN;
        }
    return ASTRA_OK;
}

static void squeeze_out_blanks(const scan *from, row_choice rows, float *sinogram) {
    const int64_t columns = from->contents->columns;
    for (int64_t line = 0, kept = 0; line < rows.count * from->frames; ++line)
        if (!from->blank[line % from->frames])
            memmove(sinogram + kept++ * columns, sinogram + line * columns,
                    sizeof(float) * (size_t)columns);
}

astra_status scan_correct(const scan *from, astra_context *context, row_choice rows,
                          float *sinogram, scan_repairs *repairs, astra_error *error) {
    if (from->rig.views < from->frames)
        squeeze_out_blanks(from, rows, sinogram);
    float *flat = NULL, *dark = NULL;
    astra_status status = read_mean(from, STACK_FLATS, rows, &flat, error);
    if (status == ASTRA_OK)
        status = read_mean(from, STACK_DARKS, rows, &dark, error);
    if (status == ASTRA_OK)
        status = astra_correct(context, from->settings->input_kind, scan_shape(from, rows),
                               sinogram, flat, dark, &repairs->made, error);
    repairs->rows += rows.count;
    free(flat);
    free(dark);
    return status;
}

astra_status scan_read(const scan *from, astra_context *context, row_choice rows, float *sinogram,
                       scan_repairs *repairs, const astra_progress *progress, astra_error *error) {
    TRY(scan_file_read_rows(from->file, STACK_VIEWS, rows, sinogram, progress, error));
    return scan_correct(from, context, rows, sinogram, repairs, error);
}

astra_status scan_check_usable(const scan *from, scan_repairs repairs, astra_error *error) {
    const char *path = from->contents->path;
    const int64_t live_pixels = repairs.rows * from->contents->columns - repairs.made.dead_pixels;
    const bool has_flats = from->contents->stacks[STACK_FLATS].frames > 0;
    REQUIRE(live_pixels > 0, error,
            "%s: %s shows no beam above the dark level in the rows that were read; check that the "
            "flats and darks are not swapped, and --input-kind",
            path, has_flats ? FLATS_PATH : VIEWS_PATH);
    REQUIRE(repairs.made.bad_samples < live_pixels * from->rig.views, error,
            "%s: " VIEWS_PATH
            " has no finite value above the dark level in the rows that were read; "
            "check the darks, and --input-kind",
            path);
    return ASTRA_OK;
}

#define HOW_REPAIRED                                                                               \
    " read; each was interpolated along its row, or taken as air if the whole row was lost"

void scan_warn_of_repairs(const scan *from, scan_repairs repairs) {
    const int64_t pixels = repairs.rows * from->contents->columns;
    if (repairs.made.dead_pixels > 0)
        WARN(from->observer,
             "dead pixels, with a flat no brighter than the dark: %" PRId64
             " of %" PRId64 HOW_REPAIRED,
             repairs.made.dead_pixels, pixels);
    if (repairs.made.bad_samples > 0)
        WARN(from->observer,
             "bad samples, not finite or no brighter than the dark: %" PRId64
             " of %" PRId64 HOW_REPAIRED,
             repairs.made.bad_samples, pixels * from->rig.views);
}
