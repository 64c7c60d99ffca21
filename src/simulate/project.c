#include "base/heartbeat.h"
#include "base/observer.h"
#include "core/core.h"
#include "io/volumes/volume_reader.h"
#include "options/option.h"
#include "options/record.h"
#include "simulate/virtual_scan.h"

#include <astra_c/simulate.h>
#include <stdlib.h>

astra_projection astra_projection_defaults(void) {
    return (astra_projection){.acquisition = astra_acquisition_defaults(),
                              .voxel_size = {NAN, NAN, NAN},
                              .volume_center = {NAN, NAN, NAN}};
}

#define OPTION(...) OPTION_OF(astra_projection, __VA_ARGS__)

const astra_option *astra_projection_options(void) {
    static const astra_option OPTIONS[] = {
        ACQUISITION_OPTIONS(astra_projection, acquisition.),
        OPTION("voxel-size", LENGTHS, voxel_size, "MM[,MM,MM]",
               "In place of the file's; or x, y and z"),
        OPTION("volume-center", POINT, volume_center, "X,Y[,Z]", "In place of the file's"),
        OPTION("supersampling", COUNT, supersampling, "N", "Rays across a pixel (default: 1)"),
        DEVICE_OPTIONS(astra_projection),
        PROJECTOR_OPTION(astra_projection),
        OPTION("overwrite", SWITCH, overwrite, NULL,
               "Replace an earlier computed scan of the same name"),
        {0},
    };
    return OPTIONS;
}

typedef struct projection_job {
    astra_projection settings;
    const astra_observer *observer;
    heartbeat beat;
    stored_volume stored;
    astra_grid grid;
    acquisition_geometry acquisition;
    astra_geometry *geometry;
    writer *file;
    astra_context *context;
    astra_operator *op;
    astra_array *volume, *sinogram;
    float *voxels, *rays, *frame;
} projection_job;

static astra_status read_volume(projection_job *job, astra_error *error) {
    enum { VOXELS_AT_ONCE = 1 << 22 };
    const astra_shape shape = job->stored.shape;
    const int64_t area = shape.lines * shape.columns,
                  at_once = round_up(ceil_div(VOXELS_AT_ONCE, area), job->stored.store->chunk[0]);
    ALLOCATE(job->voxels, size_product(shape.slices, area), error);
    for (int64_t z = 0; z < shape.slices; z += at_once) {
        const astra_range some[] = {
            {z, min64(z + at_once, shape.slices)}, {0, shape.lines}, {0, shape.columns}};
        TRY(volume_read(&job->stored, some, job->voxels + z * area, error));
        TRY(heartbeat_check(&job->beat, error));
    }
    return ASTRA_OK;
}

static void place_volume(projection_job *job, const char *path) {
    const stored_volume *v = &job->stored;
    const astra_projection *s = &job->settings;
    if (isnan(s->voxel_size[0]) && !v->facts.is_in_mm)
        WARN(job->observer,
             "%s gives no voxel size in a unit of length, so it is taken as %g mm; give "
             "--voxel-size",
             path, or_else(v->facts.voxel_size[2], 1));
    const int64_t counts[] = {v->shape.columns, v->shape.lines, v->shape.slices};
    double voxel[3], center[3];
    for (int axis = 0; axis < 3; ++axis) {
        const double stored = v->facts.voxel_size[2 - axis],
                     middle = v->facts.origin[2 - axis] / stored + (double)(counts[axis] - 1) / 2;
        voxel[axis] = or_else(s->voxel_size[axis], or_else(s->voxel_size[0], or_else(stored, 1)));
        center[axis] =
            or_else(s->volume_center[axis], fabs(middle) > 1e-6 ? middle * voxel[axis] : 0);
    }
    job->grid = (astra_grid){counts[0], counts[1], voxel[0], voxel[1], center[0],
                             center[1], counts[2], voxel[2], center[2]};
}

static astra_status write_views(const projection_job *job, const astra_progress *progress,
                                astra_error *error) {
    const astra_shape shape = astra_geometry_shape(job->geometry);
    write_attenuation_stack(job->file, shape);
    TRY(write_attenuation_rows(job->file, 0, shape, job->rays, job->frame, progress, error));
    options_record(astra_projection_options(), &job->settings, job->file, "/projection/parameters");
    return writer_publish(job->file, error);
}

