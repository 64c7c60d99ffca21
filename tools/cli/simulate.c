#include "cli.h"

#include <inttypes.h>

int command_simulate(int argc, char **argv) {
    const command_syntax syntax = {
        "simulate",
        "-o SCAN ",
        "Writes a raw parallel-beam scan of a phantom, with its true volume.",
        astra_simulation_options(),
        false,
        true};
    astra_simulation scan = astra_simulation_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &scan, &given);
    if (early != GO_ON)
        return early;

    console screen;
    console_open(&screen, &given);
    astra_error error;
    astra_status status = astra_simulate(given.output, &scan, &screen.observer.progress, &error);
    if (status == ASTRA_OK)
        console_note(&screen, "wrote %s: %" PRId64 " views of %" PRId64 " x %" PRId64, given.output,
                     scan.views, scan.rows, scan.columns);
    if (status == ASTRA_OK && given.json)
        status = console_print_json(&screen,
                                    json_pack("{s:o, s:[III]}", "output", json_text(given.output),
                                              "shape", (json_int_t)scan.views,
                                              (json_int_t)scan.rows, (json_int_t)scan.columns),
                                    &error);
    return console_close(&screen, status, &error);
}
