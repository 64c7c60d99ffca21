#pragma once

#include "geometry/setup.h"
#include "options/traits.h"

#include <astra_c/settings.h>

enum { OPTION_TEXT_SIZE = 4096 };

/* An entry in the table of options of the settings `type`, with or without those of traits.h. */
#define OPTION_WITH(type, name, kind, field, traits, value, help)                                  \
    {                                                                                              \
        name, ASTRA_OPTION_##kind, offsetof(type, field), value, help, 0, {                        \
            traits                                                                                 \
        }                                                                                          \
    }
#define OPTION_OF(type, name, kind, field, value, help)                                            \
    OPTION_WITH(type, name, kind, field, 0, value, help)

// clang-format off
#define THREADS_OPTION_AT(type, field)                                                             \
    OPTION_WITH(type, "threads", COUNT, field, KEEPS_RESULT, "N",                                  \
                "CPU threads (default: one for each core)")
#define THREADS_OPTION(type) THREADS_OPTION_AT(type, threads)
#define PRECISION_OPTION(type)                                                                     \
    OPTION_WITH(type, "precision", CHOICE, precision, STAGE_METHOD, "mixed|fp32",                  \
              "mixed allows fp16 operands, textures, and the Fourier and warp projectors")
#define PROJECTOR_OPTION(type)                                                                     \
    OPTION_WITH(type, "projector", CHOICE, projector, STAGE_METHOD, "auto|direct|fourier|warp",         \
              "Auto is the fastest that suits the geometry")
#define PLACE_OPTIONS_AT(type, device_field, threads_field)                                        \
    OPTION_OF(type, "device", DEVICE, device_field, "auto|cpu|cuda|cuda:N", "Where to compute"),   \
    THREADS_OPTION_AT(type, threads_field)
#define PLACE_OPTIONS(type) PLACE_OPTIONS_AT(type, device, threads)
#define DEVICE_OPTIONS(type) PLACE_OPTIONS(type), PRECISION_OPTION(type)
// clang-format on

/* For the tables of options of `type`, whose astra_setup is `field`. */
// NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none
// clang-format off
#define SETUP_OPTIONS(type, field)                                                                 \
    OPTION_WITH(type, "geometry", CHOICE, field.geometry, STAGE_SCAN, GEOMETRY_NAMES,              \
                "The beam; auto is the file's, else parallel"),                                    \
    OPTION_WITH(type, "pixel-size", LENGTH, field.pixel_size, STAGE_SCAN, "MM",                    \
                "After any optics, but before a cone's magnification; also as 6.5um"),             \
    OPTION_WITH(type, "source-distance", LENGTH, field.source_distance, STAGE_SCAN | ALIGNS,       \
                "MM", "From the source to the axis"),                                              \
    OPTION_WITH(type, "detector-distance", OFFSET, field.detector_distance, STAGE_SCAN | ALIGNS,   \
                "MM", "From the axis to the detector"),                                            \
    OPTION_WITH(type, "center-row", NUMBER, field.center_row, STAGE_SCAN | ALIGNS, "ROW",          \
                "Where the perpendicular ray falls (default: the middle)"),                        \
    OPTION_WITH(type, "axis-offset", OFFSET, field.axis_offset, STAGE_SCAN | ALIGNS, "MM",         \
                "From that ray to the axis, toward higher columns"),                               \
    OPTION_WITH(type, "detector-tilt", NUMBER, field.detector_tilt, STAGE_SCAN | ALIGNS, "DEG",    \
                "Turns the column step toward +z"),                                                \
    OPTION_WITH(type, "lamino-angle", NUMBER, field.lamino_angle, STAGE_SCAN | ALIGNS, "DEG",      \
                "Tips the rays toward +z"),                                                        \
    OPTION_WITH(type, "vectors", TEXT, field.vectors, STAGE_SCAN, "FILE",                          \
                "For parallel-vec and cone-vec: 12 numbers a line, or 6 in 2D")
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

static inline bool are_auto(const double numbers[ASTRA_MOST_NUMBERS]) {
    return numbers[0] == ASTRA_AUTO && isnan(numbers[1]);
}

static inline bool is_shared(const double interval[2]) {
    return isnan(interval[0]) && interval[1] == ASTRA_SHARED;
}

/* Refuses a value that would not parse. */
astra_status option_check(const astra_option *option, const char *text, astra_error *error);

/* astra_option_find, for a name with any case, with _ for -, or with its dashes before it. */
const astra_option *option_find_spelled(const astra_option *table, const char *name);

void option_copy(const astra_option *option, void *to, const void *from);
bool option_is_same(const astra_option *option, const void *a, const void *b);
bool option_has_value(const astra_option *option, const void *settings);

/* Gives whether that changed it. */
bool option_reset(const astra_option *option, void *settings, const void *defaults);

/* Refuses fields that a caller of the C API filled with what no text would parse to. */
astra_status options_check(const astra_option *table, const void *settings, astra_error *error);

/* Sets those of `count` marks that a list such as 3,17,40:46 names. It is the value of --`name`. */
astra_status option_mark_list(const char *name, const char *list, bool *marks, int64_t count,
                              astra_error *error);

/* settings.c */

/* Whether it is not at its default. */
bool option_is_set(const astra_option *option, const astra_settings *settings);

/* options_check, and that no field of a later release is set. */
astra_status settings_check(const astra_settings *settings, astra_error *error);
