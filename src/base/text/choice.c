#include "base/text/choice.h"

#include <string.h>

bool choice_find(const char *choices, const char *text, int *index) {
    *index = 0;
    for (const char *name = choices;; ++name) {
        const size_t length = strcspn(name, "|/");
        if (strlen(text) == length && strncmp(text, name, length) == 0)
            return true;
        name += length;
        if (!*name)
            return false;
        *index += *name == '|';
    }
}

const char *choice_at(const char *choices, int index, int *length) {
    for (; choices && index > 0; --index) {
        const char *bar = strchr(choices, '|');
        choices = bar ? bar + 1 : NULL;
    }
    *length = choices ? (int)strcspn(choices, "|/") : 0;
    return index == 0 ? choices : NULL;
}
