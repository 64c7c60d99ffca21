#include "scan/scan.h"

#include "geometry/curve.h"
#include "io/readers/readers.h"

#include <stdlib.h>
#include <strings.h>

static astra_input_kind kind_named(const char *unit) {
    if (strcasecmp(unit, "counts") == 0)
        return ASTRA_INPUT_COUNTS;
    if (strcasecmp(unit, "transmission") == 0)
        return ASTRA_INPUT_TRANSMISSION;
    if (strcasecmp(unit, "signal") == 0)
        return ASTRA_INPUT_SIGNAL;
    return strcasecmp(unit, "attenuation") == 0 ? ASTRA_INPUT_ATTENUATION : ASTRA_INPUT_AUTO;
}

static astra_status resolve_input_kind(open_scan *scan, astra_error *error) {
    const scan_file *file = &scan->file;
    const frame_store *views = file->stacks[STACK_VIEWS].frames[0].store;
    astra_input_kind *kind = &scan->kind;
    *kind = scan->request->input_kind;
    const bool has_flats = scan_has(scan, STACK_FLATS),
               are_whole = (strstr(views->type, "int") && views->gain == 1) || file->holds_readings;
    if (*kind == ASTRA_INPUT_AUTO) {
        const astra_input_kind labelled = kind_named(file->view_unit);
        *kind = has_flats || are_whole ? ASTRA_INPUT_COUNTS : labelled;
        scan->is_kind_assumed = are_whole && !has_flats && labelled != ASTRA_INPUT_COUNTS;
        if (labelled != ASTRA_INPUT_AUTO && labelled != *kind)
            WARN(scan->observer,
                 "%s is labelled \"%s\", but is taken as counts because %s; --input-kind overrides "
                 "that",
                 views->place, file->view_unit,
                 has_flats ? "there are flats" : "it holds integers");
    }
    REQUIRE_OF(views, *kind != ASTRA_INPUT_AUTO, error, "%s",
               "holds floats and there are no flats; say what they are with --input-kind counts, "
               "transmission, attenuation or signal");
    const bool has_pedestal = *kind == ASTRA_INPUT_SIGNAL && !isnan(scan_given_pedestal(scan));

    if (*kind != ASTRA_INPUT_COUNTS && (has_flats || (scan->request->darks && !has_pedestal)))
        WARN(scan->observer, "the flats and darks are ignored: only --input-kind counts uses them");
    return ASTRA_OK;
}

static astra_status resolve_views(open_scan *scan, astra_error *error) {
    const astra_settings *s = scan->request;
    if (acquisition_has_vectors(&scan->acquisition)) {
        if (s->angles || !isnan(s->angle_start) || !isnan(s->angle_step) || !isnan(s->angle_end) ||
            s->angle_unit != ASTRA_ANGLES_AUTO || s->reverse_rotation)
            WARN(scan->observer, "the flags for angles and --reverse-rotation have no effect: the "
                                 "vectors give the views");
        return ASTRA_OK;
    }
    resolved_angles angles;
    const astra_status status = resolve_angles(&scan->file, scan->request, &angles, error);
    scan->acquisition.angles = angles.values;
    scan->angle_unit = angles.unit;
    scan->is_angle_unit_assumed = angles.is_unit_assumed;
    memcpy(scan->angle_source, angles.source, sizeof angles.source);
    TRY(status);
    const bool reverses = s->reverse_rotation || (scan->is_reversed && !s->no_reverse_rotation);
    scan->is_reversed = false;
    if (reverses)
        scan_reverse(scan);
    return ASTRA_OK;
}

void scan_reverse(open_scan *scan) {
    for (int64_t view = 0; view < scan->acquisition.views; ++view)
        scan->acquisition.angles[view] = 0 - scan->acquisition.angles[view];
    scan->is_reversed = !scan->is_reversed;
}

astra_status scan_transpose(open_scan *scan, astra_error *error) {
    for (int stack = 0; stack < STACKS; ++stack)
        unpacked_forget(&scan->unpacked[stack]);
    scan_file_transpose(&scan->file);
    for (int64_t i = 0;
         scan->shifts && scan->file.motion_kind != MOTION_OF_STAGE && i < scan->acquisition.views;
         ++i)
        memcpy(scan->shifts + 2 * i, (double[]){scan->shifts[2 * i + 1], scan->shifts[2 * i]},
               2 * sizeof(double));
    scan->is_transposed = !scan->is_transposed;
    scan->acquisition.setup.center = scan->acquisition.setup.center_row = NAN;
    scan->acquisition.seed_center = NAN;
    return scan_resolve_framing(scan, error);
}

