#include "run/startup/identity.h"

#include "base/math/random.h"
#include "base/text/number.h"
#include "io/readers/readers.h"
#include "options/option.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t add_facts(uint64_t stamp, const char *name, const struct stat *of,
                          struct timespec changed) {
    const int64_t facts[] = {of->st_size, of->st_mtim.tv_sec, of->st_mtim.tv_nsec, changed.tv_sec,
                             changed.tv_nsec};
    return hash_more(hash_more(stamp, facts, sizeof facts), name, (int64_t)strlen(name));
}

static astra_status stamp_file(const char *path, file_stamps *stamps, astra_error *error) {
    struct stat found;
    if (stat(path, &found) != 0) {
        REQUIRE(errno == ENOENT, error, "%s: %s", path, strerror(errno)); /* such as a glob */
        return ASTRA_OK;
    }
    if (!S_ISREG(found.st_mode))
        return ASTRA_OK;
    char real[PATH_MAX];
    const char *name = realpath(path, real) ? real : path;
    uint64_t *by = stamps->by;
    by[STAMP_CURRENT] = add_facts(by[STAMP_CURRENT], name, &found, found.st_ctim);
    by[STAMP_VERSION_1] = add_facts(by[STAMP_VERSION_1], name, &found, (struct timespec){0});
    return ASTRA_OK;
}

static astra_status stamp_files(const name_list *files, file_stamps *stamps, astra_error *error) {
    for (int64_t i = 0; i < files->count; ++i)
        TRY(stamp_file(files->names[i], stamps, error));
    return ASTRA_OK;
}

astra_status identity_of_files(const scan_file *file, file_stamps *stamps, astra_error *error) {
    *stamps = (file_stamps){0};
    for (const frame_store *store = file->stores; store; store = store->next)
        TRY(stamp_files(&store->files, stamps, error));
    TRY(stamp_file(file->path, stamps, error));
    return file->settings->angles ? ASTRA_OK
                                  : identity_of_source(file->angles_file, STAMP_CURRENT,
                                                       &stamps->by[STAMP_CURRENT], error);
}

/* The views' numbers may come through a link from any other file. */
uint64_t identity_of_views(const open_scan *scan, uint64_t stamp) {
    const acquisition_geometry *acquisition = &scan->acquisition;
    const int64_t column_bytes = acquisition->views * (int64_t)sizeof(double);
    stamp = hash_more(stamp, acquisition->angles, column_bytes);
    stamp =
        hash_more(stamp, acquisition->vectors.values, column_bytes * acquisition->vectors.columns);
    return hash_more(stamp, scan->shifts, column_bytes * 2);
}

/* Those of a volume include its parts. */
static astra_status stamp_all_of(const char *source, file_stamps *stamps, astra_error *error) {
    SCOPED(volume_close) stored_volume volume = {0};
    bool is_open = false;
    TRY(answer_of(volume_open(source, true, &volume, NULL), &is_open, error));
    if (is_open)
        TRY(stamp_files(&volume.store->files, stamps, error));
    SCOPED(names_release) name_list files = {0};
    bool has_files = false;
    if (!is_open)
        TRY(answer_of(find_scan_files(volume_source_file(source).text, &files, NULL), &has_files,
                      error));
    if (has_files)
        TRY(stamp_files(&files, stamps, error));
    return ASTRA_OK;
}

astra_status identity_of_source(const char *source, stamp_rule rule, uint64_t *stamp,
                                astra_error *error) {
    const file_path path = volume_source_file(source);
    file_stamps stamps = {{*stamp, *stamp}};
    if (rule == STAMP_CURRENT && *source)
        TRY(stamp_all_of(source, &stamps, error));
    else if (access(path.text, F_OK) == 0)
        TRY(stamp_file(path.text, &stamps, error));
    *stamp = stamps.by[rule];
    return ASTRA_OK;
}

