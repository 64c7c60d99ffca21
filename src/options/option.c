/* Options as fields of a struct: finding, setting, copying and checking them. */
#include "io/text/text.h"
#include "options/option_value.h"

#include <string.h>

#define ONE_LENGTH_OR_THREE "one length above 0 or three, in mm or with units, such as 5um,5um,8um"

static const struct {
    size_t size;
    const char *wanted;
    bool is_length; /* whose unit an astra_setup notes */
} TYPES[] = {
    [ASTRA_OPTION_SWITCH] = {sizeof(bool), "true or false"},
    [ASTRA_OPTION_TOGGLE] = {sizeof(astra_toggle), "true or false"},
    [ASTRA_OPTION_STRIDE] = {sizeof(astra_stride),
                             "A:B or A:B:STEP, such as ::2 for every second one"},
    [ASTRA_OPTION_NUMBERS] = {ASTRA_MOST_NUMBERS * sizeof(double),
                              "auto, or two to six numbers, such as 1,0.05"},
    [ASTRA_OPTION_LEVELS] = {ASTRA_MOST_NUMBERS * sizeof(double),
                             "a count from 2 to 6, or as many rising values, such as 0,0.03"},
    [ASTRA_OPTION_INTERVAL] = {2 * sizeof(double),
                               "auto, shared, or a number and a higher one, such as -0.1,2"},
    [ASTRA_OPTION_COUNT] = {sizeof(int64_t), "a whole number from 1 to 2147483647"},
    [ASTRA_OPTION_WHOLE] = {sizeof(int64_t), "a whole number from 0 to 2147483647"},
    [ASTRA_OPTION_COUNT_OR_AUTO] = {sizeof(int64_t),
                                    "auto, or a whole number from 1 to 2147483647"},
    [ASTRA_OPTION_WEIGHT] = {sizeof(double), "auto, or a number of 0 or more, such as 0.5"},
    [ASTRA_OPTION_AMOUNT] = {sizeof(double), "a number of 0 or more, such as 0.5"},
    [ASTRA_OPTION_SIZES] = {3 * sizeof(int64_t),
                            "two or three whole numbers above 0, such as 512,512"},
    [ASTRA_OPTION_RANGE] = {sizeof(astra_range),
                            "A:B, meaning A to B-1, such as 10:11 for 10 alone"},
    [ASTRA_OPTION_NUMBER] = {sizeof(double), "a number, such as 1.5"},
    [ASTRA_OPTION_NUMBER_OR_AUTO] = {sizeof(double), "auto, or a number such as 1023.5"},
    [ASTRA_OPTION_LENGTH] = {sizeof(double),
                             "a length above 0, in mm or followed by nm, um, mm, cm or m", true},
    [ASTRA_OPTION_OFFSET] = {sizeof(double), "a length, in mm or followed by nm, um, mm, cm or m",
                             true},
    [ASTRA_OPTION_LENGTHS] = {3 * sizeof(double), ONE_LENGTH_OR_THREE, true},
    [ASTRA_OPTION_SIDES] = {3 * sizeof(double), ONE_LENGTH_OR_THREE},
    [ASTRA_OPTION_NUMBER_OR_WORD] = {sizeof(double), NULL},
    [ASTRA_OPTION_POINT] = {3 * sizeof(double),
                            "two or three lengths, in mm or with units, such as 1.5,-2,0", true},
    [ASTRA_OPTION_CHOICE] = {sizeof(int), NULL},
    [ASTRA_OPTION_DEVICE] = {sizeof(astra_device_choice), "auto, cpu, cuda or cuda:N"},
    [ASTRA_OPTION_DEVICES] = {sizeof(astra_device_choice),
                              "auto, cpu, cuda, cuda:N, or up to 16 GPUs such as cuda:0,1"},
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
    REQUIRE(option_value_parse(option, text, value), error, "--%s cannot be \"%s\"; it takes %s",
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
    if (option->off_offset)
        *(bool *)((char *)settings + option->off_offset) =
            option->type == ASTRA_OPTION_CHOICE ? value.choice == 0 : !value.on;
    if (TYPES[option->type].is_length)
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
    if (option->off_offset)
        ((char *)to)[option->off_offset] = ((const char *)from)[option->off_offset];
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
