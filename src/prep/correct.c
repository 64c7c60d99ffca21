/* Flats and darks, and the corrections of single values and lines. */
#include "prep/workshop.h"

static astra_status place_views(workshop *shop, const astra_fields *fields, span *places) {
    const int64_t views = shop->x.lines;
    const double last = (double)(fields->flat_sets - 1);
    ALLOCATE(shop->values, views, shop->error);
    for (int64_t view = 0; view < views; ++view) {
        const double place = fields->places ? fields->places[view]
                                            : last * (double)view / (double)max64(views - 1, 1);
        REQUIRE(place >= 0 && place <= last, shop->error,
                "view %" PRId64 " lies at %g among the flats; it must be from 0 to %g", view, place,
                last);
        shop->values[view] = (float)place;
    }
    astra_array *array = NULL;
    TRY(workshop_array(shop, shape_of(1, 1, views), shop->values, &array));
    *places = array->span;
    return ASTRA_OK;
}

/* Fills in the beam, and for counts the dark and the places. */
static astra_status find_beam(workshop *shop, astra_input_kind kind, const astra_fields *fields,
                              logarithm_step *step) {
    const span x = shop->x;
    astra_array *dark = NULL, *flats = NULL, *beam = NULL;
    if (fields->dark)
        TRY(workshop_array(shop, shape_of(x.slices, 1, x.columns), fields->dark, &dark));
    step->dark = span_or_none(dark);
    if (fields->flats) {
        const astra_shape shape = {x.slices, fields->flat_sets, x.columns};
        TRY(workshop_array(shop, shape, fields->flats, &flats));
        TRY(workshop_array(shop, shape, NULL, &beam));
        step->beam = beam->span;
        TRY(RUN_STEP(shop, beam, shape, {flats->span, step->dark, step->beam}));
        return place_views(shop, fields, &step->places);
    }
    TRY(workshop_array(shop, shape_of(x.slices, 1, 1), NULL, &beam));
    step->beam = beam->span;
    step->beam.column_stride = 0;
    return kind == ASTRA_INPUT_COUNTS
               ? RUN_STEP(shop, white, shape_of(1, 1, x.slices),
                          {x, step->dark, step->mask, step->beam})
               : astra_process_sino(ASTRA_OP_SET_SCALAR, beam, NULL, NULL, 1, shop->error);
}

static astra_status correct(workshop *shop, astra_input_kind kind, const astra_fields *fields,
                            const astra_array *mask, astra_repairs *repairs) {
    const span x = shop->x;
    astra_array *bad = NULL, *dead = NULL;
    TRY(workshop_array(shop, shape_of(x.slices, 1, x.lines), NULL, &bad));
    TRY(workshop_array(shop, shape_of(x.slices, 1, x.lines), NULL, &dead));
    logarithm_step step = {.x = x, .mask = array_repeating(mask), .faulty = bad->span};
    if (kind != ASTRA_INPUT_ATTENUATION)
        TRY(find_beam(shop, kind, fields, &step));
    TRY(RUN_STEP(shop, logarithm, span_shape(x), step));
    TRY(RUN_STEP(shop, bridge, shape_of(1, x.slices, x.lines), {x, bad->span, dead->span}));
    double bad_samples = 0, dead_samples = 0;
    TRY(astra_reduce(ASTRA_REDUCE_SUM, bad, NULL, &bad_samples, shop->error));
    TRY(astra_reduce(ASTRA_REDUCE_SUM, dead, NULL, &dead_samples, shop->error));
    repairs->bad_samples += (int64_t)bad_samples;
    repairs->dead_pixels += ceil_div((int64_t)dead_samples, x.lines);
    return ASTRA_OK;
}

astra_status correct_unmasked(astra_array *sinogram, astra_input_kind kind,
                              const astra_fields *fields, const astra_array *mask,
                              astra_repairs *repairs, const astra_progress *progress,
                              astra_error *error) {
    REQUIRE_GIVEN(repairs, error);
    REQUIRE(kind >= ASTRA_INPUT_COUNTS && kind <= ASTRA_INPUT_ATTENUATION, error,
            "the input kind must be counts, transmission or attenuation");
    const astra_fields used = fields && kind == ASTRA_INPUT_COUNTS ? *fields : (astra_fields){0};
    CHECK_ROOM(&used, astra_fields, error);
    REQUIRE(!used.flats || used.flat_sets >= 1, error,
            "there are flats, so flat_sets must be 1 or more");
    workshop shop;
    TRY(workshop_open(&shop, sinogram, progress, error));
    return workshop_close(&shop, correct(&shop, kind, &used, mask, repairs));
}

astra_status astra_correct(astra_array *sinogram, astra_input_kind kind, const astra_fields *fields,
                           astra_repairs *repairs, const astra_progress *progress,
                           astra_error *error) {
    return correct_unmasked(sinogram, kind, fields, NULL, repairs, progress, error);
}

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
