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

astra_shape scan_mask_shape(const open_scan *scan, mask_motion motion, astra_shape sinogram) {
    sinogram.lines = scan->mask.shape.slices > 1 || motion.shifts ? sinogram.lines : 1;
    return volume_is_open(&scan->mask) ? sinogram : (astra_shape){0};
}

typedef struct frame_reading {
    const open_scan *scan;
    const double *shifts;
    framing up, across;
    row_choice rows;
    astra_affine tilted; /* the places of the working pixels, without their padding */
    byte_buffer stored;
} frame_reading;

static void frame_reading_release(frame_reading *self) {
    free(self->stored.data);
}

/* Those that these working rows of a view are made from. */
static astra_range stored_rows(const frame_reading *r, astra_range rows, double shift) {
    const double *y = r->tilted.y, rise = y[0] * (double)(framing_measured(r->across) - 1),
                 a = stored_position(r->up, y[2] * (double)(rows.first - 1) + y[3] + fmin(rise, 0)),
                 b = stored_position(r->up, y[2] * (double)rows.end + y[3] + fmax(rise, 0));
    return overlap_of(
        (astra_range){(int64_t)floor(fmin(a, b) + shift) + 1, (int64_t)ceil(fmax(a, b) + shift)},
        r->up.kept);
}

/* The working pixels that have a stored one at this place in their bin, or next to it. */
static astra_range pixels_about(double place, int64_t bin, astra_range within) {
    const double reach = 0.5 + 0.499 / (double)bin;
    return overlap_of(
        (astra_range){(int64_t)ceil(place - reach), (int64_t)floor(place + reach) + 1}, within);
}

/* `out` holds `rows`, from their first measured column on. */
static void hide_pixel(const frame_reading *r, double column, double row, astra_range rows,
                       float *out) {
    const astra_affine *m = &r->tilted;
    const int64_t measured = framing_measured(r->across),
                  width = measured + r->across.before + r->across.after;
    const double x = working_position(framing_unpadded(r->across), column) - m->x[3],
                 y = working_position(r->up, row) - m->y[3];
    const astra_range across = pixels_about(m->x[0] * x + m->y[0] * y, r->across.bin,
                                            (astra_range){0, measured}),
                      up = pixels_about(m->x[2] * x + m->y[2] * y, r->up.bin, rows);
    for (int64_t line = up.first; line < up.end; ++line)
        for (int64_t c = across.first; c < across.end; ++c)
            out[(line - rows.first) * width + c] = 0;
}

/* Padding is used if any pixel of its row is. */
static void pad_row(framing across, float *out) {
    const int64_t measured = framing_measured(across);
    float any = 0;
    for (int64_t c = 0; c < measured && any == 0; ++c)
        any = out[across.before + c];
    for (int64_t c = 0; c < across.before + across.after; ++c)
        out[c < across.before ? c : measured + c] = any;
}

/* A piece is some working rows of one view. */
static astra_status read_frame(void *user, staging_piece piece, astra_error *error) {
    frame_reading *r = user;
    const int64_t first = r->rows.first + piece.lines.first * r->rows.step,
                  count = count_of(piece.lines),
                  width = framing_measured(r->across) + r->across.before + r->across.after;
    const astra_range rows = {first, first + count};
    const double *shift = r->shifts ? r->shifts + 2 * piece.slice : (const double[2]){0};
    const astra_range pixels[] = {frame_of_view(r->scan, piece.slice),
                                  stored_rows(r, rows, shift[1]), r->across.kept};
    const int64_t stored_count = count_of(pixels[1]) * count_of(pixels[2]);
    for (int64_t i = 0; i < count * width; ++i)
        piece.values[i] = 1;
    if (stored_count <= 0)
        return ASTRA_OK;
    TRY(buffer_reserve(&r->stored, size_product(stored_count, sizeof(float)), error));
    const float *stored = (const float *)r->stored.data;
    TRY(volume_read(&r->scan->mask, pixels, (float *)r->stored.data, error));
    for (int64_t row = pixels[1].first; row < pixels[1].end; ++row)
        for (int64_t c = pixels[2].first; c < pixels[2].end; ++c)
            if (*stored++ == 0)
                hide_pixel(r, (double)c - shift[0], (double)row - shift[1], rows,
                           piece.values + r->across.before);
    for (int64_t i = 0; i < count; ++i)
        pad_row(r->across, piece.values + i * width);
    return ASTRA_OK;
}

astra_status scan_read_mask(const open_scan *scan, const acquisition_geometry *acquisition,
                            mask_motion motion, row_choice rows, const staging_buffers *staging,
                            astra_array *out, const astra_progress *progress, astra_error *error) {
    const int64_t in_row = acquisition->up.bin * count_of(acquisition->across.kept),
                  at_once = rows.step > 1 ? 1 : lines_in_slot(max64(in_row, acquisition->columns));
    const acquisition_geometry unpadded = acquisition_unpadded(acquisition);
    SCOPED(frame_reading_release)
    frame_reading reading = {scan,
                             motion.shifts,
                             acquisition->up,
                             acquisition->across,
                             rows,
                             motion.turns_upright
                                 ? acquisition_tilted_places(&unpadded, (row_choice){0, 1, 1})
                                 : (astra_affine){{1, 0, 0, 0}, {0, 0, 1, 0}}};
    const span s = out->span;
    astra_array by_frames = *out;
    by_frames.span = (span){s.data, s.lines, s.slices, s.columns, s.line_stride, s.slice_stride, 1};
    SCOPED(staging_close) staging_buffers own = {0};
    if (!staging)
        TRY(staging_open(&own, out->context, 1, error));
    return staging_upload(staging ? staging : &own, &by_frames,
                          (staging_job){read_frame, &reading, at_once, 1}, progress, error);
}
