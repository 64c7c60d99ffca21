/* The size, place and mean value of each label. */
#include "analysis/stages.h"
#include "analysis/steps/object_steps.h"

#include <math.h>
#include <stdlib.h>

static astra_object object_of(const object_sums *sums, bool has_values) {
    const double voxels = sums->voxels ? (double)sums->voxels : NAN;
    astra_object found = {
        (int64_t)sums->voxels,
        .mean = has_values ? (double)(int64_t)sums->values / scale_of_values(sums) / voxels : NAN};
    for (int axis = 0; axis < 3; ++axis) {
        found.centroid[axis] = (double)sums->places[axis] / voxels;
        if (sums->voxels)
            found.box[axis] = (astra_range){~sums->firsts[axis], sums->ends[axis]};
    }
    return found;
}

static astra_status take_census(workspace *work, const astra_array *values, astra_range taken,
                                object_sums *on_host, astra_object *objects) {
    const int64_t count = count_of(taken);
    census all = {work->shape, (const uint32_t *)work->input->span.data, span_or_none(values),
                  .first = (uint32_t)taken.first, .count = (uint32_t)count};
    TRY(workspace_check(work, "the values", values));
    RESERVE_ZEROS(work, all.objects, count);
    WORK(work, measure, stretches_of(work->shape), all);
    if (values)
        WORK(work, add_values, stretches_of(work->shape), all);
    TRY(workspace_copy(work, on_host, all.objects, count * (int64_t)sizeof *on_host));
    for (int64_t i = 0; i < count; ++i)
        objects[i] = object_of(&on_host[i], values != NULL);
    return ASTRA_OK;
}

astra_status measure_some(const astra_labels *labels, const astra_array *values, astra_range taken,
                          astra_object *objects, const astra_progress *progress,
                          astra_error *error) {
    workspace work;
    TRY(workspace_open(&work, &labels->bits, progress, error));
    object_sums *on_host = host_allocate(count_of(taken), sizeof *on_host, error);
    const astra_status status =
        on_host ? take_census(&work, values, taken, on_host, objects) : ASTRA_OUT_OF_MEMORY;
    free(on_host);
    return workspace_close(&work, status);
}

astra_status astra_measure_objects(const astra_labels *labels, const astra_array *values,
                                   int64_t count, astra_object *objects,
                                   const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(labels, error);
    REQUIRE(count >= 0 && count <= INT32_MAX, error, "cannot measure %" PRId64 " objects", count);
    if (count == 0)
        return ASTRA_OK;
    REQUIRE_GIVEN(objects, error);
    return measure_some(labels, values, (astra_range){1, count + 1}, objects, progress, error);
}
