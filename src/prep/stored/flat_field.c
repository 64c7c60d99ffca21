/* From counts to attenuation, with the repair of what that leaves faulty. */
#include "prep/stored/flat_field.h"

#include "prep/correction/workspace.h"
#include "prep/stored/repair_steps.h"

static astra_status place_views(prep_workspace *workspace, const astra_fields *fields,
                                span *places) {
    const int64_t views = workspace->x.lines;
    const double last = (double)(fields->flat_sets - 1);
    ALLOCATE(workspace->values, views, workspace->error);
    for (int64_t view = 0; view < views; ++view) {
        const double place = fields->places ? fields->places[view]
                                            : last * (double)view / (double)max64(views - 1, 1);
        REQUIRE(place >= 0 && place <= last, workspace->error,
                "view %" PRId64 " lies at %g among the flats; it must be from 0 to %g", view, place,
                last);
        workspace->values[view] = (float)place;
    }
    astra_array *array = NULL;
    TRY(prep_workspace_array(workspace, shape_of(1, 1, views), workspace->values, &array));
    *places = array->span;
    return ASTRA_OK;
}

/* Fills in the beam, and for counts the dark and the places. */
static astra_status find_beam(prep_workspace *workspace, astra_input_kind kind,
                              const astra_fields *fields, logarithm_step *step) {
    const span x = workspace->x;
    astra_array *dark = NULL, *flats = NULL, *beam = NULL;
    if (fields->dark)
        TRY(prep_workspace_array(workspace, shape_of(x.slices, 1, x.columns), fields->dark, &dark));
    step->dark = span_or_none(dark);
    if (fields->flats) {
        const astra_shape shape = {x.slices, fields->flat_sets, x.columns};
        TRY(prep_workspace_array(workspace, shape, fields->flats, &flats));
        TRY(prep_workspace_array(workspace, shape, NULL, &beam));
        step->beam = beam->span;
        TRY(RUN_STEP(workspace, beam, shape, {flats->span, step->dark, step->beam}));
        return place_views(workspace, fields, &step->places);
    }
    TRY(prep_workspace_array(workspace, shape_of(x.slices, 1, 1), NULL, &beam));
    step->beam = beam->span;
    step->beam.column_stride = 0;
    return kind == ASTRA_INPUT_COUNTS
               ? RUN_STEP(workspace, white, shape_of(1, 1, x.slices),
                          {x, step->dark, step->mask, step->beam})
               : astra_process_sino(ASTRA_OP_SET_SCALAR, beam, NULL, NULL, 1, workspace->error);
}

/* A line that is lost in more views than this is no dropped readout. */
enum { MOST_LOST_VIEWS = 3 };

static astra_status count_faults(prep_workspace *workspace, const logarithm_step *marked,
                                 bool has_measured_flats, astra_repairs *repairs) {
    const span x = workspace->x;
    astra_array *responds = NULL, *counts = NULL;
    TRY(prep_workspace_array(workspace, shape_of(x.slices, 1, x.columns), NULL, &responds));
    TRY(prep_workspace_array(workspace, shape_of(x.slices, FAULT_COUNTS, x.lines), NULL, &counts));
    TRY(RUN_STEP(workspace, responds, shape_of(1, x.slices, x.columns), {x, responds->span}));
    TRY(RUN_STEP(workspace, starve, shape_of(1, x.slices, x.lines),
                 {*marked, responds->span, counts->span, has_measured_flats}));
    double sums[FAULT_COUNTS];
    for (int kind = 0; kind < FAULT_COUNTS; ++kind) {
        const astra_array of_kind = array_part(counts, 1, kind, 1);
        TRY(astra_reduce(ASTRA_REDUCE_SUM, &of_kind, NULL, &sums[kind], workspace->error));
    }
    repairs->dead_pixels += (int64_t)sums[COUNT_DEAD];
    repairs->bad_samples += (int64_t)sums[COUNT_BAD];
    repairs->starved_samples += (int64_t)sums[COUNT_STARVED];
    return ASTRA_OK;
}

