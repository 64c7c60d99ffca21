#include "base/progress.h"
#include "core/core.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SUPERSAMPLING = 16 };

astra_store astra_store_defaults(void) {
    return (astra_store){.scale = 1, .min = -INFINITY, .max = INFINITY};
}

static astra_status plan_supersampled(astra_operator *op, const astra_operator *whole,
                                      astra_error *error) {
    const int across = op->options.supersampling,
              down = grid_is_stack(op->geometry, &op->grid) ? 1 : across;
    op->rays_per_pixel = (int64_t)across * down;
    OWNED(astra_geometry_destroy) astra_geometry *rays = NULL;
    TRY(geometry_supersample(op->geometry, across, down, &rays, error));
    TRY(plan_init(&op->plan, rays, &op->grid, MODEL_JOSEPH, error));
    if (!whole)
        return astra_array_create(op->context, ASTRA_SINOGRAM, op->plan.sinogram, &op->all_rays,
                                  error);
    const astra_array borrowed = array_part(whole->all_rays, 1, 0, op->plan.sinogram.lines);
    DUPLICATE(op->all_rays, &borrowed, 1, error);
    return ASTRA_OK;
}

static astra_status check_options(const astra_operator_options *options, astra_error *error) {
    CHECK_ROOM(options, astra_operator_options, error);
    REQUIRE((unsigned)options->precision <= ASTRA_PRECISION_FP32, error,
            "%d is not an astra_precision", (int)options->precision);
    REQUIRE(astra_kernel_name(options->kernel), error, "%d is not an astra_kernel",
            (int)options->kernel);
    REQUIRE((unsigned)options->projector <= ASTRA_PROJECTOR_WARP, error,
            "%d is not an astra_projector", (int)options->projector);
    const bool suits[] = {[ASTRA_PROJECTOR_AUTO] = true,
                          [ASTRA_PROJECTOR_DIRECT] = !kernel_ripples(options->kernel),
                          [ASTRA_PROJECTOR_FOURIER] = options->kernel == ASTRA_KERNEL_FOURIER ||
                                                      options->kernel <= ASTRA_KERNEL_AVX512,
                          [ASTRA_PROJECTOR_WARP] = options->kernel == ASTRA_KERNEL_WARP};
    REQUIRE(!options->kernel || suits[options->projector], error,
            "the %s kernel is not of that projector", astra_kernel_name(options->kernel));
    REQUIRE(options->supersampling >= 0 && options->supersampling <= MAX_SUPERSAMPLING, error,
            "the supersampling is %d; it must be from 1 to %d", options->supersampling,
            MAX_SUPERSAMPLING);
    return ASTRA_OK;
}

kernel_task operator_task(const astra_operator *op) {
    const device *dev = op->context->device;
    kernel_task task = kernel_task_of(dev->kind, dev->capability, &op->plan, &op->options);
    kernel_task_add_warp(&task, op->geometry, &op->grid);
    return task;
}

/* `whole` is the operator that this is a subset of, with these `views`; or NULL. */
static astra_status operator_init(astra_operator *op, const astra_operator *whole,
                                  const int64_t *views, projector_model model, projector_use use,
                                  astra_error *error) {
    if (op->geometry->curve.radius > 0)
        return curved_projector_init(op, error);
    if (model == MODEL_JOSEPH && op->options.supersampling > 1)
        TRY(plan_supersampled(op, whole, error));
    else
        TRY(plan_init(&op->plan, op->geometry, &op->grid, model, error));
    op->plan.use = use;
    if (whole) { /* a few views may have more structure than all of them */
        op->plan.family = whole->plan.family;
        op->options.kernel = whole->projector->kernel;
    }
    kernel_task task = operator_task(op);
    astra_kernel kernel = ASTRA_KERNEL_AUTO;
    TRY(kernel_require(&task, &kernel, error));
    if (kernel == ASTRA_KERNEL_WARP)
        return warp_projector_init(op, &task.warp, whole, views, error);
    if (kernel == ASTRA_KERNEL_FOURIER) {
        const astra_status status = fourier_projector_init(op, &task.whole, whole, error);
        /* A GPU without cuFFT still has its direct kernels. */
        if (status != ASTRA_NO_DEVICE || op->options.projector || op->options.kernel)
            return status;
        op->projector->destroy(op->projector);
        op->projector = NULL;
        task.options.projector = op->options.projector = ASTRA_PROJECTOR_DIRECT;
    }
    device *dev = op->context->device;
    return dev->backend->create_projector(dev, &op->plan, &task, whole ? whole->projector : NULL,
                                          &op->projector, error);
}

