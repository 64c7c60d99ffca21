/* Soft stripes are as smooth as the sample's shadows, and differ from them only in a slice. So
 * each row is reconstructed at half its resolution, and what all the sectors of a half ring
 * share is projected and subtracted. */
#include "prep/working/soft_rings.h"

#include "geometry/weights/redundancy.h"
#include "prep/working/ring_profile.h"
#include "recon/fbp/fbp.h"

#include <omp.h>

enum { FEWEST_VIEWS = 48, FEWEST_COLUMNS = 64, MOST_BYTES = 512 << 20 };

/* Of a batch. The direct kernels take as long for fewer slices. */
enum { FEWEST_ROWS = 16, MOST_ROWS = 64 };

bool soft_rings_apply_to(const acquisition_geometry *acquisition) {
    return acquisition_is_circle(acquisition) && or_else(acquisition->setup.lamino_angle, 0) == 0 &&
           acquisition->views >= FEWEST_VIEWS &&
           framing_measured(acquisition->across) >= FEWEST_COLUMNS;
}

/* The sizes of the slices and their views, for a batch of rows. */
typedef struct ring_sizes {
    int64_t views_in_bin, margin; /* the second is in bins, at each side */
    astra_shape binned, slices;
    int64_t radii;
} ring_sizes;

/* Over a full turn, a stripe draws a whole ring, as a tube would. So only the first half turn is
 * taken, with its fan, unless the detector is offset and needs the rest. */
static int64_t count_views_taken(const astra_orbit *orbit) {
    const double width = (double)orbit->columns,
                 fan = orbit->beam == ASTRA_BEAM_PARALLEL
                           ? 0
                           : 2 * atan(0.6 * width * orbit->pixel_size /
                                      (orbit->source_distance + orbit->detector_distance));
    double turned = 0;
    int64_t count = 1;
    for (; count < orbit->views && fabs(turned) < M_PI + fan; ++count)
        turned += remainder(orbit->angles[count] - orbit->angles[count - 1], 2 * M_PI);
    return angles_run_in_order(orbit->angles, orbit->views) &&
                   fabs(orbit->center - (width - 1) / 2) < 0.1 * width && count >= FEWEST_VIEWS
               ? count
               : orbit->views;
}

static ring_sizes sizes_for(const astra_orbit *orbit, int64_t rows) {
    const int64_t bins = orbit->columns / RING_BIN, views = count_views_taken(orbit),
                  group = angles_run_in_order(orbit->angles, orbit->views)
                              ? min64(max64((2 * views + bins) / (2 * bins), 1),
                                      max64(views / FEWEST_VIEWS, 1))
                              : 1;
    const double far = fmax(orbit->center, (double)orbit->columns - 1 - orbit->center);
    const int64_t reach = (int64_t)fmin(far / RING_BIN, (double)bins), side = 2 * reach + 5;
    ring_sizes sizes = {
        group,
        bins / 4,
        {1, min64(ceil_div(views, group), orbit->views / group), bins + bins / 4 * 2},
        {1, side, side},
        2 * reach + 1};
    const double each = 4 * array_bytes(sizes.binned) + array_bytes(sizes.slices);
    sizes.binned.slices = sizes.slices.slices = min64(
        min64(rows, MOST_ROWS), max64((int64_t)(MOST_BYTES / each) / FEWEST_ROWS, 1) * FEWEST_ROWS);
    return sizes;
}

typedef struct ring_finder {
    prep_workspace workspace;
    ring_sizes sizes;
    astra_geometry *geometry;
    astra_fbp *fbp;
    bool has_two_arcs; /* of half a turn each */
    float first_angle, sector_angle;
    astra_array *slices, *binned, *means, *rises, *rings, *offsets, *laterals;
    float *host_rings; /* after the rises in the workspace's values */
    double *work;      /* for each thread */
} ring_finder;

