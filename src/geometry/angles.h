/* How a list of view angles, in radians, covers a half turn or a full one. */
#pragma once

#include "base/size.h"

#include <math.h>

static const double DEGREE = M_PI / 180;

static inline double within_turn(double angle) {
    return angle - 2 * M_PI * floor(angle / (2 * M_PI));
}

typedef struct sorted_view {
    double angle;
    int64_t view;
} sorted_view;

/* Refuses angles that are not finite. */
astra_status angles_check(const double *angles, int64_t views, astra_error *error);

/* For qsort: by angle, and then by view. */
int compare_sorted_views(const void *left, const void *right);

/* The views in rising order of their angle modulo `period`, for free(). */
astra_status angles_sort(const double *angles, int64_t views, double period, sorted_view **sorted,
                         astra_error *error);

/* The place, in that order, that follows the widest gap between neighbours. */
int64_t angles_after_widest_gap(const sorted_view *sorted, int64_t views, double period);

/* More wide gaps than this are only coarse steps. */
enum { MOST_WEDGES = 6 };

/* A wedge is a gap so wide that stretching its two neighbours across it would only draw streaks. */
typedef struct angle_gaps {
    double widest, narrowest; /* the last leaves out repeats */
    double step;              /* the widest that is no wedge */
    int64_t repeats;          /* views at the angle of another */
    int wedge_count;
    struct wedge {
        double start, width; /* half a step clear of its neighbours */
    } wedges[MOST_WEDGES];   /* in rising order */
} angle_gaps;

astra_status angles_gaps(const double *angles, int64_t views, double period, angle_gaps *gaps,
                         astra_error *error);

/* Whether a gap is too wide, beside the usual one, to pass for a few dropped views. */
static inline bool angles_gap_is_wedge(double gap, double usual) {
    return gap > fmax(4 * usual, 10 * DEGREE);
}

/* The gaps must have been taken modulo 2 pi. */
static inline bool angles_are_full_turn(const angle_gaps *gaps) {
    return gaps->wedge_count == 0 && gaps->widest < 170 * DEGREE;
}

/* Gives each view the arc that lies nearer to it than to any other, modulo `period`; views at one
 * angle share theirs. The arcs add up to the period, less its wedges. Even after a failure, free
 * them. */
astra_status angles_arcs(const double *angles, int64_t views, double period, double **arcs,
                         astra_error *error);

/* Whether neighbours in the list are neighbours in angle, as they are not in an interlaced scan. A
 * few views may be missing. */
bool angles_run_in_order(const double *angles, int64_t count);
