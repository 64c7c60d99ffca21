#ifndef PIPELINE_CONFIG_H
#define PIPELINE_CONFIG_H

#include "io/text.h"
#include "pipeline/option.h"

/* Gives the entry a value from the file's last line, which it rewrites as the flag has it. */
astra_status config_settle_value(const text_file *file, astra_config_entry *entry, char *value,
                                 astra_error *error);

#endif
