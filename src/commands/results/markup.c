#include "commands/results/markup.h"

#include "base/text/number.h"

#include <csv.h>
#include <math.h>

number_words figure(double number, int digits) {
    number_words words = {""};
    if (isfinite(number))
        number_format(number_rounded(number, number, digits), words.text, sizeof words.text);
    return words;
}

void html_text(FILE *page, const char *text) {
    static const char SPECIAL[] = "&<>\"'";
    static const char *const ENTITIES[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    for (const char *c = text; *c; ++c)
        if (strchr(SPECIAL, *c))
            put(page, "%s", ENTITIES[strchr(SPECIAL, *c) - SPECIAL]);
        else
            put(page, "%c", *c);
}

void html_begin(FILE *page, const char *title, const char *subject) {
    put(page,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta name=\"generator\" content=\"astra_c %s\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>%s ",
        astra_version(), title);
    html_text(page, subject);
    put(page, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<h1>%s <code>",
        (const char *)PAGE_STYLE, title);
    html_text(page, subject);
    put(page, "</code></h1>\n");
}

void html_warnings(FILE *page, const name_list *warnings) {
    for (int64_t i = 0; i < warnings->count; ++i) {
        put(page, "%s<li>", i == 0 ? "<ul class=\"warning\">" : "");
        html_text(page, warnings->names[i]);
        put(page, "</li>%s", i + 1 == warnings->count ? "</ul>\n" : "");
    }
}

void html_end(FILE *page) {
    put(page, "</body>\n</html>\n");
}

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
void csv_text(FILE *file, bool is_first, const char *text) {
    char *rest = NULL, cell[PATH_MAX + 1];
    (void)number_read(text, &rest);
    const bool is_measure = rest != text && !rest[strspn(rest, "cmnu")],
               is_formula = *text && strchr("=+-@\t\r", *text) && !is_measure;
    text_format(cell, sizeof cell, "%s%s", is_formula ? "'" : "", text);
    put(file, "%s", is_first ? "" : ",");
    if (strpbrk(cell, "\",;\t\r\n"))
        (void)csv_fwrite(file, cell, strlen(cell)); /* as for put */
    else
        put(file, "%s", cell);
}
