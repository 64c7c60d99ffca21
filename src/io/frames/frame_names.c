#include "io/frames/frame_names.h"

#include "base/text/number.h"
#include "io/text/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static scan_stack stack_by_start(const char *name) {
    return strncasecmp(name, "flat", 4) == 0   ? STACK_FLATS
           : strncasecmp(name, "dark", 4) == 0 ? STACK_DARKS
                                               : STACK_VIEWS;
}

/* By how its name begins, or goes on after what all share. */
static scan_stack stack_by_prefix(const name_list *files, int64_t index) {
    const char *name = base_name(files->names[index]), *first = base_name(files->names[0]),
               *last = base_name(files->names[files->count - 1]);
    size_t shared = 0;
    while (name[shared] && name[shared] == first[shared] && name[shared] == last[shared])
        ++shared;
    const scan_stack by_rest = stack_by_start(name + shared);
    return by_rest != STACK_VIEWS ? by_rest : stack_by_start(name);
}

/* Neutron beamlines say open beam and dark current, Tescan's scanners io and di, and the
 * ESRF ref. */
static const char *const FIELD_WORDS[][2] = {
    {"flat", "dark"},      {"flats", "darks"},     {"flatfield", "darkfield"},
    {"ff", "df"},          {"ob", "dc"},           {"openbeam", "darkcurrent"},
    {"io", "di"},          {"white", "darkframe"}, {"ref", "darkend"},
    {"refhst", "darkhst"}, {"beam", "offset"}};

static bool has_field_word(const char *path, int pair, scan_stack stack) {
    return has_word(base_name(path),
                    (const char *[]){FIELD_WORDS[pair][stack - STACK_FLATS], NULL});
}

/* A word that three quarters of the views have is the sample's name. */
astra_status stacks_by_names(const name_list *files, scan_stack **stacks, astra_error *error) {
    ALLOCATE(*stacks, files->count, error);
    int64_t views = 0;
    for (int64_t i = 0; i < files->count; ++i) {
        (*stacks)[i] = stack_by_prefix(files, i);
        views += (*stacks)[i] == STACK_VIEWS;
    }
    for (int word = 0; word < 2 * COUNT_OF(FIELD_WORDS); ++word) {
        const scan_stack stack = word % 2 ? STACK_DARKS : STACK_FLATS;
        int64_t count = 0;
        for (int64_t i = 0; i < files->count; ++i)
            count +=
                (*stacks)[i] == STACK_VIEWS && has_field_word(files->names[i], word / 2, stack);
        for (int64_t i = 0; i < files->count && count > 0 && 4 * count < 3 * views; ++i)
            if ((*stacks)[i] == STACK_VIEWS && has_field_word(files->names[i], word / 2, stack))
                (*stacks)[i] = stack;
    }
    return ASTRA_OK;
}

int64_t time_by_name(const char *path) {
    const char *name = base_name(path);
    return strcasestr(name, "after") || strcasestr(name, "_post")   ? TIME_AFTER_ALL
           : strcasestr(name, "before") || strcasestr(name, "_pre") ? 0
                                                                    : TIME_UNKNOWN;
}

typedef struct numbered_name {
    char *path;
    const char *first, *end; /* of the number's digits */
    char mark;               /* before them, which may be a sign; or 0 */
    double value;
} numbered_name;

static numbered_name find_number(char *path) {
    const char *name = base_name(path), *end = strrchr(name, '.');
    end = end ? end : name + strlen(name);
    while (end > name && !is_digit(end[-1]))
        --end;
    const char *first = end;
    for (int points = 0; first > name; --first)
        if (!is_digit(first[-1]) &&
            !(first[-1] == '.' && first - name > 1 && is_digit(first[-2]) && points++ == 0))
            break;
    char digits[32], *rest = NULL;
    text_format(digits, sizeof digits, "%.*s", (int)(end - first), first);
    const bool is_letter = first > name && strchr("mp", first[-1]) &&
                           (first - 1 == name || !isalpha((unsigned char)first[-2]));
    return (numbered_name){
        path, first, end,
        (char)(is_letter || (first > name && strchr("+-", first[-1])) ? first[-1] : 0),
        end > first && end - first < 16 ? number_read(digits, &rest) : NAN};
}

