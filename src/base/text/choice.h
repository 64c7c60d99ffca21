/* A list of choices is their names between bars, with any other spellings after a slash:
 * "no/off|yes/on". */
#pragma once

#include <stdbool.h>

/* Whether `text` names one of them, and if so which. */
bool choice_find(const char *choices, const char *text, int *index);

/* The choice at `index`, and the length of its first name; NULL past the last. */
const char *choice_at(const char *choices, int index, int *length);
