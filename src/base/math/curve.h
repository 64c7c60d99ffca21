#pragma once

#include "base/error.h"

#include <astra_c/reconstruct.h>

/* Keeps the values in rising order. */
astra_status curve_add(astra_curve *curve, double value, double its_error, astra_error *error);

/* The first point whose error is within this share of the least. */
int64_t curve_first_near_least(const astra_curve *curve, double share);

/* Into an empty one. */
astra_status curve_copy(astra_curve *to, const astra_curve *from, astra_error *error);

void curve_release(astra_curve *curve);
