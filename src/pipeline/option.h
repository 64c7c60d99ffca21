#ifndef PIPELINE_OPTION_H
#define PIPELINE_OPTION_H

#include "io/writer.h"

#include <astra_c/option.h>

enum { OPTION_TEXT_SIZE = 4096 };

/* Refuses fields that a caller of the C API filled with what no text would parse to. */
astra_status options_check(const astra_option *table, const void *settings, astra_error *error);

/* Writes each option that is set into `group`: numbers and counts as numbers, the rest as text. */
void options_record(const astra_option *table, const void *settings, writer *file,
                    const char *group);

#endif
