#include "pipeline/record.h"

#include "base/number.h"
#include "base/size.h"

void options_record(const astra_option *table, const void *settings, writer *file,
                    const char *group) {
    for (; table->name; ++table) {
        char text[OPTION_TEXT_SIZE], path[256], *rest = NULL;
        astra_option_format(table, settings, text, sizeof text);
        text_format(path, sizeof path, "%s/%s", group, table->name);
        for (char *dash = path; (dash = strchr(dash, '-'));)
            *dash = '_'; /* NeXus names have no dashes */
        const double number = number_read(text, &rest);
        if (table->type != ASTRA_OPTION_TEXT && rest != text && !*rest)
            write_numbers(file, path, &number, 0);
        else if (text[0])
            write_text(file, path, text);
    }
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
