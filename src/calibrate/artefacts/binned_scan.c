#include "calibrate/artefacts/binned_scan.h"

#include "calibrate/artefacts/trial_slices.h"
#include "recon/fbp/fbp.h"

int64_t binned_views_of(astra_shape scan, int64_t bin) {
    return bin > 1 ? min64(scan.lines, 3 * scan.columns / (2 * bin)) : scan.lines;
}

static correction_chain chain_of(const correction_chain *whole) {
    correction_chain chain = *whole;
    chain.turns_upright = acquisition_is_tilted(&chain.acquisition);
    chain.purpose = FOR_METAL;
    return chain;
}

astra_status binned_scan_open(binned_scan *made, const correction_chain *whole, int64_t bin,
                              astra_error *error) {
    *made = (binned_scan){.chain = chain_of(whole), bin};
    const astra_shape all = chain_shape(&made->chain, 1);
    const int64_t count = binned_views_of(all, bin);
    OWNED(free) int64_t *views = NULL;
    ALLOCATE(views, count, error);
    for (int64_t i = 0; i < count; ++i)
        views[i] = i * (all.lines - 1) / max64(count - 1, 1);
    TRY(scan_derive_views(&made->scan, whole->scan, views, count, error));
    made->chain.scan = &made->scan;
    made->chain.acquisition = made->scan.acquisition;
    OWNED(astra_geometry_destroy) astra_geometry *working = NULL;
    TRY(acquisition_make_geometry(&made->chain.acquisition, made->chain.turns_upright, &working,
                                  error));
    return geometry_bin(working, bin, &made->geometry, error);
}

void binned_scan_release(binned_scan *self) {
    free(self->kept);
    astra_geometry_destroy(self->geometry);
    chain_release(&self->chain);
    scan_release_derived(&self->scan);
}

astra_grid grid_crossed(const astra_geometry *g) {
    astra_grid grid = astra_geometry_default_grid(g);
    grid.center_z = height_of_row(g, (double)(g->rows - 1) / 2);
    if (g->planar)
        return grid;
    const double radius = (double)grid.nx * grid.voxel_x / 2;
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < 2 * g->views; ++i) {
        const ray_line ray =
            geometry_ray(g, i / 2, i % 2 ? (double)g->rows : -1, (double)(g->columns - 1) / 2);
        const vec3 from = ray.point, along = ray.direction;
        const double level = hypot(along.x, along.y), slope = along.z / level,
                     z = from.z - slope * (from.x * along.x + from.y * along.y) / level;
        low = fmin(low, z - radius * fabs(slope));
        high = fmax(high, z + radius * fabs(slope));
    }
    grid.nz = (int64_t)ceil((high - low) / grid.voxel_z);
    grid.center_z = (low + high) / 2;
    return grid;
}

static int64_t rows_read_at_once(int64_t bin) {
    return max64(METAL_BAND_ROWS / bin, 1);
}

static astra_status read_rows(binned_scan *self, int64_t first_row, astra_array *out,
                              const astra_progress *progress, astra_error *error) {
    const int64_t bin = self->bin, most = min64(rows_read_at_once(bin), out->span.slices);
    OWNED(astra_array_destroy) astra_array *working = NULL;
    TRY(astra_array_create(self->chain.context, ASTRA_SINOGRAM,
                           chain_shape(&self->chain, most * bin), &working, error));
    for (int64_t first = 0; first < out->span.slices; first += most) {
        const int64_t count = min64(most, out->span.slices - first);
        astra_array in = array_part(working, 0, 0, count * bin),
                    part = array_part(out, 0, first, count);
        TRY(chain_fill(&self->chain, (row_choice){(first_row + first) * bin, count * bin, 1}, &in,
                       progress, error));
        TRY(astra_reframe(&in, &part, &(astra_reframing){.row_bin = bin, .column_bin = bin}, NULL,
                          error));
    }
    return ASTRA_OK;
}

