#include "common/cli.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPTIONS = 32 };

typedef struct selftest_settings {
    astra_acquisition acquisition; /* first, so that its own table of options fits */
    astra_device_choice device;
    int64_t threads;
} selftest_settings;

/* One for each family of kernels. */
static const struct {
    const char *name;
    astra_geometry_kind kind;
    int64_t rows;
    double tilt, lamino_angle;
} STANDARD[] = {
    {"parallel slice", ASTRA_GEOMETRY_PARALLEL, 1, NAN, NAN},
    {"parallel stack", ASTRA_GEOMETRY_PARALLEL, 24, NAN, NAN},
    {"fan slice", ASTRA_GEOMETRY_FAN, 1, NAN, NAN},
    {"fan stack", ASTRA_GEOMETRY_FAN, 24, NAN, NAN},
    {"cone", ASTRA_GEOMETRY_CONE, 40, NAN, NAN},
    {"tilted cone", ASTRA_GEOMETRY_CONE, 40, 2, NAN},
    {"laminography", ASTRA_GEOMETRY_PARALLEL, 40, NAN, 40},
};
enum { STANDARD_COUNT = sizeof STANDARD / sizeof STANDARD[0] };

typedef struct selftest {
    console screen;
    astra_error error;
    bool print_rows;
    int count, failures;
    astra_geometry *geometries[STANDARD_COUNT];
    json_t *rows;
} selftest;

static bool has_own_geometry(const astra_acquisition *given) {
    const astra_acquisition unset = astra_acquisition_defaults();
    for (const astra_option *option = astra_acquisition_options(); option->name; ++option) {
        char value[32], usual[32];
        astra_option_format(option, given, value, sizeof value);
        astra_option_format(option, &unset, usual, sizeof usual);
        if (strcmp(value, usual) != 0)
            return true;
    }
    return false;
}

static astra_status make_geometries(selftest *run, const astra_acquisition *given) {
    const bool own = has_own_geometry(given);
    for (run->count = 0; run->count < (own ? 1 : STANDARD_COUNT); ++run->count) {
        astra_acquisition scan = *given;
        if (!own) {
            scan.setup.geometry = STANDARD[run->count].kind;
            scan.setup.detector_tilt = STANDARD[run->count].tilt;
            scan.setup.lamino_angle = STANDARD[run->count].lamino_angle;
            scan.setup.center = 48.3;
            scan.rows = STANDARD[run->count].rows;
            scan.columns = 96;
            scan.views = 150;
        }
        TRY(astra_geometry_create_acquisition(&scan, &run->screen.observer,
                                              &run->geometries[run->count], &run->error));
    }
    return ASTRA_OK;
}

static astra_status report(selftest *run, const char *device, const char *geometry,
                           const astra_accuracy *a) {
    const char *kernel = astra_kernel_name(a->kernel);
    run->failures += !a->passed;
    if (run->print_rows && json_array_size(run->rows) == 0)
        printf("%-8s%-16s%-10s%9s%13s%9s\n", "device", "geometry", "kernel", "forward",
               "adjoint gap", "FBP");
    if (run->print_rows) {
        printf("%-8s%-16s%-10s%9.1e%13.1e", device, geometry, kernel, a->forward_error,
               a->adjoint_gap);
        if (isnan(a->fbp_error))
            printf("%9s", "-");
        else
            printf("%9.1e", a->fbp_error);
        printf("  %s\n", a->passed ? "ok" : "FAILED");
    }
    json_t *row = json_pack(
        "{s:s, s:s, s:s, s:o, s:o, s:o, s:b}", "device", device, "geometry", geometry, "kernel",
        kernel, "forward_error", json_number(a->forward_error), "adjoint_gap",
        json_number(a->adjoint_gap), "fbp_error", json_number(a->fbp_error), "passed", a->passed);
    if (json_array_append_new(run->rows, row) == 0)
        return ASTRA_OK;
    run->error = (astra_error){ASTRA_OUT_OF_MEMORY, "out of host memory"};
    return run->error.status;
}

static astra_status test_projector(selftest *run, astra_context *context, int index,
                                   astra_projector projector) {
    astra_accuracy accuracy = {0};
    const astra_status status = astra_measure_accuracy(
        context, run->geometries[index], &(astra_operator_options){.projector = projector},
        &run->screen.observer.progress, &accuracy, &run->error);
    if (status != ASTRA_OK)
        return status == ASTRA_UNSUPPORTED ? ASTRA_OK : status;
    return report(run, astra_context_name(context),
                  run->count > 1 ? STANDARD[index].name : "as given", &accuracy);
}

