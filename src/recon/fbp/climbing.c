/* FBP of a helix, or of circles above each other. Each segment of the axis has an operator of
 * its own, over just the rows that see it, so no kernel knows of it. Segments follow from the
 * whole detector, so slabs do not change the result. */
#include "recon/fbp/climbing.h"

#include "base/progress.h"
#include "geometry/view_rays.h"
#include "geometry/weights/segments.h"
#include "recon/fbp/climbing_steps.h"
#include "recon/fbp/fbp.h"

struct climbing_fbp {
    astra_context *context;
    astra_geometry *geometry;
    astra_grid grid;
    astra_operator_options options;
    astra_kernel kernel;
    segment_list segments;
    astra_range kept;    /* the rows, with those that repeat the detector's edges */
    astra_range columns; /* of the filtered views */
    view_filter filter;
    astra_array *followed, *filtered; /* room, whose lines serve for any number of rows */
    astra_array *places, *shares;     /* the second has the blend of each slice */
    astra_operator *back;             /* the last one, which a GPU may still be working on */
    struct seen_view {
        int64_t view;
        astra_range rows;
    } * seen;      /* of the segment in hand */
    float *values; /* on their way to `places` or `shares` */
};

static int64_t detector_rows(const astra_geometry *g) {
    return llround(g->field_height / g->pixel_height);
}

/* A segment that needs more takes its views in batches, so one view's rows must fit. */
int64_t climbing_fbp_room(const astra_geometry *g, int64_t rows) {
    return max64(min64(rows, ceil_div(detector_rows(g), 2)),
                 ceil_div(rows + detector_rows(g) + 2, g->views));
}

/* Rays that just miss the detector are more like its edge than like air. */
static astra_range rows_kept(const astra_geometry *g) {
    const int64_t all = detector_rows(g), first = llround(g->middle_row - (double)(all - 1) / 2);
    return (astra_range){first >= 0 ? min64(first - all / 2, 0) : 0,
                         first + all <= g->rows ? max64(first + all + all / 2, g->rows) : g->rows};
}

static astra_range rows_under(const climbing_fbp *self, const astra_grid *grid, int64_t view) {
    const view_rays rays = view_rays_of(self->geometry, grid, view);
    const vec3 low = {-1, -1, -1}, high = {(double)grid->nx, (double)grid->ny, (double)grid->nz};
    double lowest = MAX_AXIS, highest = -MAX_AXIS;
    for (int i = 0; i < 8; ++i) {
        const vec3 corner = vec3_corner(low, high, i);
        const double row = form_at(&rays.row, corner) / form_at(&rays.depth, corner);
        lowest = fmin(lowest, row);
        highest = fmax(highest, row);
    }
    return overlap_of((astra_range){(int64_t)floor(fmax(lowest, -MAX_AXIS)),
                                    (int64_t)ceil(fmin(highest, MAX_AXIS)) + 1},
                      self->kept);
}

/* Some views, each on `rows` of its own. */
static astra_status follow_views(const climbing_fbp *self, const struct seen_view *views,
                                 int64_t count, int64_t rows, astra_geometry **made,
                                 astra_error *error) {
    const astra_geometry *all = self->geometry;
    TRY(geometry_pick(all, NULL, count, made, error));
    (*made)->rows = rows;
    for (int64_t i = 0; i < count; ++i) {
        view_vectors v = all->vectors[views[i].view];
        v.middle = vec3_step(v.middle, (double)(2 * views[i].rows.first + rows - all->rows) / 2,
                             v.per_row);
        (*made)->vectors[i] = v;
    }
    return ASTRA_OK;
}

static astra_status replace_back(climbing_fbp *self, const astra_geometry *views,
                                 const astra_grid *grid, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *wide = NULL;
    astra_operator_destroy(self->back);
    self->back = NULL;
    TRY(geometry_window(
        views, (detector_window){0, views->rows, self->columns.first, count_of(self->columns)},
        &wide, error));
    return operator_create(self->context, wide, grid, &self->options, MODEL_INTERPOLATING, USE_BACK,
                           &self->back, error);
}

static astra_array in_room(const astra_array *room, int64_t rows, int64_t views) {
    astra_array some = *room;
    some.span = span_of(room->span.data, (astra_shape){rows, views, room->span.columns},
                        room->span.line_stride);
    return some;
}

/* One segment's work. */
typedef struct segment_pass {
    const segment *own;
    astra_grid grid;
    astra_array volume;
    astra_store store;
    ray_weights weights;
    int64_t rows;
} segment_pass;

static void segment_pass_release(segment_pass *self) {
    free(self->weights.values);
}