/* Made flat, a curved detector is wider. */
static astra_status make_room_for_curve(open_scan *scan, astra_error *error) {
    acquisition_geometry *a = &scan->acquisition;
    if (scan->request->detector_radius > 0)
        a->detector_radius = scan->request->detector_radius;
    if (a->detector_radius == 0)
        return ASTRA_OK;
    REQUIRE(!scan->request->sinogram_mask, error,
            "--sinogram-mask needs a flat detector; save one with preprocess, and mask that");
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    detector_curve curve;
    TRY(acquisition_curved_geometry(a, true, &geometry, &curve, error));
    const astra_range flat = window_columns(curve_inner_window(geometry, curve));
    framing across = a->across;
    across.before = across.flare[0] = -flat.first;
    across.after = across.flare[1] = flat.end - geometry->columns;
    *a = acquisition_framed(a, a->up, across);
    return ASTRA_OK;
}

astra_status scan_open(open_scan *made, const char *path, const astra_live_scan *live,
                       const astra_settings *request, const astra_observer *observer,
                       astra_error *error) {
    *made = (open_scan){.request = request,
                        .observer = observer,
                        .kind = request->input_kind,
                        .angle_unit = request->angle_unit};
    scan_file *file = &made->file;
    acquisition_geometry *acquisition = &made->acquisition;
    TRY(live ? scan_file_open_live(file, live, request, observer, error)
             : scan_file_open(file, path, request, observer, error));
    if (file->lack.status == ASTRA_OK)
        TRY(scan_read_lens(made, error));
    made->is_transposed = request->transpose_frames ? request->transpose_frames == ASTRA_TOGGLE_ON
                                                    : file->lies_on_side;
    if (file->lies_on_side && !made->is_transposed) {
        file->flip_rows = file->flip_columns = false;
        file->setup.detector_tilt = NAN;
    }
    if (made->is_transposed)
        scan_file_transpose(file);
    if (request->alignment)
        TRY(scan_take_alignment(made, error));
    TRY(acquisition_resolve(acquisition, &request->setup, file, observer, error));
    acquisition->views = file->views;
    if (file->is_center_resolved)
        acquisition->setup.center = or_else(acquisition->setup.center, acquisition->seed_center);
    TRY(scan_resolve_framing(made, error));
    TRY(scan_check_resources(made, error));
    TRY(acquisition_check(acquisition, observer, error));
    if (file->lack.status == ASTRA_OK || file->angles.list.values ||
        acquisition_has_vectors(acquisition))
        TRY(resolve_views(made, error));
    if (file->lack.status != ASTRA_OK)
        return ASTRA_OK;

    TRY(resolve_input_kind(made, error));
    TRY(scan_resolve_flats(made, error));
    if (request->shifts)
        TRY(scan_read_shifts(made, error));
    TRY(scan_pick_views(made, error));
    TRY(scan_take_translations(made, error));
    TRY(make_room_for_curve(made, error));
    TRY(scan_open_mask(made, error));
    for (int stack = 0; stack < STACKS; ++stack)
        stack_use_cache(&file->stacks[stack], &made->unpacked[stack]);
    return ASTRA_OK;
}

void scan_close(open_scan *scan) {
    for (int stack = 0; stack < STACKS; ++stack)
        unpacked_forget(&scan->unpacked[stack]);
    scan_file_close(&scan->file);
    volume_close(&scan->mask);
    acquisition_release(&scan->acquisition);
    free(scan->shifts);
}

astra_status scan_derive(open_scan *made, const open_scan *whole, astra_error *error) {
    const acquisition_geometry *views = &whole->acquisition;
    *made = *whole;
    made->shifts = made->acquisition.angles = made->acquisition.heights =
        made->acquisition.vectors.values = NULL;
    for (int stack = 0; stack < STACKS; ++stack)
        made->file.stacks[stack].frames = NULL;
    for (int stack = 0; stack < STACKS; ++stack) {
        const frame_stack *frames = &whole->file.stacks[stack];
        if (frames->count > 0)
            DUPLICATE(made->file.stacks[stack].frames, frames->frames, frames->count, error);
    }
    if (whole->shifts)
        DUPLICATE(made->shifts, whole->shifts, 2 * views->views, error);
    if (views->heights)
        DUPLICATE(made->acquisition.heights, views->heights, views->views, error);
    if (views->angles)
        DUPLICATE(made->acquisition.angles, views->angles, views->views, error);
    else
        DUPLICATE(made->acquisition.vectors.values, views->vectors.values,
                  views->views * views->vectors.columns, error);
    return ASTRA_OK;
}

