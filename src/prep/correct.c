/* The corrections of single values and lines. */
#include "prep/workshop.h"

static astra_status remove_zingers(workshop *shop, float drop) {
    const int64_t batch = workshop_rows(shop, sizeof(float));
    astra_array *copy = NULL;
    TRY(workshop_array(shop, shape_of(batch, shop->x.lines, shop->x.columns), NULL, &copy));
    for (int64_t first = 0; first < shop->x.slices; first += batch) {
        const span out = workshop_some_rows(shop, first, batch);
        span in = copy->span;
        in.slices = out.slices;
        TRY(shop->device->backend->copy(shop->device, in, out, shop->error));
        TRY(RUN_STEP(shop, zinger, span_shape(out), {in, out, drop}));
    }
    return ASTRA_OK;
}

astra_status astra_remove_zingers(astra_array *sinogram, double threshold,
                                  const astra_progress *progress, astra_error *error) {
    REQUIRE(threshold > 0 && isfinite(threshold), error,
            "the zinger threshold is %g; it must be above 0, such as 0.1", threshold);
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    return workshop_close(&shop, remove_zingers(&shop, (float)log1p(threshold)));
}

static astra_status remove_drift(workshop *shop, astra_range air, astra_range more_air) {
    const span x = shop->x;
    REQUIRE(min64(air.first, more_air.first) >= 0 && max64(air.end, more_air.end) <= x.columns &&
                (air.first < air.end || more_air.first < more_air.end),
            shop->error, "the air must be some of the columns from 0 to %" PRId64, x.columns - 1);
    astra_array *levels = NULL;
    TRY(workshop_array(shop, shape_of(x.slices, x.lines, 1), NULL, &levels));
    TRY(RUN_STEP(shop, air_level, shape_of(1, x.slices, x.lines),
                 {x, levels->span, {air, more_air}}));
    return astra_process_sino(ASTRA_OP_ADD_SCALED, shop->sinogram, levels, NULL, -1, shop->error);
}

astra_status astra_remove_drift(astra_array *sinogram, astra_range air, astra_range more_air,
                                const astra_progress *progress, astra_error *error) {
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    return workshop_close(&shop, remove_drift(&shop, air, more_air));
}

astra_status astra_correct_hardening(astra_array *sinogram, const double *factors, int count,
                                     const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(factors, error);
    REQUIRE(count >= 1 && count <= ASTRA_MOST_NUMBERS, error,
            "the polynomial has %d factors; it must have from 1 to %d", count, ASTRA_MOST_NUMBERS);
    hardening_step step = {0};
    for (int k = 0; k < count; ++k) {
        REQUIRE(fabs(factors[k]) <= FLT_MAX, error,
                "the factor of p^%d is %g; it must be finite in float32", k + 1, factors[k]);
        step.factors[k] = (float)factors[k];
    }
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    step.x = shop.x;
    return workshop_close(&shop, RUN_STEP(&shop, hardening, span_shape(shop.x), step));
}
