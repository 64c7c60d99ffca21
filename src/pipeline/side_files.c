#include "pipeline/side_files.h"

#include <stdlib.h>
#include <sys/stat.h>

#define SHAPE_FORMAT "%" PRId64 " x %" PRId64 " x %" PRId64

static astra_status open_one(const char *flag, const char *source, bool may_be_scan,
                             const char *output, stored_volume *stored, astra_error *error) {
    astra_error why;
    const astra_status status = volume_open(source, may_be_scan, stored, &why);
    if (status != ASTRA_OK)
        return FAIL(error, status, "%s %s", flag, why.message);
    struct stat own, other;
    REQUIRE(stat(stored->path.text, &own) != 0 || stat(output, &other) != 0 ||
                own.st_dev != other.st_dev || own.st_ino != other.st_ino,
            error, "%s is the file of %s; choose another name for the output", output, flag);
    return ASTRA_OK;
}

astra_status side_files_open(side_files *made, const astra_settings *s, const char *output,
                             astra_error *error) {
    *made = (side_files){.masks_circle = s->volume_mask && strcmp(s->volume_mask, "circle") == 0};
    if (s->init && !starts_from_fbp(s))
        TRY(open_one("--init", s->init, false, output, &made->guess.stored, error));
    if (s->volume_mask && !made->masks_circle)
        TRY(open_one("--volume-mask", s->volume_mask, false, output, &made->volume_mask.stored,
                     error));
    return s->sinogram_mask ? open_one("--sinogram-mask", s->sinogram_mask, true, output,
                                       &made->sinogram_mask, error)
                            : ASTRA_OK;
}

void side_files_close(side_files *self) {
    volume_close(&self->guess.stored);
    volume_close(&self->volume_mask.stored);
    volume_close(&self->sinogram_mask);
}

/* A file says where it lies if we wrote it. */
static astra_status check_place(const char *flag, const side_volume *file, const box *voxels,
                                astra_error *error) {
    const stored_volume *v = &file->stored;
    const astra_grid g =
        box_slab(voxels, (astra_range){file->first_slice, file->first_slice + v->shape.slices});
    const vec3 first = grid_origin(&g);
    const double voxel[] = {g.voxel_z, g.voxel_y, g.voxel_x},
                 origin[] = {first.z, first.y, first.x};
    for (int axis = v->shape.slices > 1 ? 0 : 1; axis < 3; ++axis)
        REQUIRE(!(fabs(v->voxel_size[axis] / voxel[axis] - 1) > 1e-4) &&
                    !(fabs(v->origin[axis] - origin[axis]) > 0.01 * voxel[axis]),
                error,
                "%s %s: along %c its voxels are %g from %g on, but this run's are %g from %g on; "
                "use the same --pixel-size, --voxel-size, --volume-center and --slices",
                flag, v->path.text, "zyx"[axis], v -> voxel_size[axis], v -> origin[axis],
                voxel[axis], origin[axis]);
    return ASTRA_OK;
}

/* It has the whole grid, one slice for all, or just the slices that were asked for. */
static astra_status place_volume(const char *flag, side_volume *file, const box *voxels,
                                 astra_range needed, astra_error *error) {
    if (!volume_is_open(&file->stored))
        return ASTRA_OK;
    const astra_shape own = file->stored.shape;
    const astra_grid *g = &voxels->grid;
    const bool is_part = own.slices != g->nz && own.slices == count_of(needed) &&
                         own.slices == count_of(voxels->slices);
    REQUIRE(own.lines == g->ny && own.columns == g->nx &&
                (own.slices == g->nz || own.slices == 1 || is_part),
            error,
            "%s %s is " SHAPE_FORMAT " (z, y, x); it must be " SHAPE_FORMAT
            " like the whole volume, or one slice of that",
            flag, file->stored.path.text, own.slices, own.lines, own.columns, g->nz, g->ny, g->nx);
    file->first_slice = is_part ? needed.first : 0;
    return check_place(flag, file, voxels, error);
}

static astra_status check_frames(const stored_volume *mask, const feed *source,
                                 astra_error *error) {
    const scan_file *file = &source->from->file;
    const astra_shape own = mask->shape;
    REQUIRE(own.lines == file->rows && own.columns == file->columns &&
                (own.slices == file->views || own.slices == 1),
            error,
            "--sinogram-mask %s is " SHAPE_FORMAT
            " (views, rows, columns); it must be " SHAPE_FORMAT
            " like the stored views, or one frame of that",
            mask->path.text, own.slices, own.lines, own.columns, file->views, file->rows,
            file->columns);
    REQUIRE(!source->turns_upright && !source->from->shifts, error,
            "--sinogram-mask cannot follow pixels that %s moves; save the moved frames with "
            "astra-c preprocess, and mask those",
            source->from->shifts ? "--shifts" : "the detector's tilt");
    return ASTRA_OK;
}

astra_status side_files_place(side_files *self, const feed *source, const box *voxels,
                              astra_range needed, astra_error *error) {
    TRY(place_volume("--init", &self->guess, voxels, needed, error));
    TRY(place_volume("--volume-mask", &self->volume_mask, voxels, needed, error));
    return volume_is_open(&self->sinogram_mask) ? check_frames(&self->sinogram_mask, source, error)
                                                : ASTRA_OK;
}

