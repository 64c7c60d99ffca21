/* The one reader of settings: lines of a name and a value, under optional [sections]. */
#pragma once

#include "io/text/text.h"

enum { SETTING_NAME_SIZE = 64 };

typedef struct setting_line {
    char section[SETTING_NAME_SIZE]; /* the last one above it, or "" */
    char name[SETTING_NAME_SIZE];    /* in small letters, with - for _ */
    bool had_capitals;
    char separator; /* what ended the name */
    bool has_equals;
    char *value; /* in the file's bytes, without its quotes */
} setting_line;

/* A program writes NAME=VALUE, and all of the value counts. People also type flags and comments, or
 * save two columns of a spreadsheet. */
typedef enum settings_author { WRITTEN_BY_PROGRAM, WRITTEN_BY_HAND } settings_author;

/* False after the last. `line` starts zeroed. */
bool settings_next(text_file *file, settings_author author, setting_line *line);
