#include "common/cli.h"

int run_command(const command_syntax *syntax, int argc, char **argv, void *settings,
                command_work *work) {
    arguments given;
    const int early = parse_arguments(syntax, argc, argv, settings, &given);
    if (early != GO_ON)
        return early;
    console screen;
    console_open(&screen, &given);
    astra_error error;
    const astra_status status = work(&given, settings, &screen, &error);
    return release_arguments(&given, console_close(&screen, status, &error));
}
