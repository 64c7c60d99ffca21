#include "base/math/random.h"
#include "base/progress.h"
#include "core/core.h"
#include "geometry/weights/redundancy.h"

#include <astra_c/accuracy.h>
#include <astra_c/fbp.h>
#include <astra_c/reduce.h>
#include <stdlib.h>

enum { MOST_VIEWS = 16, MOST_SLICES = 32, TRACED_RAYS = 4000, MOST_TRIES = 200000 };

/* All that one measurement holds. */
typedef struct trial {
    astra_context *context;
    const astra_operator_options *options;
    const astra_progress *progress;
    astra_geometry *geometry;
    astra_grid grid;
    astra_operator *op;
    astra_fbp *fbp;
    astra_array *volume, *back, *sinogram;
    float *voxels, *rays;
} trial;

static void trial_release(trial *t) {
    astra_operator_destroy(t->op);
    astra_fbp_destroy(t->fbp);
    astra_array_destroy(t->volume);
    astra_array_destroy(t->back);
    astra_array_destroy(t->sinogram);
    astra_geometry_destroy(t->geometry);
    free(t->voxels);
    free(t->rays);
}

static astra_status allocate(trial *t, astra_error *error) {
    const astra_shape volume = {t->grid.nz, t->grid.ny, t->grid.nx},
                      rays = astra_geometry_shape(t->geometry);
    ALLOCATE(t->voxels, size_product(volume.slices * volume.lines, volume.columns), error);
    ALLOCATE(t->rays, size_product(rays.slices * rays.lines, rays.columns), error);
    TRY(astra_array_create(t->context, ASTRA_VOLUME, volume, &t->volume, error));
    return astra_array_create(t->context, ASTRA_SINOGRAM, rays, &t->sinogram, error);
}

/* Trilinear, which on a plane of voxels is Joseph's interpolation. */
static double value_at(const trial *t, vec3 at) {
    const astra_grid *g = &t->grid;
    double sum = 0;
    for (int corner = 0; corner < 8; ++corner) {
        const vec3 low = {floor(at.x), floor(at.y), floor(at.z)},
                   node = vec3_corner(low, vec3_step(low, 1, vec3_of(1, 1, 1)), corner);
        if (fmin(node.x, fmin(node.y, node.z)) >= 0 && node.x < (double)g->nx &&
            node.y < (double)g->ny && node.z < (double)g->nz)
            sum += (1 - fabs(at.x - node.x)) * (1 - fabs(at.y - node.y)) *
                   (1 - fabs(at.z - node.z)) *
                   t->voxels[((int64_t)node.z * g->ny + (int64_t)node.y) * g->nx + (int64_t)node.x];
    }
    return sum;
}

static double trace(const trial *t, int64_t view, int64_t row, int64_t column) {
    const astra_grid *g = &t->grid;
    const vec3 voxel = {g->voxel_x, g->voxel_y, g->voxel_z};
    const ray_line ray = geometry_ray(t->geometry, view, (double)row, (double)column);
    vec3 from = vec3_divide(vec3_step(ray.point, -1, grid_origin(g)), voxel);
    const vec3 along = vec3_divide(ray.direction, voxel);
    from.z = t->geometry->planar ? (double)row : from.z;
    const int kind = plane_kind_of(along);
    const double start = in_plane_axes(from, kind).plane, rate = in_plane_axes(along, kind).plane;
    const int64_t planes = kind == PLANES_ARE_ROWS      ? g->ny
                           : kind == PLANES_ARE_COLUMNS ? g->nx
                                                        : g->nz;
    double sum = 0;
    for (int64_t plane = 0; plane < planes; ++plane)
        sum += value_at(t, vec3_step(from, ((double)plane - start) / rate, along));
    return sum * vec3_length(ray.direction) / fabs(rate);
}

/* Over rays picked at random, until enough have met the volume. */
static double forward_error(const trial *t) {
    const astra_geometry *g = t->geometry;
    double difference = 0, size = 0;
    for (int tries = 0, met = 0; tries < MOST_TRIES && met < TRACED_RAYS; ++tries) {
        const int64_t i =
            (int64_t)(random_bits(~(uint64_t)tries) % (uint64_t)(g->rows * g->views * g->columns));
        if (t->rays[i] == 0 && tries >= TRACED_RAYS)
            continue;
        const double truth =
            trace(t, i / g->columns % g->views, i / g->columns / g->views, i % g->columns);
        met += truth != 0;
        difference += pow(t->rays[i] - truth, 2);
        size += truth * truth;
    }
    return sqrt(difference / size);
}

