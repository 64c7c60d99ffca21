#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(astra_error *error, astra_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(error->message, sizeof error->message, format, arguments) < 0)
        error->message[0] = '\0';
    va_end(arguments);
}

void text_format(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, size, format, arguments) < 0)
        text[0] = '\0';
    va_end(arguments);
}

void text_append(char *text, size_t size, const char *format, ...) {
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text + length, size - length, format, arguments) < 0)
        text[length] = '\0';
    va_end(arguments);
}

const char *astra_status_name(astra_status status) {
    static const char *const NAMES[] = {[ASTRA_OK] = "ok",
                                        [ASTRA_BAD_INPUT] = "bad input",
                                        [ASTRA_UNSUPPORTED] = "unsupported",
                                        [ASTRA_NO_DEVICE] = "no device",
                                        [ASTRA_OUT_OF_MEMORY] = "out of memory",
                                        [ASTRA_IO_FAILED] = "input or output failed",
                                        [ASTRA_DEVICE_FAILED] = "device failed",
                                        [ASTRA_CANCELLED] = "cancelled"};
    return (unsigned)status < COUNT_OF(NAMES) ? NAMES[status] : NULL;
}