/* A dash that every name has is no sign, unless it follows another separator. */
static void take_signs(numbered_name *names, int64_t count, name_numbers *numbers) {
    bool marks_differ = false;
    for (int64_t i = 1; i < count; ++i)
        marks_differ |= names[i].mark != names[0].mark;
    for (numbered_name *n = names; n < names + count; ++n) {
        const bool is_apart = n->first - 1 == base_name(n->path) ||
                              (n->mark && n->first - n->path > 1 && strchr("_ =", n->first[-2])),
                   is_signed = n->mark && (marks_differ || (n->mark == '-' && is_apart));
        numbers->are_angles |= is_signed || memchr(n->first, '.', (size_t)(n->end - n->first));
        n->value *= is_signed && strchr("-m", n->mark) ? -1 : 1;
        n->first -= is_signed;
    }
}

static int compare_numbers(const void *left, const void *right) {
    const numbered_name *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : strverscmp(a->path, b->path);
}

static bool follows_word(const char *name, const char *digits, const char *word) {
    if (digits - name < (ptrdiff_t)strlen(word))
        return false;
    const char *start = digits - strlen(word);
    return strncasecmp(start, word, strlen(word)) == 0 &&
           (start == name || *word == '-' || !isalpha((unsigned char)start[-1]));
}

/* Of a name's numbers, the one with this index, with any sign that is spelled before it; or NaN. */
static double signed_number(const char *name, int index) {
    static const char DIGITS[] = "0123456789";
    for (const char *first = strpbrk(name, DIGITS); first; --index) {
        const int whole = (int)strspn(first, DIGITS),
                  decimals = first[whole] && strchr(".,p", first[whole])
                                 ? (int)strspn(first + whole + 1, DIGITS)
                                 : 0;
        if (index == 0) {
            char digits[64], *rest = NULL;
            text_format(digits, sizeof digits, "%.*s.%.*s", whole, first, decimals,
                        first + whole + (decimals > 0));
            const bool is_negative =
                follows_word(name, first, "-") || follows_word(name, first, "m") ||
                follows_word(name, first, "n") || follows_word(name, first, "neg");
            return (is_negative ? -1 : 1) * number_read(digits, &rest);
        }
        first = strpbrk(first + whole + (decimals > 0) + decimals, DIGITS);
    }
    return NAN;
}

/* A number that has either sign among the names is a tilt, wherever it stands. Gives its index, or
 * -1. */
static int find_tilt(const name_list *files) {
    for (int index = 0; files->count > 0; ++index) {
        int64_t negative = 0;
        for (int64_t i = 0; i < files->count; ++i) {
            const double value = signed_number(base_name(files->names[i]), index);
            if (isnan(value))
                return -1;
            negative += signbit(value) != 0;
        }
        if (negative > 0 && negative < files->count)
            return index;
    }
    return -1;
}

/* Where other numbers come before the tilt, they give the order, as an index does. */
static bool number_by_tilt(const name_list *files, numbered_name *names) {
    const int index = find_tilt(files);
    bool leads = true;
    for (int64_t i = 0; i < files->count && index >= 0; ++i) {
        const char *name = base_name(files->names[i]);
        names[i] = (numbered_name){files->names[i], .value = signed_number(name, index)};
        for (int k = 0; k < index; ++k)
            leads &= signed_number(name, k) == signed_number(base_name(files->names[0]), k);
    }
    if (index >= 0 && leads)
        qsort(names, (size_t)files->count, sizeof *names, compare_numbers);
    return index >= 0;
}

/* False if some name has no number. */
static bool number_by_last(const name_list *files, numbered_name *names, name_numbers *numbers) {
    for (int64_t i = 0; i < files->count; ++i) {
        names[i] = find_number(files->names[i]);
        if (isnan(names[i].value))
            return false;
    }
    take_signs(names, files->count, numbers);
    const size_t before = (size_t)(names->first - names->path);
    numbers->are_series = true;
    for (const numbered_name *n = names; n < names + files->count; ++n)
        numbers->are_series &= (size_t)(n->first - n->path) == before &&
                               memcmp(n->path, names->path, before) == 0 &&
                               strcmp(n->end, names->end) == 0;
    if (numbers->are_series)
        qsort(names, (size_t)files->count, sizeof *names, compare_numbers);
    return true;
}