static double voxel_of(const astra_orbit *orbit) {
    return RING_BIN * orbit->pixel_size /
           (orbit->beam == ASTRA_BEAM_PARALLEL
                ? 1
                : 1 + orbit->detector_distance / orbit->source_distance);
}

/* Of the binned views, with lengths in voxels. */
static astra_status make_geometry(ring_finder *self, const astra_orbit *orbit, int64_t columns) {
    const ring_sizes *sizes = &self->sizes;
    const double voxel = voxel_of(orbit);
    OWNED(free) double *angles = NULL;
    ALLOCATE(angles, sizes->binned.lines, self->workspace.error);
    for (int64_t view = 0; view < sizes->binned.lines; ++view) {
        const double *own = orbit->angles + view * sizes->views_in_bin;
        angles[view] = own[0] + remainder(own[sizes->views_in_bin - 1] - own[0], 2 * M_PI) / 2;
    }
    astra_geometry_destroy(self->geometry);
    return astra_geometry_create_orbit(
        &(astra_orbit){sizes->binned.lines, angles, sizes->binned.slices, columns,
                       RING_BIN * orbit->pixel_size / voxel,
                       (orbit->center + 0.5) / RING_BIN - 0.5 + (double)sizes->margin,
                       orbit->beam == ASTRA_BEAM_PARALLEL ? ASTRA_BEAM_PARALLEL : ASTRA_BEAM_FAN,
                       orbit->source_distance / voxel, orbit->detector_distance / voxel,
                       orbit->axis_offset / voxel},
        &self->geometry, self->workspace.error);
}

/* Margins spare a wide sample its bright rim. The short side of an offset detector gets none, as
 * the opposite views have those rays. */
static astra_status fit_margins(ring_finder *self, const astra_orbit *orbit,
                                astra_weighting *weighting) {
    ring_sizes *sizes = &self->sizes;
    const int64_t margin = sizes->margin, bins = sizes->binned.columns - 2 * margin;
    sizes->margin = 0;
    TRY(make_geometry(self, orbit, bins));
    TRY(weighting_or_none(self->geometry, weighting, self->workspace.error));
    const bool is_offset = weighting->redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    sizes->margin = is_offset && orbit->center < (double)orbit->columns / 2 ? 0 : margin;
    sizes->binned.columns -= is_offset ? margin : 0;
    return make_geometry(self, orbit, sizes->binned.columns);
}

static astra_status place_columns(ring_finder *self, const astra_orbit *orbit) {
    const double distance = hypot(orbit->source_distance, orbit->axis_offset) / voxel_of(orbit);
    float *laterals = self->workspace.values;
    for (int64_t c = 0; c < orbit->columns; ++c) {
        const double lateral = ray_lateral(
            self->geometry, 0, ((double)c + 0.5) / RING_BIN - 0.5 + (double)self->sizes.margin);
        const double away = orbit->beam == ASTRA_BEAM_PARALLEL ? lateral : distance * sin(lateral);
        laterals[c] = (float)copysign(away, (double)c - orbit->center);
    }
    return prep_workspace_array(&self->workspace, shape_of(1, 1, orbit->columns), laterals,
                                &self->laterals);
}

static astra_status allocate(ring_finder *self, const astra_orbit *orbit) {
    prep_workspace *workspace = &self->workspace;
    astra_context *context = workspace->sinogram->context;
    const int64_t rows = self->sizes.binned.slices, radii = self->sizes.radii;
    ALLOCATE(workspace->values, rows * (RISE_LINES * RING_LAGS + 1) * radii + orbit->columns,
             workspace->error);
    ALLOCATE(self->work, PROFILE_WORK * radii * context->threads, workspace->error);
    self->host_rings = workspace->values + rows * RISE_LINES * RING_LAGS * radii;
    TRY(astra_array_create(context, ASTRA_VOLUME, self->sizes.slices, &self->slices,
                           workspace->error));
    TRY(prep_workspace_array(workspace, self->sizes.binned, NULL, &self->binned));
    TRY(prep_workspace_array(workspace, shape_of(rows, RING_SECTORS, radii), NULL, &self->means));
    TRY(prep_workspace_array(workspace, shape_of(rows, RISE_LINES * (int64_t)RING_LAGS, radii),
                             NULL, &self->rises));
    TRY(prep_workspace_array(workspace, shape_of(rows, 1, radii), NULL, &self->rings));
    TRY(prep_workspace_array(workspace, shape_of(rows, 1, orbit->columns), NULL, &self->offsets));
    return place_columns(self, orbit);
}

