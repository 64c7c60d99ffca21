/* Flags from tables of options. Abbreviations are not accepted, since each new flag would break
 * the scripts that used one. */
#include "common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 64, HELP_COLUMN = 28 };

static const astra_option COMMON_OPTIONS[] = {
    {"output", ASTRA_OPTION_TEXT, offsetof(arguments, output), "OUT", "Where to write; also as -o"},
    {"config", ASTRA_OPTION_TEXT, offsetof(arguments, config_path), "FILE",
     "Lines of NAME = VALUE, which the flags beat"},
    {"json", ASTRA_OPTION_SWITCH, offsetof(arguments, json), NULL,
     "Print the result as one JSON object"},
    {"quiet", ASTRA_OPTION_SWITCH, offsetof(arguments, quiet), NULL,
     "Show only warnings and errors"},
    {"mpi", ASTRA_OPTION_SWITCH, offsetof(arguments, mpi), NULL,
     "On unless --no-mpi, with which each rank of mpirun works alone"},
    {0},
};

static const astra_option *common_options(const command_syntax *syntax) {
    return COMMON_OPTIONS + !syntax->takes_output;
}

static void print_options(const astra_option *option, const void *defaults) {
    for (; option->name; ++option) {
        const bool is_switch = astra_option_is_switch(option);
        const int width =
            printf("  --%s%s%s", option->name, is_switch || *option->value == '=' ? "" : " ",
                   is_switch ? "" : option->value);
        if (width >= HELP_COLUMN)
            printf("\n");
        printf("%*s%s", width >= HELP_COLUMN ? HELP_COLUMN : HELP_COLUMN - width, "", option->help);
        char value[NAME_SIZE] = "";
        if (!is_switch && defaults)
            astra_option_format(option, defaults, value, sizeof value);
        if (value[0])
            printf(" (default: %s)", value);
        printf("\n");
    }
}

static int print_help(const command_syntax *syntax, const void *defaults) {
    printf("usage: astra-c %s %s[OPTIONS]\n\n%s\n\n", syntax->name, syntax->usage, syntax->summary);
    if (syntax->own_options)
        print_options(syntax->own_options, NULL);
    print_options(syntax->options, defaults);
    print_options(common_options(syntax), NULL);
    printf("\nEvery switch has a --no- form.\n");
    return EXIT_SUCCESS;
}

enum { TABLES = 3 };

typedef struct option_table {
    const astra_option *options; /* may be NULL */
    void *owner;
} option_table;

typedef struct parser {
    const command_syntax *syntax;
    void *settings;
    arguments *given;
    char **next, **end;
    option_table tables[TABLES];
    bool has_ended_flags; /* with --, after which a name may begin with a dash */
} parser;

static const astra_option *find_option(const parser *state, const char *name, void **owner) {
    const astra_option *option = NULL;
    for (const option_table *table = state->tables; table < state->tables + TABLES && !option;
         ++table) {
        option = table->options ? astra_option_find(table->options, name) : NULL;
        *owner = table->owner;
    }
    return option;
}

static size_t shared_start(const char *flag, const char *typed) {
    size_t length = 0;
    while (flag[length] && flag[length] == (typed[length] == '_' ? '-' : typed[length]))
        ++length;
    return length;
}

/* Slips and other spellings, as in --centre, mostly begin as the flag does. */
static void complain_of_unknown(const parser *state, const char *name) {
    const char *command = state->syntax->name, *nearest = NULL;
    size_t longest = 3;
    for (const option_table *table = state->tables; table < state->tables + TABLES; ++table)
        for (const astra_option *option = table->options; option && option->name; ++option) {
            const size_t shared = shared_start(option->name, name);
            if (shared > longest ||
                (shared == longest && nearest && strlen(option->name) < strlen(nearest))) {
                longest = shared;
                nearest = option->name;
            }
        }
    if (nearest)
        complain("%s has no option --%s; try --%s, or see astra-c %s --help", command, name,
                 nearest, command);
    else
        complain("%s has no option --%s; see astra-c %s --help", command, name, command);
}

/* `flag` is NAME or NAME=VALUE. */
static bool parse_flag(parser *state, const char *flag) {
    char name[NAME_SIZE] = "";
    const size_t length = strcspn(flag, "=");
    memcpy(name, flag, length < NAME_SIZE ? length : NAME_SIZE - 1);
    const char *value = flag[length] ? flag + length + 1 : NULL;
    void *owner = NULL;
    const astra_option *option = find_option(state, name, &owner);
    if (!option && !value && strncmp(name, "no-", 3) == 0) {
        const astra_option *negated = find_option(state, name + 3, &owner);
        option = negated && astra_option_is_switch(negated) ? negated : NULL;
        value = "false";
    }
    if (!option) {
        complain_of_unknown(state, name);
        return false;
    }
    if (!value && astra_option_is_switch(option))
        value = "true";
    char usual[NAME_SIZE] = "";
    const bool has_count =
        state->next < state->end && !(*state->next)[strspn(*state->next, "-0123456789")];
    if (!value && !has_count && sscanf(option->value, "[N=%20[0-9]", usual) == 1)
        value = usual;
    if (!value && state->next < state->end && strncmp(*state->next, "--", 2) != 0)
        value = *state->next++;
    if (!value) {
        complain("--%s needs a value: %s", name, option->value);
        return false;
    }
    astra_error error;
    if (astra_option_parse(option, value, owner, &error) != ASTRA_OK) {
        complain("%s", error.message);
        return false;
    }
    state->given->flags[state->given->flag_count++] = (astra_config_entry){option, value};
    return true;
}

