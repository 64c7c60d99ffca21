#include "base/text/units.h"

#include "base/error.h"
#include "base/text/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct unit {
    const char *name;
    double size;
} unit;

/* A name of more than three letters may have a plural s. */
static double size_of(const char *name, const unit *units, int count) {
    for (int i = 0; i < count; ++i) {
        const size_t length = strlen(units[i].name);
        if (strncasecmp(name, units[i].name, length) == 0 &&
            (!name[length] || (length > 3 && strcasecmp(name + length, "s") == 0)))
            return units[i].size;
    }
    return 0;
}

double millimetres_in(const char *name) {
    static const unit UNITS[] = {
        {"nm", 1e-6},         {"nanometer", 1e-6}, {"nanometre", 1e-6}, {"um", 1e-3},
        {"\u00b5m", 1e-3},    {"\u03bcm", 1e-3},   {"micron", 1e-3},    {"micrometer", 1e-3},
        {"micrometre", 1e-3}, {"mm", 1},           {"millimeter", 1},   {"millimetre", 1},
        {"cm", 10},           {"centimeter", 10},  {"centimetre", 10},  {"m", 1000},
        {"meter", 1000},      {"metre", 1000},     {"angstrom", 1e-7},
    };
    return size_of(name, UNITS, COUNT_OF(UNITS));
}

double kiloelectronvolts_in(const char *name) {
    static const unit UNITS[] = {
        {"eV", 1e-3}, {"electron_volt", 1e-3}, {"keV", 1}, {"kiloelectron_volt", 1}};
    return size_of(name, UNITS, COUNT_OF(UNITS));
}

bool take_length(const char **text, double *millimetres) {
    if (!take_number(text, millimetres))
        return false;
    *text += **text == ' ';
    char name[16];
    const size_t length = strcspn(*text, ",");
    text_format(name, sizeof name, "%.*s", (int)length, *text);
    *text += length;
    const double scale = length ? millimetres_in(name) : 1;
    *millimetres *= scale;
    return scale > 0 && isfinite(*millimetres);
}
