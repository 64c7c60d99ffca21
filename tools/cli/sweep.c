#include "shards.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct sweep_flags {
    const char *vary;
    astra_sweep_options options;
    cluster_flags cluster;
} sweep_flags;

static const astra_option OPTIONS[] = {
    {"vary", ASTRA_OPTION_TEXT, offsetof(sweep_flags, vary), "NAME=VALUES",
     "A flag below, with A,B,C or START:STOP:STEP, where x2 doubles; it may repeat"},
    {"truth", ASTRA_OPTION_TEXT, offsetof(sweep_flags, options.truth), "FILE",
     "Score the error against this volume, or a simulated scan's"},
    {"holdout", ASTRA_OPTION_SWITCH, offsetof(sweep_flags, options.holdout), NULL,
     "Score the error on views that are held out, in twice the time"},
    {"best-by", ASTRA_OPTION_CHOICE, offsetof(sweep_flags, options.best_by),
     "auto|truth/truth_error|holdout/holdout_error|entropy|sharpness|residual",
     "For auto, truth or holdout if scored; else entropy, or residual on a full turn"},
    CLUSTER_OPTIONS(sweep_flags),
    {0},
};

static json_t *json_report(const char *output, const astra_sweep_report *r) {
    // clang-format off
    return json_pack(
        "{s:o, s:I, s:I, s:[III], s:[II], s:o, s:I, s:I, s:I, s:f, s:o}",
        "output", json_text(output),
        "points", (json_int_t)r->points,
        "computed", (json_int_t)r->computed,
        "shape", (json_int_t)r->shape[0], (json_int_t)r->shape[1], (json_int_t)r->shape[2],
        "slices", (json_int_t)r->slices.first, (json_int_t)r->slices.end,
        "best", r->best < 0 ? json_null() : json_pack("{s:I, s:o, s:s, s:o}",
            "row", (json_int_t)r->best,
            "flags", json_text(r->best_flags),
            "by", astra_score_name(r->best_by),
            "score", json_number(r->best_score)),
        "openings", (json_int_t)r->openings,
        "corrections", (json_int_t)r->corrections,
        "runs", (json_int_t)r->runs,
        "compute_seconds", r->compute_seconds,
        "plan", json_needs(&r->plan));
    // clang-format on
}

static void tell_result(console *screen, const char *output, const astra_sweep_report *r) {
    console_note(
        screen, "computed %" PRId64 " of the %" PRId64 " points, in %" PRId64 " run%s and %.2f s",
        r->computed, r->points, r->runs, r->runs == 1 ? "" : "s", seconds_now() - screen->started);
    if (r->best >= 0)
        console_note(
            screen,
            "best by %s (%.4g): %s\nsee %s/index.html; reconstruct takes --config %s/best.cfg",
            astra_score_name(r->best_by), r->best_score, r->best_flags, output, output);
}

static astra_status sweep(const arguments *given, sweep_flags *flags, astra_settings settings,
                          console *screen, astra_error *error) {
    const bool only_plans = settings.dry_run;
    TRY(resolve_part(&flags->cluster, given, screen, &settings, &flags->options.part, error));
    astra_sweep_report r;
    TRY(astra_sweep(given->input, given->output, &settings, &flags->options, &screen->observer, &r,
                    error));
    if (!settings.dry_run) {
        tell_result(screen, given->output, &r);
    } else if (!only_plans) {
        const int64_t tasks = count_tasks(&flags->cluster, r.points);
        TRY(write_submit_script(given,
                                (slurm_needs){"sweep", tasks, settings.threads, r.plan,
                                              r.merge_memory, r.merge_seconds},
                                screen, error));
    } else if (!given->json) {
        printf("points      %" PRId64 " of %" PRId64 " x %" PRId64 " x %" PRId64 " (z, y, x)\n",
               r.points, r.shape[0], r.shape[1], r.shape[2]);
        print_needs(&r.plan, false);
    }
    return given->json ? console_print_json(screen, json_report(given->output, &r), error)
                       : ASTRA_OK;
}

static astra_status gather_and_sweep(const arguments *given, void *settings, console *screen,
                                     astra_error *error) {
    console_allow_resuming(screen);
    sweep_flags *flags = given->own_settings;
    const char **varied = calloc((size_t)given->flag_count, sizeof *varied);
    if (!varied)
        return fail(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    for (int64_t i = 0; i < given->flag_count; ++i)
        if (strcmp(given->flags[i].option->name, "vary") == 0)
            varied[flags->options.varied_count++] = given->flags[i].value;
    flags->options.varied = varied;
    const astra_status status = sweep(given, flags, *(astra_settings *)settings, screen, error);
    free((void *)varied);
    return status;
}

int command_sweep(int argc, char **argv) {
    sweep_flags flags = {0};
    const command_syntax syntax = {"sweep",
                                   "SCAN -o DIR --vary NAME=VALUES ",
                                   "Reconstructs the middle slice, or --slices, for a grid of "
                                   "settings, and scores each point.\n"
                                   "DIR gets index.html, results.csv, sweep.h5 and best.cfg.",
                                   astra_settings_options(),
                                   "the scan",
                                   .takes_output = true,
                                   .own_options = OPTIONS,
                                   .own_settings = &flags};
    astra_settings settings = astra_settings_defaults();
    return run_command(&syntax, argc, argv, &settings, gather_and_sweep);
}
