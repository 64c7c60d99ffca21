/* submit.sh: it submits itself as a job array and as the merge, so that the command is written
 * once, and no name is ever read by more than one shell. */
#include "shards.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRIPT_NAME "submit.sh"
#define HEADING "#!/usr/bin/env bash\n# astra_c submit script "

enum { SCRIPT_VERSION = 2, CHECKSUM_SIZE = sizeof "# checksum 01234567\n" };

/* A plan's time is a rough guess for a fast GPU, and its memory leaves none for reading ahead. */
static const double TIME_FACTOR = 3, SPARE_SECONDS = 300, MEMORY_FACTOR = 1.5, SPARE_MIB = 512;

/* A failure stays in the stream. */
__attribute__((format(printf, 2, 3))) static void put(FILE *script, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vfprintf(script, format, values);
    va_end(values);
}

/* As one word, and on one line: sbatch refuses a script with a carriage return in it. */
static void put_quoted(FILE *script, const char *text) {
    put(script, "'");
    for (const unsigned char *c = (const unsigned char *)text; *c; ++c)
        if (*c < ' ')
            put(script, "'$'\\x%02x''", *c);
        else if (*c == '\'')
            put(script, "'\\''");
        else
            put(script, "%c", *c);
    put(script, "'");
}

static bool is_flag(astra_config_entry flag, const char *name) {
    return strcmp(flag.option->name, name) == 0;
}

bool sbatch_asks_for_gpus(const arguments *given) {
    static const char *const PATTERNS[] = {"--gres=gpu*", "--gres=*,gpu*", "--gpus*", "-G*"};
    for (int64_t i = 0; i < given->flag_count; ++i)
        for (size_t k = 0; k < sizeof PATTERNS / sizeof *PATTERNS; ++k)
            if (is_flag(given->flags[i], "sbatch") &&
                fnmatch(PATTERNS[k], given->flags[i].value, 0) == 0)
                return true;
    return false;
}

static void put_command(FILE *script, const arguments *given, const char *command,
                        const char *program, const char *home) {
    put(script, "run() {\n    cd ");
    put_quoted(script, home);
    put(script, "\n    exec ");
    put_quoted(script, program);
    put(script, " %s --no-mpi \"$@\"", command);
    for (const astra_config_entry *flag = given->flags; flag < given->flags + given->flag_count;
         ++flag) {
        if (is_flag(*flag, "slurm") || is_flag(*flag, "sbatch") || is_flag(*flag, "json"))
            continue;
        put(script, " \\\n        --%s=", flag->option->name);
        put_quoted(script, flag->value);
    }
    put(script, " --");
    for (int64_t i = 0; i < given->input_count; ++i) {
        put(script, " \\\n        ");
        put_quoted(script, given->inputs[i]);
    }
    put(script, "\n}\n");
}

static void put_resources(FILE *script, int64_t threads, int64_t bytes, double seconds) {
    put(script, " --ntasks=1 --time=%.0f --cpus-per-task=%" PRId64 " --mem=%.0fM",
        ceil((TIME_FACTOR * seconds + SPARE_SECONDS) / 60), threads,
        ceil(MEMORY_FACTOR * (double)bytes / (1 << 20) + SPARE_MIB));
}

static void put_options(FILE *script, const arguments *given, slurm_needs needs) {
    put(script, "site_options=(");
    for (int64_t i = 0; i < given->flag_count; ++i)
        if (is_flag(given->flags[i], "sbatch")) {
            put(script, " ");
            put_quoted(script, given->flags[i].value);
        }
    put(script, " )\ntask_options=( --job-name=astra-%s --array=0-%" PRId64, needs.command,
        needs.tasks - 1);
    put_resources(script, needs.threads, needs.task.memory, needs.task.seconds);
    put(script, "%s )\nmerge_options=( --job-name=astra-merge",
        needs.task.gpu_memory ? " --gres=gpu:1" : "");
    put_resources(script, needs.threads, needs.merge_memory, needs.merge_seconds);
    put(script, " )\n\n");
}