/* So that a row gets the same slice in any batch. */
static astra_operator_options options_for(const astra_orbit *orbit) {
    return (astra_operator_options){.total_slices = orbit->rows};
}

/* Leaves `fbp` NULL where the views give no slice, as a short arc does. */
static astra_status prepare(ring_finder *self, const astra_orbit *orbit) {
    astra_error *error = self->workspace.error;
    astra_weighting weighting;
    coverage seen;
    TRY(fit_margins(self, orbit, &weighting));
    if (weighting.arc == 0 || weighting.arc < 0.9 * weighting.needed_arc)
        return ASTRA_OK;
    TRY(coverage_measure(self->geometry, &seen, error));
    self->has_two_arcs =
        !seen.is_full_turn && weighting.redundancy != ASTRA_REDUNDANCY_OFFSET_DETECTOR;
    const double arc = self->has_two_arcs ? M_PI : 2 * M_PI;
    self->first_angle = (float)(seen.start + (seen.arc - arc) / 2);
    self->sector_angle = (float)(arc / RING_SECTORS);
    const astra_operator_options options = options_for(orbit);
    const astra_grid grid = {self->sizes.slices.columns, self->sizes.slices.lines, 1, 1};
    if (orbit->beam != ASTRA_BEAM_PARALLEL &&
        (double)grid.nx / M_SQRT2 + 1 > orbit->source_distance / voxel_of(orbit))
        return ASTRA_OK;
    TRY(astra_fbp_create(self->workspace.sinogram->context, self->geometry, &grid,
                         ASTRA_FILTER_RAMP, &options, &self->fbp, error));
    return allocate(self, orbit);
}

static astra_status fit_profiles(const ring_finder *self, int64_t rows) {
    const prep_workspace *workspace = &self->workspace;
    const int64_t radii = self->sizes.radii;
    TRY(astra_array_download(self->rises, workspace->values, workspace->error));
#pragma omp parallel for num_threads(workspace->sinogram->context->threads)
    for (int64_t row = 0; row < rows; ++row)
        ring_profile_fit(workspace->values + row * RISE_LINES * RING_LAGS * radii, radii,
                         self->has_two_arcs,
                         self->work + PROFILE_WORK * radii * omp_get_thread_num(),
                         self->host_rings + row * radii);
    return astra_array_upload(self->rings, self->host_rings, workspace->error);
}

static astra_status remove_from(ring_finder *self, astra_array *some) {
    prep_workspace *workspace = &self->workspace;
    const int64_t rows = some->span.slices, radii = self->sizes.radii;
    const astra_array binned = array_part(self->binned, 0, 0, rows),
                      offsets = array_part(self->offsets, 0, 0, rows);
    astra_array slices = array_part(self->slices, 0, 0, rows);
    TRY(RUN_STEP(workspace, bin_views, span_shape(binned.span),
                 {some->span, binned.span, self->sizes.margin, self->sizes.views_in_bin}));
    TRY(astra_fbp_run(self->fbp, &binned, &slices, NULL, NULL, workspace->error));
    TRY(RUN_STEP(workspace, sector_mean, shape_of(rows, RING_SECTORS, radii),
                 {slices.span, self->means->span, self->first_angle, self->sector_angle}));
    TRY(RUN_STEP(workspace, ring_rise, shape_of(rows, RING_LAGS, radii),
                 {self->means->span, self->rises->span}));
    TRY(fit_profiles(self, rows));
    TRY(RUN_STEP(workspace, ring_shadow, shape_of(1, rows, some->span.columns),
                 {self->rings->span, offsets.span, self->laterals->span}));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, some, &offsets, NULL, -1, workspace->error);
}

