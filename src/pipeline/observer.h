#ifndef PIPELINE_OBSERVER_H
#define PIPELINE_OBSERVER_H

#include "base/error.h"

#include <astra_c/operator.h>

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

static inline void note_device(const astra_observer *observer, const astra_context *context,
                               astra_kernel kernel) {
    NOTE(observer, "device %s (%s), %s kernel", astra_context_name(context),
         astra_context_description(context), astra_kernel_name(kernel));
}

#endif
