/* Frames from a tilted detector, turned upright about the shadow of the origin. */
#include "pipeline/feed.h"

#include "core/core.h"

#include <astra_c/texture.h>

/* A spline's coefficient forgets rows this far off, to float's precision. */
enum { SPLINE_MARGIN = 14 };

/* From (column, view, row) of the upright rows to (column, row, view) of the tilted frames.
 */
static astra_affine tilted_places(const rig *tilted, row_choice rows) {
    const astra_orbit as_stored = rig_orbit(tilted), upright = rig_upright_orbit(tilted);
    const double c = cos(as_stored.detector_tilt), s = sin(as_stored.detector_tilt),
                 middle = (double)(tilted->rows - 1) / 2, step = (double)rows.step;
    const double across = -as_stored.center, up = (double)rows.first - middle - upright.row_shift;
    return (astra_affine){{c, 0, s * step, as_stored.center + c * across + s * up},
                          {-s, 0, c * step, middle + as_stored.row_shift - s * across + c * up},
                          {0, 1, 0, 0}};
}

row_choice rows_before_turning(const rig *tilted, row_choice rows) {
    const astra_affine map = tilted_places(tilted, rows);
    const double across = map.y[0] * (double)(tilted->columns - 1),
                 last = (double)(tilted->rows - 1);
    const double low = map.y[3] + fmin(across, 0) - SPLINE_MARGIN,
                 high = map.y[3] + fmax(across, 0) + map.y[2] * (double)(rows.count - 1) +
                        SPLINE_MARGIN;
    const int64_t first = (int64_t)fmin(fmax(low, 0), last);
    return (row_choice){first, (int64_t)fmin(fmax(high, 0), last) + 1 - first, 1};
}

astra_status turn_upright(const rig *tilted, row_choice rows, const astra_array *in,
                          astra_array *out, astra_error *error) {
    astra_affine map = tilted_places(tilted, rows);
    map.y[3] -= (double)rows_before_turning(tilted, rows).first;
    const astra_memory memory = astra_array_memory(in);
    for (int64_t first = 0; first < tilted->views; first += VIEWS_TURNED_AT_ONCE) {
        const int64_t count = min64(VIEWS_TURNED_AT_ONCE, tilted->views - first);
        const astra_texels frames = {span_at(&in->span, 0, first, 0),
                                     {count, in->span.slices, in->span.columns},
                                     ASTRA_VALUE_FLOAT32,
                                     1,
                                     memory.slice_pitch,
                                     memory.line_pitch};
        astra_array views = array_part(out, 1, first, count);
        astra_texture *texture = NULL;
        TRY(astra_texture_create(
            in->context, ASTRA_TEXTURE_LAYERED, &frames,
            &(astra_sampler){ASTRA_INTERPOLATION_CUBIC, ASTRA_ADDRESSING_CLAMP}, &texture, error));
        const astra_status status = astra_texture_resample(texture, 0, &map, &views, error);
        astra_texture_destroy(texture);
        TRY(status);
    }
    return ASTRA_OK;
}
