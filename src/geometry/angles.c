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

static angle_gaps gaps_of(const sorted_view *sorted, int64_t views, double period) {
    angle_gaps gaps = {.narrowest = period,
                       .after_widest =
                           sorted[angles_after_widest_gap(sorted, views, period)].angle};
    for (int64_t i = 0; i < views; ++i) {
        const double gap = gap_after(sorted, views, i, period);
        gaps.second = fmax(gaps.second, fmin(gap, gaps.widest));
        gaps.widest = fmax(gaps.widest, gap);
        if (gap > SAME_ANGLE)
            gaps.narrowest = fmin(gaps.narrowest, gap);
        else
            ++gaps.repeats;
    }
    return gaps;
}

astra_status angles_gaps(const double *angles, int64_t views, double period, angle_gaps *gaps,
                         astra_error *error) {
    sorted_view *sorted = NULL;
    TRY(angles_sort(angles, views, period, &sorted, error));
    *gaps = gaps_of(sorted, views, period);
    free(sorted);
    return ASTRA_OK;
}

static double widest_bridged_gap(angle_gaps gaps, double period) {
    const bool one_direction = gaps.second <= SAME_ANGLE;
    const bool has_wedge =
        angles_gap_is_wedge(gaps.widest, gaps.second) || gaps.widest > period / 2;
    return has_wedge && !one_direction ? gaps.second : gaps.widest;
}

astra_status angles_arcs(const double *angles, int64_t views, double period, double **arcs,
                         astra_error *error) {
    ALLOCATE(*arcs, views, error);
    sorted_view *sorted = NULL;
    TRY(angles_sort(angles, views, period, &sorted, error));
    const double limit = widest_bridged_gap(gaps_of(sorted, views, period), period);
    for (int64_t first = 0, end = 0; first < views; first = end) {
        while (end < views && sorted[end].angle - sorted[first].angle <= SAME_ANGLE)
            ++end;
        const double before = gap_after(sorted, views, (first + views - 1) % views, period);
        const double after = gap_after(sorted, views, end - 1, period);
        const double within = sorted[end - 1].angle - sorted[first].angle;
        const double arc = (fmin(before, limit) + fmin(after, limit)) / 2 + within;
        for (int64_t i = first; i < end; ++i)
            (*arcs)[sorted[i].view] = arc / (double)(end - first);
    }
    free(sorted);
    return ASTRA_OK;
}
