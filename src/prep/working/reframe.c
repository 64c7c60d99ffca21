/* From stored pixels to working ones: shifts, bins and flips. */
#include "prep/correction/correction.h"
#include "prep/stored/flat_field.h"
#include "prep/working/reframe_steps.h"

static astra_status check_axis(const char *name, int64_t first, int64_t count, int64_t bin,
                               int64_t available, astra_error *error) {
    REQUIRE(first >= 0 && first < available && bin >= 1 &&
                size_product(count, bin) <= available - first,
            error,
            "%" PRId64 " %s in bins of %" PRId64 ", from %" PRId64
            " on, do not fit in the input's %" PRId64,
            count, name, bin, first, available);
    return ASTRA_OK;
}

static astra_status reframe(prep_workspace *workspace, const astra_array *in,
                            const astra_reframing *how) {
    const span out = workspace->x;
    astra_error *error = workspace->error;
    REQUIRE(in->kind == ASTRA_SINOGRAM && in->context == workspace->sinogram->context, error,
            "the input must be a sinogram of the output's context");
    REQUIRE(!spans_overlap(&in->span, &out), error, "the input and the output overlap");
    const int64_t row_bin = how->row_bin ? how->row_bin : 1,
                  column_bin = how->column_bin ? how->column_bin : 1;
    TRY(check_axis("rows", how->first_row, out.slices, row_bin, in->span.slices, error));
    TRY(check_axis("columns", how->first_column, out.columns, column_bin, in->span.columns, error));
    ALLOCATE(workspace->values, 3 * out.lines, error);
    for (int64_t view = 0; view < out.lines; ++view) {
        const int64_t from = how->views ? how->views[view] : view;
        REQUIRE(from >= 0 && from < in->span.lines, error,
                "there is no view %" PRId64 " among the input's %" PRId64, from, in->span.lines);
        workspace->values[view] = (float)from;
        for (int axis = 0; axis < 2 && how->shifts; ++axis) {
            const double shift = how->shifts[2 * view + axis];
            REQUIRE(fabs(shift) <= MAX_AXIS, error,
                    "view %" PRId64 " has a shift of %g; it must be a number of pixels", view,
                    shift);
            workspace->values[(1 + axis) * out.lines + view] = (float)shift;
        }
    }
    astra_array *moves = NULL;
    TRY(prep_workspace_array(workspace, shape_of(1, 3, out.lines), workspace->values, &moves));
    return RUN_STEP(workspace, reframe, span_shape(out),
                    {in->span, out, moves->span, how->first_row, how->first_column, (int)row_bin,
                     (int)column_bin, how->bins_intensity && row_bin * column_bin > 1,
                     how->flip_rows, how->flip_columns});
}

astra_status astra_reframe(const astra_array *in, astra_array *out, const astra_reframing *how,
                           const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(in, error);
    REQUIRE_GIVEN(how, error);
    CHECK_ROOM(how, astra_reframing, error);
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, out, progress, error));
    return prep_workspace_close(&workspace, reframe(&workspace, in, how));
}

static const double *own_shifts(const correction_chain *chain) {
    return shifts_with_tilt(chain) ? NULL : chain->scan->shifts;
}

static bool is_on(const correction_chain *chain) {
    const acquisition_geometry *acquisition = &chain->acquisition;
    return acquisition->across.bin > 1 || acquisition->up.is_flipped ||
           acquisition->across.is_flipped || own_shifts(chain);
}

static pixel_window source(const correction_chain *chain, pixel_window given) {
    const double farthest = own_shifts(chain) ? farthest_row_shift(chain->scan) : 0;
    const framing up = chain->acquisition.up;
    return (pixel_window){rows_widened(stored_choice(up, given.rows),
                                       farthest > 0 ? (int64_t)farthest + CUBIC_REACH : 0, up.kept),
                          up.kept,
                          {0, count_of(chain->acquisition.across.kept)}};
}

/* Stored rows are taken in pieces, since binning may shrink a slab many times over. */
static int64_t most_rows(const correction_chain *chain) {
    enum { PIECE_ROWS = 128 };
    return max64(PIECE_ROWS / chain->acquisition.up.bin, 1);
}

static astra_status apply(correction_chain *chain, const correction_pass *pass,
                          astra_error *error) {
    const framing up = chain->acquisition.up, across = chain->acquisition.across;
    const astra_reframing how = {.first_row =
                                     stored_choice(up, pass->rows).first - pass->in_rows.first,
                                 .row_bin = up.bin,
                                 .column_bin = across.bin,
                                 .bins_intensity = !kind_is_linear(chain->scan->kind),
                                 .flip_rows = up.is_flipped,
                                 .flip_columns = across.is_flipped,
                                 .shifts = own_shifts(chain)};
    return astra_reframe(pass->in, pass->out, &how, NULL, error);
}

const correction REFRAME_CORRECTION = {
    "bin", is_on, apply, .works_by_view = true, .source = source, .resamples = true, most_rows};
