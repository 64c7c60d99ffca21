#include "io/table.h"

#include "base/number.h"
#include "base/size.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SEPARATORS " \t;,\"[]"

typedef struct reader {
    const char *path;
    table *read;
    int64_t line, first_row_line;
    int64_t comma_line, point_line; /* one with each kind of decimal mark, or 0 */
} reader;

static astra_status read_text(const char *path, char **text, int64_t *size, astra_error *error) {
    struct stat found;
    REQUIRE(stat(path, &found) == 0, error, "%s: %s", path, strerror(errno));
    REQUIRE(S_ISREG(found.st_mode), error, "%s: not a file; give a text file of numbers", path);
    *size = found.st_size;
    ALLOCATE(*text, *size + 1, error);
    FILE *file = fopen(path, "rbe");
    REQUIRE(file, error, "%s: %s", path, strerror(errno));
    const bool whole = fread(*text, 1, (size_t)*size, file) == (size_t)*size;
    if (fclose(file) != 0 || !whole)
        return FAIL(error, ASTRA_IO_FAILED, "cannot read %s: %s", path, strerror(errno));
    REQUIRE(strlen(*text) == (size_t)*size, error,
            "%s is not plain text; if it is UTF-16, save it as UTF-8", path);
    return ASTRA_OK;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* A comma between two digits is a decimal mark within quotes, or where something else does all the
 * separating. Makes those into points, and returns whether there were any. */
static bool replace_decimal_commas(char *line) {
    const char *start = line + strspn(line, " \t"), *gap = start + strcspn(start, " \t;");
    bool others_separate = gap[strspn(gap, " \t;")] != '\0';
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
    cut_comment(line);
    const bool has_points = strchr(line, '.'), has_commas = replace_decimal_commas(line);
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
    if (is_title || numbers + words == 0)
        return ASTRA_OK;
    REQUIRE(words == 0, error, "%s, line %" PRId64 ": \"%.40s\" is not a number", r->path, r->line,
            first_word);
    r->point_line = has_points ? r->line : r->point_line;
    r->comma_line = has_commas ? r->line : r->comma_line;
    REQUIRE(!r->point_line || !r->comma_line, error,
            "%s: line %" PRId64 " has a comma within a number, and line %" PRId64
            " a point; use one decimal mark, and none between thousands",
            r->path, r->comma_line, r->point_line);
    if (t->rows++ == 0) {
        t->columns = numbers;
        r->first_row_line = r->line;
    }
    REQUIRE(numbers == t->columns, error,
            "%s, line %" PRId64 ": there are %" PRId64 " numbers, but line %" PRId64
            " has %" PRId64,
            r->path, r->line, numbers, r->first_row_line, t->columns);
    return ASTRA_OK;
}

static astra_status read_lines(reader *r, char *text, int64_t size, astra_error *error) {
    static const char MARK[] = "\xef\xbb\xbf";
    ALLOCATE(r->read->values, size / 2 + 1, error); /* a number and its separator take two bytes */
    text += strncmp(text, MARK, strlen(MARK)) == 0 ? strlen(MARK) : 0;
    for (r->line = 1; *text; ++r->line) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        TRY(read_line(r, line, error));
    }
    REQUIRE(r->read->rows > 0, error, "%s holds no line of numbers", r->path);
    return ASTRA_OK;
}

astra_status table_read(const char *path, table *read, astra_error *error) {
    *read = (table){0};
    char *text = NULL;
    int64_t size = 0;
    astra_status status = read_text(path, &text, &size, error);
    if (status == ASTRA_OK)
        status = read_lines(&(reader){path, read}, text, size, error);
    free(text);
    return status;
}
