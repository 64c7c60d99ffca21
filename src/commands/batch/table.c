#include "commands/batch/table.h"

#include "options/config.h"

#include <csv.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_COLUMNS = 256, MOST_MIB = 16 };

typedef struct reading {
    text_file file;
    const astra_settings *common;
    batch_table *table;
    name_list cells;     /* of the row so far */
    int64_t scan_column; /* -1 until the heading is found */
    const astra_option *options[MOST_COLUMNS];
    bool is_remark[MOST_COLUMNS];
    astra_status status;
    astra_error *error;
} reading;

static bool is_one_of(const char *cell, const char *const *words) {
    while (*words && strcasecmp(cell, *words) != 0)
        ++words;
    return *words;
}

static astra_status read_heading(reading *r, astra_error *error) {
    static const char *const SCANS[] = {"scan", "scans", "file", "filename", "path", "name", NULL},
                             *const REMARKS[] = {"note",   "notes",   "comment", "comments",
                                                 "remark", "remarks", NULL};
    char **cells = r->cells.names;
    for (const char *const *word = SCANS; *word && r->scan_column < 0; ++word)
        for (int64_t i = 0; i < r->cells.count && r->scan_column < 0; ++i)
            r->scan_column = strcasecmp(cells[i] + strspn(cells[i], "# "), *word) == 0 ? i : -1;
    for (int64_t i = 0; i < r->cells.count && r->scan_column >= 0; ++i) {
        /* A first column without a heading numbers the rows. */
        r->is_remark[i] = i == r->scan_column || *cells[i] == '#' || is_one_of(cells[i], REMARKS) ||
                          (i == 0 && !*cells[i]);
        if (r->is_remark[i] || !*cells[i])
            continue;
        r->options[i] = option_find_spelled(astra_settings_options(), cells[i]);
        REQUIRE(r->options[i], error,
                "%s, line %" PRId64
                ": there is no setting \"%.60s\"; the headings are the flags' names, "
                "such as pixel-size, and one that starts with # is skipped",
                r->file.path, r->file.line, cells[i]);
        REQUIRE(r->options[i]->offset != offsetof(astra_settings, dry_run), error,
                "%s: dry-run is for the whole batch; give it as a flag", r->file.path);
        for (int64_t other = 0; other < i; ++other)
            REQUIRE(r->options[other] != r->options[i], error, "%s has two columns of %s; keep one",
                    r->file.path, r->options[i]->name);
    }
    return ASTRA_OK;
}

static astra_status keep_text(reading *r, const char *text, char **kept, astra_error *error) {
    name_list *texts = &r->table->texts;
    TRY(names_add(texts, text, error));
    *kept = texts->names[texts->count - 1];
    return ASTRA_OK;
}

static astra_status read_cell(reading *r, int64_t column, table_row *row, astra_error *error) {
    char *text = NULL;
    TRY(keep_text(r, r->cells.names[column], &text, error));
    row->scan = column == r->scan_column ? text : row->scan;
    if (r->is_remark[column])
        return ASTRA_OK;
    REQUIRE(r->options[column], error,
            "%s, line %" PRId64
            ": \"%.40s\" is under no heading; put quotes about a value that has a comma",
            r->file.path, r->file.line, text);
    astra_config_entry entry = {r->options[column]};
    TRY(config_resolve_value(&r->file, &entry, text, error));
    return astra_option_parse(entry.option, entry.value, &row->settings, error);
}

static astra_status read_row(reading *r, astra_error *error) {
    if (r->cells.count == 0 || *r->cells.names[0] == '#')
        return ASTRA_OK;
    table_row row = {NULL, r->file.line, *r->common};
    bool is_empty = true;
    for (int64_t i = 0; i < r->cells.count; ++i) {
        if (*r->cells.names[i])
            TRY(read_cell(r, i, &row, error));
        is_empty &= !*r->cells.names[i];
    }
    if (is_empty)
        return ASTRA_OK;
    REQUIRE(row.scan, error, "%s, line %" PRId64 ": the row names no scan", r->file.path,
            r->file.line);
    batch_table *all = r->table;
    REQUIRE(all->count < ASTRA_MOST_VOLUMES, error, "%s has more rows than the limit of %d",
            r->file.path, ASTRA_MOST_VOLUMES);
    MAKE_ROOM(all->rows, all->count, all->capacity, error);
    all->rows[all->count++] = row;
    return ASTRA_OK;
}

static astra_status add_cell(reading *r, const char *text, astra_error *error) {
    REQUIRE(r->cells.count < MOST_COLUMNS || !*text, error,
            "%s, line %" PRId64 ": there are over %d columns", r->file.path, r->file.line,
            MOST_COLUMNS);
    return r->cells.count < MOST_COLUMNS ? names_add(&r->cells, text, error) : ASTRA_OK;
}

static void on_cell(void *text, size_t size, void *user) {
    reading *r = user;
    if (r->status == ASTRA_OK)
        r->status = add_cell(r, size ? trimmed(text, " \t") : "", r->error);
}

static void on_row(int end, void *user) {
    reading *r = user;
    if (r->status == ASTRA_OK)
        r->status = (r->scan_column < 0 ? read_heading : read_row)(r, r->error);
    names_release(&r->cells);
    r->cells = (name_list){0};
}

/* Line by line, so that a message can say which. */
static astra_status read_rows(reading *r, char delimiter) {
    struct csv_parser parser;
    if (csv_init(&parser, CSV_APPEND_NULL | CSV_STRICT_FINI | CSV_STRICT) != 0)
        return FAIL(r->error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    csv_set_delim(&parser, (unsigned char)delimiter);
    bool is_sound = true;
    for (const char *line; is_sound && r->status == ASTRA_OK && (line = text_next_line(&r->file));)
        is_sound =
            line[strspn(line, " \t")] == '#' && r->scan_column >= 0
                ? true
                : csv_parse(&parser, line, strlen(line), on_cell, on_row, r) == strlen(line) &&
                      csv_parse(&parser, "\n", 1, on_cell, on_row, r) == 1;
    is_sound = is_sound && csv_fini(&parser, on_cell, on_row, r) == 0;
    csv_free(&parser);
    names_release(&r->cells);
    TRY(r->status);
    REQUIRE(is_sound || r->scan_column < 0, r->error,
            "%s, line %" PRId64 ": the quotes do not pair up; one inside a value is written twice",
            r->file.path, r->file.line);
    return ASTRA_OK;
}

/* The delimiter is the one that gives a heading. */
astra_status batch_table_read(const char *path, const astra_settings *common, batch_table *made,
                              astra_error *error) {
    *made = (batch_table){0};
    for (const char *delimiter = ",;\t"; *delimiter; ++delimiter) {
        reading r = {.common = common, .table = made, .scan_column = -1, .error = error};
        astra_status status = text_open(path, MOST_MIB, &r.file, error);
        if (status == ASTRA_OK)
            status = read_rows(&r, *delimiter);
        text_close(&r.file);
        TRY(status);
        if (r.scan_column >= 0)
            return ASTRA_OK;
    }
    return FAIL(error, ASTRA_BAD_INPUT,
                "%s has no column headed \"scan\"; begin it with a line such as scan,center,rings",
                path);
}

void batch_table_release(batch_table *self) {
    free(self->rows);
    names_release(&self->texts);
}
