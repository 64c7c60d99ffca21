#include "base/observer.h"

#include "base/size.h"

struct held_message {
    bool is_warning;
    char text[ASTRA_MESSAGE_SIZE];
};

static void pass_on(const held_messages *self, bool is_warning, const char *text) {
    if (is_warning)
        WARN(self->listener, "%s", text);
    else
        NOTE(self->listener, "%s", text);
}

/* With no memory to hold one, it is better heard early than not at all. */
static void hold(held_messages *self, bool is_warning, const char *text) {
    struct held_message *room =
        host_make_room(self->messages, self->count, &self->capacity, sizeof *room, NULL);
    if (!room) {
        pass_on(self, is_warning, text);
        return;
    }
    self->messages = room;
    room[self->count].is_warning = is_warning;
    text_format(room[self->count++].text, sizeof room->text, "%s", text);
}

static void hold_note(void *self, const char *text) {
    hold(self, false, text);
}

static void hold_warning(void *self, const char *text) {
    hold(self, true, text);
}

void messages_hold(held_messages *self, const astra_observer *listener) {
    *self = (held_messages){{.note = hold_note, .warning = hold_warning, .user = self}, listener};
    if (listener)
        self->observer.progress = listener->progress;
}

void messages_release(held_messages *self, bool passes_on) {
    for (int64_t i = 0; i < self->count && passes_on; ++i)
        pass_on(self, self->messages[i].is_warning, self->messages[i].text);
    free(self->messages);
}
