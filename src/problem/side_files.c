#include "problem/side_files.h"

#include "backend/order.h"

static astra_status check_apart(const char *flag, const stored_volume *stored, const char *output,
                                astra_error *error) {
    REQUIRE(!output || !volume_lies_in(stored, output), error,
            "%s is the file of %s; choose another name for the output", output, flag);
    return ASTRA_OK;
}

astra_status side_volume_open(const char *flag, const char *source, const char *output,
                              side_volume *file, astra_error *error) {
    astra_error why;
    if (volume_open(source, false, &file->stored, &why) != ASTRA_OK)
        return FAIL(error, why.status, "%s %s", flag, why.message);
    return check_apart(flag, &file->stored, output, error);
}

astra_status side_files_open(side_files *made, const astra_settings *s, const open_scan *beside,
                             const char *output, astra_error *error) {
    *made = (side_files){.masks_circle = masks_circle(s), s->support};
    if (s->init && !starts_from_fbp(s))
        TRY(side_volume_open("--init", s->init, output, &made->guess, error));
    if (s->volume_mask && !made->masks_circle)
        TRY(side_volume_open("--volume-mask", s->volume_mask, output, &made->volume_mask, error));
    return check_apart("--sinogram-mask", &beside->mask, output, error);
}

void side_files_close(side_files *self) {
    volume_close(&self->guess.stored);
    volume_close(&self->volume_mask.stored);
}

/* A file says where it lies if we wrote it. */
static astra_status check_place(const char *flag, const side_volume *file, const voxel_box *voxels,
                                astra_error *error) {
    const stored_volume *v = &file->stored;
    const astra_grid g =
        box_slab(voxels, (astra_range){file->first_slice, file->first_slice + v->shape.slices});
    const vec3 first = grid_origin(&g);
    const double voxel[] = {g.voxel_z, g.voxel_y, g.voxel_x},
                 origin[] = {first.z, first.y, first.x};
    for (int axis = v->shape.slices > 1 ? 0 : 1; axis < 3 && !isnan(v->facts.origin[axis]); ++axis)
        REQUIRE(!(fabs(v->facts.voxel_size[axis] / voxel[axis] - 1) > 1e-4) &&
                    !(fabs(v->facts.origin[axis] - origin[axis]) > 0.01 * voxel[axis]),
                error,
                "%s %s: along %c its voxels are %g from %g on, but this run's are %g from %g on; "
                "use the same --pixel-size, --voxel-size, --volume-center and --slices",
                flag, v->path.text, "zyx"[axis], v -> facts.voxel_size[axis], v->facts.origin[axis],
                voxel[axis], origin[axis]);
    return ASTRA_OK;
}

/* It has the whole grid, one slice for all, or just the slices that were asked for. */
static bool is_part(const side_volume *file, const voxel_box *voxels, astra_range needed) {
    const int64_t slices = file->stored.shape.slices;
    return slices != voxels->grid.nz && slices == count_of(needed) &&
           slices == count_of(voxels->slices);
}

void side_volume_place(side_volume *file, const voxel_box *voxels, astra_range needed) {
    file->first_slice = is_part(file, voxels, needed) ? needed.first : 0;
}

astra_status side_volume_fit(const char *flag, const side_volume *file, const voxel_box *voxels,
                             astra_range needed, astra_error *error) {
    if (!volume_is_open(&file->stored))
        return ASTRA_OK;
    const astra_shape own = file->stored.shape;
    const astra_grid *g = &voxels->grid;

    REQUIRE(own.lines == g->ny && own.columns == g->nx &&
                (own.slices == g->nz || own.slices == 1 || is_part(file, voxels, needed)),
            error,
            "%s %s is " SHAPE_FORMAT " (z, y, x); it must be " SHAPE_FORMAT
            " like the whole volume, or one slice of that%s",
            flag, file->stored.path.text, own.slices, own.lines, own.columns, g->nz, g->ny, g->nx,
            count_of(needed) > count_of(voxels->slices)
                ? ", since the beam or a 3D prior ties --slices to the others"
                : "");

    return check_place(flag, file, voxels, error);
}

void side_files_place(side_files *self, const voxel_box *voxels, astra_range needed) {
    side_volume_place(&self->guess, voxels, needed);
    side_volume_place(&self->volume_mask, voxels, needed);
}

astra_status side_files_fit(const side_files *self, const voxel_box *voxels, astra_range needed,
                            astra_error *error) {
    TRY(side_volume_fit("--init", &self->guess, voxels, needed, error));
    return side_volume_fit("--volume-mask", &self->volume_mask, voxels, needed, error);
}

astra_status side_volume_check(const side_volume *file, astra_range needed, bool *is_empty,
                               const astra_progress *progress, astra_error *error) {
    const astra_shape shape = file->stored.shape;
    const astra_range own = {needed.first - file->first_slice, needed.end - file->first_slice},
                      voxels[] = {shape.slices > 1 ? own : (astra_range){0, 1},
                                  {0, shape.lines},
                                  {0, shape.columns}};
    *is_empty = false;
    return volume_is_open(&file->stored)
               ? volume_check(&file->stored, voxels, is_empty, progress, error)
               : ASTRA_OK;
}