static astra_status test_geometries(selftest *run, astra_context *context) {
    for (int i = 0; i < run->count; ++i) {
        const bool on_gpu = astra_context_device(context) == ASTRA_DEVICE_CUDA;
        astra_accuracy accuracy = {0};
        for (int precision = ASTRA_PRECISION_MIXED;
             precision <= (int)on_gpu && accuracy.kernel != ASTRA_KERNEL_FP32; ++precision) {
            const astra_operator_options options = {(astra_precision)precision};
            TRY(astra_measure_accuracy(context, run->geometries[i], &options,
                                       &run->screen.observer.progress, &accuracy, &run->error));
            TRY(report(run, astra_context_name(context),
                       run->count > 1 ? STANDARD[i].name : "as given", &accuracy));
        }
        TRY(test_projector(run, context, i, ASTRA_PROJECTOR_FOURIER));
        if (on_gpu)
            TRY(test_projector(run, context, i, ASTRA_PROJECTOR_WARP));
    }
    return ASTRA_OK;
}

static astra_status test_device(selftest *run, astra_context_options options) {
    astra_context *context = NULL;
    TRY(astra_context_create(&options, &context, &run->error));
    const astra_status status = test_geometries(run, context);
    astra_context_destroy(context);
    return status;
}

/* `auto` is the CPU and every GPU. */
static astra_status test_devices(selftest *run, const selftest_settings *s) {
    astra_context_options options = {s->device.device, s->device.cuda_index,
                                     .threads = (int)s->threads};
    if (options.device != ASTRA_DEVICE_AUTO)
        return test_device(run, options);
    options.device = ASTRA_DEVICE_CPU;
    TRY(test_device(run, options));
    options.device = ASTRA_DEVICE_CUDA;
    for (astra_context *gpu = NULL; astra_context_create(&options, &gpu, &run->error) == ASTRA_OK;
         ++options.cuda_index) {
        const astra_status status = test_geometries(run, gpu);
        astra_context_destroy(gpu);
        TRY(status);
    }
    if (run->error.status != ASTRA_NO_DEVICE)
        return run->error.status;
    if (options.cuda_index == 0)
        console_note(&run->screen, "no GPU was tested: %s", run->error.message);
    return ASTRA_OK;
}

int command_selftest(int argc, char **argv) {
    astra_option options[MOST_OPTIONS] = {
        {"device", ASTRA_OPTION_DEVICE, offsetof(selftest_settings, device), "auto|cpu|cuda|cuda:N",
         "Auto is the CPU and every GPU"},
        {"threads", ASTRA_OPTION_COUNT, offsetof(selftest_settings, threads), "N",
         "CPU threads (default: one for each core)"}};
    for (int i = 0; astra_acquisition_options()[i].name; ++i)
        options[2 + i] = astra_acquisition_options()[i];
    const command_syntax syntax = {
        "selftest",
        "",
        "Checks each kernel against rays traced in double, against its own adjoint, and on a "
        "ball.\n"
        "It takes a set of small geometries, or yours if any flag gives one, as for simulate.",
        options,
        NULL,
        false};
    selftest_settings settings = {astra_acquisition_defaults()};
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &settings, &given);
    if (early != GO_ON)
        return early;

    selftest run = {.print_rows = !given.json, .rows = json_array()};
    console_open(&run.screen, &given);
    astra_status status = make_geometries(&run, &settings.acquisition);
    if (status == ASTRA_OK)
        status = test_devices(&run, &settings);
    if (status == ASTRA_OK && given.json)
        status = console_print_json(
            &run.screen, json_pack("{s:b, s:O}", "passed", run.failures == 0, "results", run.rows),
            &run.error);
    for (int i = 0; i < run.count; ++i)
        astra_geometry_destroy(run.geometries[i]);
    json_decref(run.rows);
    const int exit_status =
        release_arguments(&given, console_close(&run.screen, status, &run.error));
    if (exit_status != EXIT_SUCCESS || run.failures == 0)
        return exit_status;
    complain("checks that failed: %d; do not trust those kernels on this machine", run.failures);
    return EXIT_FAILURE;
}