static astra_status bridge_columns(prep_workspace *workspace, const astra_array *faulty,
                                   int64_t widest, bool *any_remain) {
    const span x = workspace->x;
    double remains = 0;
    TRY(RUN_STEP(workspace, bridge, shape_of(1, x.slices, x.lines), {x, faulty->span, widest}));
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, faulty, NULL, &remains, workspace->error));
    *any_remain = remains > 0;
    return ASTRA_OK;
}

static span with_views_first(span s) {
    return (span){s.data,        s.lines,        s.slices,       s.columns,
                  s.line_stride, s.slice_stride, s.column_stride};
}

/* From the nearest neighbours to the farthest: columns, rows, and at last views. */
static astra_status fill_gaps(prep_workspace *workspace, const logarithm_step *marked,
                              const astra_array *faulty, int64_t reach) {
    const span x = workspace->x;
    span widths = span_transposed(faulty->span);
    widths.column_stride = 0;
    bool any_remain = true;
    if (reach > 0)
        TRY(bridge_columns(workspace, faulty, NARROW_GAP, &any_remain));
    if (reach > 0 && any_remain)
        TRY(RUN_STEP(workspace, bridge_across, shape_of(1, x.lines, x.columns),
                     {x, widths, reach}));
    if (any_remain)
        TRY(bridge_columns(workspace, faulty, x.columns, &any_remain));
    if (!any_remain)
        return ASTRA_OK;
    TRY(RUN_STEP(workspace, bridge_across, shape_of(1, x.slices, x.columns),
                 {with_views_first(x), with_views_first(widths), MOST_LOST_VIEWS}));
    return RUN_STEP(workspace, give_up, span_shape(x), *marked);
}

static astra_status correct(prep_workspace *workspace, const flat_field *how,
                            astra_repairs *repairs) {
    const span x = workspace->x;
    astra_array *faulty = NULL, *doubtful = NULL;
    TRY(prep_workspace_array(workspace, shape_of(x.slices, 1, x.lines), NULL, &faulty));
    TRY(prep_workspace_array(workspace, shape_of(x.slices, 1, x.lines), NULL, &doubtful));
    logarithm_step step = {x, .mask = array_repeating(how->mask), faulty->span, doubtful->span};
    if (!kind_is_linear(how->kind))
        TRY(find_beam(workspace, how->kind, &how->fields, &step));
    TRY(RUN_STEP(workspace, logarithm, span_shape(x), step));
    double any_faulty = 0;
    TRY(astra_reduce(ASTRA_REDUCE_MAX_ABS, faulty, NULL, &any_faulty, workspace->error));
    if (any_faulty == 0)
        return ASTRA_OK;
    TRY(count_faults(workspace, &step, how->has_measured_flats, repairs));
    return fill_gaps(workspace, &step, faulty, how->reach);
}

astra_status flat_field_correct(astra_array *sinogram, flat_field how, astra_repairs *repairs,
                                const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(repairs, error);
    REQUIRE(how.kind >= ASTRA_INPUT_COUNTS && how.kind <= ASTRA_INPUT_SIGNAL, error,
            "the input kind must be counts, transmission, attenuation or signal");
    if (how.kind != ASTRA_INPUT_COUNTS)
        how.fields = (astra_fields){0};
    CHECK_ROOM(&how.fields, astra_fields, error);
    REQUIRE(!how.fields.flats || how.fields.flat_sets >= 1, error,
            "there are flats, so flat_sets must be 1 or more");
    how.has_measured_flats &= how.fields.flats != NULL;
    prep_workspace workspace;
    TRY(prep_workspace_open(&workspace, sinogram, progress, error));
    return prep_workspace_close(&workspace, correct(&workspace, &how, repairs));
}

astra_status astra_correct(astra_array *sinogram, astra_input_kind kind, const astra_fields *fields,
                           astra_repairs *repairs, const astra_progress *progress,
                           astra_error *error) {
    const flat_field how = {kind, fields ? *fields : (astra_fields){0}, .has_measured_flats = true,
                            .reach = TALLEST_GAP};
    return flat_field_correct(sinogram, how, repairs, progress, error);
}
