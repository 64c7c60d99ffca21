#include "bench/bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_REPEATS = 1000 };

#define CASE_NAMES                                                                                 \
    "all|P512|P2048|P2016|P4096|L1024|P2D|F2048|F2D|C512|C1024|C512s|C1024s|C512t|C512v|C512L|"    \
    "H512|P512x64|"                                                                                \
    "P504x64|P2048x16|P2016x16|L256|C256|C256t|C256v|C256L|"                                       \
    "arrays|"                                                                                      \
    "prep512|prep2048|prep512x64|solveP2048|solveC512|solveP512x64|analysis512|analysis256"

/* In the order of their names. */
static const struct {
    projection_case size;
    bool on_gpu, on_cpu;                                    /* whether `all` includes it there */
    astra_status (*time)(bench *run, projection_case size); /* NULL for the projectors */
} CASES[] = {
    {{0}},
    {{512, 512, 720}, true},
    {{2048, 128, 1800}, true},
    {{2016, 128, 1501, .irregular = true}, true},
    {{4096, 32, 3600}, true},
    {{1024, 128, 720, .rows = 512, .laminography = M_PI / 6}, true},
    {{2048, 1, 1800}, true},
    {{2048, 128, 1800, ASTRA_BEAM_FAN}, true},
    {{2048, 1, 1800, ASTRA_BEAM_FAN}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE}, true},
    {{1024, 1024, 1440, ASTRA_BEAM_CONE}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE, .row_shift = 0.3}, true},
    {{1024, 1024, 1440, ASTRA_BEAM_CONE, .row_shift = 0.3}, false},
    {{512, 512, 720, ASTRA_BEAM_CONE, .tilt = 0.01}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE, .disturbed = true}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE, .laminography = M_PI / 6}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE, .helical = true}, true},
    {{512, 64, 720}, false, true},
    {{504, 64, 601, .irregular = true}, false, true},
    {{2048, 16, 1800}, false, true},
    {{2016, 16, 1501, .irregular = true}, false, true},
    {{256, 32, 180, .rows = 128, .laminography = M_PI / 6}, false, true},
    {{256, 256, 360, ASTRA_BEAM_CONE}, false, true},
    {{256, 256, 360, ASTRA_BEAM_CONE, .tilt = 0.01}},
    {{256, 256, 360, ASTRA_BEAM_CONE, .disturbed = true}, false, true},
    {{256, 256, 360, ASTRA_BEAM_CONE, .laminography = M_PI / 6}},
    {{0}, true, true, bench_arrays},
    {{512, 512, 720}, true, false, bench_corrections},
    {{2048, 128, 1800}, true, false, bench_corrections},
    {{512, 64, 720}, false, true, bench_corrections},
    {{2048, 128, 1800, .times_solvers = true}, true},
    {{512, 512, 720, ASTRA_BEAM_CONE, .times_solvers = true}, true},
    {{512, 64, 720, .times_solvers = true}},
    {{512, 512}, true, false, bench_analysis},
    {{256, 256}, false, true, bench_analysis},
};
enum { ALL_CASES, CASE_COUNT = sizeof CASES / sizeof CASES[0] };

typedef struct bench_settings {
    int chosen;
    astra_device_choice device;
    int64_t threads, repeats;
    astra_precision precision;
    astra_projector projector;
    astra_kernel kernel;
} bench_settings;

static const astra_option OPTIONS[] = {
    {"case", ASTRA_OPTION_CHOICE, offsetof(bench_settings, chosen), CASE_NAMES,
     "All is those that suit the device"},
    {"device", ASTRA_OPTION_DEVICE, offsetof(bench_settings, device), "auto|cpu|cuda|cuda:N",
     "Where to compute"},
    {"threads", ASTRA_OPTION_COUNT, offsetof(bench_settings, threads), "N",
     "CPU threads (default: one for each core)"},
    {"precision", ASTRA_OPTION_CHOICE, offsetof(bench_settings, precision), "mixed|fp32",
     "On a GPU, mixed times both"},
    {"projector", ASTRA_OPTION_CHOICE, offsetof(bench_settings, projector),
     "auto|direct|fourier|warp", "Auto is the fastest"},
    {"kernel", ASTRA_OPTION_CHOICE, offsetof(bench_settings, kernel),
     "auto|portable|avx2|avx512|fp32|tensor|texture|fp16|fourier|warp", "The only kernel to time"},
    {"repeats", ASTRA_OPTION_COUNT, offsetof(bench_settings, repeats), "N",
     "Timings to take the median of"},
    {0},
};

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

