/* Frames from a tilted detector, turned upright about the shadow of the origin. */
#include "pipeline/scan.h"

#include <astra_c/texture.h>
#include <stdlib.h>

/* A spline's coefficient forgets rows this far off, to float's precision. */
enum { SPLINE_MARGIN = 14, VIEWS_AT_ONCE = 128 };

/* From (column, view, row) of the upright rows to (column, row, view) of the whole stored frames.
 */
static astra_affine stored_places(const rig *tilted, row_choice rows) {
    const astra_orbit as_stored = rig_orbit(tilted), upright = rig_upright_orbit(tilted);
    const double c = cos(as_stored.detector_tilt), s = sin(as_stored.detector_tilt),
                 middle = (double)(tilted->rows - 1) / 2, step = (double)rows.step;
    const double across = -as_stored.center, up = (double)rows.first - middle - upright.row_shift;
    return (astra_affine){{c, 0, s * step, as_stored.center + c * across + s * up},
                          {-s, 0, c * step, middle + as_stored.row_shift - s * across + c * up},
                          {0, 1, 0, 0}};
}

static row_choice stored_rows(const rig *tilted, row_choice rows, const astra_affine *map) {
    const double across = map->y[0] * (double)(tilted->columns - 1),
                 last = (double)(tilted->rows - 1);
    const double low = map->y[3] + fmin(across, 0) - SPLINE_MARGIN,
                 high = map->y[3] + fmax(across, 0) + map->y[2] * (double)(rows.count - 1) +
                        SPLINE_MARGIN;
    const int64_t first = (int64_t)fmin(fmax(low, 0), last);
    return (row_choice){first, (int64_t)fmin(fmax(high, 0), last) + 1 - first, 1};
}

/* `frames` are some views, which land in the lines from `out` on of a sinogram of `shape`. */
static astra_status turn_views(astra_context *context, const astra_texels *frames,
                               const astra_affine *map, astra_shape shape, float *out,
                               astra_error *error) {
    const astra_shape part = {shape.slices, frames->shape.slices, shape.columns};
    const int64_t run = part.lines * part.columns;
    float *turned = NULL;
    ALLOCATE(turned, part.slices * run, error);
    astra_texture *texture = NULL;
    astra_array *array = NULL;
    astra_status status =
        astra_texture_create(context, ASTRA_TEXTURE_LAYERED, frames,
                             &(astra_sampler){ASTRA_CUBIC, ASTRA_CLAMP}, &texture, error);
    if (status == ASTRA_OK)
        status = astra_array_create(context, ASTRA_SINOGRAM, part, &array, error);
    if (status == ASTRA_OK)
        status = astra_resample(texture, 0, map, array, error);
    if (status == ASTRA_OK)
        status = astra_array_download(array, turned, error);
    for (int64_t row = 0; row < part.slices && status == ASTRA_OK; ++row)
        memcpy(out + row * shape.lines * shape.columns, turned + row * run,
               sizeof(float) * (size_t)run);
    astra_array_destroy(array);
    astra_texture_destroy(texture);
    free(turned);
    return status;
}

astra_status scan_read_upright(const scan *from, astra_context *context, row_choice rows,
                               float *sinogram, scan_repairs *repairs,
                               const astra_progress *progress, astra_error *error) {
    const astra_shape shape = scan_shape(from, rows);
    astra_affine map = stored_places(&from->rig, rows);
    const row_choice needed = stored_rows(&from->rig, rows, &map);
    map.y[3] -= (double)needed.first;
    float *stored = NULL;
    ALLOCATE(stored, size_product(needed.count * from->frames, shape.columns), error);
    progress_stage stage;
    astra_status status = scan_read(from, context, needed, stored, repairs,
                                    progress_between(&stage, progress, 0, 0.5), error);
    const int64_t line_bytes = shape.columns * (int64_t)sizeof(float);
    for (int64_t first = 0; first < shape.lines && status == ASTRA_OK; first += VIEWS_AT_ONCE) {
        const astra_texels frames = {
            stored + first * shape.columns,
            {min64(VIEWS_AT_ONCE, shape.lines - first), needed.count, shape.columns},
            ASTRA_TEXEL_FLOAT32,
            1,
            shape.lines * line_bytes,
            line_bytes};
        status = progress_report(progress, 0.5 + 0.5 * (double)first / (double)shape.lines, error);
        if (status == ASTRA_OK)
            status =
                turn_views(context, &frames, &map, shape, sinogram + first * shape.columns, error);
    }
    free(stored);
    return status;
}
