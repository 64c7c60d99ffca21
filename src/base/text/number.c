#include "base/text/number.h"

#include "base/error.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

typedef struct plain_numbers {
    locale_t plain, callers;
} plain_numbers;

static plain_numbers plain_numbers_begin(void) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (plain_numbers){plain, uselocale(plain)};
}

static void plain_numbers_end(plain_numbers scope) {
    if (scope.plain && uselocale(scope.callers))
        freelocale(scope.plain);
}

double number_read(const char *text, char **end) {
    const plain_numbers scope = plain_numbers_begin();
    const double number = strtod(text, end);
    plain_numbers_end(scope);
    return number;
}

bool take_number(const char **text, double *value) {
    char *end = NULL;
    *value = number_read(*text, &end);
    const bool found = end != *text && isfinite(*value);
    *text = end;
    return found;
}

void number_format(double number, char *text, size_t size) {
    const plain_numbers scope = plain_numbers_begin();
    for (int digits = 15; digits <= 17; ++digits) {
        text_format(text, size, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    plain_numbers_end(scope);
}

void number_print(double number, int digits, char *text, size_t size) {
    const plain_numbers scope = plain_numbers_begin();
    text_format(text, size, "%.*g", digits, number);
    plain_numbers_end(scope);
}

double number_rounded(double number, double size, int digits) {
    if (size == 0 || !isfinite(size))
        return number;
    const int last = (int)floor(log10(fabs(size))) + 1 - digits;
    char text[64];
    text_format(text, sizeof text, "%.0fe%d", round(number / pow(10, last)) + 0.0, last);
    return number_read(text, NULL);
}
