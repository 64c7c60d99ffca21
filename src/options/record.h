#pragma once

#include "io/hdf5/writer.h"
#include "options/option.h"

/* Writes each option that is set into `group`: numbers and counts as numbers, the rest as text. */
void options_record(const astra_option *table, const void *settings, writer *file,
                    const char *group);

void option_record(const astra_option *option, const void *settings, writer *file,
                   const char *group);

/* A list of one option's values. */
astra_status option_record_each(const astra_option *option, const char *const *texts, int64_t count,
                                writer *file, const char *group, astra_error *error);

/* A table's options as lines of NAME=VALUE, with `prefix` before each name; for free(). */
astra_status options_as_text(const astra_option *table, const void *settings, const char *prefix,
                             char **text, astra_error *error);
