#include "cli.h"

#include <inttypes.h>

static json_t *json_numbers(const double *values, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; ++i)
        if (json_array_append_new(list, json_real(values[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static json_t *json_report(const char *output, const astra_report *report) {
    const astra_settings *settings = &report->settings;
    // clang-format off
    json_t *result = json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:o, s:s?, s:o, s:[III], s:o, s:o, s:s, s:s, s:o, s:o, s:I, s:I}",
        "output", json_text(output),
        "device", json_setting(settings, "device"),
        "kernel", astra_kernel_name(report->kernel),
        "precision", json_setting(settings, "precision"),
        "algorithm", json_setting(settings, "algorithm"),
        "geometry", json_setting(settings, "geometry"),
        "weights", report->weights,
        "center", json_number(settings->setup.center),
        "shape", (json_int_t)report->shape[0], (json_int_t)report->shape[1], (json_int_t)report->shape[2],
        "voxel_size", json_numbers(report->voxel_size, 3),
        "origin", json_numbers(report->origin, 3),
        "length_unit", report->length_unit,
        "orientation", report->orientation,
        "center_confidence", json_number(report->center_confidence),
        "output_range", settings->output_type ? json_numbers(settings->output_range, 2) : json_null(),
        "dead_pixels", (json_int_t)report->repairs.dead_pixels,
        "bad_samples", (json_int_t)report->repairs.bad_samples);
    // clang-format on
    if (report->residuals &&
        (json_object_set_new(result, "iterations", json_integer(settings->iterations)) != 0 ||
         json_object_set_new(result, "residuals",
                             json_numbers(report->residuals, settings->iterations)) != 0)) {
        json_decref(result);
        return NULL;
    }
    return result;
}

static void tell_result(console *screen, const char *output, const astra_report *report) {
    const int64_t iterations = report->settings.iterations;
    if (report->residuals)
        console_note(screen, "relative residual %.3g after %" PRId64 " iteration%s",
                     report->residuals[iterations - 1], iterations, iterations == 1 ? "" : "s");
    console_note(screen,
                 "wrote %s in %.2f s: %" PRId64 " x %" PRId64 " x %" PRId64
                 " (z, y, x), voxel %g %s",
                 output, seconds_now() - screen->started, report->shape[0], report->shape[1],
                 report->shape[2], report->voxel_size[2], report->length_unit);
}

int command_reconstruct(int argc, char **argv) {
    const command_syntax syntax = {
        "reconstruct",
        "SCAN -o OUT ",
        "Turns a scan into a volume. SCAN is an HDF5, TIFF or .xtekct file, a folder of TIFF\n"
        "files, or a quoted glob. OUT is NAME.h5, NAME.tif, or a folder for TIFF slices.",
        astra_settings_options(),
        "the scan",
        true};
    astra_settings settings = astra_settings_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &settings, &given);
    if (early != GO_ON)
        return early;

    note_units(&given, &settings.setup);
    console screen;
    console_open(&screen, &given);
    astra_report report;
    astra_error error;
    astra_status status =
        astra_reconstruct(given.input, given.output, &settings, &screen.observer, &report, &error);
    if (status == ASTRA_OK) {
        tell_result(&screen, given.output, &report);
        if (given.json)
            status = console_print_json(&screen, json_report(given.output, &report), &error);
        astra_report_release(&report);
    }
    return release_arguments(&given, console_close(&screen, status, &error));
}