/* Rows beyond the detector repeat its edge, so that a part which runs off it keeps its value. */
static astra_status fill_band(binned_scan *self, int64_t first_row, astra_array *band,
                              const astra_progress *progress, astra_error *error) {
    const astra_shape all = astra_geometry_shape(self->geometry);
    if (!self->kept)
        return read_rows(self, first_row, band, progress, error);
    OWNED(astra_array_destroy) astra_array *kept = NULL;
    TRY(astra_array_wrap(self->chain.context, ASTRA_SINOGRAM, all, (astra_memory){self->kept},
                         &kept, error));
    if (!self->has_read)
        TRY(read_rows(self, 0, kept, progress, error));
    self->has_read = true;
    for (int64_t i = 0; i < band->span.slices; ++i) {
        const astra_array from = array_part(kept, 0, clamped(first_row + i, all.slices), 1);
        astra_array to = array_part(band, 0, i, 1);
        TRY(astra_array_copy(&to, &from, error));
    }
    return ASTRA_OK;
}

static astra_status add_band(const binned_scan *self, const astra_array *band, astra_range rows,
                             const voxel_block *block, astra_error *error) {
    SCOPED(crossing_release) crossing part = {0};
    TRY(crossing_of(&part, self->geometry, rows, &block->grid, error));
    if (!part.geometry)
        return ASTRA_OK;
    const astra_shape shape = {part.grid.nz, part.grid.ny, part.grid.nx};
    const astra_operator_options options = same_on_every_cpu();
    OWNED(astra_array_destroy) astra_array *slices = NULL;
    OWNED(astra_fbp_destroy) astra_fbp *fbp = NULL;
    TRY(astra_array_wrap(
        self->chain.context, ASTRA_VOLUME, shape,
        (astra_memory){block->values + part.slices.first * shape.lines * shape.columns}, &slices,
        error));
    TRY(astra_fbp_create(self->chain.context, part.geometry, &part.grid, ASTRA_FILTER_RAMP,
                         &options, &fbp, error));
    astra_store store = astra_store_defaults();
    store.addend = slices;
    return astra_fbp_run(fbp, band, slices, &store, NULL, error);
}

static astra_status find_rows(const astra_geometry *geometry, const astra_grid *grid,
                              astra_range *rows, astra_error *error) {
    detector_window seen = {
        llround(grid_origin(grid).z / geometry->pixel_height + geometry->middle_row), grid->nz};
    if (!geometry->planar)
        TRY(grid_shadow(geometry, grid, &seen, error));
    *rows = (astra_range){seen.first_row, seen.first_row + seen.rows};
    return ASTRA_OK;
}

astra_status binned_scan_reconstruct(binned_scan *self, const metal_model *model,
                                     const voxel_block *block, const astra_progress *progress,
                                     astra_error *error) {
    astra_range rows;
    astra_shape shape = astra_geometry_shape(self->geometry);
    OWNED(astra_array_destroy) astra_array *room = NULL;
    TRY(find_rows(self->geometry, &block->grid, &rows, error));
    shape.slices = min64(METAL_BAND_ROWS, count_of(rows));
    TRY(astra_array_create(self->chain.context, ASTRA_SINOGRAM, shape, &room, error));
    memset(block->values, 0, sizeof(float) * (size_t)count_values(block_shape(block)));
    for (int64_t first = rows.first; first < rows.end; first += shape.slices) {
        const astra_range some = {first, min64(first + shape.slices, rows.end)};
        astra_array band = array_part(room, 0, 0, count_of(some));
        TRY(heartbeat_check(self->chain.context->device->beat, error));
        TRY(fill_band(self, first, &band, progress, error));
        if (model)
            TRY(metal_bridge(&band, self->geometry, first, model, false, error));
        TRY(add_band(self, &band, some, block, error));
    }
    return ASTRA_OK;
}

double binned_scan_bytes(const correction_chain *whole, int64_t bin, double voxels) {
    correction_chain chain = chain_of(whole);
    chain.acquisition.views = binned_views_of(chain_shape(&chain, 1), bin);
    const int64_t band_rows = metal_band_rows(ceil_div(chain.acquisition.rows, bin)),
                  rows = min64(rows_read_at_once(bin), band_rows) * bin;
    const correction_bytes reading = chain_bytes(&chain, rows, false);
    const astra_shape band = {band_rows, chain.acquisition.views, chain.acquisition.columns / bin};
    return array_bytes(chain_shape(&chain, rows)) + reading.device + reading.host +
           array_bytes(band) + metal_band_bytes(band, voxels);
}
