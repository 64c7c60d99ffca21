#ifndef PIPELINE_OPTION_H
#define PIPELINE_OPTION_H

#include "io/writer.h"

#include <astra_c/option.h>

enum { OPTION_TEXT_SIZE = 4096 };

/* An entry in the table of options of the settings `type`. */
#define OPTION_OF(type, name, kind, field, value, help)                                            \
    { name, ASTRA_OPTION_##kind, offsetof(type, field), value, help }

// clang-format off
#define DEVICE_OPTIONS(type)                                                                       \
    OPTION_OF(type, "device", DEVICE, device, "auto|cpu|cuda|cuda:N", "Where to compute"),         \
    OPTION_OF(type, "threads", COUNT, threads, "N", "CPU threads (default: one for each core)"),   \
    OPTION_OF(type, "precision", CHOICE, precision, "mixed|fp32",                                  \
              "On a card, mixed allows fp16 operands and textures; the CPU is always fp32")
// clang-format on

/* Refuses fields that a caller of the C API filled with what no text would parse to. */
astra_status options_check(const astra_option *table, const void *settings, astra_error *error);

/* Writes each option that is set into `group`: numbers and counts as numbers, the rest as text. */
void options_record(const astra_option *table, const void *settings, writer *file,
                    const char *group);

#endif
