/* --distortion: the backward model of Discorpy, from its text files or its JSON. */
#include "base/text/number.h"
#include "io/text/text.h"
#include "scan/scan.h"

#include <ctype.h>
#include <strings.h>

enum { CENTER_X, CENTER_Y, FIRST_FACTOR, PLACES = FIRST_FACTOR + MOST_LENS_FACTORS };

/* A name says where the next number goes. With none, they come in Discorpy's order. */
typedef struct lens_parser {
    text_file file;
    double values[PLACES];
    bool is_given[PLACES];
    long next;
} lens_parser;

static void lens_parser_release(lens_parser *self) {
    text_close(&self->file);
}

static void take_name(lens_parser *self, const char *name) {
    static const char FACTOR[] = "factor";
    const size_t length = sizeof FACTOR - 1;
    if (strcasecmp(name, "xcenter") == 0)
        self->next = CENTER_X;
    else if (strcasecmp(name, "ycenter") == 0)
        self->next = CENTER_Y;
    else if (strcasecmp(name, "list_fact") == 0)
        self->next = FIRST_FACTOR;
    else if (strncasecmp(name, FACTOR, length) == 0 && is_digit(name[length]))
        self->next = FIRST_FACTOR + min64(strtol(name + length, NULL, 10), PLACES);
}

static astra_status take_value(lens_parser *self, const char *text, astra_error *error) {
    const text_file *file = &self->file;
    const char *rest = text;
    double value = NAN;
    REQUIRE(take_number(&rest, &value) && !*rest, error,
            "%s, line %" PRId64 ": '%s' is not a number", file->path, file->line, text);
    REQUIRE(self->next < PLACES, error, "%s, line %" PRId64 ": a lens has at most %d factors",
            file->path, file->line, MOST_LENS_FACTORS);
    REQUIRE(!self->is_given[self->next], error,
            "%s, line %" PRId64 ": this value was already given", file->path, file->line);
    self->is_given[self->next] = true;
    self->values[self->next++] = value;
    return ASTRA_OK;
}

/* A word is a name, or a number with a decimal comma, or several of either between commas. */
static astra_status take_word(lens_parser *self, char *word, astra_error *error) {
    for (char *rest = trimmed(word, ","); rest;) {
        const bool is_name = isalpha((unsigned char)*rest) && strcasecmp(rest, "nan") != 0;
        if (!is_name && !strchr(rest, '.'))
            (void)commas_to_points(rest, strlen(rest));
        const char *part = strsep(&rest, ",");
        if (is_name)
            take_name(self, part);
        else if (*part)
            TRY(take_value(self, part, error));
    }
    return ASTRA_OK;
}

static astra_status parse(const char *path, lens_distortion *lens, astra_error *error) {
    SCOPED(lens_parser_release) lens_parser self = {0};
    TRY(text_open(path, MOST_SETTINGS_MIB, &self.file, error));
    for (char *line; (line = text_next_line(&self.file));) {
        line[strcspn(line, "#")] = '\0';
        for (char *word; (word = strsep(&line, " \t=:;[]{}\"'"));)
            TRY(take_word(&self, word, error));
    }
    int count = 0;
    for (int place = 0; place < PLACES; ++place)
        count += self.is_given[place];
    for (int place = 0; place < max64(count, FIRST_FACTOR + 1); ++place)
        REQUIRE(self.is_given[place], error,
                "%s must give xcenter, ycenter, and then factor0, factor1 and so on with none left "
                "out, as Discorpy saves them",
                path);
    *lens = (lens_distortion){self.values[CENTER_X], self.values[CENTER_Y]};
    memcpy(lens->factors, self.values + FIRST_FACTOR, sizeof lens->factors);
    return ASTRA_OK;
}

static double stretch_at(const lens_distortion *lens, double radius) {
    double sum = 0;
    for (int k = MOST_LENS_FACTORS - 1; k >= 0; --k)
        sum = sum * radius + lens->factors[k];
    return sum;
}

astra_status scan_read_lens(open_scan *scan, astra_error *error) {
    enum { RADII = 512 };
    const char *path = scan->request->distortion;
    lens_distortion *lens = &scan->lens;
    if (!path)
        return ASTRA_OK;
    REQUIRE(!scan->request->sinogram_mask, error,
            "--sinogram-mask cannot follow --distortion; run preprocess with --distortion first");
    TRY(parse(path, lens, error));
    const double reach_x = fmax(lens->center_x, (double)scan->file.columns - 1 - lens->center_x),
                 reach_y = fmax(lens->center_y, (double)scan->file.rows - 1 - lens->center_y);
    for (int i = 0; i <= RADII; ++i) {
        const double radius = hypot(reach_x, reach_y) * i / RADII,
                     change = fabs(stretch_at(lens, radius) - 1);
        REQUIRE(
            change < 0.5, error,
            "%s scales the frames by %.3g at %.0f pixels from its centre; it must be for frames "
            "like these, of %" PRId64 " x %" PRId64 " pixels",
            path, stretch_at(lens, radius), radius, scan->file.columns, scan->file.rows);
        lens->farthest_x = fmax(lens->farthest_x, change * fmin(radius, reach_x));
        lens->farthest_y = fmax(lens->farthest_y, change * fmin(radius, reach_y));
    }
    return ASTRA_OK;
}
