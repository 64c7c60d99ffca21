/* Half of a worker's memory is for its tile, and half for a piece. */
#include "core/projectors/tiled.h"

enum { FEWEST_PIECE_LINES = 8 };

/* A piece and its staged copy are plain memory. Its textures may take this many times as much. */
static const double TEXTURE_RATIO = TEXTURE_COPIES / 2;

astra_status tile_terms_of(const astra_geometry *geometry, const astra_grid *grid,
                           const astra_operator_options *options, tile_terms *terms,
                           astra_error *error) {
    const int64_t across = max64(options->supersampling, 1);
    SCOPED(plan_release) projection_plan plan = {0};
    TRY(plan_init(&plan, geometry, grid, MODEL_JOSEPH, error));
    kernel_task task = kernel_task_of(ASTRA_DEVICE_CUDA, 0, &plan, options);
    kernel_task_add_warp(&task, geometry, grid);
    task.whole.sinogram.lines *= across * across;
    task.options.projector = projector_choose_for_parts(&task);
    const bool is_warped = task.options.projector == ASTRA_PROJECTOR_WARP;
    astra_kernel kernel = ASTRA_KERNEL_AUTO;
    if (is_warped)
        TRY(kernel_require(&task, &kernel, error));
    *terms = (tile_terms){plan.volume,
                          plan.sinogram,
                          across * across,
                          plan.has_planes[PLANES_ARE_SLICES],
                          kernel_choose(&task)->reads_textures,
                          .is_warped = is_warped,
                          .warp = task.warp};
    return ASTRA_OK;
}

static double with_rays(const tile_terms *terms, astra_shape rays) {
    rays.lines *= terms->rays_per_pixel;
    return terms->rays_per_pixel > 1 ? array_bytes(rays) : 0;
}

static double upright_bytes(const tile_terms *terms, astra_shape rays) {
    return terms->is_warped ? array_bytes(warp_part_shape(&terms->warp, rays)) : 0;
}

typedef double cost_function(const tile_terms *terms, bool forward, astra_shape shape);

static double tile_cost(const tile_terms *terms, bool forward, astra_shape shape) {
    return array_bytes(shape) +
           (forward ? with_rays(terms, shape) + upright_bytes(terms, shape) : 0);
}

/* A warp's views are in a group for each axis, and each group stages its own input. */
static double staged_bytes(const tile_terms *terms, bool forward, astra_shape shape) {
    if (!terms->is_warped) {
        shape.lines *= forward ? 1 : terms->rays_per_pixel;
        return padded_most_bytes(GPU_LINE_GAP, shape, forward && terms->steps_through_slices);
    }
    double bytes = 0;
    for (int axis = 0; axis < WARP_AXES; ++axis)
        if (terms->warp.upright[axis].lines > 0)
            bytes += padded_most_bytes(
                GPU_LINE_GAP,
                forward ? shape_along(shape, axis) : warp_part_shape(&terms->warp, shape), false);
    return bytes;
}

/* Going back there are no textures, but the room for them cannot be used. */
static double piece_cost(const tile_terms *terms, bool forward, astra_shape shape) {
    const double staged = staged_bytes(terms, forward, shape),
                 plain = staged + (forward ? fmax(staged, array_bytes(shape))
                                           : array_bytes(shape) + with_rays(terms, shape) +
                                                 upright_bytes(terms, shape));
    return plain * (terms->uses_textures ? 1 + TEXTURE_RATIO : 1);
}

static double fixed_bytes(const tile_terms *terms) {
    return table_bytes(terms->sinogram.lines * terms->rays_per_pixel * (1 + terms->is_warped), 0);
}

static double half_of_worker(const tile_terms *terms) {
    return ((double)terms->bytes / WORKERS_ON_DEVICE - fixed_bytes(terms)) / 2;
}

int64_t tile_plain_bytes(const tile_terms *terms) {
    const double textures =
        terms->uses_textures ? half_of_worker(terms) * TEXTURE_RATIO / (1 + TEXTURE_RATIO) : 0;
    return terms->bytes / WORKERS_ON_DEVICE - (int64_t)textures;
}

int64_t tile_least_bytes(const tile_terms *terms) {
    const astra_shape volume = {1, 1, terms->volume.columns},
                      sinogram = {1, 1, terms->sinogram.columns};
    const double half = fmax(piece_cost(terms, true, volume), piece_cost(terms, false, sinogram));
    return WORKERS_ON_DEVICE * (int64_t)fmin(ceil(2 * half + fixed_bytes(terms)), 0x1p60);
}

/* The lines in each of the fewest even parts that fit, or 1. */
static int64_t lines_that_fit(const tile_terms *terms, bool forward, cost_function *cost,
                              astra_shape all) {
    int64_t fitting = 1;
    for (int64_t too_many = all.lines + 1; fitting + 1 < too_many;) {
        const astra_shape part = {all.slices, (fitting + too_many) / 2, all.columns};
        *(cost(terms, forward, part) <= half_of_worker(terms) ? &fitting : &too_many) = part.lines;
    }
    return ceil_div(all.lines, ceil_div(all.lines, fitting));
}

/* Halves the slices until enough lines fit: `fewest`, or half as many as there are slices. */
static astra_shape part_that_fits(const tile_terms *terms, bool forward, cost_function *cost,
                                  astra_shape part, int64_t fewest) {
    for (; part.slices > 1; part.slices = ceil_div(part.slices, 2)) {
        const int64_t lines = min64(min64(part.lines, fewest), ceil_div(part.slices, 2));
        if (cost(terms, forward, (astra_shape){part.slices, lines, part.columns}) <=
            half_of_worker(terms))
            break;
    }
    part.lines = lines_that_fit(terms, forward, cost, part);
    return part;
}

/* Each tile uploads all that it sees, so it should not be much thinner one way than the other. */
astra_shape tile_shape(const tile_terms *terms, bool forward) {
    astra_shape all = forward ? terms->sinogram : terms->volume;
    all.slices = min64(all.slices, UPRIGHT_RUN);
    return part_that_fits(terms, forward, tile_cost, all, UPRIGHT_RUN);
}

int64_t tile_slab_slices(const tile_terms *terms, int devices) {
    const astra_shape tile = tile_shape(terms, false);
    return tile.slices * ceil_div((int64_t)devices * WORKERS_ON_DEVICE,
                                  ceil_div(terms->volume.lines, tile.lines));
}

astra_shape piece_shape(const tile_terms *terms, bool forward, int64_t slices) {
    astra_shape seen = forward ? terms->volume : terms->sinogram;
    seen.slices = slices;
    return part_that_fits(terms, forward, piece_cost, seen, FEWEST_PIECE_LINES);
}
