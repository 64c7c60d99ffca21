/* Lines of `name = value`, or the two columns that a spreadsheet makes of them. */
#include "options/config.h"

#include "io/files/names.h"
#include "io/text/settings_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t"

/* A misspelt setting must not pass for a title: it has a name in small letters and a value of one
 * word, or any name and a number. */
static bool is_title(const setting_line *line) {
    const char *name = line->name, *value = line->value;
    static const char *const HEADINGS[] = {"name", "key", "option", "flag", "setting", "parameter"};
    for (int i = 0; i < COUNT_OF(HEADINGS); ++i)
        if (strcmp(name, HEADINGS[i]) == 0 && strncasecmp(value, "value", 5) == 0)
            return true;
    const bool is_one_word = !strpbrk(value, BLANKS);
    return !line->has_equals && !strchr(value, '=') &&
           !(is_one_word && (!line->had_capitals || (is_digit(*value) && line->separator != ' ')));
}

/* A line such as "Pixel size; 0,65", whose first word begins a setting's name, must not pass for a
 * title. */
static bool is_name_with_blanks(const astra_option *table, const char *name, const char *value) {
    const char *cell = value + strcspn(value, ":,;\t");
    const size_t length = strlen(name);
    for (const astra_option *option = table; option->name && *cell; ++option)
        if (strncmp(option->name, name, length) == 0 && option->name[length] == '-' &&
            strncasecmp(option->name + length + 1, value, 3) == 0)
            return true;
    return false;
}

static bool parses(const astra_option *option, const char *value, astra_error *error) {
    return option_check(option, value, error) == ASTRA_OK;
}

/* Rewrites decimal commas, and the semicolons or blanks between numbers, as the flag has them. */
static astra_status rewrite_numbers(const text_file *file, char *value, astra_error *error) {
    char typed[48];
    text_format(typed, sizeof typed, "%s", value);
    REQUIRE(strchr(value, '.') || !commas_to_points(value, strlen(value)).may_mark_thousands, error,
            "%s, line %" PRId64 ": the comma in \"%.40s\" may mark decimals or thousands; "
            "write a decimal point, or leave it out",
            file->path, file->line, typed);
    for (char *c = value; *c; ++c)
        if (*c == ';' || (strchr(BLANKS, *c) && c > value && is_digit(c[-1]) && is_digit(c[1])))
            *c = ',';
    return ASTRA_OK;
}

astra_status config_resolve_value(const text_file *file, astra_config_entry *entry, char *value,
                                  astra_error *error) {
    const astra_option *option = entry->option;
    entry->value = !*value && astra_option_is_switch(option) ? "true" : value;
    astra_error why;
    if (parses(option, entry->value, &why))
        return ASTRA_OK;
    if (astra_option_is_switch(option) || option->type == ASTRA_OPTION_CHOICE)
        for (char *c = value; *c; ++c)
            *c = (char)tolower((unsigned char)*c);
    else
        TRY(rewrite_numbers(file, value, error));
    REQUIRE(parses(option, value, NULL), error, "%s, line %" PRId64 ": %s", file->path, file->line,
            why.message);
    return ASTRA_OK;
}

static astra_status add_entry(const text_file *file, astra_config_entry entry, astra_config *config,
                              astra_error *error) {
    for (int64_t i = 0; i < config->count; ++i)
        if (config->entries[i].option == entry.option) {
            REQUIRE(strcmp(config->entries[i].value, entry.value) == 0, error,
                    "%s, line %" PRId64 ": %s was \"%.40s\" on an earlier line; keep one",
                    file->path, file->line, entry.option->name, config->entries[i].value);
            return ASTRA_OK;
        }
    config->entries[config->count++] = entry;
    return ASTRA_OK;
}

static astra_status read_line(const text_file *file, const astra_option *table,
                              const setting_line *line, astra_config *config, astra_error *error) {
    const char *name = line->name;
    char *value = line->value;
    astra_config_entry entry = {astra_option_find(table, name)};
    const astra_option *negated =
        strncmp(name, "no-", 3) == 0 && !*value ? astra_option_find(table, name + 3) : NULL;
    if (negated && astra_option_is_switch(negated))
        return add_entry(file, (astra_config_entry){negated, "false"}, config, error);
    /* A title may begin with an option's name, as in "Data from March". */
    const bool is_prose = line->had_capitals && line->separator == ' ' && strpbrk(value, BLANKS);
    if (config->count == 0 && (!entry.option || is_prose) && is_title(line) &&
        !is_name_with_blanks(table, name, value))
        return ASTRA_OK;
    static const char *const TYPED_ONLY[] = {"o", "output", "config", "json", "quiet", "mpi", NULL};
    REQUIRE(entry.option || !is_listed(name, TYPED_ONLY), error,
            "%s, line %" PRId64 ": \"%s\" cannot be in a config file; give it on the command line",
            file->path, file->line, name);
    REQUIRE(entry.option, error,
            "%s, line %" PRId64 ": there is no setting \"%s\"; the names are those of the flags, "
            "such as pixel-size, and a comment starts with #",
            file->path, file->line, name);
    TRY(config_resolve_value(file, &entry, value, error));
    return add_entry(file, entry, config, error);
}

static astra_status read_lines(text_file *file, const astra_option *table, astra_config *config,
                               astra_error *error) {
    int64_t options = 0;
    while (table[options].name)
        ++options;
    ALLOCATE(config->entries, options, error);
    bool has_title = false;
    for (setting_line line = {0}; settings_next(file, &line);) {
        has_title |= isalnum((unsigned char)*line.name) != 0;
        TRY(read_line(file, table, &line, config, error));
    }
    REQUIRE(config->count > 0 || !has_title, error,
            "%s holds no setting; write lines such as \"filter = hann\"", file->path);
    return ASTRA_OK;
}

astra_status astra_config_read(const char *path, const astra_option *table, astra_config *config,
                               astra_error *error) {
    REQUIRE_GIVEN(config, error);
    *config = (astra_config){0};
    REQUIRE_GIVEN(path, error);
    REQUIRE_GIVEN(table, error);
    text_file file;
    astra_status status = text_open(path, MOST_SETTINGS_MIB, &file, error);
    config->text = file.bytes;
    if (status == ASTRA_OK)
        status = read_lines(&file, table, config, error);
    if (status != ASTRA_OK)
        astra_config_release(config);
    return status;
}

void astra_config_release(astra_config *config) {
    if (!config)
        return;
    free(config->entries);
    free(config->text);
    *config = (astra_config){0};
}
