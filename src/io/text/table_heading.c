/* What a table's heading says of its columns. */
#include "io/text/table.h"
#include "io/text/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

const char *find_word(const char *text, const char *const *words) {
    for (size_t length = 0; *text; text += length ? length : 1) {
        for (length = 0; isalpha((unsigned char)text[length]);)
            ++length;
        for (const char *const *word = words; *word && length > 0; ++word)
            if (strncasecmp(*word, text, length) == 0 && !(*word)[length])
                return text;
    }
    return NULL;
}

/* Where a field lies in its line. Past the last, it is empty and at the line's end. */
typedef struct field {
    const char *start, *end;
} field;

static char delimiter_of(const char *line) {
    const char *mark = "\t;, ";
    while (mark[1] && !strchr(line, *mark))
        ++mark;
    return *mark;
}

/* Between spaces, a unit in brackets is part of the field before it. */
static field field_from(const char *start, char delimiter) {
    start += delimiter == ' ' ? strspn(start, " #") : 0;
    const char *end = start;
    for (bool is_quoted = false; *end; ++end) {
        is_quoted ^= *end == '"';
        if (*end == delimiter && !is_quoted &&
            !(delimiter == ' ' && end[1] && strchr("([", end[1])))
            break;
    }
    return (field){start, end};
}

static field field_at(const char *line, char delimiter, int64_t index) {
    field found = field_from(line, delimiter);
    while (index-- > 0)
        found = field_from(found.end + (*found.end != '\0'), delimiter);
    return found;
}

/* Empty ones at the end are a spreadsheet's. */
static int64_t count_fields(const char *line, char delimiter) {
    int64_t count = 0;
    for (field f = field_from(line, delimiter); f.start[strspn(f.start, " \t;,")]; ++count)
        f = field_from(f.end + (*f.end != '\0'), delimiter);
    return count;
}

static void copy_field(field f, char *text, size_t size) {
    text_format(text, size, "%.*s", (int)(f.end - f.start), f.start);
    const char *bare = trimmed(text, " \"'");
    memmove(text, bare, strlen(bare) + 1);
}

static bool is_row_of_units(const char *line) {
    static const char *const UNITS[] = {
        "deg", "degree", "degrees", "rad", "radians", "mrad", "px",   "pixel", "pixels", "nm",
        "um",  "mm",     "m",       "s",   "ms",      "sec",  "unit", "units", "counts", NULL};
    for (const char *c = line; *c; ++c)
        if (isalpha((unsigned char)*c) && (c == line || !isalpha((unsigned char)c[-1])) &&
            find_word(c, UNITS) != c)
            return false;
    return !strpbrk(line, "0123456789");
}

void heading_take_line(char heading[HEADING_SIZE], const char *line) {
    const char delimiter = delimiter_of(heading);
    const int64_t count = count_fields(heading, delimiter);
    const bool is_rule = !line[strspn(line, "-=_#|,; \t")],
               is_aligned = delimiter_of(line) == delimiter &&
                            (delimiter != ' ' || count_fields(line, delimiter) == count);
    char joined[HEADING_SIZE] = "";
    for (int64_t i = 0; i < count && is_aligned && is_row_of_units(line); ++i) {
        char name[HEADING_SIZE], unit[HEADING_SIZE];
        copy_field(field_at(heading, delimiter, i), name, sizeof name);
        copy_field(field_at(line, delimiter, i), unit, sizeof unit);
        text_append(joined, sizeof joined, "%.*s%s (%s)", i > 0, &delimiter, name, unit);
    }
    if (!is_rule)
        text_format(heading, HEADING_SIZE, "%s", *joined ? joined : line);
}

int64_t take_file_name(char *line, const char *heading, char *name, size_t size) {
    static const char *const FILES[] = {"file", "filename", "fname", "name", "path", NULL};
    const bool is_headed = has_word(heading, FILES);
    if (!is_headed && fnmatch("*.[[:alpha:]][[:alpha:]]*", line, 0) != 0)
        return -1;
    /* Between spaces, a comma is a decimal mark. */
    const char above = delimiter_of(heading),
               own = delimiter_of(
                   is_headed && above == ' ' && strchr(line, ',') && strchr(line, ' ') ? heading
                                                                                       : line);
    const int64_t count = count_fields(line, own);
    const bool is_aligned = is_headed && count == count_fields(heading, above);
    for (int64_t i = 0; i < count && count > 1 && i < HEADING_SIZE; ++i) {
        const field f = field_at(line, own, i);
        char title[HEADING_SIZE];
        copy_field(f, name, size);
        copy_field(field_at(heading, above, i), title, sizeof title);
        const bool is_word = name[strspn(name, "0123456789+-.,eE ")];
        const bool is_frame =
            has_image_suffix(name) && !has_suffix(name, ".txt") && !has_suffix(name, ".csv");
        if (!is_frame && !(is_aligned && is_word && has_word(title, FILES)))
            continue;
        char *first = line + (f.start - line);
        const char *end = f.end;
        if (own == ',' && *end) /* or it would keep other commas from being decimal marks */
            ++end;
        else if (own == ',')
            --first;
        memmove(first, end, strlen(end) + 1);
        return i;
    }
    return -1;
}

column_heading table_heading_of(const table *self, int64_t column) {
    column_heading found = {""};
    const char delimiter = delimiter_of(self->heading);
    const bool has_files = self->files.count > 0;
    if (count_fields(self->heading, delimiter) == self->columns + has_files)
        copy_field(
            field_at(self->heading, delimiter, column + (has_files && column >= self->file_field)),
            found.text, sizeof found.text);
    return found;
}

int64_t table_find_column(const table *self, const char *const *words) {
    int64_t found = -1, count = 0;
    for (int64_t column = 0; column < min64(self->columns, HEADING_SIZE); ++column)
        if (has_word(table_heading_of(self, column).text, words)) {
            found = column;
            ++count;
        }
    return count == 1 ? found : -1;
}

int64_t table_find_numbers(const table *self) {
    static const char *const NUMBERS[] = {"view", "index", "idx",    "frame", "projection",
                                          "proj", "image", "number", "no",    "nr",
                                          "n",    "i",     "id",     NULL};
    for (int64_t column = 0; column < min64(self->columns, HEADING_SIZE); ++column) {
        bool are_whole = has_word(table_heading_of(self, column).text, NUMBERS);
        for (int64_t row = 0; row < self->rows && are_whole; ++row)
            are_whole = fmod(self->values[row * self->columns + column], 1) == 0;
        if (are_whole)
            return column;
    }
    return -1;
}

astra_status table_sort_by_numbers(table *self, astra_error *error) {
    const int64_t column = table_find_numbers(self), width = self->columns;
    if (column < 0 || self->files.count > 0)
        return ASTRA_OK;
    double first = INFINITY, *sorted = NULL;
    ALLOCATE(sorted, self->rows * width, error);
    for (int64_t row = 0; row < self->rows; ++row) {
        first = fmin(first, self->values[row * width + column]);
        sorted[row * width + column] = NAN;
    }
    bool is_whole = true;
    for (int64_t row = 0; row < self->rows && is_whole; ++row) {
        const double *values = self->values + row * width, place = values[column] - first;
        is_whole = place < (double)self->rows && isnan(sorted[(int64_t)place * width + column]);
        if (is_whole)
            memcpy(sorted + (int64_t)place * width, values, sizeof *values * (size_t)width);
    }
    if (is_whole)
        memcpy(self->values, sorted, sizeof *sorted * (size_t)(self->rows * width));
    free(sorted);
    return ASTRA_OK;
}
