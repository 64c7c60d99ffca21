#include "prep/correction/workspace.h"

#include <stdlib.h>

enum { SCRATCH_BYTES = 256 << 20 };

astra_status prep_workspace_open(prep_workspace *workspace, astra_array *sinogram,
                                 const astra_progress *progress, astra_error *error) {
    REQUIRE(sinogram, error, "the sinogram is NULL");
    REQUIRE(sinogram->kind == ASTRA_SINOGRAM, error, "a volume was given where a sinogram belongs");
    *workspace = (prep_workspace){sinogram, sinogram->span, sinogram->context->device, error};
    return call_begin(&workspace->call, sinogram->context, progress, error);
}

astra_status prep_workspace_close(prep_workspace *workspace, astra_status status) {
    status = call_end(&workspace->call, status, workspace->error);
    for (int i = 0; i < MOST_SCRATCH; ++i)
        astra_array_destroy(workspace->arrays[i]);
    if (workspace->memory)
        workspace->device->backend->release(workspace->device, workspace->memory);
    free(workspace->values);
    return status;
}

astra_status prep_workspace_array(prep_workspace *workspace, astra_shape shape, const float *values,
                                  astra_array **array) {
    if (workspace->array_count == MOST_SCRATCH)
        return FAIL(workspace->error, ASTRA_UNSUPPORTED, "a correction holds at most %d arrays",
                    MOST_SCRATCH);
    astra_array **place = &workspace->arrays[workspace->array_count++];
    TRY(astra_array_create(workspace->sinogram->context, ASTRA_SINOGRAM, shape, place,
                           workspace->error));
    *array = *place;
    return values ? astra_array_upload(*array, values, workspace->error) : ASTRA_OK;
}

int64_t prep_workspace_rows(const prep_workspace *workspace, int64_t bytes_per_value) {
    const int64_t row_bytes = workspace->x.lines * workspace->x.columns * bytes_per_value;
    return min64(max64(SCRATCH_BYTES / row_bytes, 1), workspace->x.slices);
}

double prep_workspace_bytes(astra_shape sinogram, int copies) {
    const double all = copies * array_bytes(sinogram);
    return fmin(all, fmax(1.1 * SCRATCH_BYTES, all / (double)sinogram.slices));
}

span prep_workspace_some_rows(const prep_workspace *workspace, int64_t first, int64_t count) {
    return array_part(workspace->sinogram, 0, first, min64(count, workspace->x.slices - first))
        .span;
}
