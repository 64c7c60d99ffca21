#include "prep/working/metal.h"

#include "geometry/weights/redundancy.h"
#include "prep/working/metal_steps.h"

static double slice_at(const astra_grid *grid, double z) {
    return (z - grid_origin(grid).z) / grid->voxel_z;
}

static astra_range slices_in_stack(const astra_geometry *geometry, astra_range rows,
                                   const astra_grid *grid) {
    const double low = slice_at(grid, height_of_row(geometry, (double)rows.first)),
                 high = slice_at(grid, height_of_row(geometry, (double)rows.end - 1));
    return overlap_of((astra_range){llround(low), llround(high) + 1}, (astra_range){0, grid->nz});
}

static astra_status find_slices(const astra_geometry *geometry, astra_range rows,
                                const astra_grid *grid, astra_range *slices, astra_error *error) {
    enum { AT_ONCE = 8 };
    *slices = (astra_range){0};
    for (int64_t first = 0; first < grid->nz; first += AT_ONCE) {
        const astra_range some = {first, min64(first + AT_ONCE, grid->nz)};
        const astra_grid slab = grid_part(grid, some, (astra_range){0, grid->ny});
        detector_window shadow;
        TRY(grid_shadow(geometry, &slab, &shadow, error));
        if (shadow.first_row < rows.end && shadow.first_row + shadow.rows > rows.first)
            *slices = (astra_range){slices->end ? slices->first : first, some.end};
    }
    return ASTRA_OK;
}

astra_status crossing_of(crossing *made, const astra_geometry *geometry, astra_range rows,
                         const astra_grid *grid, astra_error *error) {
    astra_geometry whole = *geometry;
    *made = (crossing){0};
    if (geometry->planar) {
        made->slices = slices_in_stack(geometry, rows, grid);
        made->grid = *grid;
        made->grid.nz = whole.rows = count_of(rows);
        made->grid.voxel_z = whole.pixel_height;
        made->grid.center_z = 0;
        rows = (astra_range){0, whole.rows};
    } else {
        TRY(find_slices(geometry, rows, grid, &made->slices, error));
        made->grid = grid_part(grid, made->slices, (astra_range){0, grid->ny});
    }
    const detector_window window = {rows.first, count_of(rows), 0, whole.columns};
    return count_of(made->slices) > 0 ? geometry_window(&whole, window, &made->geometry, error)
                                      : ASTRA_OK;
}

/* Each row's slice lies between two of the block's. */
static astra_status upload_stack(const voxel_block *block, const astra_geometry *geometry,
                                 int64_t first_row, astra_array *volume, astra_error *error) {
    const int64_t area = block->grid.ny * block->grid.nx, count = block->grid.nz;
    OWNED(free) float *values = NULL;
    ALLOCATE(values, volume->span.slices * area, error);
    for (int64_t row = 0; row < volume->span.slices; ++row) {
        const double place =
            slice_at(&block->grid, height_of_row(geometry, (double)(first_row + row)));
        const int64_t below = (int64_t)floor(place + 1e-6);
        const float t = place - (double)below < 1e-6 ? 0 : (float)(place - (double)below),
                    *low = block->values + clamped(below, count) * area,
                    *high = block->values + clamped(below + 1, count) * area;
        for (int64_t i = 0; i < area && place > -0.5 && place < (double)count - 0.5; ++i)
            values[row * area + i] = low[i] + t * (high[i] - low[i]);
    }
    return astra_array_upload(volume, values, error);
}

/* In fp32, which gives exact zeros beside a shadow. It leaves `out` NULL where there is none. */
static astra_status project(prep_workspace *workspace, const astra_geometry *geometry,
                            int64_t first_row, const voxel_block *block, astra_array **out) {
    astra_context *context = workspace->sinogram->context;
    astra_error *error = workspace->error;
    SCOPED(crossing_release) crossing part = {0};
    if (block->values)
        TRY(crossing_of(&part, geometry, (astra_range){first_row, first_row + workspace->x.slices},
                        &block->grid, error));
    if (!part.geometry)
        return ASTRA_OK;
    const astra_shape shape = {part.grid.nz, part.grid.ny, part.grid.nx};
    const astra_operator_options options = {ASTRA_PRECISION_FP32, .total_slices = geometry->rows,
                                            .projector = ASTRA_PROJECTOR_DIRECT};
    OWNED(astra_array_destroy) astra_array *volume = NULL;
    OWNED(astra_operator_destroy) astra_operator *op = NULL;
    TRY(astra_array_create(context, ASTRA_VOLUME, shape, &volume, error));
    TRY(geometry->planar
            ? upload_stack(block, geometry, first_row, volume, error)
            : astra_array_upload(
                  volume, block->values + part.slices.first * shape.lines * shape.columns, error));
    TRY(astra_operator_create(context, part.geometry, &part.grid, &options, &op, error));
    TRY(prep_workspace_array(workspace, span_shape(workspace->x), NULL, out));
    TRY(astra_operator_forward(op, volume, *out, NULL, NULL, error));
    return astra_context_synchronize(context, error);
}

