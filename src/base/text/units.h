#pragma once

#include <stdbool.h>

/* Millimetres in a unit of length, as files and people spell it; 0 for any other word. */
double millimetres_in(const char *name);

/* keV in a unit of energy, as files and people spell it; 0 for any other word. */
double kiloelectronvolts_in(const char *name);

/* Reads a number and its unit, or none for mm, up to a comma or the end, and moves past them. */
bool take_length(const char **text, double *millimetres);
