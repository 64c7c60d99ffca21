/* Each ray of a pixel has a whole copy of the views, moved by a fraction of a pixel. So every
 * kernel can supersample, and the adjoint stays exact. */
#include "core/core.h"

static const span NONE = {0};

/* The views of one ray, or with -1 those of all. */
static span rays_of(const astra_operator *op, int64_t ray, int64_t slices) {
    span rays = op->all_rays->span;
    rays.slices = slices;
    if (ray >= 0) {
        rays.lines /= op->rays_per_pixel;
        rays.data = span_at(&rays, 0, ray * rays.lines, 0);
    }
    return rays;
}

static astra_status process(const astra_operator *op, astra_op what, span x, span a, float s,
                            astra_error *error) {
    device *dev = op->context->device;
    return dev->backend->process(dev, what, x, a, NONE, s, error);
}

astra_status supersampled_forward(astra_operator *op, span volume, const span_store *store,
                                  const astra_progress *progress, astra_error *error) {
    const int64_t rows = store->out.slices;
    span_store scaled = store_into(rays_of(op, -1, rows));
    scaled.scale = store->scale / (float)op->rays_per_pixel;
    TRY(op->projector->forward(op->projector, volume, &scaled, progress, error));
    const span sum = rays_of(op, 0, rows);
    for (int64_t ray = 1; ray < op->rays_per_pixel; ++ray)
        TRY(process(op, ASTRA_OP_ADD, sum, rays_of(op, ray, rows), 0, error));
    return store_in_steps(op->context->device, sum, store, error);
}

astra_status supersampled_back(astra_operator *op, span sinogram, const span_store *store,
                               const astra_progress *progress, astra_error *error) {
    for (int64_t ray = 0; ray < op->rays_per_pixel; ++ray)
        TRY(process(op, ASTRA_OP_SET, rays_of(op, ray, sinogram.slices), sinogram, 0, error));
    span_store scaled = *store;
    scaled.scale /= (float)op->rays_per_pixel;
    return op->projector->back(op->projector, rays_of(op, -1, sinogram.slices), &scaled, progress,
                               error);
}
