/* Corrections that move pixels, or add some. */
#include "prep/workshop.h"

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

static astra_status reframe(workshop *shop, const astra_array *in, const astra_reframing *how) {
    const span out = shop->x;
    astra_error *error = shop->error;
    REQUIRE(in->kind == ASTRA_SINOGRAM && in->context == shop->sinogram->context, error,
            "the input must be a sinogram of the output's context");
    REQUIRE(!spans_overlap(&in->span, &out), error, "the input and the output overlap");
    const int64_t row_bin = how->row_bin ? how->row_bin : 1,
                  column_bin = how->column_bin ? how->column_bin : 1;
    TRY(check_axis("rows", how->first_row, out.slices, row_bin, in->span.slices, error));
    TRY(check_axis("columns", how->first_column, out.columns, column_bin, in->span.columns, error));
    ALLOCATE(shop->values, 3 * out.lines, error);
    for (int64_t view = 0; view < out.lines; ++view) {
        const int64_t from = how->views ? how->views[view] : view;
        REQUIRE(from >= 0 && from < in->span.lines, error,
                "there is no view %" PRId64 " among the input's %" PRId64, from, in->span.lines);
        shop->values[view] = (float)from;
        for (int axis = 0; axis < 2 && how->shifts; ++axis) {
            const double shift = how->shifts[2 * view + axis];
            REQUIRE(fabs(shift) <= MAX_AXIS, error,
                    "view %" PRId64 " has a shift of %g; it must be a number of pixels", view,
                    shift);
            shop->values[(1 + axis) * out.lines + view] = (float)shift;
        }
    }
    astra_array *moves = NULL;
    TRY(workshop_array(shop, shape_of(1, 3, out.lines), shop->values, &moves));
    return RUN_STEP(shop, reframe, span_shape(out),
                    {in->span, out, moves->span, how->first_row, how->first_column, (int)row_bin,
                     (int)column_bin, how->bins_intensity && row_bin * column_bin > 1,
                     how->flip_rows, how->flip_columns});
}

astra_status astra_reframe(const astra_array *in, astra_array *out, const astra_reframing *how,
                           const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(in, error);
    REQUIRE_GIVEN(how, error);
    CHECK_ROOM(how, astra_reframing, error);
    workshop shop;
    TRY(workshop_open(&shop, out, progress, error));
    return workshop_close(&shop, reframe(&shop, in, how));
}

static astra_status extend(workshop *shop, astra_range measured, double center, double radius) {
    REQUIRE(measured.first >= 0 && measured.first < measured.end && measured.end <= shop->x.columns,
            shop->error, "the measured columns must be some of those from 0 to %" PRId64,
            shop->x.columns - 1);
    REQUIRE(fabs(center) <= MAX_AXIS && radius > 0 && radius <= MAX_AXIS, shop->error,
            "the centre is %g and the radius %g; both must be in columns, and the radius above 0",
            center, radius);
    return RUN_STEP(shop, extend, span_shape(shop->x),
                    {shop->x, measured.first, measured.end, (float)center, (float)radius});
}

astra_status astra_extend_views(astra_array *sinogram, astra_range measured, double center,
                                double radius, const astra_progress *progress, astra_error *error) {
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    return workshop_close(&shop, extend(&shop, measured, center, radius));
}
