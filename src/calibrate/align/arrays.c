/* The public side: an astra_alignment, and its making from views that a caller holds. */
#include "calibrate/align/align.h"
#include "calibrate/center/center.h"

typedef struct held_views {
    const float *values;
    astra_shape shape;
} held_views;

static astra_status read_held(void *user, view_list views, row_choice rows, float *out,
                              astra_error *error) {
    const held_views *held = user;
    const int64_t columns = held->shape.columns;
    for (int64_t i = 0; i < rows.count * views.count; ++i) {
        const int64_t row = rows.first + i / views.count * rows.step,
                      view = views.views[i % views.count];
        const float *line = held->values + (row * held->shape.lines + view) * columns;
        for (int64_t c = 0; c < columns; ++c) {
            REQUIRE(isfinite(line[c]), error,
                    "the sinogram is %g in row %" PRId64 ", view %" PRId64 ", column %" PRId64
                    "; astra_correct repairs such values",
                    line[c], row, view, c);
            out[i * columns + c] = line[c];
        }
    }
    return ASTRA_OK;
}

/* From the rows that a tilt moves the least. It is NaN unless they are sure of it. */
static astra_status search_middle_rows(const scan_pose *pose, const view_source *source,
                                       double *column, astra_error *error) {
    enum { MOST_ROWS = 4 };
    astra_orbit orbit = pose->orbit;
    const int64_t rows = min64(orbit.rows, MOST_ROWS),
                  first =
                      (int64_t)fmin(fmax(round(pose_center_row(pose) - (double)(rows - 1) / 2), 0),
                                    (double)(orbit.rows - rows));
    const held_views *held = source->user;
    astra_center found;
    orbit.rows = rows;
    TRY(center_of_orbit(&orbit, held->values + first * orbit.views * orbit.columns,
                        (search_means){source->threads, source->beat}, &found, error));
    *column = center_is_sure(found) ? found.column : NAN;
    return ASTRA_OK;
}

astra_status astra_align_views(const astra_orbit *orbit, const float *sinogram,
                               const astra_align_options *options, astra_alignment *alignment,
                               const astra_progress *progress, astra_error *error) {
    REQUIRE_GIVEN(alignment, error);
    *alignment = alignment_unknown();
    REQUIRE_GIVEN(sinogram, error);
    TRY(orbit_check_plain(orbit, error));
    const astra_align_options how = options ? *options : (astra_align_options){0};
    CHECK_ROOM(&how, astra_align_options, error);
    REQUIRE((unsigned)how.mode <= ASTRA_ALIGN_VIEWS, error, "%d is not an astra_align",
            (int)how.mode);
    OWNED(astra_context_destroy) astra_context *cpu = NULL;
    TRY(astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU, .threads = how.threads},
                             &cpu, error));
    heartbeat beat;
    TRY(progress_report(heartbeat_start(&beat, progress), 0, error));
    held_views held = {sinogram, {orbit->rows, orbit->views, orbit->columns}};
    const view_source source = {read_held, &held, held.shape, 1 << 20, cpu->threads, &beat};
    const scan_pose pose = {*orbit};
    align_terms terms = {how.mode, how.pinned, .found_center = NAN, .most_bytes = INFINITY};
    if (how.mode != ASTRA_ALIGN_OFF)
        TRY(search_middle_rows(&pose, &source, &terms.found_center, error));
    align_result result = {0};
    const astra_status status = align_views(&source, &pose, terms, &result, error);
    if (status != ASTRA_OK) {
        astra_alignment_release(&result.summary);
        return status;
    }
    *alignment = result.summary;
    return progress_finish(progress);
}

astra_alignment alignment_unknown(void) {
    astra_alignment none = {NAN, NAN, .shifts_uncertainty = NAN};
    for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band)
        none.band_misfits[band] = NAN;
    for (int which = 0; which < ASTRA_FITTED_NUMBERS; ++which)
        none.numbers[which] = (astra_estimate){NAN, NAN};
    return none;
}

astra_status alignment_copy(astra_alignment *made, const astra_alignment *from,
                            astra_error *error) {
    *made = *from;
    made->view_misfits = made->shifts = NULL;
    DUPLICATE(made->view_misfits, from->view_misfits, from->views, error);
    DUPLICATE(made->shifts, from->shifts, 2 * from->views, error);
    return ASTRA_OK;
}

void astra_alignment_release(astra_alignment *alignment) {
    if (!alignment)
        return;
    free(alignment->view_misfits);
    free(alignment->shifts);
    alignment->view_misfits = alignment->shifts = NULL;
}
