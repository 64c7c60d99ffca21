/* The commands that write a scan. */
#include "common/cli.h"

#include <inttypes.h>

static astra_status tell_written(const arguments *given, astra_shape shape, console *screen,
                                 astra_error *error) {
    console_note(screen, "wrote %s: %" PRId64 " views of %" PRId64 " x %" PRId64, given->output,
                 shape.lines, shape.slices, shape.columns);
    if (!given->json)
        return ASTRA_OK;
    return console_print_json(screen,
                              json_pack("{s:o, s:[III]}", "output", json_text(given->output),
                                        "shape", (json_int_t)shape.lines, (json_int_t)shape.slices,
                                        (json_int_t)shape.columns),
                              error);
}

static astra_status simulate(const arguments *given, void *scan, console *screen,
                             astra_error *error) {
    astra_shape shape;
    TRY(astra_simulate(given->output, scan, &screen->observer, &shape, error));
    return tell_written(given, shape, screen, error);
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
    return run_command(&syntax, argc, argv, &scan, simulate);
}

static astra_status project(const arguments *given, void *scan, console *screen,
                            astra_error *error) {
    astra_shape shape;
    TRY(astra_project(given->input, given->output, scan, &screen->observer, &shape, error));
    return tell_written(given, shape, screen, error);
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
    return run_command(&syntax, argc, argv, &scan, project);
}

static astra_status preprocess(const arguments *given, void *settings, console *screen,
                               astra_error *error) {
    astra_shape shape;
    TRY(astra_preprocess(given->input, given->output, settings, &screen->observer, &shape, error));
    return tell_written(given, shape, screen, error);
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
    return run_command(&syntax, argc, argv, &settings, preprocess);
}

static astra_status stitch(const arguments *given, void *settings, console *screen,
                           astra_error *error) {
    astra_shape shape;
    TRY(astra_stitch(given->inputs, given->input_count, given->output, settings, &screen->observer,
                     &shape, error));
    return tell_written(given, shape, screen, error);
}

int command_stitch(int argc, char **argv) {
    const command_syntax syntax = {
        "stitch",
        "SCAN... -o SCAN ",
        "Joins scans whose frames overlap, above or beside each other, into one of attenuation.",
        astra_stitch_options(),
        "the scans",
        .takes_output = true,
        .takes_many_inputs = true};
    astra_settings settings = astra_settings_defaults();
    return run_command(&syntax, argc, argv, &settings, stitch);
}
