#include "geometry/angles.h"

#include <stdlib.h>

/* Angles this close are one angle that was stored in float32. */
static const double SAME_ANGLE = 2e-6;

astra_status angles_check(const double *angles, int64_t views, astra_error *error) {
    for (int64_t view = 0; view < views; ++view)
        REQUIRE(isfinite(angles[view]), error,
                "the angle of view %" PRId64 " is %g; it must be finite", view, angles[view]);
    return ASTRA_OK;
}

static int compare_views(const void *left, const void *right) {
    const sorted_view *a = left, *b = right;
    if (a->angle != b->angle)
        return a->angle < b->angle ? -1 : 1;
    return (a->view > b->view) - (a->view < b->view);
}

astra_status angles_sort(const double *angles, int64_t views, double period, sorted_view **sorted,
                         astra_error *error) {
    ALLOCATE(*sorted, views, error);
    for (int64_t view = 0; view < views; ++view) {
        /* The nudge keeps a rounded-down whole period beside 0, where it belongs. */
        const double turns = floor((angles[view] + SAME_ANGLE) / period);
        (*sorted)[view] = (sorted_view){angles[view] - turns * period, view};
    }
    qsort(*sorted, (size_t)views, sizeof **sorted, compare_views);
    return ASTRA_OK;
}

static double gap_after(const sorted_view *sorted, int64_t views, int64_t i, double period) {
    return (i + 1 < views ? sorted[i + 1].angle : sorted[0].angle + period) - sorted[i].angle;
}

int64_t angles_after_widest_gap(const sorted_view *sorted, int64_t views, double period) {
    int64_t before = views - 1;
    for (int64_t i = 0; i < views - 1; ++i)
        if (gap_after(sorted, views, i, period) > gap_after(sorted, views, before, period))
            before = i;
    return (before + 1) % views;
}

astra_status angles_widest_gap(const double *angles, int64_t views, double period, double *gap,
                               astra_error *error) {
    sorted_view *sorted = NULL;
    TRY(angles_sort(angles, views, period, &sorted, error));
    const int64_t after = angles_after_widest_gap(sorted, views, period);
    *gap = gap_after(sorted, views, (after + views - 1) % views, period);
    free(sorted);
    return ASTRA_OK;
}

static double widest_bridged_gap(const sorted_view *sorted, int64_t views) {
    double widest = 0, second = 0;
    for (int64_t i = 0; i < views; ++i) {
        const double gap = gap_after(sorted, views, i, M_PI);
        second = fmax(second, fmin(gap, widest));
        widest = fmax(widest, gap);
    }
    const bool one_direction = second <= SAME_ANGLE;
    return angles_gap_is_wedge(widest, second) && !one_direction ? second : widest;
}

astra_status angles_weights(const double *angles, int64_t views, double *weights,
                            astra_error *error) {
    sorted_view *sorted = NULL;
    TRY(angles_sort(angles, views, M_PI, &sorted, error));
    const double limit = widest_bridged_gap(sorted, views);
    for (int64_t first = 0, end = 0; first < views; first = end) {
        while (end < views && sorted[end].angle - sorted[first].angle <= SAME_ANGLE)
            ++end;
        const double before = gap_after(sorted, views, (first + views - 1) % views, M_PI);
        const double after = gap_after(sorted, views, end - 1, M_PI);
        const double within = sorted[end - 1].angle - sorted[first].angle;
        const double arc = (fmin(before, limit) + fmin(after, limit)) / 2 + within;
        for (int64_t i = first; i < end; ++i)
            weights[sorted[i].view] = arc / (double)(end - first);
    }
    free(sorted);
    return ASTRA_OK;
}
