#include "core/core.h"
#include "io/volume_reader.h"
#include "pipeline/acquisition.h"
#include "pipeline/advice.h"
#include "pipeline/option.h"
#include "pipeline/record.h"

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
    rig rig;
    astra_geometry *geometry;
    writer *file;
    astra_context *context;
    astra_operator *op;
    astra_array *volume, *sinogram;
    float *voxels, *rays, *frame;
} projection_job;

static astra_status read_volume(projection_job *run, astra_error *error) {
    enum { VOXELS_AT_ONCE = 1 << 22 };
    const astra_shape shape = run->stored.shape;
    const int64_t area = shape.lines * shape.columns,
                  at_once = round_up(ceil_div(VOXELS_AT_ONCE, area), run->stored.store->chunk[0]);
    ALLOCATE(run->voxels, size_product(shape.slices, area), error);
    for (int64_t z = 0; z < shape.slices; z += at_once) {
        const astra_range some[] = {
            {z, min64(z + at_once, shape.slices)}, {0, shape.lines}, {0, shape.columns}};
        TRY(volume_read(&run->stored, some, run->voxels + z * area, error));
        TRY(heartbeat_check(&run->beat, error));
    }
    return ASTRA_OK;
}

static void place_volume(projection_job *run, const char *path) {
    const stored_volume *v = &run->stored;
    const astra_projection *s = &run->settings;
    if (isnan(s->voxel_size[0]) && !v->facts.is_in_mm)
        WARN(run->observer,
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
    run->grid = (astra_grid){counts[0], counts[1], voxel[0], voxel[1], center[0],
                             center[1], counts[2], voxel[2], center[2]};
}

static astra_status write_views(const projection_job *run, const astra_progress *progress,
                                astra_error *error) {
    const astra_shape shape = astra_geometry_shape(run->geometry);
    write_attenuation_stack(run->file, shape);
    TRY(write_attenuation_rows(run->file, 0, shape, run->rays, run->frame, progress, error));
    options_record(astra_projection_options(), &run->settings, run->file, "/projection/parameters");
    return writer_publish(run->file, error);
}

static astra_status compute(projection_job *run, const astra_progress *progress,
                            astra_error *error) {
    const astra_projection *s = &run->settings;
    const astra_context_options place = {s->device.device, s->device.cuda_index,
                                         .threads = (int)s->threads};
    const astra_operator_options options = {.precision = s->precision,
                                            .supersampling = (int)s->supersampling};
    const astra_shape shape = astra_geometry_shape(run->geometry);
    TRY(astra_context_create(&place, &run->context, error));
    run->context->device->beat = &run->beat;
    TRY(astra_operator_create(run->context, run->geometry, &run->grid, &options, &run->op, error));
    note_device(run->observer, run->context, astra_operator_kernel(run->op));
    TRY(astra_array_create(run->context, ASTRA_VOLUME, run->stored.shape, &run->volume, error));
    TRY(astra_array_create(run->context, ASTRA_SINOGRAM, shape, &run->sinogram, error));
    ALLOCATE(run->rays, shape.slices * shape.lines * shape.columns, error);
    ALLOCATE(run->frame, shape.slices * shape.columns, error);
    TRY(astra_array_upload(run->volume, run->voxels, error));
    TRY(astra_operator_forward(run->op, run->volume, run->sinogram, NULL, progress, error));
    return astra_array_download(run->sinogram, run->rays, error);
}

static astra_status project(projection_job *run, const char *volume, const char *output,
                            astra_error *error) {
    astra_projection *s = &run->settings;
    CHECK_ROOM(s, astra_projection, error);
    TRY(options_check(astra_projection_options(), s, error));
    const astra_progress *progress = heartbeat_start(&run->beat, observer_progress(run->observer));
    TRY(volume_open(volume, false, &run->stored, error));
    REQUIRE(!volume_lies_in(&run->stored, output), error,
            "%s is the volume itself; choose another name for the output", output);
    TRY(read_volume(run, error));
    place_volume(run, volume);
    TRY(acquisition_settle(&s->acquisition, &run->grid, run->observer, &run->rig, error));
    TRY(rig_geometry(&run->rig, false, &run->geometry, error));
    /* Some slices of a stack project as they did within it. */
    if (run->geometry->planar && isnan(s->volume_center[2]))
        run->grid.center_z = 0;
    TRY(grid_check_seen(run->geometry, &run->grid, error));
    if (run->geometry->planar && run->geometry->divergent &&
        fabs(run->grid.voxel_z / run->geometry->pixel_height - 1) > 1e-6)
        WARN(run->observer,
             "the slices are %g apart, but a fan's scan records them as one pixel apart, which is "
             "%g at the axis",
             run->grid.voxel_z, run->geometry->pixel_height);
    const int64_t bytes = size_product(4 * run->rig.rows * run->rig.columns, run->rig.views);
    TRY(acquisition_begin_file(&s->acquisition, &run->rig, output, bytes, s->overwrite, &run->file,
                               error));
    progress_stage stage;
    TRY(compute(run, progress_between(&stage, progress, 0, 0.9), error));
    return write_views(run, progress_between(&stage, progress, 0.9, 1), error);
}

astra_status astra_project(const char *volume, const char *output,
                           const astra_projection *projection, const astra_observer *observer,
                           astra_shape *shape, astra_error *error) {
    REQUIRE_GIVEN(volume, error);
    REQUIRE_GIVEN(output, error);
    projection_job run = {projection ? *projection : astra_projection_defaults(), observer};
    const astra_status status = project(&run, volume, output, error);
    if (status == ASTRA_OK && shape)
        *shape = astra_geometry_shape(run.geometry);
    volume_close(&run.stored);
    free(run.voxels);
    free(run.rays);
    free(run.frame);
    astra_array_destroy(run.volume);
    astra_array_destroy(run.sinogram);
    astra_operator_destroy(run.op);
    astra_context_destroy(run.context);
    writer_destroy(run.file);
    astra_geometry_destroy(run.geometry);
    rig_release(&run.rig);
    return status;
}
