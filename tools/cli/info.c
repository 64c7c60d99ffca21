#include "common/cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static json_t *json_stack(const astra_stack_info *stack) {
    if (stack->frames == 0)
        return isnan(stack->constant) ? json_null()
                                      : json_pack("{s:f}", "constant", stack->constant);
    return json_pack("{s:o, s:I, s:s}", "path", json_text(stack->path), "frames",
                     (json_int_t)stack->frames, "type", stack->type);
}

static json_t *json_angles(const astra_scan_info *info) {
    if (!info->angle_source[0])
        return json_null();
    return json_pack("{s:o, s:f, s:f}", "source", json_text(info->angle_source), "lowest",
                     info->lowest_angle, "highest", info->highest_angle);
}

static json_t *json_sizes(int64_t views, int64_t rows, int64_t columns) {
    return json_pack("[III]", (json_int_t)views, (json_int_t)rows, (json_int_t)columns);
}

static json_t *json_info(const char *path, const astra_scan_info *info) {
    const astra_setup *setup = &info->settings.setup;
    // clang-format off
    json_t *result = json_pack(
        "{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:o, s:o, s:s, s:b, s:b,"
        " s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
        "scan", json_text(path),
        "layout", info->layout,
        "entry", info->entry[0] ? json_text(info->entry) : json_null(),
        "shape", json_sizes(info->views.frames, info->rows, info->columns),
        "used_shape", json_sizes(info->used.lines, info->used.slices, info->used.columns),
        "views", json_stack(&info->views),
        "flats", json_stack(&info->flats),
        "darks", json_stack(&info->darks),
        "flat_sets", (json_int_t)info->flat_sets,
        "angles", json_angles(info),
        "input_kind", json_setting(&info->settings, "input-kind"),
        "orientation", info->orientation,
        "flip_rows", info->settings.flip_rows == ASTRA_TOGGLE_ON,
        "flip_columns", info->settings.flip_columns == ASTRA_TOGGLE_ON,
        "energy", json_number(info->settings.energy),
        "propagation_distance", json_number(info->settings.propagation_distance),
        "geometry", json_setting(&info->settings, "geometry"),
        "pixel_size", json_number(setup->pixel_size),
        "source_distance", json_number(setup->source_distance),
        "detector_distance", json_number(setup->detector_distance),
        "axis_offset", json_number(setup->axis_offset),
        "detector_tilt", json_number(setup->detector_tilt),
        "lamino_angle", json_number(setup->lamino_angle),
        "center_row", json_number(setup->center_row),
        "center", json_number(setup->center),
        "center_confidence", json_number(info->center_confidence),
        "applied", json_cures(info->applied));
    // clang-format on
    result = json_with_artefacts(result, &info->settings, &info->artefacts);
    return json_with_alignment(result, &info->settings, &info->alignment);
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
    printf("%s%s%s%s\n", settings->flip_rows == ASTRA_TOGGLE_ON ? " --flip-rows" : "",
           settings->flip_columns == ASTRA_TOGGLE_ON ? " --flip-columns" : "",
           settings->reverse_rotation ? " --reverse-rotation" : "",
           settings->transpose_frames == ASTRA_TOGGLE_ON ? " --transpose-frames" : "");
}

static void print_stack(const char *label, const astra_stack_info *stack) {
    if (stack->path[0])
        printf("%-12s%" PRId64 ", %s, at %s\n", label, stack->frames, stack->type, stack->path);
    else if (stack->frames > 0)
        printf("%-12s%" PRId64 ", not found\n", label, stack->frames);
    else if (!isnan(stack->constant))
        printf("%-12s%g everywhere\n", label, stack->constant);
    else
        printf("%-12snone\n", label);
}

static void print_orbit(const astra_scan_info *info) {
    const astra_settings *settings = &info->settings;
    if (info->angle_source[0])
        printf("angles      %g to %g degrees, from %s%s\n", info->lowest_angle, info->highest_angle,
               info->angle_source,
               !info->is_angle_unit_assumed                   ? ""
               : settings->angle_unit == ASTRA_ANGLES_DEGREES ? ", taken as degrees"
                                                              : ", taken as radians");
    if (isnan(settings->setup.pixel_size))
        printf("pixel size  not known, so lengths are in pixels; give --pixel-size\n");
    else
        printf("pixel size  %g mm\n", settings->setup.pixel_size);
    if (isnan(settings->setup.center))
        return;
    printf("centre      column %g (the middle is %g)", settings->setup.center,
           (double)(info->columns - 1) / 2);
    if (!isnan(info->center_confidence))
        printf(", with a confidence of %.2f", info->center_confidence);
    printf("\n");
}