static const char SUBMISSION[] =
    "# Slurm refuses two ways of asking for one thing, and heeds only the last --gres. So a later\n"
    "# option displaces its rivals, and all the resources go into one list.\n"
    "resolve() {\n"
    "    local option all=\" $*\" resources=\n"
    "    options=()\n"
    "    for option; do\n"
    "        case $option in\n"
    "        --mem=*) [[ $all == *\" --mem-per-\"* ]] || options+=(\"$option\") ;;\n"
    "        --cpus-per-task=*) [[ $all == *\" --cpus-per-gpu\"* ]] || options+=(\"$option\") ;;\n"
    "        --gres=*)\n"
    "            [[ ,${option#*=} != *,gpu* ]] || resources=${resources#,gpu:1}\n"
    "            resources+=,${option#*=} ;;\n"
    "        --gpus* | -G*)\n"
    "            resources=${resources#,gpu:1}\n"
    "            options+=(\"$option\") ;;\n"
    "        *) options+=(\"$option\") ;;\n"
    "        esac\n"
    "    done\n"
    "    [[ -z $resources ]] || options+=(--gres=\"${resources#,}\")\n"
    "}\n"
    "site_options+=(\"$@\")\n"
    "for option in \"${site_options[@]}\"; do\n"
    "    case $option in\n"
    "    --array* | -a* | --gres* | --gpu* | -G* | --*-per-gpu*) ;;\n"
    "    *) merge_options+=(\"$option\") ;;\n"
    "    esac\n"
    "done\n"
    "cd \"$(dirname -- \"${BASH_SOURCE[0]}\")\"\n"
    "mkdir -p logs\n"
    "# Slurm reads a log's whole path as a pattern. Where that would change it, jobs open their "
    "own.\n"
    "logs=(logs/task-%a.log logs/merge.log)\n"
    "[[ $(pwd -P) != *[%\\\\]* ]] || logs=(/dev/null /dev/null)\n"
    "submit=(sbatch --parsable --requeue --open-mode=append)\n"
    "resolve \"${task_options[@]}\" \"${site_options[@]}\"\n"
    "tasks=$(\"${submit[@]}\" --output=\"${logs[0]}\" \"${options[@]}\" " SCRIPT_NAME " task)\n"
    "resolve \"${merge_options[@]}\"\n"
    "merge=$(\"${submit[@]}\" --output=\"${logs[1]}\" \"${options[@]}\" \\\n"
    "    --dependency=\"afterany:${tasks%%;*}\" " SCRIPT_NAME " merge)\n"
    "echo \"Submitted the tasks as job ${tasks%%;*}, and their merge as job ${merge%%;*}\"\n";

static void put_script(FILE *script, const arguments *given, slurm_needs needs, const char *program,
                       const char *home) {
    put(script,
        HEADING "%d\n# Run it to submit the %s, and again for whatever is then missing. Its "
                "arguments go to\n"
                "# sbatch, each as one word, such as --array=3,7.\nset -eo pipefail\n\n",
        SCRIPT_VERSION, needs.command);
    put_options(script, given, needs);
    put_command(script, given, needs.command, program, home);
    put(script,
        "\nmeans=()\n"
        "[[ -z $SLURM_CPUS_PER_TASK ]] || means+=(--threads=\"$SLURM_CPUS_PER_TASK\")\n"
        "[[ ${SLURM_MEM_PER_NODE:-0} == 0 ]] || means+=(--memory-limit=\"$SLURM_MEM_PER_NODE\"M)\n"
        "log_to() { [[ ! /dev/stderr -ef /dev/null ]] || exec &>>\"logs/$1.log\"; }\n"
        "case $1 in\n"
        "task)\n"
        "    log_to \"task-$SLURM_ARRAY_TASK_ID\"\n"
        "    run \"${means[@]}\" --shard=\"$SLURM_ARRAY_TASK_ID/%" PRId64 "\" ;;\n"
        "merge)\n"
        "    log_to merge\n"
        "    run \"${means[@]}\" --merge ;;\n"
        "esac\n\n%s",
        needs.tasks, SUBMISSION);
}

static bool may_replace(const char *path) {
    char start[sizeof HEADING] = "";
    struct stat found;
    if (lstat(path, &found) != 0)
        return true;
    FILE *file = S_ISREG(found.st_mode) ? fopen(path, "re") : NULL;
    const bool is_read = file && fread(start, 1, sizeof start - 1, file) > 0;
    return file && fclose(file) == 0 && is_read && strcmp(start, HEADING) == 0;
}