static astra_status load_filter(climbing_fbp *self, const segment_pass *pass,
                                const struct seen_view *views, const astra_geometry *followed,
                                astra_error *error) {
    const int64_t columns = pass->weights.columns;
    SCOPED(view_weights_release) view_weights picked = {followed->views, {columns}};
    ALLOCATE(picked.rays.values, followed->views * columns, error);
    for (int64_t i = 0; i < followed->views; ++i)
        memcpy(picked.rays.values + i * columns,
               pass->weights.values + (views[i].view - pass->own->views.first) * columns,
               sizeof(float) * (size_t)columns);
    TRY(view_weights_slant(&picked, followed, error));
    return view_filter_weigh(&self->filter, &picked, self->columns.first, error);
}

static astra_status add_views(climbing_fbp *self, segment_pass *pass, const astra_array *sinogram,
                              const struct seen_view *views, int64_t count,
                              const astra_progress *progress, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(follow_views(self, views, count, pass->rows, &geometry, error));
    for (int64_t i = 0; i < count; ++i) {
        self->values[i] = (float)views[i].view;
        self->values[count + i] = (float)views[i].rows.first;
    }
    astra_array places = array_part(self->places, 2, 0, count),
                filtered = in_room(self->filtered, pass->rows, count);
    const astra_array followed = in_room(self->followed, pass->rows, count);
    TRY(load_filter(self, pass, views, geometry, error));
    TRY(astra_array_upload(&places, self->values, error));
    TRY(RUN_STEP_ON(self->context, follow_rows, span_shape(followed.span), error,
                    {sinogram->span, followed.span, places.span, self->kept}));
    TRY(row_filter_apply(self->filter.rows, &followed, &filtered, PROGRESS_BETWEEN(progress, 0, 0),
                         error));
    TRY(replace_back(self, geometry, &pass->grid, error));
    return fbp_backproject(self->back, &filtered, &pass->volume, &pass->store, progress, error);
}

static astra_range slices_in(const segment *own, const astra_grid *grid) {
    const double first = (own->low - own->low_fade / 2 - slice_height(grid, 0)) / grid->voxel_z,
                 last = (own->high + own->high_fade / 2 - slice_height(grid, 0)) / grid->voxel_z;
    return overlap_of((astra_range){(int64_t)ceil(fmin(fmax(first, 0), MAX_AXIS)),
                                    (int64_t)floor(fmin(fmax(last, -1), MAX_AXIS)) + 1},
                      (astra_range){0, grid->nz});
}

/* Gives how many of the segment's views see its slices in these rows. */
static int64_t find_views(climbing_fbp *self, segment_pass *pass) {
    int64_t count = 0;
    for (int64_t view = pass->own->views.first; view < pass->own->views.end; ++view) {
        self->seen[count] = (struct seen_view){view, rows_under(self, &pass->grid, view)};
        pass->rows = max64(pass->rows, count_of(self->seen[count].rows));
        count += count_of(self->seen[count].rows) > 0;
    }
    return count;
}

static astra_status add_segment(climbing_fbp *self, const segment *own, const astra_array *sinogram,
                                const astra_array *volume, float scale,
                                const astra_progress *progress, astra_error *error) {
    const astra_range slices = slices_in(own, &self->grid);
    if (count_of(slices) == 0)
        return ASTRA_OK;
    astra_array shares = array_part(self->shares, 0, slices.first, count_of(slices));
    SCOPED(segment_pass_release)
    segment_pass pass = {own, grid_part(&self->grid, slices, (astra_range){0, self->grid.ny}),
                         array_part(volume, 0, slices.first, count_of(slices)),
                         astra_store_defaults()};
    const int64_t count = find_views(self, &pass);
    if (count == 0)
        return ASTRA_OK;
    pass.store.scale = scale;
    pass.store.weight = &shares;
    pass.store.addend = &pass.volume;
    TRY(segment_weights(&self->segments, own, self->context->threads, &pass.weights, error));
    for (int64_t i = 0; i < count_of(slices); ++i)
        self->values[i] = (float)segment_blend(own, slice_height(&self->grid, slices.first + i));
    TRY(astra_array_upload(&shares, self->values, error));
    const int64_t batches =
        ceil_div(count, self->followed->span.slices * self->followed->span.lines / pass.rows);
    for (int64_t i = 0; i < batches; ++i) {
        const int64_t first = count * i / batches;
        TRY(add_views(self, &pass, sinogram, self->seen + first, count * (i + 1) / batches - first,
                      PROGRESS_OF_STEP(progress, i, batches), error));
    }
    return ASTRA_OK;
}

