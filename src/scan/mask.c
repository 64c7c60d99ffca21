/* A solver's mask of stored pixels. It belongs to the scan, so that no correction, no first guess
 * and no search for the centre sees what it hides. */
#include "base/progress.h"
#include "core/staging.h"
#include "scan/scan.h"

#include <stdlib.h>

/* The mask's frame for one of the views in use. */
static astra_range frame_of_view(const open_scan *scan, int64_t view) {
    const int64_t frame =
        scan->mask.shape.slices > 1 ? scan->file.stacks[STACK_VIEWS].frames[view].time : 0;
    return (astra_range){frame, frame + 1};
}

/* With those gone, FBP's weights and the held-out views fit the rest. */
static astra_status drop_hidden_views(open_scan *scan, bool *hidden, astra_error *error) {
    const frame_stack *views = &scan->file.stacks[STACK_VIEWS];
    const astra_progress *at_start = PROGRESS_BETWEEN(observer_progress(scan->observer), 0, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < views->count; ++i) {
        const astra_range pixels[] = {frame_of_view(scan, i), scan->acquisition.up.kept,
                                      scan->acquisition.across.kept};
        if (i == 0 || scan->mask.shape.slices > 1)
            TRY(volume_check(&scan->mask, pixels, &hidden[i], at_start, error));
        else
            hidden[i] = hidden[0];
        count += hidden[i];
    }
    REQUIRE(count < views->count, error,
            "--sinogram-mask %s hides every pixel; it must be 0 only at those to ignore",
            scan->mask.path.text);
    if (count > 0)
        NOTE(scan->observer, "left out %" PRId64 " views that --sinogram-mask hides", count);
    scan_remove_frames(scan, STACK_VIEWS, hidden);
    return ASTRA_OK;
}

astra_status scan_open_mask(open_scan *scan, astra_error *error) {
    const astra_settings *s = scan->request;
    if (!s->sinogram_mask)
        return ASTRA_OK;
    astra_error why;
    if (volume_open(s->sinogram_mask, true, &scan->mask, &why) != ASTRA_OK)
        return FAIL(error, why.status, "--sinogram-mask %s", why.message);
    const scan_file *file = &scan->file;
    const astra_shape own = scan->mask.shape;
    REQUIRE(own.lines == file->rows && own.columns == file->columns &&
                (own.slices == file->views || own.slices == 1),
            error,
            "--sinogram-mask %s is " SHAPE_FORMAT
            " (views, rows, columns); it must be " SHAPE_FORMAT
            " like the stored views, or one frame of that",
            scan->mask.path.text, own.slices, own.lines, own.columns, file->views, file->rows,
            file->columns);
    OWNED(free) bool *hidden = NULL;
    ALLOCATE(hidden, scan->acquisition.views, error);
    return drop_hidden_views(scan, hidden, error);
}

astra_shape scan_mask_shape(const open_scan *scan, astra_shape sinogram) {
    sinogram.lines = scan->mask.shape.slices > 1 ? sinogram.lines : 1;
    return volume_is_open(&scan->mask) ? sinogram : (astra_shape){0};
}

typedef struct frame_reading {
    const open_scan *scan;
    const acquisition_geometry *acquisition;
    row_choice rows;
    float *stored; /* room for the stored pixels of a piece */
} frame_reading;

/* A working pixel is used only if all those in its bin are, and padding if any pixel is. */
static void bin_row(const float *stored, int64_t rows, framing across, float *out) {
    const int64_t measured = framing_measured(across);
    float *inner = out + across.before, any = 0;
    for (int64_t c = 0; c < measured; ++c)
        inner[c] = 1;
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t c = 0; c < measured * across.bin; ++c)
            if (stored[row * count_of(across.kept) + c] == 0)
                inner[across.is_flipped ? measured - 1 - c / across.bin : c / across.bin] = 0;
    for (int64_t c = 0; c < measured && any == 0; ++c)
        any = inner[c];
    for (int64_t c = 0; c < across.before + across.after; ++c)
        out[c < across.before ? c : measured + c] = any;
}

/* A piece is some working rows of one view. */
static astra_status read_frame(void *user, staging_piece piece, astra_error *error) {
    const frame_reading *r = user;
    const acquisition_geometry *acquisition = r->acquisition;
    const int64_t count = count_of(piece.lines), bin = acquisition->up.bin;
    const row_choice stored = stored_choice(
        acquisition->up, (row_choice){r->rows.first + piece.lines.first * r->rows.step, count, 1});
    const astra_range pixels[] = {frame_of_view(r->scan, piece.slice),
                                  {stored.first, stored.first + stored.count},
                                  acquisition->across.kept};
    TRY(volume_read(&r->scan->mask, pixels, r->stored, error));
    for (int64_t i = 0; i < count; ++i)
        bin_row(r->stored +
                    (acquisition->up.is_flipped ? count - 1 - i : i) * bin * count_of(pixels[2]),
                bin, acquisition->across, piece.values + i * acquisition->columns);
    return ASTRA_OK;
}

astra_status scan_read_mask(const open_scan *scan, const acquisition_geometry *acquisition,
                            row_choice rows, const staging_buffers *staging, astra_array *out,
                            const astra_progress *progress, astra_error *error) {
    const int64_t in_row = acquisition->up.bin * count_of(acquisition->across.kept),
                  at_once = rows.step > 1 ? 1 : lines_in_slot(max64(in_row, acquisition->columns));
    OWNED(free) float *stored = NULL;
    ALLOCATE(stored, at_once * in_row, error);
    frame_reading reading = {scan, acquisition, rows, stored};
    const span s = out->span;
    astra_array by_frames = *out;
    by_frames.span = (span){s.data, s.lines, s.slices, s.columns, s.line_stride, s.slice_stride, 1};
    SCOPED(staging_close) staging_buffers own = {0};
    if (!staging)
        TRY(staging_open(&own, out->context, 1, error));
    return staging_upload(staging ? staging : &own, &by_frames,
                          (staging_job){read_frame, &reading, at_once, 1}, progress, error);
}
