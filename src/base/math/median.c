#include "base/math/median.h"

/* Hoare's selection. */
double median_of(double *values, int64_t count) {
    const int64_t middle = count / 2;
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = values[middle];
        int64_t i = low, k = high;
        while (i <= k) {
            while (values[i] < pivot)
                ++i;
            while (pivot < values[k])
                --k;
            if (i <= k) {
                const double moved = values[i];
                values[i++] = values[k];
                values[k--] = moved;
            }
        }
        low = k < middle ? i : low;
        high = middle < i ? k : high;
    }
    return values[middle];
}

void running_median(const double *values, int64_t count, int width, double *medians) {
    double sorted[WIDEST_RUNNING_MEDIAN] = {0};
    for (int64_t entering = 0; entering < count + width - 1; ++entering) {
        int place = (int)min64(entering, width);
        if (place == width) {
            const double leaving = values[mirrored(entering - width - width / 2, count)];
            place = 0;
            for (int i = 0; i < width - 1; ++i)
                place += sorted[i] < leaving;
        }
        const double value = values[mirrored(entering - width / 2, count)];
        for (; entering >= width && place < width - 1 && sorted[place + 1] < value; ++place)
            sorted[place] = sorted[place + 1];
        for (; place > 0 && sorted[place - 1] > value; --place)
            sorted[place] = sorted[place - 1];
        sorted[place] = value;
        if (entering >= width - 1)
            medians[entering - width + 1] = sorted[width / 2];
    }
}
