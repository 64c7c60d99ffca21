#include "base/units.h"

#include "base/error.h"

#include <strings.h>

double millimetres_in(const char *unit) {
    static const struct {
        const char *name;
        double millimetres;
    } UNITS[] = {
        {"nm", 1e-6},     {"um", 1e-3},      {"\u00b5m", 1e-3},    {"\u03bcm", 1e-3},
        {"micron", 1e-3}, {"microns", 1e-3}, {"micrometer", 1e-3}, {"micrometre", 1e-3},
        {"mm", 1},        {"cm", 10},        {"m", 1000},
    };
    for (int i = 0; i < COUNT_OF(UNITS); ++i)
        if (strcasecmp(unit, UNITS[i].name) == 0)
            return UNITS[i].millimetres;
    return 0;
}
