/* A failed write to standard error has nowhere to be reported, so those results are dropped. */
#include "cli.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, LINE_SIZE = 2 * ASTRA_MESSAGE_SIZE };

/* Seconds between two drawings of the bar: in place on a terminal, or as lines in a log. */
static const double TERMINAL_PERIOD = 0.1, LOG_PERIOD = 5;

/* So that, with the program's exit, a stop takes under a second. */
static const struct itimerspec GRACE = {.it_value.tv_nsec = 600000000};

static volatile sig_atomic_t stop_signal, has_deadline;
static timer_t deadline;

static void on_stop(int signal_number) {
    stop_signal = signal_number;
    if (has_deadline)
        (void)timer_settime(deadline, 0, &GRACE, NULL);
}

static void on_deadline(int signal_number) {
    static const char LAST_WORDS[] = "\nastra-c: stopped by a signal; the same command goes on "
                                     "from any work that was finished\n";
    /* What is stuck may be standard error itself. */
    const bool said = poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0 &&
                      write(STDERR_FILENO, LAST_WORDS, sizeof LAST_WORDS - 1) > 0;
    (void)said;
    _exit(EXIT_SIGNALLED + (stop_signal ? stop_signal : signal_number));
}

void console_limit_stopping(void) {
    has_deadline = signal(SIGALRM, on_deadline) != SIG_ERR &&
                   timer_create(CLOCK_MONOTONIC, NULL, &deadline) == 0;
}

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
    return !stop_signal;
}

static void catch_signals(void) {
    static const int STOPS[] = {SIGINT, SIGTERM, SIGHUP};
    /* The handler serves once, so a second signal ends the program at once. */
    const struct sigaction stop = {.sa_handler = on_stop,
                                   .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    bool caught =
        signal(SIGXFSZ, SIG_IGN) != SIG_ERR; /* a size limit then fails the write instead */
    for (size_t i = 0; i < sizeof STOPS / sizeof STOPS[0]; ++i) {
        struct sigaction before;
        caught =
            caught && sigaction(STOPS[i], NULL, &before) == 0 &&
            (before.sa_handler == SIG_IGN || sigaction(STOPS[i], &stop, NULL) == 0); /* nohup */
    }
    if (!caught)
        complain("cannot catch signals; a stopped run will leave a hidden .part file");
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
    catch_signals();
}

void console_mute(console *screen) {
    screen->quiet = true;
    screen->observer.warning = NULL;
}

int console_exit_status(astra_status status) {
    return status == ASTRA_OK          ? EXIT_SUCCESS
           : status == ASTRA_CANCELLED ? EXIT_SIGNALLED + stop_signal
           : status == ASTRA_BAD_INPUT ? EXIT_BAD_INPUT
                                       : EXIT_FAILURE;
}

int console_close(console *screen, astra_status status, const astra_error *error) {
    clear_bar(screen);
    json_decref(screen->warnings);
    if (status == ASTRA_CANCELLED)
        complain("stopped by a signal (%s); the output was not made", strsignal(stop_signal));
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

json_t *json_text(const char *text) {
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain)
        return value;
    for (char *c = plain; *c; ++c)
        if ((unsigned char)*c > 127)
            *c = '?';
    value = json_string(plain);
    free(plain);
    return value;
}

json_t *json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_numbers(const double *values, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; ++i)
        if (json_array_append_new(list, json_real(values[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

json_t *json_setting(const astra_settings *settings, const char *name) {
    char text[256];
    astra_option_format(astra_option_find(astra_settings_options(), name), settings, text,
                        sizeof text);
    return json_string(text);
}
