#pragma once

#include "base/error.h"

/* `listener` is the observer's note or warning. */
#define TELL(observer, listener, ...)                                                              \
    do {                                                                                           \
        if ((observer) && (observer)->listener) {                                                  \
            char told[ASTRA_MESSAGE_SIZE];                                                         \
            text_format(told, sizeof told, __VA_ARGS__);                                           \
            (observer)->listener((observer)->user, told);                                          \
        }                                                                                          \
    } while (0)

#define NOTE(observer, ...) TELL(observer, note, __VA_ARGS__)
#define WARN(observer, ...) TELL(observer, warning, __VA_ARGS__)

static inline const astra_progress *observer_progress(const astra_observer *observer) {
    return observer ? &observer->progress : NULL;
}
