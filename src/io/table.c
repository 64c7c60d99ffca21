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

/* A typeset minus is a minus. A degree sign, and a colon that ends a field, only separate. */
static void plain_signs(char *line) {
    static const char MINUS[] = "\u2212", DEGREE_SIGN[] = "\u00b0";
    char *kept = line;
    for (const char *c = line; *c; ++kept) {
        const bool is_minus = strncmp(c, MINUS, strlen(MINUS)) == 0,
                   is_degree = strncmp(c, DEGREE_SIGN, strlen(DEGREE_SIGN)) == 0;
        if (is_minus || is_degree) {
            *kept = is_minus ? '-' : ' ';
            c += strlen(is_minus ? MINUS : DEGREE_SIGN);
        } else {
            *kept = (char)(*c == ':' && isblank((unsigned char)c[1]) ? ' ' : *c);
            ++c;
        }
    }
    *kept = '\0';
}

static astra_status read_line(reader *r, char *line, astra_error *error) {
    table *t = r->read;
    char whole[sizeof t->heading] = "";
    if (t->rows == 0 && line[strspn(line, SEPARATORS)])
        text_format(whole, sizeof whole, "%s", line);
    cut_comment(line);
    plain_signs(line);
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
    REQUIRE(r->read->rows > 0, error,
            "%s holds no line of numbers%s%.60s%s; write bare numbers, with no unit after them",
            r->file.path, *r->read->heading ? ", and ends with \"" : "", r->read->heading,
            *r->read->heading ? "\"" : "");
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

static bool counts_up(const table *t) {
    bool counts = true;
    for (int64_t row = 1; row < t->rows && counts; ++row)
        counts = t->values[row * t->columns] == t->values[0] + (double)row;
    return counts;
}

void table_drop_running_numbers(table *read, int64_t columns) {
    if (read->columns != columns + 1 || !counts_up(read))
        return;
    for (int64_t i = 0; i < read->rows * columns; ++i)
        read->values[i] = read->values[i + i / columns + 1];
    read->columns = columns;
}

/* Whether each row is a running number and a value, and the values are not all the same. */
static bool is_numbered(const table *t) {
    bool varies = false;
    for (int64_t row = 1; row < t->rows && t->columns == 2; ++row)
        varies |= t->values[2 * row + 1] != t->values[1];
    return varies && counts_up(t);
}

static int find_word(const char *text, const char *const *words) {
    for (int first = 0, length = 0; text[first]; first += length ? length : 1) {
        for (length = 0; isalpha((unsigned char)text[first + length]);)
            ++length;
        for (const char *const *word = words; *word; ++word)
            if (strncasecmp(*word, text + first, (size_t)length) == 0 && !(*word)[length])
                return first;
    }
    return -1;
}

/* Whether the heading has two fields, and only the first has one of the words. Where spaces
 * separate, a unit in brackets is part of the field before it. */
static bool names_first_of_two(const table *t, const char *const *words) {
    char heading[sizeof t->heading], *rest = NULL;
    memcpy(heading, t->heading, sizeof heading);
    const char *separators = strpbrk(heading, "\t;,") ? "\t;," : "# ";
    bool is_named[2] = {false, false};
    int fields = 0;
    for (const char *field = strtok_r(heading, separators, &rest); field;
         field = strtok_r(NULL, separators, &rest)) {
        fields += fields == 0 || !strchr("([", *field);
        is_named[fields > 1] |= find_word(field, words) >= 0;
    }
    return fields == 2 && is_named[0] && !is_named[1];
}

astra_status table_read_list(const char *path, const char *const *names, table *read,
                             astra_error *error) {
    const astra_status status = table_read(path, read, error);
    if (status == ASTRA_OK && min64(read->rows, read->columns) == 1) {
        *read = (table){read->rows * read->columns, 1, read->values};
        return ASTRA_OK;
    }
    const bool numbered = status == ASTRA_OK && is_numbered(read);
    table column;
    bool is_read = false;
    const astra_status asked = answer_of(read_file(path, true, &column, NULL), &is_read, error);
    if (is_read && column.columns == 1 && status != ASTRA_OUT_OF_MEMORY) {
        free(read->values);
        *read = column;
        REQUIRE(!numbered, error,
                "%s: each comma may be a decimal mark, or follow a running number; write decimal "
                "points, or one number on each line",
                path);
        return ASTRA_OK;
    }
    free(column.values);
    TRY(asked);
    TRY(status);
    REQUIRE(numbered, error,
            "%s has %" PRId64 " numbers on a line; write one, or a running number and then one",
            path, read->columns);
    REQUIRE(!names_first_of_two(read, names), error,
            "%s: its first column counts up like running numbers, but is headed as the values "
            "(\"%.60s\"); keep only the column that is meant",
            path, read->heading);
    table_drop_running_numbers(read, 1);
    return ASTRA_OK;
}

int table_find_heading(const table *read, const char *const *words) {
    return find_word(read->heading, words);
}
