#include "io/readers/xtekct.h"

#include "base/text/number.h"
#include "base/text/units.h"
#include "io/text/settings_file.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { REQUIRED = 1, POSITIVE = 2, WHOLE = 4, LENGTH = 8, COUNT = REQUIRED | POSITIVE | WHOLE };

static const struct key {
    const char *name;
    size_t offset;
    int rules;
} KEYS[] = {
#define KEY(name, field, rules)                                                                    \
    { name, offsetof(xtekct, field), rules }
    KEY("Projections", views, COUNT),
    KEY("DetectorPixelsY", rows, COUNT),
    KEY("DetectorPixelsX", columns, COUNT),
    KEY("WhiteLevel", white_level, POSITIVE),
    KEY("InitialAngle", initial_angle, 0),
    KEY("AngularStep", angular_step, 0),
    KEY("SrcToObject", source_to_object, REQUIRED | POSITIVE | LENGTH),
    KEY("SrcToDetector", source_to_detector, REQUIRED | POSITIVE | LENGTH),
    KEY("DetectorPixelSizeX", pixel_width, REQUIRED | POSITIVE | LENGTH),
    KEY("DetectorPixelSizeY", pixel_height, REQUIRED | POSITIVE | LENGTH),
    KEY("DetectorOffsetX", detector_offset_x, LENGTH),
    KEY("DetectorOffsetY", detector_offset_y, LENGTH),
    KEY("ObjectOffsetX", object_offset, LENGTH),
    KEY("ObjectRoll", object_roll, 0),
    KEY("ObjectTilt", object_tilt, 0),
    KEY("CentreOfRotationTop", axis_at_top, LENGTH),
    KEY("CentreOfRotationBottom", axis_at_bottom, LENGTH),
    KEY("CoefX1", hardening[0], 0),
    KEY("CoefX2", hardening[1], 0),
    KEY("CoefX3", hardening[2], 0),
    KEY("CoefX4", hardening[3], 0),
#undef KEY
};

static double *field_of(xtekct *settings, const struct key *key) {
    return (double *)((char *)settings + key->offset);
}

static astra_status read_number(const text_file *file, const struct key *key, char *value,
                                double *field, astra_error *error) {
    char typed[48], *end = NULL;
    text_format(typed, sizeof typed, "%s", value);
    /* The scanner's Windows may write decimal commas, but never marks thousands. */
    char *comma = strchr(value, ',');
    if (comma)
        *comma = '.';
    const double number = number_read(value, &end);
    REQUIRE(!*end && fabs(number) <= INT32_MAX && (number > 0 || !(key->rules & POSITIVE)) &&
                (!(key->rules & WHOLE) || (number == floor(number) && !comma)),
            error, "%s, line %" PRId64 ": %s is \"%.40s\"; it must be a %snumber%s", file->path,
            file->line, key->name, typed, key->rules & WHOLE ? "whole " : "",
            key->rules & POSITIVE ? " above 0" : "");
    REQUIRE(isnan(*field) || *field == number, error,
            "%s, line %" PRId64 ": %s was %g on an earlier line; keep one", file->path, file->line,
            key->name, *field);
    *field = number;
    return ASTRA_OK;
}

static astra_status read_pair(const text_file *file, const char *name, char *value, xtekct *read,
                              double *millimetres, astra_error *error) {
    char *text = strcasecmp(name, "Name") == 0              ? read->name
                 : strcasecmp(name, "InputSeparator") == 0  ? read->separator
                 : strcasecmp(name, "InputFolderName") == 0 ? read->folder
                                                            : NULL;
    if (text)
        text_format(text, XTEKCT_NAME_SIZE, "%s", value);
    if (*value && strcasecmp(name, "Units") == 0) {
        *millimetres = millimetres_in(value);
        REQUIRE(*millimetres > 0, error, "%s, line %" PRId64 ": \"%.40s\" is no unit of length",
                file->path, file->line, value);
    }
    for (const struct key *key = KEYS; key < KEYS + COUNT_OF(KEYS); ++key)
        if (*value && strcasecmp(name, key->name) == 0)
            return read_number(file, key, value, field_of(read, key), error);
    return ASTRA_OK;
}

static astra_status read_lines(text_file *file, xtekct *read, astra_error *error) {
    double millimetres = 1;
    for (setting_line line = {0}; settings_next(file, WRITTEN_BY_PROGRAM, &line);)
        if (!*line.section || strcasecmp(line.section, "XTekCT") == 0)
            TRY(read_pair(file, line.name, line.value, read, &millimetres, error));
    for (const struct key *key = KEYS; key < KEYS + COUNT_OF(KEYS); ++key) {
        REQUIRE(!(key->rules & REQUIRED) || !isnan(*field_of(read, key)), error,
                "%s has no %s; give the .xtekct file that the scanner saved", file->path,
                key->name);
        *field_of(read, key) *= key->rules & LENGTH ? millimetres : 1;
    }
    REQUIRE(read->source_to_detector >= read->source_to_object, error,
            "%s: SrcToDetector (%g) is less than SrcToObject (%g); check both", file->path,
            read->source_to_detector, read->source_to_object);
    return ASTRA_OK;
}

astra_status xtekct_read(const char *path, xtekct *read, astra_error *error) {
    *read = (xtekct){.separator = "_"};
    for (int i = 0; i < COUNT_OF(KEYS); ++i)
        *field_of(read, &KEYS[i]) = NAN;
    text_file file;
    astra_status status = text_open(path, MOST_SETTINGS_MIB, &file, error);
    if (status == ASTRA_OK)
        status = read_lines(&file, read, error);
    free(file.bytes);
    return status;
}
