/* Finds the dense parts in a coarse volume of the whole scan, whichever slices were asked for,
 * and then in a finer one of the box about them. */
#include "calibrate/artefacts/metal_fit.h"

#include "calibrate/artefacts/binned_scan.h"
#include "calibrate/artefacts/dense_parts.h"

static const double MOST_PRIOR_VOXELS = 1 << 23, MOST_PART_VOXELS = 1 << 25;

/* The least bin that leaves no more voxels of such a volume, nor of one band of its slices. */
static int64_t bin_for(astra_shape voxels, double most) {
    int64_t bin = 1;
    while (shape_values((astra_shape){max64(ceil_div(voxels.slices, bin), METAL_BAND_ROWS / 4),
                                      ceil_div(voxels.lines, bin), ceil_div(voxels.columns, bin)}) >
           most)
        ++bin;
    return bin;
}

/* As tall as the rays of a wide cone reach. */
static astra_shape whole_volume(const acquisition_geometry *acquisition) {
    return (astra_shape){3 * acquisition->rows / 2, acquisition->columns, acquisition->columns};
}

typedef struct metal_fitter {
    const correction_chain *whole;
    const astra_progress *progress;
    metal_model *model;
    binned_scan coarse, fine;
    voxel_block slices; /* coarse, like the next */
    bool *is_near;      /* a part */
} metal_fitter;

static void metal_fitter_release(metal_fitter *self) {
    binned_scan_release(&self->coarse);
    binned_scan_release(&self->fine);
    free(self->slices.values);
    free(self->is_near);
}

static int64_t count_voxels(const voxel_block *block) {
    return count_values(block_shape(block));
}

static astra_status block_create(voxel_block *made, astra_grid grid, astra_error *error) {
    free(made->values);
    *made = (voxel_block){grid};
    ALLOCATE(made->values, count_voxels(made), error);
    return ASTRA_OK;
}

static astra_status reconstruct_coarse(metal_fitter *self, const metal_model *bridging,
                                       astra_error *error) {
    TRY(binned_scan_reconstruct(&self->coarse, bridging, &self->slices, self->progress, error));
    for (int64_t i = 0; i < count_voxels(&self->slices); ++i)
        if (!is_in_view(block_shape(&self->slices), i))
            self->slices.values[i] = 0;
    return ASTRA_OK;
}

static void warn_if_crowded(const metal_fitter *self, double level) {
    double parts = 0, matter = 1;
    for (int64_t i = 0; i < count_voxels(&self->slices); ++i) {
        parts += self->is_near[i];
        matter += self->slices.values[i] > level / 2;
    }
    if (parts > 0.08 * matter)
        WARN(self->whole->scan->observer,
             "dense parts are %.0f%% of the sample, so --metal replaces most rays and may blur the "
             "rest; compare --beam-hardening auto alone, or give a higher threshold",
             100 * parts / matter);
}

static astra_status mark_parts(metal_fitter *self, bool *has_any, astra_error *error) {
    const astra_shape shape = block_shape(&self->slices);
    const double given = self->whole->scan->request->metal;
    const double level = level_of_matter(shape, self->slices.values);
    self->model->threshold =
        given > 0 ? given : rounded(dense_threshold(shape, self->slices.values, level));
    ALLOCATE(self->is_near, count_values(shape), error);
    for (int64_t i = 0; i < count_values(shape) && self->model->threshold > 0; ++i)
        *has_any |= self->is_near[i] = self->slices.values[i] > self->model->threshold;
    warn_if_crowded(self, level);
    return marks_dilate(self->is_near, shape, 2, true, error);
}

/* What is nearly air, or nearly the main material, is taken for that: the rest of it is streaks. */
static float flattened(float value, float level) {
    const float from = value < level / 2 ? 0 : level, away = (value - from) / level;
    return from + level * away * smaller(larger(5 * fabsf(away) - 1.5F, 0), 1);
}

static astra_status make_prior(metal_fitter *self, astra_error *error) {
    enum { ROUNDS = 2 };
    metal_model *model = self->model;
    TRY(block_create(&model->parts, self->slices.grid, error));
    for (int64_t i = 0; i < count_voxels(&self->slices); ++i)
        model->parts.values[i] = self->is_near[i];
    for (int round = 0; round < ROUNDS; ++round) {
        TRY(reconstruct_coarse(self, model, error));
        TRY(block_create(&model->prior, self->slices.grid, error));
        const double level = level_of_matter(block_shape(&self->slices), self->slices.values);
        for (int64_t i = 0; i < count_voxels(&self->slices) && level > 0; ++i)
            model->prior.values[i] = flattened(self->slices.values[i], (float)level);
    }
    return ASTRA_OK;
}

/* The coarse voxels about all the parts, as z, y and x. */
static void bound_parts(const metal_fitter *self, astra_range bounds[3]) {
    const astra_grid *grid = &self->slices.grid;
    for (int axis = 0; axis < 3; ++axis)
        bounds[axis] = (astra_range){INT64_MAX, 0};
    for (int64_t i = 0; i < count_voxels(&self->slices); ++i) {
        const int64_t place[3] = {i / grid->nx / grid->ny, i / grid->nx % grid->ny, i % grid->nx};
        for (int axis = 0; axis < 3 && self->is_near[i]; ++axis)
            bounds[axis] = (astra_range){min64(bounds[axis].first, place[axis]),
                                         max64(bounds[axis].end, place[axis] + 1)};
    }
}

typedef struct grid_axis {
    int64_t count;
    double voxel, center;
} grid_axis;

