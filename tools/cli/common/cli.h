/* The commands of astra-c, and what they share. They use only the library's public headers. */
#pragma once

#include <astra_c/astra_c.h>
#include <jansson.h>

enum { EXIT_BAD_INPUT = 2, EXIT_SIGNALLED = 128 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const astra_status tried = (call);                                                         \
        if (tried != ASTRA_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

/* Each takes the arguments after its own name, and returns the exit status. */
int command_reconstruct(int argc, char **argv);
int command_sweep(int argc, char **argv);
int command_batch(int argc, char **argv);
int command_info(int argc, char **argv);
int command_preprocess(int argc, char **argv);
int command_stitch(int argc, char **argv);
int command_simulate(int argc, char **argv);
int command_project(int argc, char **argv);
int command_edges(int argc, char **argv);
int command_segment(int argc, char **argv);
int command_tessellate(int argc, char **argv);
int command_selftest(int argc, char **argv);
int command_bench(int argc, char **argv);

/* arguments.c */

typedef struct command_syntax {
    const char *name, *usage, *summary;
    const astra_option *options;
    const char *input; /* such as "the scan"; NULL if it takes none */
    bool takes_output, takes_many_inputs, takes_ranks;
    /* Flags that no config file may hold, and where they go. They may be NULL. */
    const astra_option *own_options;
    void *own_settings;
} command_syntax;

typedef struct arguments {
    const char *input, *output, *config_path;
    astra_config config;
    bool json, quiet, mpi;
    void *own_settings; /* the syntax's */
    /* All that was typed, in order, for flags that repeat and commands that are passed on. */
    const char **inputs;
    astra_config_entry *flags;
    int64_t input_count, flag_count;
} arguments;

enum { GO_ON = -1 };

/* Fills `settings`, which holds the defaults. Returns GO_ON, or the status to exit with after the
 * help or a mistake. */
int parse_arguments(const command_syntax *syntax, int argc, char **argv, void *settings,
                    arguments *given);

/* The settings may point into the config file's text until this. Gives back `exit_status`. */
int release_arguments(arguments *given, int exit_status);

/* How many an MPI launcher has started, this process among them; or 1. */
int launched_ranks(void);

/* signals.c */

#define SAME_COMMAND_GOES_ON "the same command goes on from any work that was finished"

/* From here on, SIGINT, SIGTERM and SIGHUP are only noted, for signal_caught to give; else it is 0.
 */
void signals_catch(void);
int signal_caught(void);

/* For work that survives a kill: if it is slow to heed such a signal, the program just ends. */
void signals_limit_stopping(void);

/* console.c */

/* Standard error during a run: notes, warnings and the progress bar. */
typedef struct console {
    astra_observer observer;
    bool quiet, is_terminal, bar_is_showing, can_resume;
    double started, bar_started, bar_drawn;
    json_t *warnings;
} console;

/* From here on, a signal to stop cancels the run through its progress. */
void console_open(console *screen, const arguments *given);

/* For work that the same command goes on with after a stop. */
void console_allow_resuming(console *screen);

/* For all but the first of several processes that would say the same. */
void console_mute(console *screen);

int console_exit_status(astra_status status);

/* Reports a failure, and gives that. */
int console_close(console *screen, astra_status status, const astra_error *error);

/* Prints `result`, with the seconds and warnings so far, and releases it. */
astra_status console_print_json(console *screen, json_t *result, astra_error *error);

void console_note(console *screen, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints "astra-c: " and a line to standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Records a failure, and gives its status. */
astra_status fail(astra_error *error, astra_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

double seconds_now(void);

/* json.c */

json_t *json_cures(int64_t cures);
/* Each adds to `result`, or releases it and gives NULL. */
json_t *json_with_artefacts(json_t *result, const astra_settings *settings,
                            const astra_artefacts *found);
json_t *json_with_alignment(json_t *result, const astra_settings *settings,
                            const astra_alignment_summary *found);
/* Paths need not be UTF-8, but JSON must be. */
json_t *json_text(const char *text);

/* Null for one that is not finite. */
json_t *json_number(double number);
json_t *json_numbers(const double *values, int64_t count);

/* A setting as its flag would take it. */
json_t *json_setting(const astra_settings *settings, const char *name);

/* command.c */

typedef astra_status command_work(const arguments *given, void *settings, console *screen,
                                  astra_error *error);

/* Parses into `settings`, does the work, and gives the exit status. */
int run_command(const command_syntax *syntax, int argc, char **argv, void *settings,
                command_work *work);

/* needs.c: the bytes and the seconds of a plan. */
void print_needs(const astra_plan *plan, bool is_per_gpu);
json_t *json_needs(const astra_plan *plan);
