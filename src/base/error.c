#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static void format_into(char *text, size_t size, const char *format, va_list arguments) {
    if (vsnprintf(text, size, format, arguments) < 0)
        text[0] = '\0';
}

void error_set(astra_error *error, astra_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    format_into(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void text_format(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_into(text, size, format, arguments);
    va_end(arguments);
}
