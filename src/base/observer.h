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

/* Messages that wait, since the work that gives them may yet be thrown away. It cannot be moved. */
typedef struct held_messages {
    astra_observer observer; /* to give them to; its progress is the listener's */
    const astra_observer *listener;
    int64_t count, capacity;
    struct held_message *messages;
} held_messages;

void messages_hold(held_messages *self, const astra_observer *listener);
/* Passes them on, or drops them; either frees them. */
void messages_release(held_messages *self, bool passes_on);
