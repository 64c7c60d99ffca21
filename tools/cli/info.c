#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static json_t *json_stack(const astra_stack_info *stack) {
    if (stack->frames == 0)
        return json_null();
    return json_pack("{s:s, s:I, s:s}", "path", stack->path, "frames", (json_int_t)stack->frames,
                     "type", stack->type);
}

static json_t *json_angles(const astra_scan_info *info) {
    if (!info->angle_source)
        return json_null();
    return json_pack("{s:s, s:f, s:f}", "source", info->angle_source, "lowest", info->lowest_angle,
                     "highest", info->highest_angle);
}

static json_t *json_info(const char *path, const astra_scan_info *info) {
    const astra_setup *setup = &info->settings.setup;
    // clang-format off
    return json_pack(
        "{s:o, s:s, s:[III], s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
        "scan", json_text(path),
        "layout", info->layout,
        "shape", (json_int_t)info->views.frames, (json_int_t)info->rows, (json_int_t)info->columns,
        "views", json_stack(&info->views),
        "flats", json_stack(&info->flats),
        "darks", json_stack(&info->darks),
        "angles", json_angles(info),
        "input_kind", json_setting(&info->settings, "input-kind"),
        "geometry", json_setting(&info->settings, "geometry"),
        "pixel_size", json_number(setup->pixel_size),
        "source_distance", json_number(setup->source_distance),
        "detector_distance", json_number(setup->detector_distance),
        "axis_offset", json_number(setup->axis_offset),
        "detector_tilt", json_number(setup->detector_tilt),
        "lamino_angle", json_number(setup->lamino_angle),
        "center_row", json_number(setup->center_row),
        "center", json_number(setup->center));
    // clang-format on
}

/* As the flags that would give it. */
static void print_geometry(const astra_settings *settings) {
    static const char *const NAMES[] = {"geometry",    "source-distance", "detector-distance",
                                        "axis-offset", "center-row",      "detector-tilt",
                                        "lamino-angle"};
    printf("geometry    ");
    for (size_t i = 0; i < sizeof NAMES / sizeof NAMES[0]; ++i) {
        char value[32];
        astra_option_format(astra_option_find(astra_settings_options(), NAMES[i]), settings, value,
                            sizeof value);
        if (i == 0)
            printf("%s", value);
        else if (value[0])
            printf(" --%s %s", NAMES[i], value);
    }
    printf("\n");
}

static void print_stack(const char *label, const astra_stack_info *stack) {
    if (stack->frames == 0)
        printf("%-12snone\n", label);
    else
        printf("%-12s%" PRId64 ", %s, at %s\n", label, stack->frames, stack->type, stack->path);
}

static void print_info(const char *path, const astra_scan_info *info) {
    const astra_settings *settings = &info->settings;
    char kind[32];
    astra_option_format(astra_option_find(astra_settings_options(), "input-kind"), settings, kind,
                        sizeof kind);
    printf("scan        %s (%s)\n", path, info->layout);
    printf("frames      %" PRId64 " rows x %" PRId64 " columns of %s\n", info->rows, info->columns,
           kind);
    print_stack("views", &info->views);
    print_stack("flats", &info->flats);
    print_stack("darks", &info->darks);
    print_geometry(settings);
    if (!info->angle_source)
        return;
    printf("angles      %g to %g degrees, from %s\n", info->lowest_angle, info->highest_angle,
           info->angle_source);
    if (isnan(settings->setup.pixel_size))
        printf("pixel size  not known, so lengths are in pixels; give --pixel-size\n");
    else
        printf("pixel size  %g mm\n", settings->setup.pixel_size);
    printf("centre      column %g (the middle is %g)\n", settings->setup.center,
           (double)(info->columns - 1) / 2);
}

int command_info(int argc, char **argv) {
    const command_syntax syntax = {
        "info",
        "SCAN ",
        "Shows what a scan holds and what looks wrong, from a few of its rows. It takes\n"
        "the options of reconstruct, and heeds those about the input.",
        astra_settings_options(),
        "the scan",
        false};
    astra_settings settings = astra_settings_defaults();
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &settings, &given);
    if (early != GO_ON)
        return early;

    note_units(&given, &settings.setup);
    given.quiet = true;
    console screen;
    console_open(&screen, &given);
    astra_scan_info info;
    astra_error error;
    astra_status status = astra_inspect(given.input, &settings, &screen.observer, &info, &error);
    if (status == ASTRA_OK && given.json)
        status = console_print_json(&screen, json_info(given.input, &info), &error);
    else if (status == ASTRA_OK)
        print_info(given.input, &info);
    return console_close(&screen, status, &error);
}
