#include "analysis/workspace.h"

#include <math.h>

astra_status lattice_check(astra_shape shape, astra_error *error) {
    if (voxels_in(shape) <= NO_VOXEL)
        return ASTRA_OK;
    return FAIL(error, ASTRA_UNSUPPORTED,
                SHAPE_FORMAT " is over the limit of 2^32 - 1 voxels for labels; take up to %" PRId64
                             " --slices at a time, or reconstruct with --bin",
                SHAPE_VALUES(shape), NO_VOXEL / (shape.lines * shape.columns));
}

static device *device_of(const workspace *self) {
    return self->input->context->device;
}

astra_status workspace_open(workspace *self, const astra_array *input,
                            const astra_progress *progress, astra_error *error) {
    REQUIRE(input, error, "the volume is NULL");
    REQUIRE(input->kind == ASTRA_VOLUME, error, "a sinogram was given where a volume belongs");
    const astra_shape shape = astra_array_shape(input);
    *self = (workspace){input, shape, voxels_in(shape), error};
    return call_begin(&self->call, input->context, progress, error);
}

astra_status workspace_close(workspace *self, astra_status status) {
    status = call_end(&self->call, status, self->error);
    for (int i = 0; i < MOST_BLOCKS; ++i)
        DROP(self, self->blocks[i]);
    return status;
}

astra_status workspace_check(const workspace *self, const char *name, const astra_array *array) {
    if (!array)
        return ASTRA_OK;
    const astra_shape own = astra_array_shape(array);
    REQUIRE(array->context == self->input->context, self->error, "%s must be of the same context",
            name);
    REQUIRE(array->kind == ASTRA_VOLUME && memcmp(&own, &self->shape, sizeof own) == 0, self->error,
            "%s must be a volume of " SHAPE_FORMAT " (z, y, x), and not " SHAPE_FORMAT, name,
            SHAPE_VALUES(self->shape), SHAPE_VALUES(own));
    return ASTRA_OK;
}

astra_status workspace_check_output(const workspace *self, const char *name,
                                    const astra_array *written, const astra_array *other) {
    REQUIRE(written, self->error, "%s must not be NULL", name);
    TRY(workspace_check(self, name, written));
    REQUIRE(!spans_overlap(&written->span, &self->input->span) &&
                !(other && spans_overlap(&written->span, &other->span)),
            self->error, "%s must not overlap an input", name);
    return ASTRA_OK;
}

void workspace_drop(workspace *self, void *pointer) {
    void *block = NULL, *none = NULL;
    memcpy((void *)&block, pointer, sizeof block);
    if (!block)
        return;
    for (int i = 0; i < MOST_BLOCKS; ++i)
        self->blocks[i] = self->blocks[i] == block ? NULL : self->blocks[i];
    device_of(self)->backend->release(device_of(self), block);
    memcpy(pointer, (void *)&none, sizeof none);
}

static astra_status take(workspace *self, bool zeroed, int64_t bytes, void *pointer) {
    device *dev = device_of(self);
    workspace_drop(self, pointer);
    void **place = self->blocks;
    while (place < self->blocks + MOST_BLOCKS && *place)
        ++place;
    if (place == self->blocks + MOST_BLOCKS)
        return FAIL(self->error, ASTRA_UNSUPPORTED, "an analysis holds over %d blocks",
                    MOST_BLOCKS);
    TRY((zeroed ? dev->backend->allocate : dev->backend->reserve)(dev, max64(bytes, 1), place,
                                                                  self->error));
    memcpy(pointer, (void *)place, sizeof *place);
    return ASTRA_OK;
}

astra_status workspace_reserve(workspace *self, int64_t bytes, void *pointer) {
    return take(self, false, bytes, pointer);
}

astra_status workspace_zeros(workspace *self, int64_t bytes, void *pointer) {
    return take(self, true, bytes, pointer);
}

astra_status workspace_copy(workspace *self, void *to, const void *from, int64_t bytes) {
    const astra_shape words = list_of(bytes / (int64_t)sizeof(float));
    TRY(device_of(self)->backend->copy(device_of(self), dense_span(to, words),
                                       dense_span((void *)from, words), self->error));
    return astra_context_synchronize(self->input->context, self->error);
}

astra_status workspace_report(workspace *self, double fraction) {
    const heartbeat *beat = &self->call.beat;
    return progress_report(beat->outer ? &beat->inner : NULL, fraction, self->error);
}

astra_status workspace_run(workspace *self, step_kind kind, const void *arguments,
                           astra_shape over) {
    if (over.columns > 0)
        TRY(device_of(self)->backend->run_step(device_of(self), kind, arguments, over,
                                               self->error));
    return heartbeat_check(&self->call.beat, self->error);
}

astra_status workspace_sides(const workspace *self, const double spacing[3], voxel_sides *sides) {
    static const double MOST_UNEVEN = 1e6;
    const int64_t sizes[] = {SHAPE_VALUES(self->shape)};
    *sides = (voxel_sides){.shortest = INFINITY};
    for (int axis = 0; axis < 3; ++axis) {
        const double side = spacing && spacing[axis] != 0 ? spacing[axis] : 1;
        REQUIRE(side > 0 && isfinite(side), self->error,
                "a voxel's side is %g; it must be finite and above 0", side);
        sides->relative[axis] = side;
        if (sizes[axis] > 1 || (axis == 2 && self->voxels == 1))
            sides->shortest = fmin(sides->shortest, side);
    }
    for (int axis = 0; axis < 3; ++axis) {
        sides->relative[axis] = sizes[axis] > 1 ? sides->relative[axis] / sides->shortest : 1;
        REQUIRE(sides->relative[axis] <= MOST_UNEVEN, self->error,
                "one side of a voxel is %g times another; give all three in one unit",
                sides->relative[axis]);
    }
    return ASTRA_OK;
}