static astra_status bridge(prep_workspace *workspace, const astra_geometry *geometry,
                           int64_t first_row, const metal_model *model, bool keeps_parts) {
    astra_array *shadow = NULL, *prior = NULL;
    double deepest = 0;
    TRY(project(workspace, geometry, first_row, &model->parts, &shadow));
    if (shadow)
        TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, shadow, NULL, &deepest, workspace->error));
    if (!shadow || deepest == 0)
        return ASTRA_OK;
    TRY(project(workspace, geometry, first_row, &model->prior, &prior));
    return RUN_STEP(workspace, bridge_shadow, shape_of(1, workspace->x.slices, workspace->x.lines),
                    {workspace->x, shadow->span, span_or_none(prior), keeps_parts});
}

astra_status metal_bridge(astra_array *band, const astra_geometry *geometry, int64_t first_row,
                          const metal_model *model, bool keeps_parts, astra_error *error) {
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, band, NULL, error));
    return prep_workspace_close(&workspace,
                                bridge(&workspace, geometry, first_row, model, keeps_parts));
}

/* Kernels keep padded copies of both. */
double metal_band_bytes(astra_shape band, double voxels) {
    band.slices = metal_band_rows(band.slices);
    return 6 * array_bytes(band) + 5 * sizeof(float) * voxels +
           3 * table_bytes(band.lines, 4 * band.columns);
}

static bool is_on(const correction_chain *chain) {
    return removes_metal(chain) && chain->fitted->metal.parts.values;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const row_choice rows = pass->rows;
    const int64_t at_once = rows.step > 1 ? 1 : METAL_BAND_ROWS;
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(acquisition_make_geometry(&chain->acquisition, chain->turns_upright, &geometry, error));
    for (int64_t first = 0; first < rows.count; first += at_once) {
        astra_array band = array_part(pass->out, 0, first, min64(at_once, rows.count - first));
        TRY(metal_bridge(&band, geometry, rows.first + first * rows.step, &chain->fitted->metal,
                         true, error));
    }
    return ASTRA_OK;
}

static double voxels_in_band(const voxel_block *block, int64_t rows) {
    astra_shape shape = block_shape(block);
    shape.slices = max64(shape.slices, metal_band_rows(rows));
    return array_bytes(shape) / sizeof(float);
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const metal_model *model = &chain->fitted->metal;
    const double prior = voxels_in_band(&model->prior, in.slices),
                 parts = voxels_in_band(&model->parts, in.slices);
    return (correction_bytes){metal_band_bytes(in, fmax(prior, parts)),
                              2 * sizeof(float) * (prior + parts) + 2 * table_bytes(in.lines, 0)};
}

/* With a wedge missing, a part is smeared, and its projection would not be the one that it had. */
static astra_status check(const correction_chain *chain, astra_error *error) {
    if (or_else(chain->request->metal, 0) == 0)
        return ASTRA_OK;
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    astra_weighting weighting;
    TRY(acquisition_make_geometry(&chain->acquisition, true, &geometry, error));
    TRY(weighting_or_none(geometry, &weighting, error));
    REQUIRE(weighting.arc > 0 && weighting.arc >= 0.9 * weighting.needed_arc &&
                !weighting.is_laminography,
            error,
            "--metal needs a circular scan with no missing wedge, and no laminography; for a "
            "solver, hide the dense parts' rays with --sinogram-mask");
    return ASTRA_OK;
}

static void report(const correction_chain *chain, astra_settings *settings) {
    if (removes_metal(chain) && chain->fitted->metal.threshold > 0)
        settings->metal = chain->fitted->metal.threshold;
}

const correction METAL_CORRECTION = {"metal",
                                     is_on,
                                     apply,
                                     bytes,
                                     .filters_rows = true,
                                     .left_out = FOR_CENTER | FOR_CHECK | FOR_METAL,
                                     .check = check,
                                     report};
