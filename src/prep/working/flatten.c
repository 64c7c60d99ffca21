/* --detector-radius: a curved detector's frames, on the flat one that touches it. */
#include "core/projectors/curved.h"
#include "prep/correction/correction.h"

static bool is_on(const correction_chain *chain) {
    return chain->acquisition.detector_radius > 0;
}

/* A flat row takes curved ones that lie nearer to the source's plane, by up to the share of the
 * source's distance that the detector's edge comes forward. */
static int64_t rows_reached(const acquisition_geometry *a) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    detector_curve curve;
    if (acquisition_curved_geometry(a, true, &geometry, &curve, NULL) != ASTRA_OK)
        return a->rows;
    const detector_window outer = curve_outer_window(geometry, curve);
    return geometry->planar
               ? 0
               : max64(-outer.first_row, outer.first_row + outer.rows - a->rows) + CUBIC_REACH;
}

static pixel_window source(const correction_chain *chain, pixel_window given) {
    if (!is_on(chain))
        return given;
    return (pixel_window){
        rows_widened(given.rows, rows_reached(&chain->acquisition), given.all_rows),
        given.all_rows,
        {0, framing_measured(chain->acquisition.across)}};
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    OWNED(astra_array_destroy) astra_array *places = NULL;
    detector_curve curve;
    TRY(acquisition_curved_geometry(&chain->acquisition, chain->turns_upright, &geometry, &curve,
                                    error));
    const int64_t first = -chain->acquisition.across.flare[0];
    TRY(curve_table_create(chain->context, geometry, curve, true,
                           (astra_range){first, first + pass->out->span.columns}, &places, error));
    TRY(RUN_STEP_ON(
        chain->context, flatten, span_shape(pass->out->span), error,
        {{pass->in->span, (float)pass->in_rows.first, (float)pass->in_rows.step},
         {pass->out->span, (float)pass->rows.first, (float)pass->rows.step, (float)first},
         places->span}));
    return astra_context_synchronize(chain->context, error);
}

static correction_bytes bytes(const correction_chain *chain, astra_shape in, bool on_gpu) {
    const double places = array_bytes(shape_of(CURVE_LINES, in.lines, chain->acquisition.columns));
    return (correction_bytes){places, places + table_bytes(in.lines, 0)};
}

const correction FLATTEN_CORRECTION = {"detector-radius",
                                       is_on,
                                       apply,
                                       bytes,
                                       .works_by_view = true,
                                       .filters_rows = true,
                                       .source = source,
                                       .resamples = true};
