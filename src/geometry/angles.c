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

int compare_sorted_views(const void *left, const void *right) {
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
    qsort(*sorted, (size_t)views, sizeof **sorted, compare_sorted_views);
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

/* Wedges are the few widest gaps, if the least of them stands out from the next; or else one gap
 * that is most of the period. */
static double widest_bridged_gap(const sorted_view *sorted, int64_t views, double period) {
    double widest[MOST_WEDGES + 1] = {0};
    for (int64_t i = 0; i < views; ++i) {
        double gap = gap_after(sorted, views, i, period);
        for (int k = 0; k <= MOST_WEDGES; ++k) {
            const double lesser = fmin(gap, widest[k]);
            widest[k] = fmax(gap, widest[k]);
            gap = lesser;
        }
    }
    for (int k = MOST_WEDGES; k > 0; --k) {
        /* A few clusters of views are a sparse scan, and not short arcs between wedges. */
        const bool leaves_arcs = k == 1 || (double)views * widest[k] > period / 8;
        const bool stands_out = angles_gap_is_wedge(widest[k - 1], widest[k]) ||
                                (k == 1 && widest[0] > period / 2 + SAME_ANGLE);
        if (widest[k] > SAME_ANGLE && stands_out && leaves_arcs)
            return widest[k];
    }
    return period + SAME_ANGLE;
}

static angle_gaps gaps_of(const sorted_view *sorted, int64_t views, double period) {
    const double limit = widest_bridged_gap(sorted, views, period);
    angle_gaps gaps = {.narrowest = period};
    for (int64_t i = 0; i < views; ++i) {
        const double gap = gap_after(sorted, views, i, period);
        gaps.widest = fmax(gaps.widest, gap);
        gaps.repeats += gap <= SAME_ANGLE;
        gaps.narrowest = gap > SAME_ANGLE ? fmin(gaps.narrowest, gap) : gaps.narrowest;
        if (gap > limit)
            gaps.wedges[gaps.wedge_count++] = (struct wedge){sorted[i].angle, gap};
        else
            gaps.step = fmax(gaps.step, gap);
    }
    for (struct wedge *w = gaps.wedges; w < gaps.wedges + gaps.wedge_count; ++w)
        *w = (struct wedge){w->start + gaps.step / 2, w->width - gaps.step};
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

astra_status angles_arcs(const double *angles, int64_t views, double period, double **arcs,
                         astra_error *error) {
    ALLOCATE(*arcs, views, error);
    sorted_view *sorted = NULL;
    TRY(angles_sort(angles, views, period, &sorted, error));
    const double limit = gaps_of(sorted, views, period).step;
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

bool angles_run_in_order(const double *angles, int64_t count) {
    const double widest = 8 * M_PI / (double)count;
    for (int64_t i = 1; i < count; ++i)
        if (fabs(remainder(angles[i] - angles[i - 1], 2 * M_PI)) > widest)
            return false;
    return true;
}
