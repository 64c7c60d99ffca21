/* The Euclidean distance transform, one axis at a time. Squared distances between cubic voxels are
 * whole numbers, which a float holds exactly up to a distance of 4096. */
#include "analysis/stages.h"
#include "analysis/steps/filter_steps.h"

astra_status spread_distances(workspace *work, const voxel_sides *sides, float *squares,
                              uint32_t *spare) {
    const astra_shape shape = work->shape;
    const int64_t lengths[] = {SHAPE_VALUES(shape)},
                  strides[] = {shape.lines * shape.columns, shape.columns, 1};
    float *second = NULL;
    RESERVE(work, second, work->voxels);
    float *in = squares, *out = second;
    for (int axis = 0; axis < 3; ++axis) {
        if (lengths[axis] == 1)
            continue;
        const astra_shape starts = {axis == 0 ? 1 : shape.slices, axis == 1 ? 1 : shape.lines,
                                    axis == 2 ? 1 : shape.columns};
        WORK(work, envelope, starts,
             {shape, in, out, spare, lengths[axis], strides[axis],
              sides->relative[axis] * sides->relative[axis]});
        out = in;
        in = in == squares ? second : squares;
    }
    device *dev = work->input->context->device;
    if (in != squares)
        TRY(dev->backend->copy(dev, dense_span(squares, shape), dense_span(in, shape),
                               work->error));
    DROP(work, second);
    return ASTRA_OK;
}

static astra_status transform(workspace *work, astra_array *out, const double spacing[3]) {
    voxel_sides sides;
    TRY(lattice_check(work->shape, work->error));
    TRY(workspace_check_output(work, "the output", out, NULL));
    TRY(workspace_sides(work, spacing, &sides));
    float *squares = NULL;
    uint32_t *spare = NULL;
    RESERVE(work, squares, work->voxels);
    RESERVE(work, spare, work->voxels);
    const span all = dense_span(squares, work->shape);
    WORK(work, inside, work->shape, {work->input->span, NULL, all});
    TRY(spread_distances(work, &sides, squares, spare));
    WORK(work, distance, work->shape, {all, out->span, (float)sides.shortest, 0});
    return ASTRA_OK;
}

astra_status astra_distance_transform(const astra_array *in, astra_array *out,
                                      const double spacing[3], const astra_progress *progress,
                                      astra_error *error) {
    workspace work;
    TRY(workspace_open(&work, in, progress, error));
    return workspace_close(&work, transform(&work, out, spacing));
}
