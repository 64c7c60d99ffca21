#include "io/text/settings_file.h"

#include <string.h>

#define BLANKS " \t"

static char *take_name(char *text, setting_line *line) {
    text += strspn(text, "\"'-");
    const size_t length = strcspn(text, BLANKS "=:,;\"'");
    text_format(line->name, sizeof line->name, "%.*s", (int)length, text);
    line->had_capitals = false;
    for (char *c = line->name; *c; ++c) {
        const bool is_capital = *c >= 'A' && *c <= 'Z';
        line->had_capitals |= is_capital;
        *c = (char)(*c == '_' ? '-' : is_capital ? *c - 'A' + 'a' : *c);
    }
    return text + length + (text[length] == '"' || text[length] == '\'');
}

/* Without its quotes, or else the comment and the empty cells that follow it. */
static char *value_in(char *rest) {
    rest += strspn(rest, BLANKS);
    rest += *rest && strchr("=:,;", *rest);
    rest += strspn(rest, BLANKS);
    char *closing = *rest == '"' || *rest == '\'' ? strchr(rest + 1, *rest) : NULL;
    if (closing && strchr("#", closing[1 + strspn(closing + 1, BLANKS ",;")])) {
        *closing = '\0';
        return rest + 1;
    }
    for (char *mark = rest; (mark = strchr(mark, '#'));)
        if (mark == rest || strchr(BLANKS ",;", mark[-1]))
            *mark = '\0';
        else
            ++mark;
    return trimmed(rest, BLANKS ",;");
}

bool settings_next(text_file *file, setting_line *line) {
    for (char *text; (text = text_next_line(file));) {
        text += strspn(text, BLANKS);
        const char first = text[strspn(text, BLANKS ",;\"")];
        const bool names_separator = strncmp(text, "sep=", 4) == 0; /* for Excel */
        if (!first || first == '#' || *text == ';' || *text == '[' || names_separator)
            continue;
        text = take_name(text, line);
        line->separator = *text;
        line->has_equals = text[strspn(text, BLANKS)] == '=';
        line->value = value_in(text);
        return true;
    }
    return false;
}
