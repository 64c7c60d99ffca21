/* What reading an option and writing one share. */
#pragma once

#include "options/option.h"

#define TRUTHS "false/no/off/0|true/yes/on/1"
#define DEVICES "auto|cpu|cuda"
#define BYTE_UNITS "KMGT"

typedef union option_value {
    bool on;
    int choice;
    int64_t counts[3];
    double number, numbers[ASTRA_MOST_NUMBERS];
    astra_range range;
    astra_stride stride;
    astra_device_choice device;
    const char *text;
} option_value;

/* Whether `text` is a value of that option. */
bool option_value_parse(const astra_option *option, const char *text, option_value *value);

/* Of its field, in bytes. */
size_t option_size(astra_option_type type);
