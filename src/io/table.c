#include "io/table.h"

#include "base/number.h"
#include "io/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define SEPARATORS " \t;,\"[]"

typedef struct reader {
    text_file file;
    table *read;
    bool is_column; /* whether a line's only comma is a decimal mark */
    int64_t first_row_line;
    int64_t comma_line, point_line; /* one with each kind of decimal mark, or 0 */
} reader;

/* A comma between two digits is a decimal mark within quotes, or where something else does all the
 * separating. Makes those into points, and returns whether there were any. */
static bool replace_decimal_commas(char *line, bool is_column) {
    const char *start = line + strspn(line, " \t"), *gap = start + strcspn(start, " \t;");
    bool others_separate =
        gap[strspn(gap, " \t;")] != '\0' || (is_column && strchr(line, ',') == strrchr(line, ','));
    for (const char *c = line; (c = strchr(c, ',')); ++c)
        others_separate &= c > line && is_digit(c[-1]) && is_digit(c[1]);
    bool quoted = false, replaced = false;
    for (char *c = line; *c; ++c) {
        quoted ^= *c == '"';
        if (*c == ',' && (others_separate || quoted) && is_digit(c[-1]) && is_digit(c[1])) {
            *c = '.';
            replaced = true;
        }
    }
    return replaced;
}

/* A spreadsheet's errors, such as #DIV/0!, are no comments. */
static void cut_comment(char *line) {
    char *mark = line + strcspn(line, "#");
    const size_t length = strcspn(mark, SEPARATORS);
    if (length == 0 || !(strchr("!?", mark[length - 1]) || strncmp(mark, "#N/A", 4) == 0))
        *mark = '\0';
}

static astra_status read_line(reader *r, char *line, astra_error *error) {
    table *t = r->read;
    char whole[sizeof t->heading] = "";
    if (t->rows == 0 && line[strspn(line, SEPARATORS)])
        text_format(whole, sizeof whole, "%s", line);
    cut_comment(line);
    const bool has_points = strchr(line, '.'),
               has_commas = replace_decimal_commas(line, r->is_column);
    double *row = t->values + t->rows * t->columns;
    int64_t numbers = 0, words = 0;
    const char *first_word = NULL;
    char *rest = NULL;
    for (const char *field = strtok_r(line, SEPARATORS, &rest); field;
         field = strtok_r(NULL, SEPARATORS, &rest)) {
        char *end = NULL;
        const double value = number_read(field, &end);
        if (*end && words++ == 0)
            first_word = field;
        numbers += !*end;
        if (!*end)
            row[numbers - 1] = value;
    }
    const bool is_title = t->rows == 0 && words >= numbers;
    if (is_title && *whole)
        memcpy(t->heading, whole, sizeof whole);
    if (is_title || numbers + words == 0)
        return ASTRA_OK;
    REQUIRE(words == 0, error, "%s, line %" PRId64 ": \"%.40s\" is not a number", r->file.path,
            r->file.line, first_word);
    r->point_line = has_points ? r->file.line : r->point_line;
    r->comma_line = has_commas ? r->file.line : r->comma_line;
    REQUIRE(!r->point_line || !r->comma_line, error,
            "%s: line %" PRId64 " has a comma within a number, and line %" PRId64
            " a point; use one decimal mark, and none between thousands",
            r->file.path, r->comma_line, r->point_line);
    if (t->rows++ == 0) {
        t->columns = numbers;
        r->first_row_line = r->file.line;
    }
    REQUIRE(numbers == t->columns, error,
            "%s, line %" PRId64 ": there are %" PRId64 " numbers, but line %" PRId64
            " has %" PRId64,
            r->file.path, r->file.line, numbers, r->first_row_line, t->columns);
    return ASTRA_OK;
}

static astra_status read_lines(reader *r, astra_error *error) {
    /* A number and its separator take two bytes. */
    ALLOCATE(r->read->values, r->file.size / 2 + 1, error);
    for (char *line; (line = text_next_line(&r->file));)
        TRY(read_line(r, line, error));
    REQUIRE(r->read->rows > 0, error, "%s holds no line of numbers", r->file.path);
    return ASTRA_OK;
}

static astra_status read_file(const char *path, bool is_column, table *read, astra_error *error) {
    *read = (table){0};
    reader r = {.read = read, .is_column = is_column};
    astra_status status = text_open(path, MOST_TABLE_MIB, &r.file, error);
    if (status == ASTRA_OK)
        status = read_lines(&r, error);
    free(r.file.bytes);
    return status;
}

astra_status table_read(const char *path, table *read, astra_error *error) {
    return read_file(path, false, read, error);
}

/* Whether each row is a running number and a value, and the values are not all the same. */
static bool is_numbered(const table *t) {
    bool counts = t->columns == 2, varies = false;
    for (int64_t row = 1; row < t->rows && counts; ++row) {
        counts = t->values[2 * row] == t->values[0] + (double)row;
        varies |= t->values[2 * row + 1] != t->values[1];
    }
    return counts && varies;
}

astra_status table_read_list(const char *path, table *read, astra_error *error) {
    const astra_status status = table_read(path, read, error);
    if (status == ASTRA_OK && min64(read->rows, read->columns) == 1) {
        *read = (table){read->rows * read->columns, 1, read->values};
        return ASTRA_OK;
    }
    const bool numbered = status == ASTRA_OK && is_numbered(read);
    table column;
    if (read_file(path, true, &column, NULL) == ASTRA_OK && column.columns == 1) {
        free(read->values);
        *read = column;
        REQUIRE(!numbered, error,
                "%s: each comma may be a decimal mark, or follow a running number; write decimal "
                "points, or one number on each line",
                path);
        return ASTRA_OK;
    }
    free(column.values);
    TRY(status);
    REQUIRE(numbered, error,
            "%s has %" PRId64 " numbers on a line; write one, or a running number and then one",
            path, read->columns);
    for (int64_t row = 0; row < read->rows; ++row)
        read->values[row] = read->values[2 * row + 1];
    read->columns = 1;
    return ASTRA_OK;
}

int table_find_heading(const table *read, const char *const *words) {
    for (int first = 0, length = 0; read->heading[first]; first += length ? length : 1) {
        for (length = 0; isalpha((unsigned char)read->heading[first + length]);)
            ++length;
        for (const char *const *word = words; *word; ++word)
            if (strncasecmp(*word, read->heading + first, (size_t)length) == 0 && !(*word)[length])
                return first;
    }
    return -1;
}
