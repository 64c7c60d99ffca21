#include "io/text/ini_file.h"

#include "base/text/number.h"

#include <ini.h>
#include <math.h>

typedef struct ini_reading {
    text_file text;
    ini_file *made;
    astra_status status;
    astra_error *error;
} ini_reading;

/* inih would take an indented line for the rest of the value above, and likewise what does not fit
 * its buffer for another line. */
static char *give_line(char *buffer, int size, void *user) {
    char *line = text_next_line(&((ini_reading *)user)->text);
    if (line)
        text_format(buffer, (size_t)size, "%s", trimmed(line, " \t\v\f"));
    return line ? buffer : NULL;
}

/* An entry's three texts lie in one allocation. */
astra_status ini_add(ini_file *self, const char *section, const char *name, const char *value,
                     int64_t line, astra_error *error) {
    MAKE_ROOM(self->entries, self->count, self->capacity, error);
    ini_entry entry = {.line = line};
    ALLOCATE(entry.section, (int64_t)(strlen(section) + strlen(name) + strlen(value) + 3), error);
    entry.name = stpcpy(entry.section, section) + 1;
    entry.value = stpcpy(entry.name, name) + 1;
    memcpy(entry.value, value, strlen(value));
    entry.value = trimmed(entry.value, " \t\"");
    self->entries[self->count++] = entry;
    return ASTRA_OK;
}

static int take_entry(void *user, const char *section, const char *name, const char *value) {
    ini_reading *r = user;
    if (r->status == ASTRA_OK && name && value)
        r->status = ini_add(r->made, section, name, value, r->text.line, r->error);
    return true;
}

astra_status ini_read(const char *path, ini_file *made, astra_error *error) {
    *made = (ini_file){path};
    ini_reading reading = {.made = made, .error = error};
    reading.status = text_open(path, MOST_SETTINGS_MIB, &reading.text, error);
    if (reading.status == ASTRA_OK) /* its only complaint is of lines that are titles */
        (void)ini_parse_stream(give_line, &reading, take_entry, &reading);
    text_close(&reading.text);
    return reading.status;
}

void ini_release(ini_file *self) {
    for (int64_t i = 0; i < self->count; ++i)
        free(self->entries[i].section);
    free(self->entries);
    *self = (ini_file){0};
}

static bool gives(const ini_entry *entry, const char *section, const char *name) {
    return *entry->value && strcasecmp(entry->name, name) == 0 &&
           (!section || !*entry->section || strcasecmp(entry->section, section) == 0);
}

const char *ini_text(const ini_file *self, const char *section, const char *name) {
    for (int64_t i = 0; i < self->count; ++i)
        if (gives(&self->entries[i], section, name))
            return self->entries[i].value;
    return "";
}

astra_status scanner_number(const char *path, const ini_entry *entry, number_rules rules,
                            double *value, astra_error *error) {
    char text[64], *end = NULL;
    text_format(text, sizeof text, "%s", entry->value);
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    *value = number_read(text, &end);
    REQUIRE(end > text && !*end && fabs(*value) <= INT32_MAX &&
                (*value > 0 || !(rules & POSITIVE)) &&
                (!(rules & WHOLE) || (*value == floor(*value) && !comma)),
            error, "%s, line %" PRId64 ": %s is \"%.40s\"; it must be a %snumber%s", path,
            entry->line, entry->name, entry->value, rules & WHOLE ? "whole " : "",
            rules & POSITIVE ? " above 0" : "");
    return ASTRA_OK;
}

static astra_status read_number(const ini_file *self, const ini_key *key, astra_error *error) {
    *key->value = NAN;
    for (int64_t i = 0; i < self->count; ++i) {
        const ini_entry *entry = &self->entries[i];
        const double earlier = *key->value;
        if (!gives(entry, key->section, key->name))
            continue;
        TRY(scanner_number(self->path, entry, key->rules, key->value, error));
        REQUIRE(isnan(earlier) || earlier == *key->value, error,
                "%s, line %" PRId64 ": %s was %g on an earlier line; keep one", self->path,
                entry->line, key->name, earlier);
    }
    REQUIRE(!(key->rules & REQUIRED) || !isnan(*key->value), error,
            "%s has no %s; give the whole file that the scanner saved", self->path, key->name);
    return ASTRA_OK;
}

astra_status ini_numbers(const ini_file *self, const ini_key *keys, astra_error *error) {
    for (const ini_key *key = keys; key->name; ++key)
        TRY(read_number(self, key, error));
    return ASTRA_OK;
}
