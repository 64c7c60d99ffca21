#include "pipeline/option_value.h"

#include "base/number.h"
#include "base/units.h"
#include "io/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each `take` reads from the front of `*text` and moves past what it read. */
static bool take(const char **text, const char *word) {
    const bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static bool take_whole(const char **text, int64_t least, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    const bool found = end != *text && errno == 0 && *value >= least && *value <= INT32_MAX;
    *text = end;
    return found;
}

static bool take_number(const char **text, double *value) {
    char *end = NULL;
    *value = number_read(*text, &end);
    const bool found = end != *text && isfinite(*value);
    *text = end;
    return found;
}

static bool parse_choice(const char *choices, const char *text, int *index) {
    *index = 0;
    for (const char *name = choices;; ++name) {
        const size_t length = strcspn(name, "|/");
        if (strlen(text) == length && strncmp(text, name, length) == 0)
            return true;
        name += length;
        if (!*name)
            return false;
        *index += *name == '|';
    }
}

static bool take_range(const char **text, astra_range *range) {
    return (**text == ':' || take_whole(text, 0, &range->first)) && take(text, ":") &&
           (strchr(":,", **text) || take_whole(text, range->first + 1, &range->end));
}

static bool take_stride(const char **text, astra_stride *stride) {
    astra_range range = {0};
    const bool found =
        take_range(text, &range) && (!take(text, ":") || take_whole(text, 1, &stride->step));
    stride->first = range.first;
    stride->end = range.end;
    return found;
}

/* How many there are, with NaN for the rest; or 0. */
static int parse_numbers(const char *text, double numbers[ASTRA_MOST_NUMBERS]) {
    int count = 0;
    for (int i = 0; i < ASTRA_MOST_NUMBERS; ++i)
        numbers[i] = NAN;
    do {
        if (!take_number(&text, &numbers[count]))
            return 0;
    } while (++count < ASTRA_MOST_NUMBERS && take(&text, ","));
    return *text ? 0 : count;
}

static bool parse_interval(const char *text, double ends[ASTRA_MOST_NUMBERS]) {
    ends[0] = NAN;
    ends[1] = strcmp(text, "shared") == 0 ? ASTRA_SHARED : NAN;
    return strcmp(text, "auto") == 0 || ends[1] == ASTRA_SHARED ||
           (parse_numbers(text, ends) == 2 && ends[0] < ends[1]);
}

static bool take_offset(const char **text, double *millimetres) {
    if (!take_number(text, millimetres))
        return false;
    take(text, " ");
    char unit[16];
    const size_t length = strcspn(*text, ",");
    text_format(unit, sizeof unit, "%.*s", (int)length, *text);
    *text += length;
    const double scale = length ? millimetres_in(unit) : 1;
    *millimetres *= scale;
    return scale > 0 && isfinite(*millimetres);
}

/* How many there are, up to three, with NaN for the rest; or 0. */
static int parse_offsets(const char *text, bool positive, double millimetres[3]) {
    int count = 0;
    millimetres[1] = millimetres[2] = NAN;
    do {
        if (!take_offset(&text, &millimetres[count]) || (positive && millimetres[count] <= 0))
            return 0;
    } while (++count < 3 && take(&text, ","));
    return *text ? 0 : count;
}

static bool parse_device(const char *text, int most_cards, astra_device_choice *choice) {
    int device = ASTRA_DEVICE_CUDA, cards = 0;
    *choice = (astra_device_choice){ASTRA_DEVICE_CUDA};
    if (!take(&text, "cuda:")) {
        const bool found = parse_choice(DEVICES, text, &device);
        choice->device = (astra_device)device;
        return found;
    }
    choice->is_numbered = true;
    do {
        int64_t index = 0;
        if (cards == most_cards || !take_whole(&text, 0, &index))
            return false;
        *(cards ? &choice->more_indices[cards - 1] : &choice->cuda_index) = (int)index;
        choice->more_cards = cards++;
    } while (take(&text, ",cuda:") || take(&text, ","));
    return !*text;
}

/* Each unit is 1024 of the last, however it is spelt. A small bare number has lost its unit. */
static bool parse_bytes(const char *text, int64_t *bytes) {
    double number = 0;
    if (!take_number(&text, &number))
        return false;
    take(&text, " ");
    const char *unit = *text ? strchr(BYTE_UNITS, toupper((unsigned char)*text)) : NULL;
    text += unit != NULL;
    number = ldexp(number, unit ? 10 * (int)(1 + (unit - BYTE_UNITS)) : 0);
    *bytes = (int64_t)fmin(fmax(number, 0), 0x1p61);
    return *bytes > 0 && ((!*text && (unit || *bytes >= 1 << 20)) || strcasecmp(text, "B") == 0 ||
                          (unit && strcasecmp(text, "iB") == 0));
}

static bool parse_value(const astra_option *option, const char *text, option_value *value) {
    int truth = 0;
    switch (option->type) {
    case ASTRA_OPTION_SWITCH:
        if (!parse_choice(TRUTHS, text, &truth))
            return false;
        value->on = truth;
        return true;
    case ASTRA_OPTION_TOGGLE:
        if (!parse_choice(TRUTHS, text, &truth))
            return false;
        value->choice = truth ? ASTRA_TOGGLE_ON : ASTRA_TOGGLE_OFF;
        return true;
    case ASTRA_OPTION_COUNT:
        return take_whole(&text, 1, &value->counts[0]) && !*text;
    case ASTRA_OPTION_COUNT_OR_AUTO:
        value->counts[0] = ASTRA_AUTO;
        return (take(&text, "auto") || take_whole(&text, 1, &value->counts[0])) && !*text;
    case ASTRA_OPTION_WEIGHT:
        value->number = ASTRA_AUTO;
        return (take(&text, "auto") ||
                (take_number(&text, &value->number) && value->number >= 0)) &&
               !*text;
    case ASTRA_OPTION_SIZES:
        return take_whole(&text, 1, &value->counts[0]) && take(&text, ",") &&
               take_whole(&text, 1, &value->counts[1]) &&
               (!take(&text, ",") || take_whole(&text, 1, &value->counts[2])) && !*text;
    case ASTRA_OPTION_RANGE:
        return take_range(&text, &value->range) && !*text;
    case ASTRA_OPTION_STRIDE:
        return take_stride(&text, &value->stride) && !*text;
    case ASTRA_OPTION_NUMBERS:
        return parse_numbers(text, value->numbers) >= 2;
    case ASTRA_OPTION_INTERVAL:
        return parse_interval(text, value->numbers);
    case ASTRA_OPTION_NUMBER_OR_AUTO:
        value->number = NAN;
        return (take(&text, "auto") || take_number(&text, &value->number)) && !*text;
    case ASTRA_OPTION_NUMBER_OR_WORD:
        value->number = NAN;
        return (parse_choice(option->value, text, &truth) && truth == 0) ||
               (take_number(&text, &value->number) && !*text);
    case ASTRA_OPTION_NUMBER:
        return take_number(&text, &value->number) && !*text;
    case ASTRA_OPTION_LENGTH:
        return parse_offsets(text, true, value->numbers) == 1;
    case ASTRA_OPTION_OFFSET:
        return parse_offsets(text, false, value->numbers) == 1;
    case ASTRA_OPTION_LENGTHS:
    case ASTRA_OPTION_SIDES:
        return parse_offsets(text, true, value->numbers) % 2 == 1;
    case ASTRA_OPTION_POINT:
        return parse_offsets(text, false, value->numbers) >= 2;
    case ASTRA_OPTION_CHOICE:
        return parse_choice(option->value, text, &value->choice);
    case ASTRA_OPTION_DEVICE:
        return parse_device(text, 1, &value->device);
    case ASTRA_OPTION_DEVICES:
        return parse_device(text, ASTRA_MOST_CARDS, &value->device);
    case ASTRA_OPTION_BYTES:
        return parse_bytes(text, &value->counts[0]);
    case ASTRA_OPTION_TEXT:
        value->text = text;
        return *text;
    }
    return false;
}

#define ONE_LENGTH_OR_THREE "one length above 0 or three, in mm or with units, such as 5um,5um,8um"

static const struct {
    size_t size;
    const char *wanted;
} TYPES[] = {
    [ASTRA_OPTION_SWITCH] = {sizeof(bool), "true or false"},
    [ASTRA_OPTION_TOGGLE] = {sizeof(astra_toggle), "true or false"},
    [ASTRA_OPTION_STRIDE] = {sizeof(astra_stride),
                             "A:B or A:B:STEP, such as ::2 for every second one"},
    [ASTRA_OPTION_NUMBERS] = {ASTRA_MOST_NUMBERS * sizeof(double),
                              "two to six numbers, such as 1,0.05"},
    [ASTRA_OPTION_INTERVAL] = {2 * sizeof(double),
                               "auto, shared, or a number and a higher one, such as -0.1,2"},
    [ASTRA_OPTION_COUNT] = {sizeof(int64_t), "a whole number from 1 to 2147483647"},
    [ASTRA_OPTION_COUNT_OR_AUTO] = {sizeof(int64_t),
                                    "auto, or a whole number from 1 to 2147483647"},
    [ASTRA_OPTION_WEIGHT] = {sizeof(double), "auto, or a number of 0 or more, such as 0.5"},
    [ASTRA_OPTION_SIZES] = {3 * sizeof(int64_t),
                            "two or three whole numbers above 0, such as 512,512"},
    [ASTRA_OPTION_RANGE] = {sizeof(astra_range),
                            "A:B, meaning A to B-1, such as 10:11 for 10 alone"},
    [ASTRA_OPTION_NUMBER] = {sizeof(double), "a number, such as 1.5"},
    [ASTRA_OPTION_NUMBER_OR_AUTO] = {sizeof(double), "auto, or a number such as 1023.5"},
    [ASTRA_OPTION_LENGTH] = {sizeof(double),
                             "a length above 0, in mm or followed by nm, um, mm, cm or m"},
    [ASTRA_OPTION_OFFSET] = {sizeof(double), "a length, in mm or followed by nm, um, mm, cm or m"},
    [ASTRA_OPTION_LENGTHS] = {3 * sizeof(double), ONE_LENGTH_OR_THREE},
    [ASTRA_OPTION_SIDES] = {3 * sizeof(double), ONE_LENGTH_OR_THREE},
    [ASTRA_OPTION_NUMBER_OR_WORD] = {sizeof(double), NULL},
    [ASTRA_OPTION_POINT] = {3 * sizeof(double),
                            "two or three lengths, in mm or with units, such as 1.5,-2,0"},
    [ASTRA_OPTION_CHOICE] = {sizeof(int), NULL},
    [ASTRA_OPTION_DEVICE] = {sizeof(astra_device_choice), "auto, cpu, cuda or cuda:N"},
    [ASTRA_OPTION_DEVICES] = {sizeof(astra_device_choice),
                              "auto, cpu, cuda, cuda:N, or up to 16 cards such as cuda:0,1"},
    [ASTRA_OPTION_BYTES] = {sizeof(int64_t), "a size with its unit, such as 512M or 24G"},
    [ASTRA_OPTION_TEXT] = {sizeof(const char *), "a name"},
};

size_t option_size(astra_option_type type) {
    return TYPES[type].size;
}

const astra_option *astra_option_find(const astra_option *table, const char *name) {
    for (; table->name; ++table)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

bool astra_option_is_switch(const astra_option *option) {
    return option->type == ASTRA_OPTION_SWITCH || option->type == ASTRA_OPTION_TOGGLE;
}

static astra_status read_value(const astra_option *option, const char *text, option_value *value,
                               astra_error *error) {
    const char *wanted = TYPES[option->type].wanted;
    REQUIRE(parse_value(option, text, value), error, "--%s cannot be \"%s\"; it takes %s",
            option->name, text, wanted ? wanted : option->value);
    return ASTRA_OK;
}

static void note_unit(const astra_option *option, const char *text, astra_setup *setup) {
    const bool has_unit = strpbrk(text, "mM"); /* every unit has one, and no number does */
    if (option->offset == offsetof(astra_setup, pixel_size))
        setup->has_bare_pixel_size = !has_unit;
    else
        setup->has_units |= has_unit;
}

astra_status astra_option_parse(const astra_option *option, const char *text, void *settings,
                                astra_error *error) {
    REQUIRE_GIVEN(option, error);
    REQUIRE_GIVEN(text, error);
    REQUIRE_GIVEN(settings, error);
    option_value value = {.counts = {0}};
    TRY(read_value(option, text, &value, error));
    memcpy((char *)settings + option->offset, &value, TYPES[option->type].size);
    if (option->type >= ASTRA_OPTION_LENGTH && option->type <= ASTRA_OPTION_POINT)
        note_unit(option, text, settings);
    return ASTRA_OK;
}

astra_status option_check(const astra_option *option, const char *text, astra_error *error) {
    return read_value(option, text, &(option_value){.counts = {0}}, error);
}

const astra_option *option_find_spelled(const astra_option *table, const char *name) {
    char plain[64];
    text_format(plain, sizeof plain, "%s", name + strspn(name, "- "));
    for (char *c = plain; *c; ++c)
        *c = (char)(*c == '_' || *c == ' ' ? '-' : *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return astra_option_find(table, trimmed(plain, "-"));
}

void option_copy(const astra_option *option, void *to, const void *from) {
    memcpy((char *)to + option->offset, (const char *)from + option->offset,
           TYPES[option->type].size);
}

bool option_is_same(const astra_option *option, const void *a, const void *b) {
    char first[OPTION_TEXT_SIZE], second[OPTION_TEXT_SIZE];
    astra_option_format(option, a, first, sizeof first);
    astra_option_format(option, b, second, sizeof second);
    return strcmp(first, second) == 0;
}

bool option_has_value(const astra_option *option, const void *settings) {
    char text[2];
    astra_option_format(option, settings, text, sizeof text);
    return text[0];
}

bool option_reset(const astra_option *option, void *settings, const void *defaults) {
    const bool changes = !option_is_same(option, settings, defaults);
    option_copy(option, settings, defaults);
    return changes;
}

astra_status options_check(const astra_option *table, const void *settings, astra_error *error) {
    for (; table->name; ++table) {
        char text[OPTION_TEXT_SIZE];
        astra_option_format(table, settings, text, sizeof text);
        if (text[0])
            TRY(option_check(table, text, error));
    }
    return ASTRA_OK;
}

astra_status option_mark_list(const char *name, const char *list, bool *marks, int64_t count,
                              astra_error *error) {
    const char *text = list;
    do {
        astra_stride run = {0};
        const char *start = text;
        if (!take_stride(&text, &run)) {
            text = start;
            run.end = take_whole(&text, 0, &run.first) ? run.first + 1 : -1;
        }
        REQUIRE(run.end >= 0 && (!*text || *text == ','), error,
                "--%s cannot be \"%s\"; it takes numbers and ranges, such as 3,17,40:46", name,
                list);
        REQUIRE(run.first < count && run.end <= count, error,
                "--%s goes past the end: the last is %" PRId64, name, count - 1);
        for (int64_t i = run.first; i < (run.end ? run.end : count); i += run.step ? run.step : 1)
            marks[i] = true;
    } while (take(&text, ","));
    return ASTRA_OK;
}
