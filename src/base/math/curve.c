#include "base/math/curve.h"

#include <math.h>
#include <stdlib.h>

static bool grow(double **numbers, int64_t count) {
    double *moved = realloc(*numbers, sizeof *moved * (size_t)count);
    *numbers = moved ? moved : *numbers;
    return moved;
}

astra_status curve_add(astra_curve *curve, double value, double its_error, astra_error *error) {
    if (!grow(&curve->values, curve->count + 1) || !grow(&curve->errors, curve->count + 1))
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "out of host memory");
    int64_t place = curve->count++;
    for (; place > 0 && curve->values[place - 1] > value; --place) {
        curve->values[place] = curve->values[place - 1];
        curve->errors[place] = curve->errors[place - 1];
    }
    curve->values[place] = value;
    curve->errors[place] = its_error;
    return ASTRA_OK;
}

int64_t curve_first_near_least(const astra_curve *curve, double share) {
    double least = INFINITY;
    for (int64_t i = 0; i < curve->count; ++i)
        least = fmin(least, curve->errors[i]);
    int64_t first = 0;
    while (first + 1 < curve->count && !(curve->errors[first] <= least * (1 + share)))
        ++first;
    return first;
}

astra_status curve_copy(astra_curve *to, const astra_curve *from, astra_error *error) {
    for (int64_t i = 0; i < from->count; ++i)
        TRY(curve_add(to, from->values[i], from->errors[i], error));
    return ASTRA_OK;
}

void curve_release(astra_curve *curve) {
    free(curve->values);
    free(curve->errors);
    *curve = (astra_curve){0};
}
