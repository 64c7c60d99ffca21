/* The settings that a scanner's program saves: lines of NAME=VALUE or NAME : VALUE, under optional
 * [sections]. Names and sections match in any case. */
#pragma once

#include "io/text/text.h"

#include <strings.h>

typedef struct ini_entry {
    char *section, *name, *value; /* the last without its quotes */
    int64_t line;
} ini_entry;

/* It borrows its path. Even after a failure, release it; a zeroed one is fine. */
typedef struct ini_file {
    const char *path;
    ini_entry *entries;
    int64_t count, capacity;
} ini_file;

astra_status ini_read(const char *path, ini_file *made, astra_error *error);
astra_status ini_add(ini_file *self, const char *section, const char *name, const char *value,
                     int64_t line, astra_error *error);
void ini_release(ini_file *self);

/* The first such value, or "". A section of NULL is any, and lines above the first are in all. */
const char *ini_text(const ini_file *self, const char *section, const char *name);

typedef enum number_rules {
    REQUIRED = 1,
    POSITIVE = 2,
    WHOLE = 4,
    COUNT = REQUIRED | POSITIVE | WHOLE
} number_rules;

typedef struct ini_key {
    const char *section, *name;
    double *value; /* NaN where the file has none */
    number_rules rules;
} ini_key;

/* The list ends with a key of no name. One that has two different values is refused. */
astra_status ini_numbers(const ini_file *self, const ini_key *keys, astra_error *error);

/* One number as a scanner's Windows may write it, with a decimal comma, but never with a mark for
 * thousands. The entry is one of the file at `path`. */
astra_status scanner_number(const char *path, const ini_entry *entry, number_rules rules,
                            double *value, astra_error *error);
