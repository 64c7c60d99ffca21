/* Frames from a tilted detector, turned upright about the shadow of the origin. Their edges repeat:
 * a border of zeros would cut off a sample that runs off the detector. */
#include "prep/correction/correction.h"

#include <astra_c/texture.h>

/* A spline's coefficient forgets rows this far off, to float's precision. */
enum { SPLINE_MARGIN = 14, VIEWS_TURNED_AT_ONCE = 128 };

DEFINE_OWNED(astra_texture_destroy, astra_texture *)

static bool is_on(const correction_chain *chain) {
    return chain->turns_upright;
}

static pixel_window source(const correction_chain *chain, pixel_window given) {
    if (!is_on(chain))
        return given;
    const acquisition_geometry unpadded = acquisition_unpadded(&chain->acquisition),
                               *tilted = &unpadded;
    const row_choice rows = given.rows;
    const astra_affine map = acquisition_tilted_places(tilted, rows);
    const double across = map.y[0] * (double)(tilted->columns - 1),
                 last = (double)(tilted->rows - 1),
                 margin = SPLINE_MARGIN +
                          (shifts_with_tilt(chain) ? farthest_row_shift(chain->scan) : 0);
    const double low = map.y[3] + fmin(across, 0) - margin,
                 high = map.y[3] + fmax(across, 0) + map.y[2] * (double)(rows.count - 1) + margin;
    const int64_t first = (int64_t)fmin(fmax(low, 0), last);
    given.rows = (row_choice){first, (int64_t)fmin(fmax(high, 0), last) + 1 - first, 1};
    return given;
}

/* The texture holds the frames of `out`, which begin with the view `first`. */
static astra_status turn_frames(const correction_chain *chain, const astra_texture *texture,
                                const astra_affine *map, int64_t first, astra_array *out,
                                astra_error *error) {
    if (!shifts_with_tilt(chain))
        return astra_texture_resample(texture, 0, map, out, error);
    for (int64_t layer = 0; layer < out->span.lines; ++layer) {
        const double *shift = chain->scan->shifts + 2 * (first + layer);
        astra_affine moved = *map;
        moved.x[3] += chain->acquisition.across.is_flipped ? -shift[0] : shift[0];
        moved.y[3] += chain->acquisition.up.is_flipped ? -shift[1] : shift[1];
        moved.z[3] = (double)layer;
        astra_array view = array_part(out, 1, layer, 1);
        TRY(astra_texture_resample(texture, 0, &moved, &view, error));
    }
    return ASTRA_OK;
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const acquisition_geometry unpadded = acquisition_unpadded(&chain->acquisition),
                               *tilted = &unpadded;
    const astra_array *in = pass->in;
    astra_affine map = acquisition_tilted_places(tilted, pass->rows);
    map.y[3] -= (double)pass->in_rows.first;
    const astra_memory memory = astra_array_memory(in);
    for (int64_t first = 0; first < tilted->views; first += VIEWS_TURNED_AT_ONCE) {
        const int64_t count = min64(VIEWS_TURNED_AT_ONCE, tilted->views - first);
        const astra_texels frames = {span_at(&in->span, 0, first, 0),
                                     {count, in->span.slices, in->span.columns},
                                     ASTRA_VALUE_FLOAT32,
                                     1,
                                     memory.slice_pitch,
                                     memory.line_pitch};
        astra_array views = array_part(pass->out, 1, first, count);
        OWNED(astra_texture_destroy) astra_texture *texture = NULL;
        TRY(astra_texture_create(
            in->context, ASTRA_TEXTURE_LAYERED, &frames,
            &(astra_sampler){ASTRA_INTERPOLATION_CUBIC, ASTRA_ADDRESSING_CLAMP}, &texture, error));
        TRY(turn_frames(chain, texture, &map, first, &views, error));
    }
    return ASTRA_OK;
}

/* The views that are being turned are packed, fitted with a spline, and put in a texture. */
static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    return (correction_bytes){4 * array_bytes(in) *
                              fmin(VIEWS_TURNED_AT_ONCE / (double)in.lines, 1)};
}

const correction TILT_CORRECTION = {"detector-tilt",
                                    is_on,
                                    apply,
                                    bytes,
                                    .works_by_view = true,
                                    .filters_rows = true,
                                    .source = source,
                                    .resamples = true};