/* FNV-1a, of all but a script's last line, which holds it. */
static void format_checksum(const char *text, size_t size, char line[CHECKSUM_SIZE]) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; ++i)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    (void)snprintf(line, CHECKSUM_SIZE, "# checksum %08" PRIx32 "\n", hash); /* it fits */
}

static bool is_unedited(const char *path) {
    FILE *file = fopen(path, "re");
    char *text = NULL, line[CHECKSUM_SIZE] = "";
    size_t room = 0;
    const ssize_t size = (file ? getdelim(&text, &room, '\0', file) : 0) - (CHECKSUM_SIZE - 1);
    if (size > 0)
        format_checksum(text, (size_t)size, line);
    const bool matches = size > 0 && strcmp(text + size, line) == 0;
    free(text);
    return file && fclose(file) == 0 && matches;
}

/* Sites need their own lines in it, such as for modules. */
static bool keep_if_edited(const char *path, console *screen) {
    if (access(path, F_OK) != 0 || is_unedited(path))
        return true;
    char kept[PATH_MAX + 32];
    int number = 0;
    do
        (void)snprintf(kept, sizeof kept, "%.*s.kept-%d.sh", (int)(strlen(path) - strlen(".sh")),
                       path, ++number);
    while (access(kept, F_OK) == 0);
    console_note(screen, "%s may have been edited, so it is kept as %s", path, kept);
    return rename(path, kept) == 0;
}

static bool write_script(const char *path, mode_t mode, const char *text, size_t size) {
    char checksum[CHECKSUM_SIZE];
    format_checksum(text, size, checksum);
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    const bool is_whole = descriptor >= 0 && dprintf(descriptor, "%s%s", text, checksum) > 0;
    return descriptor >= 0 && close(descriptor) == 0 && is_whole;
}

static bool save_script(const char *temporary, const char *path, const arguments *given,
                        slurm_needs needs, console *screen) {
    char program[PATH_MAX], home[PATH_MAX], *text = NULL;
    size_t size = 0;
    FILE *script = realpath("/proc/self/exe", program) && getcwd(home, sizeof home)
                       ? open_memstream(&text, &size)
                       : NULL;
    if (!script)
        return false;
    put_script(script, given, needs, program, home);
    struct stat old = {.st_mode = ACCESSPERMS};
    (void)stat(path, &old); /* there may be none */
    const bool has_failed = ferror(script),
               is_written =
                   fclose(script) == 0 && !has_failed &&
                   write_script(temporary, (old.st_mode & ACCESSPERMS) | S_IRWXU, text, size);
    free(text);
    return is_written && keep_if_edited(path, screen) && rename(temporary, path) == 0;
}

astra_status write_submit_script(const arguments *given, slurm_needs needs, console *screen,
                                 astra_error *error) {
    char path[PATH_MAX], temporary[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" SCRIPT_NAME, given->output) >= PATH_MAX ||
        snprintf(temporary, sizeof temporary, "%s/." SCRIPT_NAME ".%d", given->output,
                 (int)getpid()) >= PATH_MAX)
        return fail(error, ASTRA_BAD_INPUT, "the output's name is too long");
    for (int64_t i = 0; i < given->flag_count; ++i)
        if (is_flag(given->flags[i], "sbatch") && given->flags[i].value[0] != '-')
            return fail(error, ASTRA_BAD_INPUT,
                        "--sbatch cannot be \"%s\"; it takes one option as one word, such as "
                        "--sbatch=--partition=gpu",
                        given->flags[i].value);
    if (!may_replace(path))
        return fail(
            error, ASTRA_BAD_INPUT,
            "%s exists and is not an earlier script of ours; choose another folder, or remove it",
            path);
    if (mkdir(given->output, 0777) != 0 && errno != EEXIST)
        return fail(error, ASTRA_BAD_INPUT, "cannot create %s: %s", given->output, strerror(errno));
    if (!save_script(temporary, path, given, needs, screen)) {
        fail(error, ASTRA_IO_FAILED, "cannot write %s: %s", path, strerror(errno));
        (void)unlink(temporary); /* if it was made */
        return error->status;
    }
    console_note(screen,
                 "wrote %s, for %" PRId64 " task%s with %" PRId64
                 " CPUs and %s; run it to submit them",
                 path, needs.tasks, needs.tasks == 1 ? "" : "s", needs.threads,
                 needs.task.gpu_memory ? "a GPU each" : "no GPU (add --device cuda for one)");
    return ASTRA_OK;
}