astra_status scan_derive_views(open_scan *made, const open_scan *whole, const int64_t *views,
                               int64_t count, astra_error *error) {
    OWNED(free) bool *is_left_out = NULL;
    TRY(scan_derive(made, whole, error));
    ALLOCATE(is_left_out, whole->acquisition.views, error);
    for (int64_t view = 0, taken = 0; view < whole->acquisition.views; ++view) {
        is_left_out[view] = taken == count || views[taken] != view;
        taken += !is_left_out[view];
    }
    scan_remove_frames(made, STACK_VIEWS, is_left_out);
    return ASTRA_OK;
}

void scan_release_derived(open_scan *scan) {
    for (int stack = 0; stack < STACKS; ++stack)
        free(scan->file.stacks[stack].frames);
    free(scan->acquisition.angles);
    free(scan->acquisition.heights);
    free(scan->acquisition.vectors.values);
    free(scan->shifts);
}

void scan_record_beam(const open_scan *scan, writer *file) {
    const double energy = or_else(scan->request->energy, scan->file.energy),
                 distance =
                     or_else(scan->request->propagation_distance, scan->file.propagation_distance);
    if (!isnan(energy))
        write_measure(file, ENERGY_PATH, &energy, 0, "keV");
    if (!isnan(distance))
        write_measure(file, PROPAGATION_PATH, &distance, 0, "mm");
}

void scan_report(const open_scan *scan, astra_settings *settings) {
    const framing up = scan->acquisition.up, across = scan->acquisition.across;
    settings->setup = scan->acquisition.setup;
    settings->input_kind = scan->kind;
    settings->detector_radius =
        scan->acquisition.detector_radius > 0 ? scan->acquisition.detector_radius : NAN;
    settings->angle_unit = scan->angle_unit;
    settings->reverse_rotation = scan->is_reversed;
    settings->transpose_frames = scan->is_transposed ? ASTRA_TOGGLE_ON : settings->transpose_frames;
    settings->rows = up.kept;
    settings->columns = across.kept;
    settings->bin = across.bin;
    settings->flip_rows = up.is_flipped ? ASTRA_TOGGLE_ON : ASTRA_TOGGLE_OFF;
    settings->flip_columns = across.is_flipped ? ASTRA_TOGGLE_ON : ASTRA_TOGGLE_OFF;
}

static int64_t pixels_in(const open_scan *scan, scan_repairs repairs) {
    return repairs.rows * count_of(scan->acquisition.across.kept);
}

astra_status scan_check_usable(const open_scan *scan, scan_repairs repairs, astra_error *error) {
    const int64_t live_pixels = pixels_in(scan, repairs) - repairs.made.dead_pixels;
    const astra_stack_info views = scan_file_describe(&scan->file, STACK_VIEWS),
                           flats = scan_file_describe(&scan->file, STACK_FLATS);
    REQUIRE(live_pixels > 0, error,
            "%s: %s shows no beam above the dark level in the rows that were read; check that the "
            "flats and darks are not swapped, and --input-kind",
            scan->file.path,
            flats.frames > 0              ? flats.path
            : scan_has(scan, STACK_FLATS) ? "the flat"
                                          : views.path);
    REQUIRE(repairs.made.bad_samples + repairs.made.starved_samples <
                live_pixels * scan->acquisition.views,
            error,
            "%s: %s has no finite value above the dark level in the rows that were read; check the "
            "darks, and --input-kind",
            scan->file.path, views.path);
    return ASTRA_OK;
}

#define HOW_REPAIRED                                                                               \
    " read; each was interpolated from its neighbours, or taken as air if none is near"

void scan_warn_of_repairs(const open_scan *scan, scan_repairs repairs) {
    const int64_t pixels = pixels_in(scan, repairs);
    if (repairs.made.dead_pixels > 0)
        WARN(scan->observer,
             "dead pixels, whose flat shows next to no beam: %" PRId64 " of %" PRId64 HOW_REPAIRED
             "; if rings remain, %s",
             repairs.made.dead_pixels, pixels,
             scan->request->rings ? "crop them away with --rows or --columns" : "add --rings auto");
    if (repairs.made.bad_samples > 0)
        WARN(scan->observer,
             "bad samples, which are not finite or cannot be a count: %" PRId64
             " of %" PRId64 HOW_REPAIRED "; if they are many, check the darks and the exposure",
             repairs.made.bad_samples, pixels * scan->acquisition.views);
    if (repairs.made.starved_samples > 0)
        WARN(scan->observer,
             "%" PRId64 " of %" PRId64 " rays counted nothing, and were given one count, so the "
             "densest parts read too low; a longer exposure or a harder beam would get through",
             repairs.made.starved_samples, pixels * scan->acquisition.views);
}

row_choice rows_spread_over(astra_range range) {
    const int64_t rows = count_of(range), count = min64(rows, SAMPLE_ROWS), step = rows / count;
    return (row_choice){range.first + (rows - 1 - (count - 1) * step) / 2, count, step};
}
