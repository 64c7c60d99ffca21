/* Numbers as text, with a decimal point whatever locale the program that links us has set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* As strtod. */
double number_read(const char *text, char **end);

/* Reads a finite number from the front of `*text`, and moves past it. */
bool take_number(const char **text, double *value);

/* With the fewest digits that read back as the same number. */
void number_format(double number, char *text, size_t size);

typedef struct number_text {
    char text[32];
} number_text;

static inline number_text exactly(double value) {
    number_text number;
    number_format(value, number.text, sizeof number.text);
    return number;
}

/* With at most so many digits. */
void number_print(double number, int digits, char *text, size_t size);

/* To as many decimals as give `size` this many digits. */
double number_rounded(double number, double size, int digits);
