#ifndef BASE_UNITS_H
#define BASE_UNITS_H

/* Millimetres in a unit of length, as files and people spell it; 0 for any other word. */
double millimetres_in(const char *name);

/* The same for keV in a unit of energy. */
double kiloelectronvolts_in(const char *name);

#endif
