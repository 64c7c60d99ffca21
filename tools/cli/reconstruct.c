#include "ranks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static json_t *json_plan(const astra_plan *plan) {
    // clang-format off
    json_t *result = json_pack(
        "{s:I, s:I, s:i, s:b}",
        "slabs", (json_int_t)plan->slabs,
        "slab_slices", (json_int_t)plan->slab_slices,
        "lanes", plan->lanes,
        "tiled", plan->is_tiled);
    // clang-format on
    if (json_object_update_new(result, json_needs(plan)) == 0)
        return result;
    json_decref(result);
    return NULL;
}

static json_t *json_curve(const astra_curve *curve) {
    return curve->count
               ? json_pack("{s:o, s:o}", "values", json_numbers(curve->values, curve->count),
                           "errors", json_numbers(curve->errors, curve->count))
               : json_null();
}

static json_t *json_solver(const astra_report *report) {
    const astra_settings *settings = &report->settings;
    int levels = 0;
    while (levels < ASTRA_MOST_NUMBERS && !isnan(settings->levels[levels]))
        ++levels;
    // clang-format off
    return json_pack(
        "{s:I, s:o, s:o, s:o, s:o, s:o, s:o}",
        "iterations", (json_int_t)settings->iterations,
        "residuals", json_numbers(report->residuals, settings->iterations),
        "subsets", settings->subsets ? json_integer(settings->subsets) : json_null(),
        "regularization", json_number(settings->regularization),
        "levels", levels ? json_numbers(settings->levels, levels) : json_null(),
        "regularization_curve", json_curve(&report->regularization_curve),
        "iterations_curve", json_curve(&report->iterations_curve));
    // clang-format on
}

static json_t *json_halves(const astra_report *report) {
    const astra_curve *curve = &report->shell_correlation;
    return json_pack("{s:f, s:{s:o, s:o}}", "resolution", report->resolution, "shell_correlation",
                     "frequencies", json_numbers(curve->values, curve->count), "values",
                     json_numbers(curve->errors, curve->count));
}

static json_t *json_report(const char *output, const astra_report *report) {
    const astra_settings *settings = &report->settings;
    // clang-format off
    json_t *result = json_pack(
        "{s:o, s:o, s:s?, s:o, s:o, s:o, s:s?, s:o, s:f, s:o, s:o, s:o, s:[III], s:o, s:o, s:s, s:s,"
        " s:o, s:o, s:I, s:I, s:I, s:o, s:o, s:I, s:I}",
        "output", json_text(output),
        "device", json_setting(settings, "device"),
        "kernel", settings->dry_run ? NULL : astra_kernel_name(report->kernel),
        "precision", json_setting(settings, "precision"),
        "algorithm", json_setting(settings, "algorithm"),
        "geometry", json_setting(settings, "geometry"),
        "weights", report->weights,
        "center", json_number(settings->setup.center),
        "detector_tilt", isnan(settings->setup.detector_tilt) ? 0 : settings->setup.detector_tilt,
        "center_row", json_number(settings->setup.center_row),
        "axis_offset", json_number(settings->setup.axis_offset),
        "lamino_angle", json_number(settings->setup.lamino_angle),
        "shape", (json_int_t)report->shape[0], (json_int_t)report->shape[1], (json_int_t)report->shape[2],
        "voxel_size", json_numbers(report->voxel_size, 3),
        "origin", json_numbers(report->origin, 3),
        "length_unit", report->length_unit,
        "orientation", report->orientation,
        "center_confidence", json_number(report->center_confidence),
        "output_range", isnan(settings->output_range[0]) ? json_null() : json_numbers(settings->output_range, 2),
        "dead_pixels", (json_int_t)report->repairs.dead_pixels,
        "bad_samples", (json_int_t)report->repairs.bad_samples,
        "starved_samples", (json_int_t)report->repairs.starved_samples,
        "applied", json_cures(report->applied),
        "plan", json_plan(&report->plan),
        "resumed_slices", (json_int_t)report->resumed_slices,
        "resumed_iterations", (json_int_t)report->resumed_iterations);
    // clang-format on
    if ((report->residuals && json_object_update_new(result, json_solver(report)) != 0) ||
        (report->resolution > 0 && json_object_update_new(result, json_halves(report)) != 0)) {
        json_decref(result);
        return NULL;
    }
    result = json_with_artefacts(result, settings, &report->artefacts);
    return json_with_alignment(result, settings, &report->alignment);
}

static void tell_result(console *screen, const char *output, const astra_report *report) {
    const int64_t iterations = report->settings.iterations;
    if (report->resumed_iterations)
        console_note(screen, "went on from iteration %" PRId64, report->resumed_iterations);
    if (report->residuals)
        console_note(screen, "relative residual %.3g after %" PRId64 " iteration%s",
                     report->residuals[iterations - 1], iterations, iterations == 1 ? "" : "s");
    console_note(screen,
                 "wrote %s in %.2f s: %" PRId64 " x %" PRId64 " x %" PRId64
                 " (z, y, x), voxel %g %s",
                 output, seconds_now() - screen->started, report->shape[0], report->shape[1],
                 report->shape[2], report->voxel_size[2], report->length_unit);
}

static void print_plan(const astra_report *report) {
    const astra_plan *plan = &report->plan;
    printf("volume      %" PRId64 " x %" PRId64 " x %" PRId64 " (z, y, x)\n", report->shape[0],
           report->shape[1], report->shape[2]);
    printf("slabs       %" PRId64 " of %" PRId64 " slice%s, %d at a time%s\n", plan->slabs,
           plan->slab_slices, plan->slab_slices == 1 ? "" : "s", plan->lanes,
           plan->is_tiled ? ", kept in RAM and projected in tiles" : "");
    print_needs(plan, report->settings.device.more_cards);
}

static astra_status reconstruct(const astra_team *team, const arguments *given,
                                const astra_settings *settings, console *screen,
                                astra_error *error) {
    astra_report report;
    TRY(astra_reconstruct_together(team, given->input, given->output, settings, &screen->observer,
                                   &report, error));
    const bool speaks = !team || team->rank == 0;
    if (!settings->dry_run)
        tell_result(screen, given->output, &report);
    else if (speaks && !given->json)
        print_plan(&report);
    const astra_status status =
        speaks && given->json
            ? console_print_json(screen, json_report(given->output, &report), error)
            : ASTRA_OK;
    astra_report_release(&report);
    return status;
}

int command_reconstruct(int argc, char **argv) {
    const command_syntax syntax = {
        "reconstruct",
        "SCAN -o OUT ",
        "Turns a scan into a volume. SCAN is a scanner's file, a folder of frames, or a quoted\n"
        "glob. OUT is a file such as NAME.h5 or NAME.tif, or a folder for TIFF slices.",
        astra_settings_options(),
        "the scan",
        .takes_output = true,
        .takes_ranks = true};
    astra_settings settings = astra_settings_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &settings, &given);
    if (early != GO_ON)
        return early;

    console screen;
    console_open(&screen, &given);
    console_allow_resuming(&screen);
    astra_error error;
    ranks *others = NULL;
    astra_status status =
        given.mpi && launched_ranks() > 1 ? ranks_join(&screen, &others, &error) : ASTRA_OK;
    if (status == ASTRA_OK)
        status = reconstruct(ranks_team(others), &given, &settings, &screen, &error);
    return release_arguments(&given, ranks_leave(others, &screen, status, &error));
}
