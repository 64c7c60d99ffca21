/* --pad, for a sample that is wider than the view. The scan check says how much wider. */
#include "prep/correction/correction.h"
#include "prep/working/padding_steps.h"

static astra_status extend(prep_workspace *workspace, astra_range measured, double center,
                           double radius) {
    REQUIRE(measured.first >= 0 && measured.first < measured.end &&
                measured.end <= workspace->x.columns,
            workspace->error, "the measured columns must be some of those from 0 to %" PRId64,
            workspace->x.columns - 1);
    REQUIRE(fabs(center) <= MAX_AXIS && radius > 0 && radius <= MAX_AXIS, workspace->error,
            "the centre is %g and the radius %g; both must be in columns, and the radius above 0",
            center, radius);
    return RUN_STEP(workspace, extend, span_shape(workspace->x),
                    {workspace->x, measured.first, measured.end, (float)center, (float)radius});
}

astra_status astra_extend_views(astra_array *sinogram, astra_range measured, double center,
                                double radius, const astra_progress *progress, astra_error *error) {
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    return prep_workspace_close(&workspace, extend(&workspace, measured, center, radius));
}

static astra_status resolve(astra_settings *s, const astra_observer *observer, astra_error *error) {
    REQUIRE(s->pad == ASTRA_AUTO || !(s->pad < 1 || s->pad > WIDEST_PAD), error,
            "--pad is %g; it is the sample's width over the view's, from 1 to %d", s->pad,
            WIDEST_PAD);
    return ASTRA_OK;
}

static astra_range measured_columns(const correction_chain *chain) {
    const framing across = chain->acquisition.across;
    return (astra_range){across.before - across.flare[0],
                         across.before + framing_measured(across) + across.flare[1]};
}

static bool is_on(const correction_chain *chain) {
    return count_of(measured_columns(chain)) < chain->acquisition.columns;
}

static pixel_window source(const correction_chain *chain, pixel_window given) {
    return (pixel_window){given.rows, given.all_rows, measured_columns(chain)};
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    return astra_extend_views(pass->out, measured_columns(chain), chain->fitted->axis_column,
                              chain->fitted->sample_radius, NULL, error);
}

const correction PADDING_CORRECTION = {
    "pad", is_on, apply, .works_by_view = true, .resolve = resolve, .source = source};
