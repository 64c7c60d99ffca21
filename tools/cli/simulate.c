/* The commands that write a scan. */
#include "cli.h"

#include <inttypes.h>

static int finish(console *screen, arguments *given, astra_status status, astra_shape shape,
                  astra_error *error) {
    if (status == ASTRA_OK)
        console_note(screen, "wrote %s: %" PRId64 " views of %" PRId64 " x %" PRId64, given->output,
                     shape.lines, shape.slices, shape.columns);
    if (status == ASTRA_OK && given->json)
        status = console_print_json(screen,
                                    json_pack("{s:o, s:[III]}", "output", json_text(given->output),
                                              "shape", (json_int_t)shape.lines,
                                              (json_int_t)shape.slices, (json_int_t)shape.columns),
                                    error);
    return release_arguments(given, console_close(screen, status, error));
}

int command_simulate(int argc, char **argv) {
    const command_syntax syntax = {"simulate",
                                   "-o SCAN ",
                                   "Writes a raw scan of a phantom, with its geometry and its true "
                                   "volume. The detector has 512\n"
                                   "columns, and 16 rows or 128 where slices are coupled. A pixel "
                                   "is 0.01 mm at the axis, and\n"
                                   "both distances are twice the view's width there.",
                                   astra_simulation_options(),
                                   NULL,
                                   true};
    astra_simulation scan = astra_simulation_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &scan, &given);
    if (early != GO_ON)
        return early;

    note_units(&given, &scan.acquisition.setup);
    console screen;
    console_open(&screen, &given);
    astra_shape shape = {0};
    astra_error error;
    const astra_status status =
        astra_simulate(given.output, &scan, &screen.observer, &shape, &error);
    return finish(&screen, &given, status, shape, &error);
}

int command_project(int argc, char **argv) {
    const command_syntax syntax = {
        "project",
        "VOLUME -o SCAN ",
        "Writes the line integrals through a volume, with their geometry. The detector spans the\n"
        "volume, a pixel is a voxel at the axis, and both distances are twice the volume's width.",
        astra_projection_options(),
        "the volume",
        true};
    astra_projection scan = astra_projection_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &scan, &given);
    if (early != GO_ON)
        return early;

    note_units(&given, &scan.acquisition.setup);
    console screen;
    console_open(&screen, &given);
    astra_shape shape = {0};
    astra_error error;
    const astra_status status =
        astra_project(given.input, given.output, &scan, &screen.observer, &shape, &error);
    return finish(&screen, &given, status, shape, &error);
}

int command_preprocess(int argc, char **argv) {
    const command_syntax syntax = {
        "preprocess",
        "SCAN -o SCAN ",
        "Saves a scan's corrected views as attenuation, with their geometry.",
        astra_preprocess_options(),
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
    astra_shape shape = {0};
    astra_error error;
    const astra_status status =
        astra_preprocess(given.input, given.output, &settings, &screen.observer, &shape, &error);
    return finish(&screen, &given, status, shape, &error);
}
