#include "io/text/table.h"

#include "base/text/number.h"
#include "io/text/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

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
    bool replaced = false, is_quoted = false;
    for (char *part = line; *part; is_quoted = !is_quoted) {
        const size_t length = strcspn(part, "\"");
        replaced |= (others_separate || is_quoted) && commas_to_points(part, length).any;
        part += length + (part[length] != '\0');
    }
    return replaced;
}

/* A spreadsheet's errors, such as #DIV/0!, are no comments, nor is a folder's name in a first
 * column of Windows paths. */
static void cut_comment(char *line) {
    const char *last = memrchr(line, '\\', strcspn(line, ";"));
    const bool has_path = last && strchr(line, ';') && strcspn(line, "\\") < strcspn(line, "#");
    char *mark = strchrnul(has_path ? last : line, '#');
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
    char file[PATH_MAX];
    const int64_t file_field = take_file_name(line, t->heading, file, sizeof file);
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
        heading_take_line(t->heading, whole);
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
    REQUIRE(t->rows == 0 || (file_field >= 0) == (t->files.count > 0), error,
            "%s: of lines %" PRId64 " and %" PRId64 ", only one names a file", r->file.path,
            r->first_row_line, r->file.line);
    if (file_field >= 0)
        TRY(names_add(&t->files, file, error));
    if (t->rows++ == 0) {
        t->file_field = file_field;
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
    text_close(&r.file);
    return status;
}

astra_status table_read(const char *path, table *read, astra_error *error) {
    return read_file(path, false, read, error);
}

void table_release(table *self) {
    free(self->values);
    names_release(&self->files);
    self->values = NULL;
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

static astra_status keep_column(table *self, int64_t column, astra_error *error) {
    TRY(table_sort_by_numbers(self, error));
    const column_heading own = table_heading_of(self, column);
    memcpy(self->heading, own.text, sizeof own.text);
    for (int64_t row = 0; row < self->rows; ++row)
        self->values[row] = self->values[row * self->columns + column];
    self->columns = 1;
    return ASTRA_OK;
}

/* Without a heading to say otherwise, "1,5" may be one number. */
static astra_status try_decimal_commas(const char *path, bool numbered, table *read,
                                       bool *is_column, astra_error *error) {
    table column;
    const astra_status status = answer_of(read_file(path, true, &column, NULL), is_column, error);
    *is_column &= column.columns == 1;
    table_release(*is_column ? read : &column);
    if (*is_column)
        *read = column;
    TRY(status);
    REQUIRE(!(*is_column && numbered), error,
            "%s: each comma may be a decimal mark, or follow a running number; write decimal "
            "points, or one number on each line",
            path);
    return ASTRA_OK;
}

astra_status table_read_list(const char *path, const char *const *names, table *read,
                             astra_error *error) {
    const astra_status status = table_read(path, read, error);
    const bool is_read = status == ASTRA_OK;
    const int64_t named = is_read && read->columns > 1 ? table_find_column(read, names) : -1;
    if (named > 0 || (named == 0 && table_find_numbers(read) > 0))
        return keep_column(read, named, error);
    if (is_read && (read->columns == 1 || (read->rows == 1 && read->files.count == 0))) {
        read->rows *= read->columns;
        read->columns = 1;
        return ASTRA_OK;
    }
    const bool numbered = is_read && is_numbered(read);
    bool is_column = false;
    if (status != ASTRA_OUT_OF_MEMORY)
        TRY(try_decimal_commas(path, numbered, read, &is_column, error));
    if (is_column)
        return ASTRA_OK;
    TRY(status);
    REQUIRE(named == 0 || numbered, error,
            "%s has %" PRId64 " numbers on a line; write one, or head the one that is meant \"%s\"",
            path, read->columns, names[0]);
    return keep_column(read, named == 0 ? 0 : 1, error);
}
