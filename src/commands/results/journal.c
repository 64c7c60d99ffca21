#include "commands/results/journal.h"

/* A message that there is no memory to keep is still passed on. */
static bool is_news(name_list *heard, const char *text) {
    if (names_find(heard, text) >= 0)
        return false;
    (void)names_add(heard, text, NULL);
    return true;
}

static void hear_note(void *user, const char *text) {
    journal *self = user;
    if (is_news(&self->notes, text))
        NOTE(self->listener, "%s", text);
}

static void hear_warning(void *user, const char *text) {
    journal *self = user;
    if (is_news(&self->warnings, text))
        WARN(self->listener, "%s", text);
}

void journal_init(journal *made, const astra_observer *listener) {
    *made = (journal){{.note = hear_note, .warning = hear_warning, .user = made}, listener};
}

void journal_replay(journal *self, const astra_observer *listener) {
    self->listener = listener;
    for (int64_t i = 0; i < self->notes.count; ++i)
        NOTE(listener, "%s", self->notes.names[i]);
    for (int64_t i = 0; i < self->warnings.count; ++i)
        WARN(listener, "%s", self->warnings.names[i]);
}

void journal_release(journal *self) {
    names_release(&self->notes);
    names_release(&self->warnings);
}