/* No ray can be traced for the Fourier or the warp model, so the CPU's code stands in for them. */
static astra_status model_error(const trial *t, double *found, astra_error *error) {
    const astra_operator_options precise =
        astra_operator_kernel(t->op) == ASTRA_KERNEL_WARP
            ? (astra_operator_options){ASTRA_PRECISION_FP32, ASTRA_KERNEL_WARP}
            : (astra_operator_options){ASTRA_PRECISION_FP32, ASTRA_KERNEL_PORTABLE,
                                       .projector = ASTRA_PROJECTOR_FOURIER};
    OWNED(astra_context_destroy) astra_context *host = NULL;
    TRY(astra_context_create(
        &(astra_context_options){ASTRA_DEVICE_CPU, .threads = t->context->threads}, &host, error));
    OWNED(astra_operator_destroy) astra_operator *op = NULL;
    OWNED(astra_array_destroy) astra_array *volume = NULL, *truth = NULL, *own = NULL;
    TRY(astra_operator_create(host, t->geometry, &t->grid, &precise, &op, error));
    TRY(astra_array_create(host, ASTRA_VOLUME, astra_array_shape(t->volume), &volume, error));
    TRY(astra_array_create(host, ASTRA_SINOGRAM, astra_array_shape(t->sinogram), &truth, error));
    TRY(astra_array_create(host, ASTRA_SINOGRAM, astra_array_shape(t->sinogram), &own, error));
    TRY(astra_array_upload(volume, t->voxels, error));
    TRY(astra_array_upload(own, t->rays, error));
    TRY(astra_operator_forward(op, volume, truth, NULL, PROGRESS_BETWEEN(t->progress, 0.8, 0.8),
                               error));
    double size = 0;
    TRY(astra_process_sino(ASTRA_OP_ADD_SCALED, own, truth, NULL, -1, error));
    TRY(astra_reduce(ASTRA_REDUCE_NORM, own, NULL, found, error));
    TRY(astra_reduce(ASTRA_REDUCE_NORM, truth, NULL, &size, error));
    *found /= size;
    return ASTRA_OK;
}

static astra_status measure_projector(trial *t, const astra_geometry *whole,
                                      astra_accuracy *accuracy, astra_error *error) {
    astra_geometry few = *whole;
    few.views = min64(whole->views, MOST_VIEWS);
    few.rows = whole->planar ? min64(whole->rows, MOST_SLICES) : whole->rows;
    TRY(geometry_new(few, &t->geometry, error));
    for (int64_t view = 0; view < few.views; ++view)
        t->geometry->vectors[view] = whole->vectors[view * whole->views / few.views];
    t->grid = astra_geometry_default_grid(t->geometry);
    t->grid.nz = min64(t->grid.nz, MOST_SLICES);
    TRY(astra_operator_create(t->context, t->geometry, &t->grid, t->options, &t->op, error));
    TRY(allocate(t, error));
    TRY(astra_array_create(t->context, ASTRA_VOLUME, astra_array_shape(t->volume), &t->back,
                           error));
    for (int64_t i = 0; i < t->grid.nz * t->grid.ny * t->grid.nx; ++i)
        t->voxels[i] = (float)(2 * random_share((uint64_t)i) - 1);
    TRY(astra_array_upload(t->volume, t->voxels, error));

    double energy = 0, product = 0;
    TRY(astra_operator_forward(t->op, t->volume, t->sinogram, NULL,
                               PROGRESS_BETWEEN(t->progress, 0, 0.4), error));
    TRY(astra_operator_adjoint(t->op, t->sinogram, t->back, NULL,
                               PROGRESS_BETWEEN(t->progress, 0.4, 0.8), error));
    TRY(astra_reduce(ASTRA_REDUCE_DOT, t->sinogram, t->sinogram, &energy, error));
    TRY(astra_reduce(ASTRA_REDUCE_DOT, t->volume, t->back, &product, error));
    TRY(astra_array_download(t->sinogram, t->rays, error));
    REQUIRE(energy != 0, error, "no ray comes near the origin; check the centre, or the vectors");
    accuracy->kernel = astra_operator_kernel(t->op);
    accuracy->adjoint_gap = fabs(energy - product) / energy;
    if (kernel_ripples(accuracy->kernel))
        return model_error(t, &accuracy->forward_error, error);
    accuracy->forward_error = forward_error(t);
    return ASTRA_OK;
}