static astra_status compute(projection_job *job, const astra_progress *progress,
                            astra_error *error) {
    const astra_projection *s = &job->settings;
    const astra_context_options place = {s->device.device, s->device.cuda_index,
                                         .threads = (int)s->threads};
    const astra_operator_options options = {.precision = s->precision,
                                            .projector = s->projector,
                                            .supersampling = (int)s->supersampling};
    const astra_shape shape = astra_geometry_shape(job->geometry);
    TRY(astra_context_create(&place, &job->context, error));
    job->context->device->beat = &job->beat;
    TRY(astra_operator_create(job->context, job->geometry, &job->grid, &options, &job->op, error));
    NOTE(job->observer, "device %s (%s), %s kernel", astra_context_name(job->context),
         astra_context_description(job->context),
         astra_kernel_name(astra_operator_kernel(job->op)));
    TRY(astra_array_create(job->context, ASTRA_VOLUME, job->stored.shape, &job->volume, error));
    TRY(astra_array_create(job->context, ASTRA_SINOGRAM, shape, &job->sinogram, error));
    ALLOCATE(job->rays, shape.slices * shape.lines * shape.columns, error);
    ALLOCATE(job->frame, shape.slices * shape.columns, error);
    TRY(astra_array_upload(job->volume, job->voxels, error));
    TRY(astra_operator_forward(job->op, job->volume, job->sinogram, NULL, progress, error));
    return astra_array_download(job->sinogram, job->rays, error);
}

static astra_status project(projection_job *job, const char *volume, const char *output,
                            astra_error *error) {
    astra_projection *s = &job->settings;
    CHECK_ROOM(s, astra_projection, error);
    TRY(options_check(astra_projection_options(), s, error));
    const astra_progress *progress = heartbeat_start(&job->beat, observer_progress(job->observer));
    TRY(volume_open(volume, false, &job->stored, error));
    REQUIRE(!volume_lies_in(&job->stored, output), error,
            "%s is the volume itself; choose another name for the output", output);
    TRY(read_volume(job, error));
    place_volume(job, volume);
    TRY(virtual_scan_resolve(&s->acquisition, &job->grid, job->observer, &job->acquisition, error));
    TRY(acquisition_make_geometry(&job->acquisition, false, &job->geometry, error));
    /* Some slices of a stack project as they did within it. */
    if (job->geometry->planar && isnan(s->volume_center[2]))
        job->grid.center_z = 0;
    TRY(grid_check_seen(job->geometry, &job->grid, error));
    if (job->geometry->planar && job->geometry->divergent &&
        fabs(job->grid.voxel_z / job->geometry->pixel_height - 1) > 1e-6)
        WARN(job->observer,
             "the slices are %g apart, but a fan's scan records them as one pixel apart, which is "
             "%g at the axis",
             job->grid.voxel_z, job->geometry->pixel_height);
    const int64_t bytes =
        size_product(4 * job->acquisition.rows * job->acquisition.columns, job->acquisition.views);
    TRY(virtual_scan_begin_file(&s->acquisition, &job->acquisition, output, bytes, s->overwrite,
                                &job->file, error));
    TRY(compute(job, PROGRESS_BETWEEN(progress, 0, 0.9), error));
    return write_views(job, PROGRESS_BETWEEN(progress, 0.9, 1), error);
}

astra_status astra_project(const char *volume, const char *output,
                           const astra_projection *projection, const astra_observer *observer,
                           astra_shape *shape, astra_error *error) {
    REQUIRE_GIVEN(volume, error);
    REQUIRE_GIVEN(output, error);
    projection_job job = {projection ? *projection : astra_projection_defaults(), observer};
    const astra_status status = project(&job, volume, output, error);
    if (status == ASTRA_OK && shape)
        *shape = astra_geometry_shape(job.geometry);
    volume_close(&job.stored);
    free(job.voxels);
    free(job.rays);
    free(job.frame);
    astra_array_destroy(job.volume);
    astra_array_destroy(job.sinogram);
    astra_operator_destroy(job.op);
    astra_context_destroy(job.context);
    writer_destroy(job.file);
    astra_geometry_destroy(job.geometry);
    acquisition_release(&job.acquisition);
    return status;
}