astra_status bench_time(bench *run, bench_call *call, void *work, int batch, double *seconds) {
    const astra_progress *progress = &run->screen.observer.progress;
    double times[MOST_REPEATS];
    TRY(call(work, &run->error));
    for (int64_t i = 0; i < run->repeats; ++i) {
        TRY(astra_context_synchronize(run->context, &run->error));
        if (!progress->report(progress->user, 0))
            return ASTRA_CANCELLED;
        const double start = seconds_now();
        for (int k = 0; k < batch; ++k)
            TRY(call(work, &run->error));
        TRY(astra_context_synchronize(run->context, &run->error));
        times[i] = (seconds_now() - start) / batch;
    }
    qsort(times, (size_t)run->repeats, sizeof times[0], compare_doubles);
    *seconds = (times[(run->repeats - 1) / 2] + times[run->repeats / 2]) / 2;
    return ASTRA_OK;
}

astra_status bench_out_of_memory(bench *run) {
    run->error = (astra_error){ASTRA_OUT_OF_MEMORY, "out of host memory"};
    return ASTRA_OUT_OF_MEMORY;
}

astra_status bench_report(bench *run, const char *operation, double seconds, double rate,
                          const char *unit, const char *detail) {
    if (run->print_rows) {
        printf("%-13s%-22s%11.3f ms%11.*f %-6s%s\n", run->case_name, operation, 1e3 * seconds,
               rate < 100 ? 2 : 0, rate, unit, detail);
        (void)fflush(stdout); /* main checks the stream */
    }
    json_t *row =
        json_pack("{s:s, s:s, s:f, s:f, s:s, s:s}", "case", run->case_name, "operation", operation,
                  "seconds", seconds, "rate", rate, "unit", unit, "detail", detail);
    return json_array_append_new(run->rows, row) == 0 ? ASTRA_OK : bench_out_of_memory(run);
}

astra_status bench_random_array(bench *run, astra_array_kind kind, astra_shape shape,
                                astra_array **array) {
    TRY(astra_array_create(run->context, kind, shape, array, &run->error));
    const size_t count = (size_t)(shape.slices * shape.lines * shape.columns);
    float *values = malloc(count * sizeof *values);
    if (!values)
        return bench_out_of_memory(run);
    uint64_t state = (uint64_t)kind + 1;
    for (size_t i = 0; i < count; ++i) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (float)(state >> 40) / (1 << 24);
    }
    const astra_status status = astra_array_upload(*array, values, &run->error);
    free(values);
    return status;
}

static astra_status run_cases(bench *run, const bench_settings *settings) {
    const astra_context_options options = {.device = settings->device.device,
                                           .cuda_index = settings->device.cuda_index,
                                           .threads = (int)settings->threads};
    TRY(astra_context_create(&options, &run->context, &run->error));
    const char *device = astra_context_name(run->context),
               *description = astra_context_description(run->context);
    console_note(&run->screen, "device %s (%s); GUPS = voxels x views / seconds / 1e9", device,
                 description);
    const bool on_gpu = astra_context_device(run->context) == ASTRA_DEVICE_CUDA;
    for (int id = ALL_CASES + 1; id < CASE_COUNT; ++id) {
        const bool suits = on_gpu ? CASES[id].on_gpu : CASES[id].on_cpu;
        astra_option_format(&OPTIONS[0], &(bench_settings){.chosen = id}, run->case_name,
                            sizeof run->case_name);
        if (settings->chosen == id || (settings->chosen == ALL_CASES && suits))
            TRY((CASES[id].time ? CASES[id].time : bench_projection)(run, CASES[id].size));
    }
    if (run->print_rows)
        return ASTRA_OK;
    return console_print_json(&run->screen,
                              json_pack("{s:s, s:s, s:s, s:O}", "version", astra_version(),
                                        "device", device, "description", description, "results",
                                        run->rows),
                              &run->error);
}

int command_bench(int argc, char **argv) {
    const command_syntax syntax = {
        "bench", "",   "Times the standard cases, on random data that is already on the device.",
        OPTIONS, NULL, false};
    bench_settings settings = {.repeats = 5};
    arguments given;
    const int early = parse_arguments(&syntax, argc, argv, &settings, &given);
    if (early != GO_ON)
        return early;
    if (settings.repeats > MOST_REPEATS) {
        complain("--repeats can be at most %d", MOST_REPEATS);
        return release_arguments(&given, EXIT_BAD_INPUT);
    }

    bench run = {.precision = settings.precision,
                 .projector = settings.projector,
                 .kernel = settings.kernel,
                 .repeats = settings.repeats,
                 .print_rows = !given.json,
                 .rows = json_array()};
    console_open(&run.screen, &given);
    const astra_status status = run_cases(&run, &settings);
    astra_context_destroy(run.context);
    json_decref(run.rows);
    return release_arguments(&given, console_close(&run.screen, status, &run.error));
}
