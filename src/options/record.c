#include "options/record.h"

#include "base/text/number.h"
#include "io/hdf5/h5_values.h"

#include <stdlib.h>

static h5_path path_of(const astra_option *option, const char *group) {
    h5_path path;
    text_format(path.text, sizeof path.text, "%s/%s", group, option->name);
    for (char *dash = path.text; (dash = strchr(dash, '-'));)
        *dash = '_'; /* NeXus names have no dashes */
    return path;
}

static bool is_number(const astra_option *option, const char *text, double *number) {
    char *rest = NULL;
    *number = number_read(text, &rest);
    return option->type != ASTRA_OPTION_TEXT && rest != text && !*rest;
}

void option_record(const astra_option *option, const void *settings, writer *file,
                   const char *group) {
    char text[OPTION_TEXT_SIZE];
    double number = 0;
    astra_option_format(option, settings, text, sizeof text);
    if (is_number(option, text, &number))
        write_numbers(file, path_of(option, group).text, &number, 0);
    else if (text[0])
        write_text(file, path_of(option, group).text, text);
}

void options_record(const astra_option *table, const void *settings, writer *file,
                    const char *group) {
    for (; table->name; ++table)
        option_record(table, settings, file, group);
}

astra_status option_record_each(const astra_option *option, const char *const *texts, int64_t count,
                                writer *file, const char *group, astra_error *error) {
    double *numbers = NULL;
    ALLOCATE(numbers, count, error);
    bool are_numbers = true;
    for (int64_t i = 0; i < count; ++i)
        are_numbers &= is_number(option, texts[i], &numbers[i]);
    if (are_numbers)
        write_numbers(file, path_of(option, group).text, numbers, count);
    else
        write_texts(file, path_of(option, group).text, texts, count);
    free(numbers);
    return ASTRA_OK;
}

astra_status options_as_text(const astra_option *table, const void *settings, const char *prefix,
                             char **text, astra_error *error) {
    enum { LINE_SIZE = OPTION_TEXT_SIZE + 64 };
    int64_t count = 0;
    while (table[count].name)
        ++count;
    ALLOCATE(*text, count * LINE_SIZE, error);
    for (char *end = *text; table->name; ++table, end += strlen(end)) {
        char value[OPTION_TEXT_SIZE];
        astra_option_format(table, settings, value, sizeof value);
        if (value[0])
            text_format(end, LINE_SIZE, "%s%s=%s\n", prefix, table->name, value);
    }
    return ASTRA_OK;
}