static astra_status take_arguments(astra_operator *op, const astra_geometry *geometry,
                                   const astra_grid *grid, astra_error *error) {
    TRY(check_options(&op->options, error));
    op->options.total_slices = max64(op->options.total_slices, geometry->rows);
    TRY(grid_resolve(geometry, grid, &op->grid, error));
    return geometry_pick(geometry, NULL, geometry->views, &op->geometry, error);
}

astra_status operator_new(astra_context *context, const astra_geometry *geometry,
                          const astra_grid *grid, const astra_operator_options *options,
                          astra_operator **op, astra_error *error) {
    REQUIRE(op, error, "the place for the new operator is NULL");
    *op = NULL;
    REQUIRE(context, error, "the new operator's context is NULL");
    REQUIRE(geometry, error, "the new operator's geometry is NULL");
    ALLOCATE(*op, 1, error);
    **op = (astra_operator){context, .options = options ? *options : (astra_operator_options){0},
                            .rays_per_pixel = 1};
    return operator_keep_if(take_arguments(*op, geometry, grid, error), op);
}

astra_status operator_keep_if(astra_status status, astra_operator **op) {
    if (status != ASTRA_OK) {
        astra_operator_destroy(*op);
        *op = NULL;
    }
    return status;
}

astra_status operator_create(astra_context *context, const astra_geometry *geometry,
                             const astra_grid *grid, const astra_operator_options *options,
                             projector_model model, projector_use use, astra_operator **op,
                             astra_error *error) {
    TRY(operator_new(context, geometry, grid, options, op, error));
    return operator_keep_if(operator_init(*op, NULL, NULL, model, use, error), op);
}

astra_status operator_subset(const astra_operator *whole, const int64_t *views, int64_t count,
                             astra_operator **op, astra_error *error) {
    ALLOCATE(*op, 1, error);
    **op = (astra_operator){
        whole->context, NULL, whole->grid, whole->options, whole->init_subset, .rays_per_pixel = 1};
    astra_status status = geometry_pick(whole->geometry, views, count, &(*op)->geometry, error);
    if (status == ASTRA_OK)
        status = whole->init_subset
                     ? whole->init_subset(*op, whole, views, error)
                     : operator_init(*op, whole, views, MODEL_JOSEPH, USE_BOTH, error);
    return operator_keep_if(status, op);
}

astra_status astra_operator_create(astra_context *context, const astra_geometry *geometry,
                                   const astra_grid *grid, const astra_operator_options *options,
                                   astra_operator **op, astra_error *error) {
    return operator_create(context, geometry, grid, options, MODEL_JOSEPH, USE_BOTH, op, error);
}

void astra_operator_destroy(astra_operator *op) {
    if (!op)
        return;
    if (op->projector)
        op->projector->destroy(op->projector);
    astra_array_destroy(op->all_rays);
    plan_release(&op->plan);
    astra_geometry_destroy(op->geometry);
    free(op);
}

astra_shape astra_operator_shape(const astra_operator *op, astra_array_kind kind) {
    astra_shape sinogram = op->plan.sinogram;
    sinogram.lines /= op->rays_per_pixel;
    return kind == ASTRA_VOLUME ? op->plan.volume : sinogram;
}

bool astra_operator_is_stack(const astra_operator *op) {
    return plan_is_stack(&op->plan);
}

