/* A trial takes only some of a large scan's views. This deals with every one of them. */
#include "base/math/sort.h"
#include "calibrate/align/align.h"

/* Each part is spread over the whole scan, like a trial's own views. */
astra_status match_other_views(trial_runner *runner, trial *fitted, freedom allowed,
                               astra_error *error) {
    const binned_views *own = &fitted->views->binned;
    const int64_t all = runner->source->shape.lines, rest = all - own->count,
                  parts = ceil_div(2 * rest, own->count);
    OWNED(free) int64_t *views = NULL;
    ALLOCATE(views, own->count, error);
    for (int64_t part = 0; part < parts; ++part) {
        int64_t count = 0;
        for (int64_t view = 0, taken = 0; view < all; ++view)
            if (taken < own->count && own->views[taken] == view)
                ++taken;
            else if ((view - taken) % parts == part)
                views[count++] = view;
        SCOPED(binned_release) binned_views others = {0};
        TRY(binned_read(&others, runner->source, (view_list){views, count}, own->bins, error));
        TRY(trial_match_others(fitted, &others, allowed, error));
    }
    return ASTRA_OK;
}

/* Where the views' rays stay in one plane: at the source's, or in a stack where most of the sample
 * is. It is tall enough that no tilt or shift takes a row out of it. */
static astra_range thin_band(const trial *solved) {
    const scan_pose *pose = solved->matcher.pose;
    const astra_orbit *orbit = &pose->orbit;
    double signal[ASTRA_MISFIT_BANDS] = {0}, drift = 0;
    int fullest = 0;
    for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band) {
        for (int64_t i = 0; i < solved->views->binned.count; ++i)
            signal[band] += solved->matcher.matches[i].signal[band];
        fullest = signal[band] > signal[fullest] ? band : fullest;
    }
    for (int64_t view = 0; view < orbit->views; ++view)
        drift = fmax(drift, fabs(pose->shifts[2 * view + 1]));
    const double middle = solved->matcher.geometry.geometry->planar
                              ? (fullest + 0.5) * (double)orbit->rows / ASTRA_MISFIT_BANDS
                              : pose_center_row(pose),
                 moved = drift + fabs(sin(orbit->detector_tilt)) * (double)orbit->columns / 2;
    const int64_t height = min64(8 + (int64_t)ceil(4 * moved), orbit->rows),
                  first = min64(max64(llround(middle) - height / 2, 0), orbit->rows - height);
    return (astra_range){first, first + height};
}

static astra_status solve_from_all(trial *self, int iterations, double *misfits,
                                   astra_error *error) {
    self->takes_all = true;
    TRY(trial_iterate(self, iterations, 0, error));
    /* One measure for all, or a view of nothing would have none to be held against. */
    const int64_t count = self->views->binned.count;
    double noise = 0;
    for (int64_t view = 0; view < count; ++view)
        noise += sum_of_bands(self->matcher.matches[view].noise) / (double)count;
    for (int64_t view = 0; view < count; ++view)
        misfits[view] = misfit_of(trial_scaled_cost(self, view), self->mean_signal, noise);
    return ASTRA_OK;
}

astra_status measure_each_view(trial_runner *runner, trial *solved, double *misfits,
                               astra_error *error) {
    scan_pose *pose = solved->matcher.pose;
    if (solved->views->binned.count == pose->orbit.views)
        return solve_from_all(solved, 3, misfits, error);
    const astra_range rows = thin_band(solved);
    trial_release(solved);
    SCOPED(trial_views_release) trial_views views = {0};
    SCOPED(trial_release) trial thin = {0};
    TRY(trial_views_read_all(&views, runner->source, pose, THIN_TRIAL, rows, error));
    TRY(runner_start(runner, &thin, &views, pose, error));
    return solve_from_all(&thin, 6, misfits, error);
}

/* Hardening and metal also make some views misfit, but by degrees: a stray view stands out from
 * those that were taken about it, and all but a few must fit. */
astra_status mark_stray_views(const astra_alignment *alignment, bool *marks, int64_t *count,
                              astra_error *error) {
    enum { STRAY = 6, MOST_ONE_IN = 10 };
    const int64_t views = alignment->views;
    const double *misfits = alignment->view_misfits;
    OWNED(free) float *sorted = NULL;
    ALLOCATE(sorted, views, error);
    *count = 0;
    for (int64_t view = 0; view < views; ++view)
        sorted[view] = (float)fmax(misfits[view], 1);
    sort_floats(sorted, views);
    const double limit = STRAY * sorted[views / 2];
    for (int64_t first = 0, end = 0; first < views; first = end + 1) {
        double least = INFINITY;
        for (end = first; end < views && misfits[end] > limit; ++end)
            least = fmin(least, misfits[end]);
        const double beside =
            fmax(first > 0 ? misfits[first - 1] : 0, end < views ? misfits[end] : 0);
        for (int64_t view = first; view < end; ++view)
            *count += marks[view] = least > 2 * beside;
    }
    if (*count * MOST_ONE_IN > views) {
        memset(marks, 0, sizeof *marks * (size_t)views);
        *count = 0;
    }
    return ASTRA_OK;
}
