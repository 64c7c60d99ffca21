/* Medians of many values, on the host. None may be NaN. */
#pragma once

#include "base/size.h"

enum { WIDEST_RUNNING_MEDIAN = 101 };

/* It reorders the values. */
double median_of(double *values, int64_t count);

/* Of an odd `width` of values about each, mirrored at the ends. */
void running_median(const double *values, int64_t count, int width, double *medians);
