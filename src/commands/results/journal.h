/* An observer that keeps what it hears, and passes each message on only once. */
#pragma once

#include "base/observer.h"
#include "io/files/names.h"

/* It points into itself, so it cannot be moved. */
typedef struct journal {
    astra_observer observer;
    const astra_observer *listener; /* may be NULL */
    name_list notes, warnings;
} journal;

void journal_init(journal *made, const astra_observer *listener);

/* Tells a new listener all that was heard so far, and then all that follows. */
void journal_replay(journal *self, const astra_observer *listener);

/* A zeroed one is fine. */
void journal_release(journal *self);
