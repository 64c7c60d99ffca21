/* A text file, line by line, with or without a byte-order mark and with any line ends. */
#pragma once

#include "base/size.h"

enum { MOST_SETTINGS_MIB = 1, MOST_TABLE_MIB = 512 };

typedef struct text_file {
    const char *path;
    char *bytes, *rest;
    int64_t size;
    int64_t line; /* the number of the last one given */
} text_file;

/* Even after a failure, close it; a zeroed one is fine. */
astra_status text_open(const char *path, int most_mib, text_file *file, astra_error *error);

static inline void text_close(text_file *file) {
    free(file->bytes);
}

/* NULL after the last. The caller may change the line. */
char *text_next_line(text_file *file);

/* Cuts any of `characters` off both ends, in place. */
char *trimmed(char *text, const char *characters);

bool has_suffix(const char *text, const char *suffix);
/* Whether it ends as an image file's name does, in a dot and three or four letters. */
bool has_image_suffix(const char *text);

/* The one rule for decimal commas. Where the caller knows that commas separate nothing, each that
 * stands between two digits becomes a point. */
typedef struct decimal_commas {
    bool any;
    bool may_mark_thousands; /* as in 1,023 */
} decimal_commas;
decimal_commas commas_to_points(char *text, size_t length);

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