astra_kernel astra_operator_kernel(const astra_operator *op) {
    return op->projector->kernel;
}

astra_status operator_check_pair(const astra_operator *op, const astra_array *volume,
                                 const astra_array *sinogram, astra_error *error) {
    REQUIRE(op, error, "the operator is NULL");
    TRY(operator_check_array(op, volume, ASTRA_VOLUME, op->plan.volume, error));
    TRY(operator_check_array(op, sinogram, ASTRA_SINOGRAM, astra_operator_shape(op, ASTRA_SINOGRAM),
                             error));
    REQUIRE(!plan_is_stack(&op->plan) || volume->span.slices == sinogram->span.slices, error,
            "the volume has %" PRId64 " slices and the sinogram %" PRId64 " rows; they must match",
            volume->span.slices, sinogram->span.slices);
    REQUIRE(!spans_overlap(&volume->span, &sinogram->span), error,
            "the volume and the sinogram share memory");
    return ASTRA_OK;
}

astra_status operator_apply(astra_operator *op, bool forward, span in, const span_store *store,
                            const astra_progress *progress, astra_error *error) {
    projector *kernel = op->projector;
    if (op->all_rays)
        return (forward ? supersampled_forward : supersampled_back)(op, in, store, progress, error);
    return (forward ? kernel->forward : kernel->back)(kernel, in, store, progress, error);
}

astra_status store_resolve(const astra_store *given, const astra_array *out, span_store *made,
                           astra_error *error) {
    const astra_store store = given ? *given : astra_store_defaults();
    CHECK_ROOM(&store, astra_store, error);
    TRY(bounds_check(store.min, store.max, error));
    *made =
        (span_store){.out = out->span, .scale = store.scale, .min = store.min, .max = store.max};
    TRY(array_as_input_to(store.weight, out, "the store's weight", &made->weight, error));
    return array_as_input_to(store.addend, out, "the store's addend", &made->addend, error);
}

static astra_status project(astra_operator *op, const astra_array *in, astra_array *out,
                            const astra_store *given, const astra_progress *progress,
                            astra_error *error) {
    span_store fused;
    TRY(store_resolve(given, out, &fused, error));
    TRY(progress_report(progress, 0, error));
    TRY(operator_apply_paced(op, in->kind == ASTRA_VOLUME, in->span, &fused, progress, error));
    return progress_finish(progress);
}

astra_status astra_operator_forward(astra_operator *op, const astra_array *volume,
                                    astra_array *sinogram, const astra_store *store,
                                    const astra_progress *progress, astra_error *error) {
    TRY(operator_check_pair(op, volume, sinogram, error));
    return project(op, volume, sinogram, store, progress, error);
}

astra_status astra_operator_adjoint(astra_operator *op, const astra_array *sinogram,
                                    astra_array *volume, const astra_store *store,
                                    const astra_progress *progress, astra_error *error) {
    TRY(operator_check_pair(op, volume, sinogram, error));
    return project(op, sinogram, volume, store, progress, error);
}

int64_t operator_slab_slices(const astra_operator *op, int64_t all) {
    return op->projector->back_slab ? min64(op->projector->slab_slices, all) : all;
}

astra_status operator_adjoint_slab(astra_operator *op, const astra_array *sinogram, int64_t first,
                                   astra_array *slab, const astra_progress *progress,
                                   astra_error *error) {
    if (!op->projector->back_slab)
        return astra_operator_adjoint(op, sinogram, slab, NULL, progress, error);
    const span_store store = store_into(slab->span);
    return op->projector->back_slab(op->projector, sinogram->span, first, &store, progress, error);
}

astra_status astra_operator_round(astra_operator *op, astra_array *volume, astra_error *error) {
    REQUIRE_GIVEN(op, error);
    TRY(operator_check_array(op, volume, ASTRA_VOLUME, op->plan.volume, error));
    return op->projector->round ? op->projector->round(op->projector, volume->span, error)
                                : ASTRA_OK;
}
