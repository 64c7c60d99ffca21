/* An option's value as text that parses back to it. */
#include "base/text/choice.h"
#include "base/text/number.h"
#include "options/option_value.h"

#include <math.h>
#include <string.h>

static option_value value_of(const astra_option *option, const void *settings) {
    option_value value = {.counts = {0}};
    memcpy(&value, (const char *)settings + option->offset, option_size(option->type));
    return value;
}

static void format_choice(const char *choices, int index, char *text, size_t size) {
    int length = 0;
    const char *choice = choice_at(choices, index, &length);
    if (choice)
        text_format(text, size, "%.*s", length, choice);
    else
        text_format(text, size, "%d", index);
}

static void format_numbers(const double *numbers, size_t bytes, char *text, size_t size) {
    for (size_t i = 0; i < bytes / sizeof *numbers; ++i) {
        char number[32];
        number_format(numbers[i], number, sizeof number);
        if (!isnan(numbers[i]))
            text_format(text + strlen(text), size - strlen(text), "%s%s", i ? "," : "", number);
    }
}

static void format_stride(astra_stride stride, char *text, size_t size) {
    if (stride.end)
        text_format(text, size, "%" PRId64 ":%" PRId64, stride.first, stride.end);
    else if (stride.first || stride.step)
        text_format(text, size, "%" PRId64 ":", stride.first);
    if (stride.step)
        text_format(text + strlen(text), size - strlen(text), ":%" PRId64, stride.step);
}

static void format_device(const astra_device_choice *choice, char *text, size_t size) {
    if (choice->device == ASTRA_DEVICE_CUDA)
        text_format(text, size, "cuda:%d", choice->cuda_index);
    else
        format_choice(DEVICES, (int)choice->device, text, size);
    if ((unsigned)choice->more_cards >= ASTRA_MOST_CARDS)
        text_format(text, size, "%d more GPUs", choice->more_cards);
    else
        for (int i = 0; i < choice->more_cards; ++i)
            text_format(text + strlen(text), size - strlen(text), ",%d", choice->more_indices[i]);
}

static void format_bytes(int64_t count, char *text, size_t size) {
    const char *unit = "B" BYTE_UNITS;
    for (; count != 0 && count % 1024 == 0 && unit[1]; count /= 1024)
        ++unit;
    if (count != 0)
        text_format(text, size, "%" PRId64 "%c", count, *unit);
}

void astra_option_format(const astra_option *option, const void *settings, char *text,
                         size_t size) {
    const option_value value = value_of(option, settings);
    text[0] = '\0';
    switch (option->type) {
    case ASTRA_OPTION_SWITCH:
        if (value.on || !option->off_offset || ((const char *)settings)[option->off_offset])
            format_choice(TRUTHS, value.on, text, size);
        break;
    case ASTRA_OPTION_TOGGLE:
        format_choice("|" TRUTHS, value.choice, text, size);
        break;
    case ASTRA_OPTION_COUNT_OR_AUTO:
    case ASTRA_OPTION_COUNT:
    case ASTRA_OPTION_WHOLE:
        if (option->type == ASTRA_OPTION_COUNT_OR_AUTO && value.counts[0] == ASTRA_AUTO)
            text_format(text, size, "auto");
        else if (value.counts[0])
            text_format(text, size, "%" PRId64, value.counts[0]);
        break;
    case ASTRA_OPTION_SIZES:
        if (value.counts[0] || value.counts[1])
            text_format(text, size, "%" PRId64 ",%" PRId64, value.counts[0], value.counts[1]);
        if (value.counts[2])
            text_format(text + strlen(text), size - strlen(text), ",%" PRId64, value.counts[2]);
        break;
    case ASTRA_OPTION_RANGE:
        format_stride((astra_stride){value.range.first, value.range.end}, text, size);
        break;
    case ASTRA_OPTION_STRIDE:
        format_stride(value.stride, text, size);
        break;
    case ASTRA_OPTION_WEIGHT:
        if (value.number == ASTRA_AUTO)
            text_format(text, size, "auto");
        else
            format_numbers(&value.number, sizeof value.number, text, size);
        break;
    case ASTRA_OPTION_AMOUNT:
        if (value.number != 0)
            number_format(value.number, text, size);
        break;
    case ASTRA_OPTION_NUMBER_OR_AUTO:
    case ASTRA_OPTION_NUMBER_OR_WORD:
    case ASTRA_OPTION_NUMBER:
    case ASTRA_OPTION_LENGTH:
    case ASTRA_OPTION_OFFSET:
        if (!isnan(value.number))
            number_format(value.number, text, size);
        else if (option->type == ASTRA_OPTION_NUMBER_OR_AUTO)
            text_format(text, size, "auto");
        else if (option->type == ASTRA_OPTION_NUMBER_OR_WORD)
            format_choice(option->value, 0, text, size);
        break;
    case ASTRA_OPTION_LENGTHS:
    case ASTRA_OPTION_SIDES:
    case ASTRA_OPTION_POINT:
    case ASTRA_OPTION_NUMBERS:
    case ASTRA_OPTION_LEVELS:
    case ASTRA_OPTION_INTERVAL:
        if (option->type == ASTRA_OPTION_INTERVAL && is_shared(value.numbers))
            text_format(text, size, "shared");
        else if (option->type == ASTRA_OPTION_NUMBERS && are_auto(value.numbers))
            text_format(text, size, "auto");
        else
            format_numbers(value.numbers, option_size(option->type), text, size);
        break;
    case ASTRA_OPTION_CHOICE:
        format_choice(option->value, value.choice, text, size);
        break;
    case ASTRA_OPTION_DEVICE:
    case ASTRA_OPTION_DEVICES:
        format_device(&value.device, text, size);
        break;
    case ASTRA_OPTION_BYTES:
        format_bytes(value.counts[0], text, size);
        break;
    case ASTRA_OPTION_TEXT:
        text_format(text, size, "%s", value.text ? value.text : "");
        break;
    }
}