/* The voxels of a fine axis that cover some of a coarse one's. */
static grid_axis covering(grid_axis fine, grid_axis coarse, astra_range some) {
    const double start = coarse.center - coarse.voxel * (double)coarse.count / 2 -
                         (fine.center - fine.voxel * (double)fine.count / 2),
                 low = (start + coarse.voxel * (double)some.first) / fine.voxel,
                 high = (start + coarse.voxel * (double)some.end) / fine.voxel;
    const int64_t first = clamped(llround(low), fine.count),
                  end = max64(min64(llround(high), fine.count), first + 1);
    return (grid_axis){end - first, fine.voxel,
                       fine.center + fine.voxel * (double)(first + end - fine.count) / 2};
}

static astra_status open_fine(metal_fitter *self, astra_error *error) {
    const int64_t bin = self->coarse.bin;
    astra_range in[3];
    bound_parts(self, in);
    const astra_shape working = {bin * count_of(in[0]), bin * count_of(in[1]),
                                 bin * count_of(in[2])};
    TRY(binned_scan_open(&self->fine, self->whole, bin_for(working, MOST_PART_VOXELS), error));
    const astra_grid f = grid_crossed(self->fine.geometry), c = self->slices.grid;
    const grid_axis z = covering((grid_axis){f.nz, f.voxel_z, f.center_z},
                                 (grid_axis){c.nz, c.voxel_z, c.center_z}, in[0]),
                    y = covering((grid_axis){f.ny, f.voxel_y}, (grid_axis){c.ny, c.voxel_y}, in[1]),
                    x = covering((grid_axis){f.nx, f.voxel_x}, (grid_axis){c.nx, c.voxel_x}, in[2]);
    return block_create(&self->model->parts,
                        (astra_grid){x.count, y.count, x.voxel, y.voxel, x.center, y.center,
                                     z.count, z.voxel, z.center},
                        error);
}

static int64_t coarse_voxel(const astra_grid *coarse, const astra_grid *fine, int64_t i) {
    const vec3 from = vec3_step(grid_origin(fine), -1, grid_origin(coarse));
    const int64_t line = i / fine->nx, slice = line / fine->ny;
    const double x = (from.x + (double)(i % fine->nx) * fine->voxel_x) / coarse->voxel_x,
                 y = (from.y + (double)(line % fine->ny) * fine->voxel_y) / coarse->voxel_y,
                 z = (from.z + (double)slice * fine->voxel_z) / coarse->voxel_z;
    return (clamped(llround(z), coarse->nz) * coarse->ny + clamped(llround(y), coarse->ny)) *
               coarse->nx +
           clamped(llround(x), coarse->nx);
}

/* A part's rim is only partly dense, and rays that graze it are hardened too. So its values are
 * kept one voxel further out, and it casts a faint shadow for one more. */
static astra_status cut_out_parts(metal_fitter *self, astra_error *error) {
    metal_model *model = self->model;
    const astra_shape shape = block_shape(&model->parts);
    const astra_grid *coarse = &self->slices.grid, *fine = &model->parts.grid;
    const float faint = (float)(1e-6 * model->threshold);
    float *values = model->parts.values;
    OWNED(free) bool *is_part = NULL;
    ALLOCATE(is_part, count_values(shape), error);
    for (int64_t i = 0; i < count_values(shape); ++i)
        is_part[i] = values[i] > model->threshold && self->is_near[coarse_voxel(coarse, fine, i)];
    TRY(marks_dilate(is_part, shape, 1, true, error));
    for (int64_t i = 0; i < count_values(shape); ++i)
        values[i] = is_part[i] ? values[i] - model->prior.values[coarse_voxel(coarse, fine, i)] : 0;
    TRY(marks_dilate(is_part, shape, 1, true, error));
    for (int64_t i = 0; i < count_values(shape); ++i)
        values[i] = is_part[i] ? larger(values[i], faint) : 0;
    return ASTRA_OK;
}

astra_status metal_fit(metal_model *made, const correction_chain *whole,
                       const astra_progress *progress, astra_error *error) {
    SCOPED(metal_fitter_release)
    metal_fitter self = {whole, progress, made};
    TRY(binned_scan_open(&self.coarse, whole,
                         bin_for(whole_volume(&whole->acquisition), MOST_PRIOR_VOXELS), error));
    ALLOCATE(self.coarse.kept, count_values(astra_geometry_shape(self.coarse.geometry)), error);
    TRY(block_create(&self.slices, grid_crossed(self.coarse.geometry), error));
    TRY(reconstruct_coarse(&self, NULL, error));
    bool has_parts = false;
    TRY(mark_parts(&self, &has_parts, error));
    if (!has_parts)
        return ASTRA_OK;
    TRY(make_prior(&self, error));
    TRY(open_fine(&self, error));
    TRY(binned_scan_reconstruct(&self.fine, NULL, &self.model->parts, progress, error));
    return cut_out_parts(&self, error);
}

/* The parts may be of any size. */
double metal_fit_bytes(const correction_chain *whole) {
    const acquisition_geometry *acquisition = &whole->acquisition;
    astra_shape volume = whole_volume(acquisition);
    const int64_t bin = bin_for(volume, MOST_PRIOR_VOXELS);
    const astra_shape kept = {
        ceil_div(acquisition->rows, bin),
        binned_views_of((astra_shape){1, acquisition->views, acquisition->columns}, bin),
        acquisition->columns / bin};
    volume.slices = max64(volume.slices, metal_band_rows(kept.slices) * bin);
    const double coarse = shape_values(volume) / pow((double)bin, 3),
                 fine = fmin(shape_values(volume), MOST_PART_VOXELS);
    return array_bytes(kept) + 14 * coarse + 6 * fine + binned_scan_bytes(whole, bin, coarse) +
           binned_scan_bytes(whole, 1, fine);
}