static void print_misfit(const astra_alignment_summary *found) {
    if (isnan(found->misfit))
        return;
    printf("misfit      %.2g", found->misfit);
    if (found->misfit_before > found->misfit)
        printf(", from %.2g before the alignment", found->misfit_before);
    printf("\n");
    if (found->shifts_rms > 0)
        printf("shifts      %.2g pixels rms\n", found->shifts_rms);
}

static void print_artefacts(const astra_artefacts *found) {
    const struct {
        const char *name;
        double share;
    } ALL[] = {{"cupping", found->cupping},
               {"streaks", found->streaks},
               {"rings", found->rings},
               {"spots", found->spots}};
    int shown = 0;
    for (size_t i = 0; i < sizeof ALL / sizeof ALL[0]; ++i)
        if (ALL[i].share > 0)
            printf("%s%s %.2g%%", shown++ ? ", " : "artefacts   ", ALL[i].name, 100 * ALL[i].share);
    printf("%s", shown ? "\n" : "");
}

/* As the flags that would give it. */
static void print_hardening(const astra_settings *settings) {
    static const char *const NAMES[] = {"beam-hardening", "hardening-limit", "scatter"};
    int shown = 0;
    for (size_t i = 0; i < sizeof NAMES / sizeof NAMES[0]; ++i) {
        char value[256];
        astra_option_format(astra_option_find(astra_settings_options(), NAMES[i]), settings, value,
                            sizeof value);
        if (value[0])
            printf("%s--%s %s", shown++ ? " " : "hardening   ", NAMES[i], value);
    }
    printf("%s", shown ? "\n" : "");
}

static void print_info(const char *path, const astra_scan_info *info) {
    const astra_settings *settings = &info->settings;
    char kind[32];
    astra_option_format(astra_option_find(astra_settings_options(), "input-kind"), settings, kind,
                        sizeof kind);
    printf("scan        %s (%s%s%s)\n", path, info->layout, info->entry[0] ? ", in " : "",
           info->entry);
    printf("frames      %" PRId64 " rows x %" PRId64 " columns%s%s\n", info->rows, info->columns,
           settings->input_kind ? " of " : "", settings->input_kind ? kind : "");
    print_stack("views", &info->views);
    print_stack("flats", &info->flats);
    if (info->flat_sets > 1)
        printf("            interpolated between %" PRId64 " sets\n", info->flat_sets);
    print_stack("darks", &info->darks);
    if (info->used.lines != info->views.frames || info->used.slices != info->rows ||
        info->used.columns != info->columns)
        printf("used        %" PRId64 " views of %" PRId64 " x %" PRId64 "\n", info->used.lines,
               info->used.slices, info->used.columns);
    print_geometry(settings);
    if (info->angle_source[0] || !isnan(settings->setup.pixel_size))
        print_orbit(info);
    print_misfit(&info->alignment);
    print_artefacts(&info->artefacts);
    print_hardening(settings);
    if (!isnan(settings->energy))
        printf("energy      %g keV\n", settings->energy);
    if (!isnan(settings->propagation_distance) && isnan(settings->setup.detector_distance))
        printf("distance    %g mm from the sample to the detector\n",
               settings->propagation_distance);
    const char *label = "cures       ";
    for (astra_cure cure = 0; astra_cure_name(cure); ++cure)
        if (info->applied >> cure & 1) {
            printf("%s%s", label, astra_cure_name(cure));
            label = ", ";
        }
    printf("%s", info->applied ? "\n" : "");
}

static astra_status inspect(const arguments *given, void *settings, console *screen,
                            astra_error *error) {
    screen->quiet = true;
    astra_scan_info info;
    TRY(astra_inspect(given->input, settings, &screen->observer, &info, error));
    if (given->json)
        return console_print_json(screen, json_info(given->input, &info), error);
    print_info(given->input, &info);
    return ASTRA_OK;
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
    return run_command(&syntax, argc, argv, &settings, inspect);
}
