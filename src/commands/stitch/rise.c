#include "commands/stitch/rise.h"

#include "calibrate/artefacts/binned_scan.h"
#include "geometry/climb.h"

enum { WIDEST_VOLUME = 160, FINE_LINES = 16, FEWEST_SLICES = 3 };

/* `grid` is NULL for all that the scan sees. */
static astra_status reconstruct(scan_volume *made, int64_t bin, const astra_grid *grid,
                                const astra_progress *progress, astra_error *error) {
    SCOPED(binned_scan_release) binned_scan scan = {0};
    TRY(binned_scan_open(&scan, made->chain, bin, error));
    made->block.grid = grid ? *grid : astra_geometry_default_grid(scan.geometry);
    made->block.grid.center_z = grid ? grid->center_z : made->middle;
    ALLOCATE(made->block.values, (int64_t)shape_values(block_shape(&made->block)), error);
    return binned_scan_reconstruct(&scan, NULL, &made->block, progress, error);
}

astra_status scan_volume_make(scan_volume *made, const correction_chain *chain,
                              const astra_progress *progress, astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *g = NULL;
    TRY(acquisition_make_geometry(&chain->acquisition, true, &g, error));
    *made = (scan_volume){chain, .middle = view_height(g, 0), g->field_height / 2,
                          chain->acquisition.setup.source_distance};
    return reconstruct(made, ceil_div(g->default_width, WIDEST_VOLUME), NULL, progress, error);
}

void scan_volume_release(scan_volume *self) {
    free(self->block.values);
}

/* The radius within which a slice and its neighbours are on the detector in every view. */
static double radius_seen(const scan_volume *self, int64_t slice) {
    const astra_grid *g = &self->block.grid;
    const double z = slice_height(g, slice), top = self->middle + self->half_height,
                 bottom = self->middle - self->half_height,
                 share = fmax(top > 0 ? (z + g->voxel_z) / top : 0,
                              bottom < 0 ? (z - g->voxel_z) / bottom : 0);
    return slice < 1 || slice + 1 >= g->nz
               ? 0
               : fmin((1 - share) * self->source_distance, 0.48 * (double)g->nx * g->voxel_x);
}

static double rise_at(const scan_volume *a, const scan_volume *b, double lag) {
    return grid_origin(&a->block.grid).z - grid_origin(&b->block.grid).z +
           lag * a->block.grid.voxel_z;
}

/* Slice 0 of the second is slice `lag` of the first. `detail`, if given, gets each line's share of
 * the correlation. */
static volume_match compare(const scan_volume *a, const scan_volume *b, int64_t lag,
                            double *detail) {
    const astra_grid *g = &a->block.grid;
    const int64_t in_slice = g->nx * g->ny;
    double aa = 1e-30, bb = 1e-30, ab = 0, apart = 0, both = 1e-30, slices = 0;
    for (int64_t k = max64(lag, 0); k < min64(g->nz, b->block.grid.nz + lag); ++k) {
        const double radius = fmin(radius_seen(a, k), radius_seen(b, k - lag));
        slices += radius > 0;
        for (int64_t i = 0; i < in_slice && radius > 0; ++i) {
            const int64_t line = i / g->nx;
            const double x = grid_origin(g).x + (double)(i % g->nx) * g->voxel_x,
                         y = grid_origin(g).y + (double)line * g->voxel_y;
            if (x * x + y * y > radius * radius)
                continue;
            const float *p = a->block.values + k * in_slice + i,
                        *q = b->block.values + (k - lag) * in_slice + i;
            const double of_a = p[in_slice] - p[-in_slice], of_b = q[in_slice] - q[-in_slice];
            aa += of_a * of_a;
            bb += of_b * of_b;
            ab += of_a * of_b;
            apart += (double)(*p - *q) * (*p - *q);
            both += (double)*p * *p + (double)*q * *q;
            if (detail)
                detail[line] += of_a * of_b;
        }
    }
    return slices < FEWEST_SLICES
               ? (volume_match){rise_at(a, b, (double)lag), 0, INFINITY}
               : (volume_match){rise_at(a, b, (double)lag), 2 * ab / (aa + bb), sqrt(apart / both)};
}

static double lag_of(const scan_volume *a, const scan_volume *b, double rise) {
    return (rise - rise_at(a, b, 0)) / a->block.grid.voxel_z;
}

volume_match rise_find(const scan_volume *a, const scan_volume *b, double expected, double doubt) {
    const double most = (double)max64(a->block.grid.nz, b->block.grid.nz),
                 middle = fmin(fmax(lag_of(a, b, expected), -2 * most), 2 * most),
                 reach = fmin(doubt / a->block.grid.voxel_z, most) + 1;
    volume_match best = {0};
    int64_t at = 0;
    for (int64_t lag = llround(middle - reach); lag <= llround(middle + reach); ++lag) {
        const volume_match own = compare(a, b, lag, NULL);
        if (own.correlation > best.correlation) {
            best = own;
            at = lag;
        }
    }
    const double below = compare(a, b, at - 1, NULL).correlation,
                 above = compare(a, b, at + 1, NULL).correlation;
    if (!rise_is_sure(best) || fmax(below, above) >= best.correlation)
        return (volume_match){expected, 0, compare(a, b, llround(middle), NULL).misfit};
    best.rise =
        rise_at(a, b, (double)at + (above - below) / (4 * best.correlation - 2 * (above + below)));
    return best;
}

/* A few lines, where the volumes have the most detail in common, of the heights that both see. */
astra_status rise_refine(const scan_volume *a, const scan_volume *b, volume_match *match,
                         const astra_progress *progress, astra_error *error) {
    const astra_grid *coarse = &a->block.grid;
    const double voxel = 2 * a->half_height / (double)a->chain->acquisition.rows;
    if (coarse->voxel_z < 1.5 * voxel)
        return ASTRA_OK;
    OWNED(free) double *detail = NULL;
    ALLOCATE(detail, coarse->ny, error);
    (void)compare(a, b, llround(lag_of(a, b, match->rise)), detail);
    int64_t line = 0;
    for (int64_t i = 0; i < coarse->ny; ++i)
        line = detail[i] > detail[line] ? i : line;
    const double low = fmax(a->middle, b->middle + match->rise) - a->half_height,
                 high = fmin(a->middle, b->middle + match->rise) + a->half_height;
    astra_grid fine = {llround((double)coarse->nx * coarse->voxel_x / voxel),
                       FINE_LINES,
                       voxel,
                       voxel,
                       0,
                       grid_origin(coarse).y + (double)line * coarse->voxel_y,
                       llround((high - low) / voxel),
                       voxel,
                       (low + high) / 2};
    SCOPED(scan_volume_release) scan_volume of_a = *a, of_b = *b;
    of_a.block.values = of_b.block.values = NULL;
    TRY(reconstruct(&of_a, 1, &fine, progress, error));
    fine.center_z -= match->rise;
    TRY(reconstruct(&of_b, 1, &fine, progress, error));
    const volume_match better = rise_find(&of_a, &of_b, match->rise, coarse->voxel_z / 2);
    match->rise = better.rise;
    return ASTRA_OK;
}