astra_status side_files_check(const side_files *self, astra_range needed,
                              const astra_progress *progress, astra_error *error) {
    bool is_empty = false;
    TRY(side_volume_check(&self->guess, needed, &is_empty, progress, error));
    TRY(side_volume_check(&self->volume_mask, needed, &is_empty, progress, error));
    REQUIRE(!is_empty, error,
            "--volume-mask %s is 0 all over these slices; it must be 0 only at the voxels to hold "
            "still",
            self->volume_mask.stored.path.text);
    return ASTRA_OK;
}

astra_shape side_volume_mask_shape(const side_files *self, astra_shape volume) {
    const stored_volume *file = &self->volume_mask.stored;
    volume.slices =
        file->shape.slices > 1 || self->support == ASTRA_SUPPORT_AUTO ? volume.slices : 1;
    return self->masks_circle || self->support || volume_is_open(file) ? volume : (astra_shape){0};
}

typedef struct slice_reading {
    const side_volume *file;
    row_choice slices;
    astra_shape shape; /* of the array */
    const int64_t *before;
    bool is_mask;
} slice_reading;

static astra_status read_lines(void *user, staging_piece piece, astra_error *error) {
    const slice_reading *r = user;
    const stored_volume *stored = &r->file->stored;
    const astra_shape own = stored->shape;
    const int64_t slice = clamped(
        side_volume_slice(r->file, r->slices.first + piece.slice * r->slices.step - r->before[2]),
        own.slices);
    const astra_range lines = {clamped(piece.lines.first - r->before[1], own.lines),
                               clamped(piece.lines.end - 1 - r->before[1], own.lines) + 1};
    TRY(volume_read(stored, (astra_range[]){{slice, slice + 1}, lines, {0, own.columns}},
                    piece.values, error));
    /* From the last on, as each value moves to a later place. */
    for (int64_t y = count_of(piece.lines) - 1; y >= 0; --y) {
        const int64_t line = clamped(piece.lines.first + y - r->before[1], own.lines) - lines.first;
        for (int64_t x = r->shape.columns - 1; x >= 0; --x)
            piece.values[y * r->shape.columns + x] =
                piece.values[line * own.columns + clamped(x - r->before[0], own.columns)];
    }
    for (int64_t i = 0; r->is_mask && i < count_of(piece.lines) * r->shape.columns; ++i)
        piece.values[i] = (float)(piece.values[i] != 0);
    return ASTRA_OK;
}

/* The ellipse that touches a slice's sides. */
static astra_status draw_circle(void *user, staging_piece piece, astra_error *error) {
    const astra_shape shape = ((const slice_reading *)user)->shape;
    for (int64_t y = piece.lines.first; y < piece.lines.end; ++y)
        for (int64_t x = 0; x < shape.columns; ++x)
            *piece.values++ = (float)(hypot((double)(2 * x + 1) / (double)shape.columns - 1,
                                            (double)(2 * y + 1) / (double)shape.lines - 1) <= 1);
    return ASTRA_OK;
}

typedef struct disc_drawing {
    const astra_grid *grid;
    sample_disc disc;
} disc_drawing;

static astra_status draw_disc(void *user, staging_piece piece, astra_error *error) {
    const disc_drawing *d = user;
    const vec3 first = grid_origin(d->grid);
    for (int64_t y = piece.lines.first; y < piece.lines.end; ++y)
        for (int64_t x = 0; x < d->grid->nx; ++x)
            *piece.values++ =
                (float)(hypot(first.x + (double)x * d->grid->voxel_x - d->disc.x,
                              first.y + (double)y * d->grid->voxel_y - d->disc.y) < d->disc.radius);
    return ASTRA_OK;
}

astra_status side_draw_disc(const staging_buffers *staging, const astra_grid *grid,
                            sample_disc disc, double margin, astra_array *out, astra_error *error) {
    disc.radius += margin;
    return staging_upload(staging, out,
                          (staging_job){draw_disc, &(disc_drawing){grid, disc}, .most_threads = 1},
                          NULL, error);
}

astra_status side_read_guess(const side_files *self, const staging_buffers *staging,
                             row_choice slices, astra_array *out, const astra_progress *progress,
                             astra_error *error) {
    slice_reading reading = {&self->guess, slices, astra_array_shape(out), self->before};
    return staging_upload(staging, out, (staging_job){read_lines, &reading, .most_threads = 1},
                          progress, error);
}

astra_status side_read_volume_mask(const side_files *self, const staging_buffers *staging,
                                   row_choice slices, astra_array *out,
                                   const astra_progress *progress, astra_error *error) {
    slice_reading reading = {&self->volume_mask, slices, astra_array_shape(out), self->before,
                             true};
    const staging_job job = {self->masks_circle ? draw_circle : read_lines, &reading,
                             .most_threads = 1};
    return staging_upload(staging, out, job, progress, error);
}
