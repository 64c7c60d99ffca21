/* A solver's mask of stored pixels. It belongs to the scan, so that no correction, no first guess
 * and no search for the centre sees what it hides. */
#include "base/progress.h"
#include "core/ring.h"
#include "pipeline/scan.h"

#include <stdlib.h>

/* The mask's frame for one of the views in use. */
static astra_range frame_of_view(const scan *from, int64_t view) {
    const int64_t frame =
        from->mask.shape.slices > 1 ? from->file.stacks[STACK_VIEWS].frames[view].time : 0;
    return (astra_range){frame, frame + 1};
}

/* With those gone, FBP's weights and the held-out views fit the rest. */
static astra_status drop_hidden_views(scan *opened, bool *hidden, astra_error *error) {
    const frame_stack *views = &opened->file.stacks[STACK_VIEWS];
    progress_stage stage;
    const astra_progress *at_start =
        progress_between(&stage, observer_progress(opened->observer), 0, 0);
    int64_t count = 0;
    for (int64_t i = 0; i < views->count; ++i) {
        const astra_range pixels[] = {frame_of_view(opened, i), opened->rig.up.kept,
                                      opened->rig.across.kept};
        if (i == 0 || opened->mask.shape.slices > 1)
            TRY(volume_check(&opened->mask, pixels, &hidden[i], at_start, error));
        else
            hidden[i] = hidden[0];
        count += hidden[i];
    }
    REQUIRE(count < views->count, error,
            "--sinogram-mask %s hides every pixel; it must be 0 only at those to ignore",
            opened->mask.path.text);
    if (count > 0)
        NOTE(opened->observer, "left out %" PRId64 " views that --sinogram-mask hides", count);
    scan_remove_frames(opened, STACK_VIEWS, hidden);
    return ASTRA_OK;
}

astra_status scan_open_mask(scan *opened, astra_error *error) {
    const astra_settings *s = opened->settings;
    if (!s->sinogram_mask || s->algorithm == ASTRA_ALGORITHM_FBP)
        return ASTRA_OK;
    astra_error why;
    if (volume_open(s->sinogram_mask, true, &opened->mask, &why) != ASTRA_OK)
        return FAIL(error, why.status, "--sinogram-mask %s", why.message);
    const scan_file *file = &opened->file;
    const astra_shape own = opened->mask.shape;
    REQUIRE(own.lines == file->rows && own.columns == file->columns &&
                (own.slices == file->views || own.slices == 1),
            error,
            "--sinogram-mask %s is " SHAPE_FORMAT
            " (views, rows, columns); it must be " SHAPE_FORMAT
            " like the stored views, or one frame of that",
            opened->mask.path.text, own.slices, own.lines, own.columns, file->views, file->rows,
            file->columns);
    bool *hidden = NULL;
    ALLOCATE(hidden, opened->rig.views, error);
    const astra_status status = drop_hidden_views(opened, hidden, error);
    free(hidden);
    return status;
}

astra_shape scan_mask_shape(const scan *from, astra_shape sinogram) {
    sinogram.lines = from->mask.shape.slices > 1 ? sinogram.lines : 1;
    return volume_is_open(&from->mask) ? sinogram : (astra_shape){0};
}

typedef struct frame_reading {
    const scan *from;
    const rig *stage;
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
static astra_status read_frame(void *user, ring_piece piece, astra_error *error) {
    const frame_reading *r = user;
    const rig *stage = r->stage;
    const int64_t count = count_of(piece.lines), bin = stage->up.bin;
    const row_choice stored = stored_choice(
        stage->up, (row_choice){r->rows.first + piece.lines.first * r->rows.step, count, 1});
    const astra_range pixels[] = {frame_of_view(r->from, piece.slice),
                                  {stored.first, stored.first + stored.count},
                                  stage->across.kept};
    TRY(volume_read(&r->from->mask, pixels, r->stored, error));
    for (int64_t i = 0; i < count; ++i)
        bin_row(r->stored + (stage->up.is_flipped ? count - 1 - i : i) * bin * count_of(pixels[2]),
                bin, stage->across, piece.values + i * stage->columns);
    return ASTRA_OK;
}

astra_status scan_read_mask(const scan *from, const rig *stage, row_choice rows, const ring *way,
                            astra_array *out, const astra_progress *progress, astra_error *error) {
    const int64_t in_row = stage->up.bin * count_of(stage->across.kept),
                  at_once = rows.step > 1 ? 1 : lines_in_slot(max64(in_row, stage->columns));
    frame_reading reading = {from, stage, rows};
    ALLOCATE(reading.stored, at_once * in_row, error);
    const span s = out->span;
    astra_array by_frames = *out;
    by_frames.span = (span){s.data, s.lines, s.slices, s.columns, s.line_stride, s.slice_stride, 1};
    ring own = {0};
    astra_status status = way ? ASTRA_OK : ring_open(&own, out->context, 1, error);
    if (status == ASTRA_OK)
        status = ring_upload(way ? way : &own, &by_frames,
                             (ring_job){read_frame, &reading, at_once, 1}, progress, error);
    ring_close(&own);
    free(reading.stored);
    return status;
}