astra_status soft_rings_remove(astra_array *sinogram, const astra_orbit *orbit,
                               astra_error *error) {
    const int64_t rows = sinogram->span.slices;
    ring_finder self = {.sizes = sizes_for(orbit, rows)};
    TRY(prep_workspace_open(&self.workspace, sinogram, NULL, error));
    astra_status status = prepare(&self, orbit);
    for (int64_t first = 0; first < rows && self.fbp && status == ASTRA_OK;
         first += self.sizes.binned.slices) {
        astra_array some =
            array_part(sinogram, 0, first, min64(self.sizes.binned.slices, rows - first));
        status = remove_from(&self, &some);
    }
    status = prep_workspace_close(&self.workspace, status);
    free(self.work);
    astra_array_destroy(self.slices);
    astra_fbp_destroy(self.fbp);
    astra_geometry_destroy(self.geometry);
    return status;
}

correction_bytes soft_rings_bytes(const astra_orbit *orbit, int64_t rows, int threads,
                                  bool on_gpu) {
    const ring_sizes sizes = sizes_for(orbit, rows);
    const bool is_parallel = orbit->beam == ASTRA_BEAM_PARALLEL;
    astra_shape filtered = sizes.binned;
    filtered.columns = min64(3 * filtered.columns, filtered.columns + sizes.slices.columns);
    kernel_task task = {on_gpu ? ASTRA_DEVICE_CUDA : ASTRA_DEVICE_CPU,
                        80,
                        options_for(orbit),
                        is_parallel ? FAMILY_PARALLEL_STACK : FAMILY_FAN_STACK,
                        MODEL_INTERPOLATING,
                        .whole = {sizes.slices, filtered, {0, 1, 0, filtered.columns}, true},
                        .threads = threads};
    const double direct = fbp_bytes(&task, sizes.slices, filtered);
    task.is_separable = is_parallel;
    const double tables = 2 * table_bytes(filtered.lines, 4 * filtered.columns),
                 lines = array_bytes(shape_of(
                     filtered.slices, RING_SECTORS + RISE_LINES * RING_LAGS + 1 + 2 * RING_BIN,
                     sizes.radii));
    return (correction_bytes){array_bytes(sizes.binned) + array_bytes(sizes.slices) + lines +
                                  tables + fmax(direct, fbp_bytes(&task, sizes.slices, filtered)),
                              tables + lines +
                                  (double)(threads * sizes.radii) * PROFILE_WORK * sizeof(double)};
}

static astra_orbit orbit_of(const correction_chain *chain) {
    const acquisition_geometry unpadded = acquisition_unpadded(&chain->acquisition);
    return acquisition_upright_orbit(&unpadded);
}

static bool is_on(const correction_chain *chain) {
    return ring_method(chain) == ASTRA_RINGS_AUTO && soft_rings_apply_to(&chain->acquisition) &&
           (chain->turns_upright || !acquisition_is_tilted(&chain->acquisition));
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const astra_orbit orbit = orbit_of(chain);
    return soft_rings_remove(pass->out, &orbit, error);
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const astra_orbit orbit = orbit_of(chain);
    return soft_rings_bytes(&orbit, in.slices, (int)chain->request->threads, on_gpu);
}

const correction SOFT_RINGS_CORRECTION = {"rings",
                                          is_on,
                                          apply,
                                          bytes,
                                          .filters_rows = true,
                                          .left_out = FOR_CENTER | FOR_CHECK | FOR_METAL};