/* Defaults are left out, so that a release with more settings still knows an earlier one's work. */
static bool print_settings(const astra_settings *settings, FILE *text) {
    bool printed = true;
    for (const astra_option *option = astra_settings_options(); option->name; ++option) {
        char value[OPTION_TEXT_SIZE];
        astra_option_format(option, settings, value, sizeof value);
        if (changes_result(option) && option_is_set(option, settings))
            printed &= fprintf(text, "--%s=%s\n", option->name, value) > 0;
    }
    return printed;
}

astra_status identity_of_request(const astra_settings *given, stamp_rule rule, uint64_t input,
                                 const char *more, char **identity, astra_error *error) {
    astra_settings asked = *given, *settings = &asked;
    if (rule == STAMP_VERSION_1) { /* in which these were the defaults */
        asked.pad = asked.pad == 1 ? NAN : asked.pad;
        asked.no_beam_drift = false;
    }
    for (const astra_option *option = astra_settings_options(); option->name; ++option) {
        char value[OPTION_TEXT_SIZE];
        astra_option_format(option, settings, value, sizeof value);
        if (option->type == ASTRA_OPTION_TEXT && changes_result(option))
            TRY(identity_of_source(value, rule, &input, error));
    }
    input = arrays_hash(given->arrays, input);
    size_t size = 0;
    FILE *text = open_memstream(identity, &size);
    const bool printed = text && print_settings(settings, text) &&
                         fprintf(text, "%sthe input=%016" PRIx64 "\n%s", more, input,
                                 rule == STAMP_CURRENT ? "the defaults=2\n" : "") > 0;
    return text && fclose(text) == 0 && printed
               ? ASTRA_OK
               : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

static bool print(const recon_problem *problem, const char *output, uint64_t input, int ranks,
                  const char *kernel, FILE *text) {
    astra_settings settings = problem_report(problem).settings;
    /* The kernel's name stands for the precision, unless both have that kernel. A centre that was
     * searched for follows from the rest, so it comes after them. */
    if (settings.projector <= ASTRA_PROJECTOR_DIRECT)
        settings.precision = ASTRA_PRECISION_MIXED;
    settings.setup.center = NAN;
    char center[32];
    number_format(or_else(problem->acquisition.setup.center, 0), center, sizeof center);
    return print_settings(&settings, text) &&
           fprintf(text,
                   "the input=%016" PRIx64
                   "\nthe centre=%s\nthe output=%s\nthe number of ranks=%d\n" KERNEL_NAME "=%s\n",
                   input, center, base_name(output), problem_is_one_slab(problem) ? ranks : 1,
                   kernel) > 0;
}

astra_status identity_of(const recon_problem *problem, const char *output, uint64_t input,
                         int ranks, const char *kernel, char **identity, astra_error *error) {
    const stored_volume *const SIDE[] = {&problem->side.guess.stored,
                                         &problem->side.volume_mask.stored,
                                         &problem_scan(problem)->mask};
    file_stamps stamps = {{arrays_hash(problem->request.arrays, input)}};
    for (int i = 0; i < COUNT_OF(SIDE); ++i)
        if (SIDE[i]->store)
            TRY(stamp_files(&SIDE[i]->store->files, &stamps, error));
    size_t size = 0;
    FILE *text = open_memstream(identity, &size);
    const bool printed =
        text &&
        print(problem, output, identity_of_views(problem_scan(problem), stamps.by[STAMP_CURRENT]),
              ranks, kernel, text);
    return text && fclose(text) == 0 && printed
               ? ASTRA_OK
               : FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
}

/* The first line of `some` that `all` lacks, or its end. */
static const char *first_lacking(const char *some, const char *all) {
    while (*some) {
        const size_t length = (size_t)(strchrnul(some, '\n') - some);
        const char *line = all;
        while (*line && (strncmp(line, some, length) != 0 || line[length] != '\n'))
            line = strchrnul(line, '\n') + (strchr(line, '\n') != NULL);
        if (!*line)
            break;
        some += length + (some[length] == '\n');
    }
    return some;
}

void identity_compare(const char *before, const char *now, char *change, size_t size) {
    const char *added = first_lacking(now, before), *dropped = first_lacking(before, now);
    const char *line = *added == '-' || !*dropped ? added : dropped;
    text_format(change, size, "%.*s", (int)strcspn(line, "=\n"), line);
}