static astra_status add_segments(climbing_fbp *self, const astra_array *sinogram,
                                 const astra_array *volume, float scale,
                                 const astra_progress *progress, astra_error *error) {
    double all = 1e-9, done = 0;
    for (int64_t i = 0; i < self->segments.count; ++i)
        all += (double)count_of(slices_in(&self->segments.items[i], &self->grid));
    for (int64_t i = 0; i < self->segments.count; ++i) {
        const segment *own = &self->segments.items[i];
        const double from = done / all;
        done += (double)count_of(slices_in(own, &self->grid));
        TRY(add_segment(self, own, sinogram, volume, scale,
                        PROGRESS_BETWEEN(progress, from, done / all), error));
    }
    return ASTRA_OK;
}

astra_status climbing_fbp_run(climbing_fbp *self, const astra_array *sinogram, astra_array *volume,
                              const astra_store *given, const astra_progress *progress,
                              astra_error *error) {
    astra_store store = given ? *given : astra_store_defaults();
    span_store last;
    TRY(array_check_shape(self->context, volume, ASTRA_VOLUME,
                          (astra_shape){self->grid.nz, self->grid.ny, self->grid.nx}, false,
                          error));
    TRY(store_resolve(&store, volume, &last, error));
    OWNED(astra_array_destroy) astra_array *apart = NULL;
    if (store.weight) {
        TRY(astra_array_create(self->context, ASTRA_VOLUME, astra_array_shape(volume), &apart,
                               error));
    } else { /* the segments can add up on the addend */
        TRY(astra_process_vol(store.addend ? ASTRA_OP_SET : ASTRA_OP_SET_SCALAR, volume,
                              store.addend, NULL, 0, error));
        last.addend = (span){0};
    }
    const astra_array *sum = apart ? apart : volume;
    TRY(add_segments(self, sinogram, sum, store.scale, progress, error));
    TRY(progress_report(progress, 1, error));
    return store_in_steps(self->context->device, sum->span, &last, error);
}

static astra_status allocate(climbing_fbp *self, astra_error *error) {
    const astra_geometry *g = self->geometry;
    astra_shape room = {climbing_fbp_room(g, g->rows), g->views, g->columns};
    TRY(array_reserve(self->context, ASTRA_SINOGRAM, room, &self->followed, error));
    room.columns = count_of(self->columns);
    TRY(array_reserve(self->context, ASTRA_SINOGRAM, room, &self->filtered, error));
    TRY(astra_array_create(self->context, ASTRA_SINOGRAM, (astra_shape){1, 2, g->views},
                           &self->places, error));
    TRY(astra_array_create(self->context, ASTRA_VOLUME, (astra_shape){self->grid.nz, 1, 1},
                           &self->shares, error));
    ALLOCATE(self->seen, g->views, error);
    ALLOCATE(self->values, max64(2 * g->views, self->grid.nz), error);
    return ASTRA_OK;
}

/* Any refusal should come now, rather than with the run. */
static astra_status try_kernel(climbing_fbp *self, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *one = NULL;
    astra_grid slice = grid_part(&self->grid, (astra_range){0, 1}, (astra_range){0, self->grid.ny});
    slice.center_z = view_height(self->geometry, 0);
    TRY(geometry_pick(self->geometry, NULL, 1, &one, error));
    TRY(replace_back(self, one, &slice, error));
    self->kernel = astra_operator_kernel(self->back);
    return ASTRA_OK;
}

astra_status climbing_fbp_create(astra_context *context, const astra_geometry *geometry,
                                 const astra_grid *grid, astra_filter filter,
                                 const astra_operator_options *options, climbing_fbp **made,
                                 astra_error *error) {
    ALLOCATE(*made, 1, error);
    climbing_fbp *self = *made;
    *self = (climbing_fbp){context, NULL, *grid, options ? *options : (astra_operator_options){0},
                           .kept = rows_kept(geometry)};
    TRY(geometry_pick(geometry, NULL, geometry->views, &self->geometry, error));
    TRY(segments_init(&self->segments, self->geometry, context->threads, error));
    detector_window window;
    TRY(fbp_filtered_window(geometry, grid, &window, error));
    self->columns = window_columns(window);
    TRY(view_filter_plan(&self->filter, context, geometry->columns,
                         filter_shape_for(filter, geometry, grid), self->columns, error));
    TRY(allocate(self, error));
    return try_kernel(self, error);
}

void climbing_fbp_destroy(climbing_fbp *self) {
    if (!self)
        return;
    astra_operator_destroy(self->back);
    astra_array_destroy(self->followed);
    astra_array_destroy(self->filtered);
    astra_array_destroy(self->places);
    astra_array_destroy(self->shares);
    view_filter_release(&self->filter);
    segments_release(&self->segments);
    astra_geometry_destroy(self->geometry);
    free(self->seen);
    free(self->values);
    free(self);
}

astra_kernel climbing_fbp_kernel(const climbing_fbp *self) {
    return self->kernel;
}