/* The ball has an attenuation of 1, and is reconstructed in a few voxels about the origin. */
static astra_status measure_fbp(trial *t, const astra_geometry *whole, double *fbp_error,
                                astra_error *error) {
    enum { SIDE = 4, LEAST_RADIUS = 12 };
    astra_weighting weighting;
    bool has_fbp = false;
    TRY(answer_of(weighting_of_circle(whole, &weighting, NULL), &has_fbp, error));
    if (!has_fbp || weighting.is_laminography || weighting.arc < weighting.needed_arc - 1e-6)
        return ASTRA_OK;
    const double voxel = whole->pixel_width;
    t->grid = (astra_grid){SIDE, SIDE, voxel, voxel, 0, 0, 1, whole->pixel_height, 0};
    astra_geometry source = *whole;
    source.rows = whole->planar ? 1 : whole->rows;
    detector_window seen;
    TRY(grid_shadow(&source, &t->grid, &seen, error));
    /* The ball must be on the detector in every view, and be sampled finely. */
    const double room = (double)min64(seen.first_column,
                                      whole->columns - seen.first_column - seen.columns),
                 radius = voxel * fmin(0.8 * room, 0.25 * (double)whole->columns);
    if (radius < LEAST_RADIUS * voxel)
        return ASTRA_OK;
    TRY(geometry_window(&source,
                        (detector_window){whole->planar ? 0 : seen.first_row,
                                          whole->planar ? 1 : seen.rows, 0, whole->columns},
                        &t->geometry, error));
    TRY(allocate(t, error));
    const astra_geometry *g = t->geometry;
    for (int64_t i = 0; i < g->rows * g->views * g->columns; ++i) {
        const int64_t row = i / g->columns / g->views;
        const ray_line ray =
            geometry_ray(g, i / g->columns % g->views, (double)row, (double)(i % g->columns));
        const double miss = vec3_length(vec3_cross(ray.point, vec3_unit(ray.direction)));
        t->rays[i] = miss < radius ? (float)(2 * sqrt(radius * radius - miss * miss)) : 0;
    }
    TRY(astra_array_upload(t->sinogram, t->rays, error));
    TRY(astra_fbp_create(t->context, g, &t->grid, ASTRA_FILTER_RAMP, t->options, &t->fbp, error));
    TRY(astra_fbp_run(t->fbp, t->sinogram, t->volume, NULL, PROGRESS_BETWEEN(t->progress, 0.8, 1),
                      error));
    double sum = 0;
    TRY(astra_reduce(ASTRA_REDUCE_SUM, t->volume, NULL, &sum, error));
    *fbp_error = isnan(sum) ? INFINITY : fabs(sum / (SIDE * SIDE) - 1);
    return ASTRA_OK;
}

astra_status astra_measure_accuracy(astra_context *context, const astra_geometry *geometry,
                                    const astra_operator_options *options,
                                    const astra_progress *progress, astra_accuracy *accuracy,
                                    astra_error *error) {
    REQUIRE_GIVEN(context, error);
    REQUIRE_GIVEN(geometry, error);
    REQUIRE_GIVEN(accuracy, error);
    REQUIRE(geometry->curve.radius == 0, error, "accuracy is measured only on a flat detector");
    astra_operator_options chosen = options ? *options : (astra_operator_options){0};
    chosen.total_slices = max64(chosen.total_slices, geometry->rows);
    chosen.supersampling = 1;
    if (chosen.projector == ASTRA_PROJECTOR_AUTO && !kernel_ripples(chosen.kernel))
        chosen.projector = ASTRA_PROJECTOR_DIRECT;
    *accuracy = (astra_accuracy){.fbp_error = NAN};
    trial projecting = {context, &chosen, progress}, filtering = projecting;
    astra_status status = measure_projector(&projecting, geometry, accuracy, error);
    trial_release(&projecting);
    const bool is_warp = accuracy->kernel == ASTRA_KERNEL_WARP;
    if (status == ASTRA_OK && !is_warp)
        status = measure_fbp(&filtering, geometry, &accuracy->fbp_error, error);
    trial_release(&filtering);

    const bool halves = accuracy->kernel == ASTRA_KERNEL_TENSOR ||
                        accuracy->kernel == ASTRA_KERNEL_FP16 ||
                        (is_warp && chosen.precision == ASTRA_PRECISION_MIXED),
               textures = accuracy->kernel == ASTRA_KERNEL_TEXTURE,
               is_fourier = accuracy->kernel == ASTRA_KERNEL_FOURIER,
               is_rough = is_fourier && chosen.precision == ASTRA_PRECISION_MIXED;
    const double texture_bound = geometry->planar ? 5e-3 : 1e-2;
    accuracy->passed = status == ASTRA_OK &&
                       accuracy->forward_error < (textures   ? texture_bound
                                                  : is_rough ? 3e-3
                                                  : halves   ? 1e-3
                                                             : 1e-4) &&
                       accuracy->adjoint_gap < (textures || halves ? 1e-3
                                                : is_fourier       ? 1e-4
                                                                   : 1e-5) &&
                       !(accuracy->fbp_error > 0.01);
    return status;
}