astra_status names_sort_by_number(name_list *files, name_numbers *numbers, astra_error *error) {
    *numbers = (name_numbers){0};
    OWNED(free) numbered_name *names = NULL;
    ALLOCATE(names, files->count, error);
    numbers->are_angles = number_by_tilt(files, names);
    if (!numbers->are_angles && !number_by_last(files, names, numbers))
        return ASTRA_OK;
    ALLOCATE(numbers->values, files->count, error);
    for (int64_t i = 0; i < files->count; ++i) {
        files->names[i] = names[i].path;
        numbers->values[i] = names[i].value;
    }
    return ASTRA_OK;
}

int64_t numbers_find_skip(const name_numbers *numbers, int64_t count) {
    int64_t skips = 0, first = 0;
    for (int64_t i = count - 1; i > 0 && numbers->values && !numbers->are_angles; --i)
        if (numbers->values[i] != numbers->values[i - 1] + 1) {
            ++skips;
            first = i;
        }
    return 2 * skips < count ? first : 0;
}

typedef struct named_row {
    const char *stem;
    size_t length;
    int64_t row;
} named_row;

/* Tables name files with or without their folder and their suffix, and on any system. */
static named_row stem_of(const char *path, int64_t row) {
    const char *name = base_name(path), *backslash = strrchr(name, '\\');
    name = backslash ? backslash + 1 : name;
    const char *dot = strrchr(name, '.');
    return (named_row){
        name, dot && isalpha((unsigned char)dot[1]) ? (size_t)(dot - name) : strlen(name), row};
}

static int compare_stems(const void *left, const void *right) {
    const named_row *a = left, *b = right;
    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->stem, b->stem, a->length);
}

astra_status table_follow_files(table *self, const char *path, const name_list *views,
                                astra_error *error) {
    if (self->files.count == 0 || !views)
        return ASTRA_OK;
    OWNED(free) named_row *rows = NULL;
    ALLOCATE(rows, self->rows, error);
    OWNED(free) double *picked = NULL;
    ALLOCATE(picked, views->count * self->columns, error);
    for (int64_t row = 0; row < self->rows; ++row)
        rows[row] = stem_of(self->files.names[row], row);
    qsort(rows, (size_t)self->rows, sizeof *rows, compare_stems);
    const char *unnamed = NULL;
    int64_t named = 0;
    for (int64_t view = 0; view < views->count; ++view) {
        const named_row own = stem_of(views->names[view], view),
                        *found =
                            bsearch(&own, rows, (size_t)self->rows, sizeof *rows, compare_stems);
        REQUIRE(!found ||
                    !((found > rows && compare_stems(found - 1, found) == 0) ||
                      (found + 1 < rows + self->rows && compare_stems(found + 1, found) == 0)),
                error, "%s has several lines for %s; keep one", path, own.stem);
        unnamed = found || unnamed ? unnamed : own.stem;
        named += found != NULL;
        if (found)
            memcpy(picked + view * self->columns, self->values + found->row * self->columns,
                   sizeof *picked * (size_t)self->columns);
    }
    REQUIRE(named == 0 || !unnamed, error,
            "%s has no line for %s; add one, or if that is no view, move it away", path, unnamed);
    char *const *names = self->files.names;
    for (int64_t row = 1; row < self->rows && named == 0 && has_image_suffix(names[0]); ++row)
        REQUIRE(strverscmp(names[row - 1], names[row]) <= 0, error,
                "%s names none of the frames' files, and has %s before %s, so its order is in "
                "doubt; give the frames' own names, or none",
                path, names[row - 1], names[row]);
    if (named > 0) {
        self->rows = views->count;
        memcpy(self->values, picked, sizeof *picked * (size_t)(self->rows * self->columns));
    }
    return ASTRA_OK;
}
