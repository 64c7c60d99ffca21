/* Raising and passing on errors. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <astra_c/status.h>
#include <inttypes.h>

ASTRA_BEGIN_C

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

void error_set(astra_error *error, astra_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes a message, cut to `size` if need be. */
void text_format(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records a failure and is its status: `return FAIL(error, ASTRA_BAD_INPUT, "...");` */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), status)

/* Returns from the caller if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const astra_status tried = (call);                                                         \
        if (tried != ASTRA_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

/* Returns ASTRA_BAD_INPUT from the caller, with this message, unless `condition` holds. */
#define REQUIRE(condition, error, ...)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(error, ASTRA_BAD_INPUT, __VA_ARGS__);                                      \
    } while (0)

#define REQUIRE_GIVEN(pointer, error)                                                              \
    REQUIRE((pointer) != NULL, error, "%s: %s is NULL", __func__, #pointer)

ASTRA_END_C
#endif