astra_shape side_volume_mask_shape(const side_files *self, astra_shape volume) {
    const stored_volume *file = &self->volume_mask.stored;
    volume.slices = file->shape.slices > 1 ? volume.slices : 1;
    return self->masks_circle || volume_is_open(file) ? volume : (astra_shape){0};
}

astra_shape side_sinogram_mask_shape(const side_files *self, astra_shape sinogram) {
    sinogram.lines = self->sinogram_mask.shape.slices > 1 ? sinogram.lines : 1;
    return volume_is_open(&self->sinogram_mask) ? sinogram : (astra_shape){0};
}

typedef struct slice_reading {
    const side_volume *file;
    row_choice slices;
    astra_shape shape; /* of the array */
    bool is_mask;
} slice_reading;

static astra_status read_lines(void *user, ring_piece piece, astra_error *error) {
    const slice_reading *r = user;
    const stored_volume *stored = &r->file->stored;
    const int64_t slice =
        stored->shape.slices == 1
            ? 0
            : r->slices.first + piece.slice * r->slices.step - r->file->first_slice;
    TRY(volume_read(stored, (astra_range[]){{slice, slice + 1}, piece.lines, {0, r->shape.columns}},
                    piece.values, error));
    for (int64_t i = 0; r->is_mask && i < count_of(piece.lines) * r->shape.columns; ++i)
        piece.values[i] = piece.values[i] != 0;
    return ASTRA_OK;
}

/* The ellipse that touches a slice's sides. */
static astra_status draw_circle(void *user, ring_piece piece, astra_error *error) {
    const astra_shape shape = ((const slice_reading *)user)->shape;
    for (int64_t y = piece.lines.first; y < piece.lines.end; ++y)
        for (int64_t x = 0; x < shape.columns; ++x)
            *piece.values++ = hypot((double)(2 * x + 1) / (double)shape.columns - 1,
                                    (double)(2 * y + 1) / (double)shape.lines - 1) <= 1;
    return ASTRA_OK;
}

astra_status side_read_guess(const side_files *self, const ring *way, row_choice slices,
                             astra_array *out, const astra_progress *progress, astra_error *error) {
    slice_reading reading = {&self->guess, slices, astra_array_shape(out)};
    return ring_upload(way, out, (ring_job){read_lines, &reading, .most_threads = 1}, progress,
                       error);
}

astra_status side_read_volume_mask(const side_files *self, const ring *way, row_choice slices,
                                   astra_array *out, const astra_progress *progress,
                                   astra_error *error) {
    slice_reading reading = {&self->volume_mask, slices, astra_array_shape(out), true};
    const ring_job job = {self->masks_circle ? draw_circle : read_lines, &reading,
                          .most_threads = 1};
    return ring_upload(way, out, job, progress, error);
}

typedef struct frame_reading {
    const stored_volume *file;
    const feed *source;
    row_choice rows;
    float *stored; /* room for the stored pixels of a piece */
} frame_reading;

/* A working pixel is used only if all those in its bin are. Padding always is. */
static void bin_row(const float *stored, int64_t rows, framing across, float *out) {
    const int64_t measured = framing_measured(across);
    for (int64_t c = 0; c < across.before + measured + across.after; ++c)
        out[c] = 1;
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t c = 0; c < measured * across.bin; ++c)
            if (stored[row * count_of(across.kept) + c] == 0)
                out[across.before +
                    (across.is_flipped ? measured - 1 - c / across.bin : c / across.bin)] = 0;
}

/* A piece is some working rows of one view. */
static astra_status read_frame(void *user, ring_piece piece, astra_error *error) {
    const frame_reading *r = user;
    const rig *stage = &r->source->rig;
    const int64_t count = count_of(piece.lines), bin = stage->up.bin,
                  view = r->file->shape.slices == 1
                             ? 0
                             : r->source->from->file.stacks[STACK_VIEWS].frames[piece.slice].time;
    const row_choice stored = stored_choice(
        stage->up, (row_choice){r->rows.first + piece.lines.first * r->rows.step, count, 1});
    const astra_range pixels[] = {
        {view, view + 1}, {stored.first, stored.first + stored.count}, stage->across.kept};
    TRY(volume_read(r->file, pixels, r->stored, error));
    for (int64_t i = 0; i < count; ++i)
        bin_row(r->stored + (stage->up.is_flipped ? count - 1 - i : i) * bin * count_of(pixels[2]),
                bin, stage->across, piece.values + i * stage->columns);
    return ASTRA_OK;
}

astra_status side_read_sinogram_mask(const side_files *self, const feed *source, row_choice rows,
                                     astra_array *out, const astra_progress *progress,
                                     astra_error *error) {
    const int64_t in_row = source->rig.up.bin * count_of(source->rig.across.kept),
                  at_once = rows.step > 1 ? 1 : lines_in_slot(max64(in_row, source->rig.columns));
    frame_reading reading = {&self->sinogram_mask, source, rows};
    ALLOCATE(reading.stored, at_once * in_row, error);
    const span s = out->span;
    astra_array by_frames = *out;
    by_frames.span = (span){s.data, s.lines, s.slices, s.columns, s.line_stride, s.slice_stride, 1};
    const astra_status status = ring_upload(
        source->way, &by_frames, (ring_job){read_frame, &reading, at_once, 1}, progress, error);
    free(reading.stored);
    return status;
}
