/* Settings as people type them: names and values, flags and comments, or two columns of a
 * spreadsheet. */
#pragma once

#include "io/text/text.h"

enum { SETTING_NAME_SIZE = 64 };

typedef struct setting_line {
    char name[SETTING_NAME_SIZE]; /* in small letters, with - for _ */
    bool had_capitals;
    char separator; /* what ended the name */
    bool has_equals;
    char *value; /* in the file's bytes, without its quotes */
} setting_line;

/* False after the last. `line` starts zeroed. */
bool settings_next(text_file *file, setting_line *line);
