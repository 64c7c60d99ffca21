#include "shards.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct batch_flags {
    const char *series;
    astra_batch_options options;
    cluster_flags cluster;
} batch_flags;

static const astra_option OPTIONS[] = {
    {"table", ASTRA_OPTION_TEXT, offsetof(batch_flags, options.table), "FILE.csv",
     "A column of scans, and one for each flag that differs among them"},
    {"series", ASTRA_OPTION_TEXT, offsetof(batch_flags, series), "LENGTH[:STRIDE]",
     "A volume for each run of so many views"},
    {"warm-start", ASTRA_OPTION_SWITCH, offsetof(batch_flags, options.warm_start), NULL,
     "Start each volume of a series from the last"},
    CLUSTER_OPTIONS(batch_flags),
    {0},
};

static json_t *json_report(const char *output, const astra_batch_report *r, bool is_plan) {
    // clang-format off
    return json_pack(
        "{s:o, s:I, s:I, s:I, s:I, s:o}",
        "output", json_text(output),
        "volumes", (json_int_t)r->volumes,
        "computed", (json_int_t)r->computed,
        "failed", (json_int_t)r->failed,
        "missing", (json_int_t)r->missing,
        "plan", is_plan ? json_needs(&r->plan) : json_null());
    // clang-format on
}

static astra_status tell_plan(const arguments *given, const batch_flags *flags, bool only_plans,
                              int64_t threads, const astra_batch_report *r, console *screen,
                              astra_error *error) {
    enum { MERGE_BYTES = 256 << 20, MERGE_SECONDS = 30 };
    if (r->failed == r->volumes)
        return fail(error, ASTRA_BAD_INPUT,
                    "none of the scans can be reconstructed; the warnings above say why");
    const int64_t tasks = count_tasks(&flags->cluster, r->volumes);
    if (!only_plans)
        return write_submit_script(
            given, (slurm_needs){"batch", tasks, threads, r->plan, MERGE_BYTES, MERGE_SECONDS},
            screen, error);
    if (!given->json) {
        printf("volumes     %" PRId64 "\n", r->volumes);
        print_needs(&r->plan, false);
    }
    return ASTRA_OK;
}

static astra_status batch(const arguments *given, void *typed, console *screen,
                          astra_error *error) {
    console_allow_resuming(screen);
    astra_settings settings = *(astra_settings *)typed;
    batch_flags *flags = given->own_settings;
    astra_batch_options *o = &flags->options;
    const bool only_plans = settings.dry_run;
    if (flags->series && !(parse_pair(flags->series, ':', &o->series_length, &o->series_stride) &&
                           o->series_length > 0))
        return fail(
            error, ASTRA_BAD_INPUT,
            "--series cannot be \"%s\"; it takes LENGTH or LENGTH:STRIDE in views, such as 900:450",
            flags->series);
    TRY(resolve_part(&flags->cluster, given, screen, &settings, &o->part, error));
    astra_batch_report r = {0};
    const astra_status status = astra_batch(given->inputs, given->input_count, given->output,
                                            &settings, o, &screen->observer, &r, error);
    if (status != ASTRA_OK && !(status == ASTRA_IO_FAILED && r.failed + r.missing > 0))
        return status;
    if (settings.dry_run)
        TRY(tell_plan(given, flags, only_plans, settings.threads, &r, screen, error));
    else
        console_note(screen, "computed %" PRId64 " of the %" PRId64 " volumes in %.2f s",
                     r.computed, r.volumes, seconds_now() - screen->started);
    if (!settings.dry_run && !o->part.shards && status == ASTRA_OK)
        console_note(screen, "see %s/index.html", given->output);
    if (given->json)
        TRY(console_print_json(screen, json_report(given->output, &r, settings.dry_run), error));
    return status;
}

int command_batch(int argc, char **argv) {
    batch_flags flags = {0};
    const command_syntax syntax = {
        "batch",
        "SCAN... -o DIR ",
        "Reconstructs many scans with one set of options. DIR gets a volume for each, results.csv\n"
        "and index.html. It also takes --entry all, and --output-range shared.",
        astra_settings_options(),
        "the scans",
        .takes_output = true,
        .takes_many_inputs = true,
        .own_options = OPTIONS,
        .own_settings = &flags};
    astra_settings settings = astra_settings_defaults();
    return run_command(&syntax, argc, argv, &settings, batch);
}
