/* The parts of a page and of a CSV table. Whatever a name holds, it stays text. */
#pragma once

#include "commands/results/folder.h"
#include "io/files/names.h"

/* page.css and sweep.js, which the build turns into strings. */
extern const unsigned char PAGE_STYLE[], SWEEP_SCRIPT[];

/* With a decimal point in any locale, and "" for what is not finite. */
typedef struct number_words {
    char text[32];
} number_words;
number_words figure(double number, int digits);

/* For an element's content, or an attribute between double quotes. */
void html_text(FILE *page, const char *text);

/* Up to the end of the heading. */
void html_begin(FILE *page, const char *title, const char *subject);

/* A list, unless there are none. */
void html_warnings(FILE *page, const name_list *warnings);
void html_end(FILE *page);

/* One cell, after a comma unless it `is_first`. */
void csv_text(FILE *file, bool is_first, const char *text);

static inline void csv_number(FILE *file, double number) {
    put(file, ",%s", figure(number, 9).text);
}
