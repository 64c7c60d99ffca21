/* Raising and passing on errors. */
#pragma once

#include <astra_c/status.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

ASTRA_BEGIN_C

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

void error_set(astra_error *error, astra_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes a message, cut to `size` if need be. */
void text_format(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records a failure and is its status: `return FAIL(error, ASTRA_BAD_INPUT, "...");` */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), status)

/* Returns from the caller if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const astra_status tried = (call);                                                         \
        if (tried != ASTRA_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

/* Local variables that are released on every way out of their scope, so that TRY can return at
 * once:
 *
 *     SCOPED(names_release) name_list names = {0};    calls names_release(&names)
 *     OWNED(free) float *values = NULL;               calls free(values)
 *
 * OWNED needs a DEFINE_OWNED beside its function. */
#define SCOPED(release) __attribute__((cleanup(release)))
#define OWNED(destroy) SCOPED(destroy##_at)
#define DEFINE_OWNED(destroy, type)                                                                \
    static inline void destroy##_at(const void *variable) {                                        \
        type value;                                                                                \
        memcpy((void *)&value, variable, sizeof(type));                                            \
        destroy(value);                                                                            \
    }
DEFINE_OWNED(free, void *)

/* Returns ASTRA_BAD_INPUT from the caller, with this message, unless `condition` holds. */
#define REQUIRE(condition, error, ...)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(error, ASTRA_BAD_INPUT, __VA_ARGS__);                                      \
    } while (0)

#define REQUIRE_GIVEN(pointer, error)                                                              \
    REQUIRE((pointer) != NULL, error, "%s: %s is NULL", __func__, #pointer)

/* For a call whose failure is only an answer, and goes into `is_yes`. A lack of memory is no
 * answer, so that is passed on. */
static inline astra_status answer_of(astra_status asked, bool *is_yes, astra_error *error) {
    *is_yes = asked == ASTRA_OK;
    return asked == ASTRA_OUT_OF_MEMORY ? FAIL(error, asked, "out of host memory") : ASTRA_OK;
}

/* Refuses a public struct of this `type` that has a field of a later release set. */
#define CHECK_ROOM(given, type, error)                                                             \
    TRY(room_check((given)->reserved, COUNT_OF(((type *)0)->reserved), #type, error))
astra_status room_check(const int64_t *reserved, int count, const char *type, astra_error *error);

ASTRA_END_C
