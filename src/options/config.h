#pragma once

#include "io/text/text.h"
#include "options/option.h"

/* Gives the entry a value from the file's last line, which it rewrites as the flag has it. */
astra_status config_resolve_value(const text_file *file, astra_config_entry *entry, char *value,
                                  astra_error *error);
