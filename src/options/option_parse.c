/* The grammar of options' values. */
#include "base/text/choice.h"
#include "base/text/number.h"
#include "base/text/units.h"
#include "options/option_value.h"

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

static bool parse_factors(const char *text, double factors[ASTRA_MOST_NUMBERS]) {
    const int count = parse_numbers(text, factors);
    const bool is_auto = strcmp(text, "auto") == 0;
    factors[0] = is_auto ? ASTRA_AUTO : factors[0];
    return is_auto || count >= 2;
}

static bool parse_levels(const char *text, double levels[ASTRA_MOST_NUMBERS]) {
    const int count = parse_numbers(text, levels);
    bool rises = count > 1;
    for (int i = 1; i < count; ++i)
        rises &= levels[i] > levels[i - 1];
    return rises || (count == 1 && levels[0] >= 2 && levels[0] <= ASTRA_MOST_NUMBERS &&
                     levels[0] == floor(levels[0]));
}

static bool parse_interval(const char *text, double ends[ASTRA_MOST_NUMBERS]) {
    ends[0] = NAN;
    ends[1] = strcmp(text, "shared") == 0 ? ASTRA_SHARED : NAN;
    return strcmp(text, "auto") == 0 || ends[1] == ASTRA_SHARED ||
           (parse_numbers(text, ends) == 2 && ends[0] < ends[1]);
}

/* How many there are, up to three, with NaN for the rest; or 0. */
static int parse_offsets(const char *text, bool positive, double millimetres[3]) {
    int count = 0;
    millimetres[1] = millimetres[2] = NAN;
    do {
        if (!take_length(&text, &millimetres[count]) || (positive && millimetres[count] <= 0))
            return 0;
    } while (++count < 3 && take(&text, ","));
    return *text ? 0 : count;
}

static bool parse_device(const char *text, int most_gpus, astra_device_choice *choice) {
    int device = ASTRA_DEVICE_CUDA, gpus = 0;
    *choice = (astra_device_choice){ASTRA_DEVICE_CUDA};
    if (!take(&text, "cuda:")) {
        const bool found = choice_find(DEVICES, text, &device);
        choice->device = (astra_device)device;
        return found;
    }
    choice->is_numbered = true;
    do {
        int64_t index = 0;
        if (gpus == most_gpus || !take_whole(&text, 0, &index))
            return false;
        *(gpus ? &choice->more_indices[gpus - 1] : &choice->cuda_index) = (int)index;
        choice->more_cards = gpus++;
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

bool option_value_parse(const astra_option *option, const char *text, option_value *value) {
    int truth = 0;
    switch (option->type) {
    case ASTRA_OPTION_SWITCH:
        if (!choice_find(TRUTHS, text, &truth))
            return false;
        value->on = truth;
        return true;
    case ASTRA_OPTION_TOGGLE:
        if (!choice_find(TRUTHS, text, &truth))
            return false;
        value->choice = truth ? ASTRA_TOGGLE_ON : ASTRA_TOGGLE_OFF;
        return true;
    case ASTRA_OPTION_COUNT:
    case ASTRA_OPTION_WHOLE:
        return take_whole(&text, option->type == ASTRA_OPTION_COUNT, &value->counts[0]) && !*text;
    case ASTRA_OPTION_COUNT_OR_AUTO:
        value->counts[0] = ASTRA_AUTO;
        return (take(&text, "auto") || take_whole(&text, 1, &value->counts[0])) && !*text;
    case ASTRA_OPTION_WEIGHT:
        value->number = ASTRA_AUTO;
        return (take(&text, "auto") ||
                (take_number(&text, &value->number) && value->number >= 0)) &&
               !*text;
    case ASTRA_OPTION_AMOUNT:
        return take_number(&text, &value->number) && value->number >= 0 && !*text;
    case ASTRA_OPTION_SIZES:
        return take_whole(&text, 1, &value->counts[0]) && take(&text, ",") &&
               take_whole(&text, 1, &value->counts[1]) &&
               (!take(&text, ",") || take_whole(&text, 1, &value->counts[2])) && !*text;
    case ASTRA_OPTION_RANGE:
        return take_range(&text, &value->range) && !*text;
    case ASTRA_OPTION_STRIDE:
        return take_stride(&text, &value->stride) && !*text;
    case ASTRA_OPTION_NUMBERS:
        return parse_factors(text, value->numbers);
    case ASTRA_OPTION_LEVELS:
        return parse_levels(text, value->numbers);
    case ASTRA_OPTION_INTERVAL:
        return parse_interval(text, value->numbers);
    case ASTRA_OPTION_NUMBER_OR_AUTO:
        value->number = NAN;
        return (take(&text, "auto") || take_number(&text, &value->number)) && !*text;
    case ASTRA_OPTION_NUMBER_OR_WORD:
        value->number = NAN;
        return (choice_find(option->value, text, &truth) && truth == 0) ||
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
        return choice_find(option->value, text, &value->choice);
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