static bool parse_word(parser *state, const char *word) {
    const bool is_flag = word[0] == '-' && !state->has_ended_flags;
    if (is_flag && strcmp(word, "--") == 0)
        return state->has_ended_flags = true;
    if (is_flag && strcmp(word, "-o") == 0)
        return parse_flag(state, "output");
    if (is_flag && word[1] == '-')
        return parse_flag(state, word + 2);
    if (is_flag || !state->syntax->input) {
        complain("%s did not expect \"%s\"; see astra-c %s --help", state->syntax->name, word,
                 state->syntax->name);
        return false;
    }
    if (state->given->input && !state->syntax->takes_many_inputs) {
        complain("%s did not expect \"%s\" after \"%s\"; it takes one input, so quote any pattern, "
                 "or use astra-c batch for many scans",
                 state->syntax->name, word, state->given->input);
        return false;
    }
    state->given->input = state->given->inputs[state->given->input_count++] = word;
    return true;
}

static bool parse_words(parser state) {
    state.given->input = NULL;
    state.given->input_count = state.given->flag_count = 0;
    while (state.next < state.end)
        if (!parse_word(&state, *state.next++))
            return false;
    return true;
}

static bool read_config(const parser *state) {
    astra_config *config = &state->given->config;
    astra_error error;
    astra_status status =
        astra_config_read(state->given->config_path, state->syntax->options, config, &error);
    for (int64_t i = 0; i < config->count && status == ASTRA_OK; ++i) {
        const astra_config_entry entry = config->entries[i];
        status = astra_option_parse(entry.option, entry.value, state->settings, &error);
    }
    if (status != ASTRA_OK)
        complain("%s", error.message);
    return status == ASTRA_OK;
}

int release_arguments(arguments *given, int exit_status) {
    astra_config_release(&given->config);
    free((void *)given->inputs);
    free(given->flags);
    return exit_status;
}

/* Open MPI's mpirun, those of other MPIs, and srun. What is typed in srun's shell runs once. */
int launched_ranks(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    size = size ? size : getenv("PMI_SIZE");
    size = size || getenv("SLURM_PTY_PORT") ? size : getenv("SLURM_STEP_NUM_TASKS");
    const long count = size ? strtol(size, NULL, 10) : 1;
    return count > 1 && count <= INT32_MAX ? (int)count : 1;
}

/* Each task of an srun may have been given its own. */
static bool is_shard(const arguments *given) {
    for (int64_t i = 0; i < given->flag_count; ++i)
        if (strcmp(given->flags[i].option->name, "shard") == 0)
            return true;
    return false;
}

int parse_arguments(const command_syntax *syntax, int argc, char **argv, void *settings,
                    arguments *given) {
    *given = (arguments){.mpi = true, .own_settings = syntax->own_settings};
    for (int i = 0; i < argc && strcmp(argv[i], "--") != 0; ++i)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return print_help(syntax, settings);
    given->inputs = calloc((size_t)argc + 1, sizeof *given->inputs);
    given->flags = calloc((size_t)argc + 1, sizeof *given->flags);
    if (!given->inputs || !given->flags) {
        complain("out of host memory");
        return release_arguments(given, EXIT_FAILURE);
    }
    const parser state = {syntax,
                          settings,
                          given,
                          argv,
                          argv + argc,
                          {{syntax->options, settings},
                           {syntax->own_options, syntax->own_settings},
                           {common_options(syntax), given}}};
    /* The flags name the config file, and are then read again over it. */
    if (!parse_words(state) || (given->config_path && !(read_config(&state) && parse_words(state))))
        return release_arguments(given, EXIT_BAD_INPUT);
    const bool lacks_input = syntax->input && !given->input && !syntax->takes_many_inputs;
    if (lacks_input || (syntax->takes_output && !given->output)) {
        complain("%s is missing; usage: astra-c %s %s[OPTIONS]", lacks_input ? syntax->input : "-o",
                 syntax->name, syntax->usage);
        return release_arguments(given, EXIT_BAD_INPUT);
    }
    if (given->mpi && launched_ranks() > 1 && !syntax->takes_ranks && !is_shard(given)) {
        complain("%s cannot be shared among %d ranks, which would all do the same; only "
                 "reconstruct can. Sweeps and batches take --slurm or --shard, and --no-mpi lets "
                 "each work alone",
                 syntax->name, launched_ranks());
        return release_arguments(given, EXIT_BAD_INPUT);
    }
    return GO_ON;
}
