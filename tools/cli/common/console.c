/* A failed write to standard error has nowhere to be reported, so those results are dropped. */
#include "common/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, LINE_SIZE = 2 * ASTRA_MESSAGE_SIZE };

/* Seconds between two drawings of the bar: in place on a terminal, or as lines in a log. */
static const double TERMINAL_PERIOD = 0.1, LOG_PERIOD = 5;

double seconds_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* Linux always has this clock */
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *prefix, const char *format,
                                                             va_list values) {
    char line[LINE_SIZE];
    if (vsnprintf(line, sizeof line, format, values) >= 0)
        (void)fprintf(stderr, "%s%s\n", prefix, line);
}

void complain(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line("astra-c: ", format, values);
    va_end(values);
}

astra_status fail(astra_error *error, astra_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    error->status = status;
    if (vsnprintf(error->message, sizeof error->message, format, values) < 0)
        error->message[0] = '\0';
    va_end(values);
    return status;
}

static void clear_bar(console *screen) {
    if (screen->bar_is_showing)
        (void)fputs("\r\033[K", stderr);
    screen->bar_is_showing = false;
}

void console_note(console *screen, const char *format, ...) {
    clear_bar(screen);
    va_list values;
    va_start(values, format);
    if (!screen->quiet)
        print_line("", format, values);
    va_end(values);
}

static void on_note(void *screen, const char *text) {
    console_note(screen, "%s", text);
}

static void on_warning(void *user, const char *text) {
    console *screen = user;
    clear_bar(screen);
    (void)fprintf(stderr, "warning: %s\n", text);
    if (json_array_append_new(screen->warnings, json_text(text)) != 0)
        complain("no memory to keep that warning for --json");
}

static void draw_bar(console *screen, double fraction, double seconds_left) {
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; ++i)
        bar[i] = i < fraction * BAR_WIDTH ? '#' : '.';
    const long left = (long)(seconds_left + 0.5);
    (void)fprintf(stderr, "%s[%s] %3.0f%%  %ld:%02ld:%02ld left%s", screen->is_terminal ? "\r" : "",
                  bar, 100 * fraction, left / 3600, left / 60 % 60, left % 60,
                  screen->is_terminal ? "\033[K" : "\n");
    screen->bar_is_showing = screen->is_terminal;
}

static bool on_progress(void *user, double fraction) {
    console *screen = user;
    const double now = seconds_now();
    /* What comes before the first step forward says nothing of the pace. */
    if (fraction <= 0)
        screen->bar_started = screen->bar_drawn = now;
    else if (!screen->quiet &&
             now - screen->bar_drawn >= (screen->is_terminal ? TERMINAL_PERIOD : LOG_PERIOD)) {
        draw_bar(screen, fraction, (now - screen->bar_started) * (1 - fraction) / fraction);
        screen->bar_drawn = now;
    }
    return !signal_caught();
}

void console_open(console *screen, const arguments *given) {
    const double now = seconds_now();
    *screen = (console){.observer = {{on_progress, screen}, on_note, on_warning, screen},
                        .quiet = given->quiet,
                        .is_terminal = isatty(STDERR_FILENO),
                        .started = now,
                        .bar_started = now,
                        .bar_drawn = now,
                        .warnings = json_array()};
    signals_catch();
}

void console_allow_resuming(console *screen) {
    screen->can_resume = true;
    signals_limit_stopping();
}

void console_mute(console *screen) {
    screen->quiet = true;
    screen->observer.warning = NULL;
}

int console_exit_status(astra_status status) {
    return status == ASTRA_OK          ? EXIT_SUCCESS
           : status == ASTRA_CANCELLED ? EXIT_SIGNALLED + signal_caught()
           : status == ASTRA_BAD_INPUT ? EXIT_BAD_INPUT
                                       : EXIT_FAILURE;
}

int console_close(console *screen, astra_status status, const astra_error *error) {
    clear_bar(screen);
    json_decref(screen->warnings);
    if (status == ASTRA_CANCELLED)
        complain("stopped by a signal (%s); %s", strsignal(signal_caught()),
                 screen->can_resume ? SAME_COMMAND_GOES_ON : "the output was not made");
    else if (status != ASTRA_OK)
        complain("%s", error->message);
    return console_exit_status(status);
}

astra_status console_print_json(console *screen, json_t *result, astra_error *error) {
    clear_bar(screen);
    const bool printed =
        json_object_set_new(result, "seconds", json_real(seconds_now() - screen->started)) == 0 &&
        json_object_set(result, "warnings", screen->warnings) == 0 &&
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) == 0 &&
        printf("\n") > 0;
    json_decref(result);
    return printed ? ASTRA_OK : fail(error, ASTRA_IO_FAILED, "cannot print the result as JSON");
}
