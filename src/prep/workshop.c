#include "prep/workshop.h"

#include "core/footprint.h"

#include <stdlib.h>

enum { SCRATCH_BYTES = 256 << 20 };

astra_status workshop_open(workshop *shop, astra_array *sinogram, const astra_progress *progress,
                           astra_error *error) {
    REQUIRE(sinogram, error, "the sinogram is NULL");
    REQUIRE(sinogram->kind == ASTRA_SINOGRAM, error, "a volume was given where a sinogram belongs");
    *shop = (workshop){sinogram, sinogram->span, sinogram->context->device, error};
    return call_begin(&shop->call, sinogram->context, progress, error);
}

astra_status workshop_close(workshop *shop, astra_status status) {
    status = call_end(&shop->call, status, shop->error);
    for (int i = 0; i < MOST_SCRATCH; ++i)
        astra_array_destroy(shop->arrays[i]);
    if (shop->memory)
        shop->device->backend->release(shop->device, shop->memory);
    free(shop->values);
    return status;
}

astra_status workshop_array(workshop *shop, astra_shape shape, const float *values,
                            astra_array **array) {
    astra_array **place = shop->arrays;
    while (*place)
        ++place;
    TRY(astra_array_create(shop->sinogram->context, ASTRA_SINOGRAM, shape, place, shop->error));
    *array = *place;
    return values ? astra_array_upload(*array, values, shop->error) : ASTRA_OK;
}

int64_t workshop_rows(const workshop *shop, int64_t bytes_per_value) {
    const int64_t row_bytes = shop->x.lines * shop->x.columns * bytes_per_value;
    return min64(max64(SCRATCH_BYTES / row_bytes, 1), shop->x.slices);
}

double workshop_bytes(astra_shape sinogram, bool zingers, astra_rings rings) {
    const int copies = rings == ASTRA_RINGS_SORT ? 2 : zingers;
    const double all = copies * array_bytes(sinogram),
                 batch = fmin(all, fmax(1.1 * SCRATCH_BYTES, all / (double)sinogram.slices));
    sinogram.lines = 2 * MOST_GROUPS + MEASURES + 3;
    return batch + (rings ? array_bytes(sinogram) : 0);
}

span workshop_some_rows(const workshop *shop, int64_t first, int64_t count) {
    return array_part(shop->sinogram, 0, first, min64(count, shop->x.slices - first)).span;
}
