/* astra_align_views, for views from any source. */
#pragma once

#include "calibrate/align/fit.h"

static inline int64_t fit_bit(astra_fit which) {
    return INT64_C(1) << which;
}

typedef struct align_terms {
    astra_align mode;
    int64_t pinned;      /* a set of astra_fit */
    bool is_center_sure; /* from opposite views at the detector's own resolution */
    double found_center; /* which a search puts in place of a pinned or a recorded one; or NaN */
    const double *doubtful_shifts; /* that are recorded with no known sign; or NULL */
    bool only_scores;              /* so the result has nothing but its fine_error */
    double most_bytes;
} align_terms;

/* It starts zeroed, and needs astra_alignment_release of its summary even after a failure. */
typedef struct align_result {
    astra_alignment summary;
    /* By what share the held-out views are missed: beyond their noise; and with their noise, at
     * the finest bins. */
    double error, fine_error;
    double center_uncertainty; /* even of one that was left as it was; NaN if not measured */
    /* In pixels, of a cone that explains a parallel scan far better; or 0. */
    double cone_focal_length;
    double peak_bytes;
    bool lacked_memory; /* for a finer or a wider trial, which it did without */
} align_result;

astra_status align_views(const view_source *source, const scan_pose *given, align_terms terms,
                         align_result *result, astra_error *error);

/* At most what it takes to check such a scan, if nothing is fitted. */
double align_check_bytes(astra_shape scan, int threads);

/* An alignment that says nothing. */
astra_alignment alignment_unknown(void);
/* Even after a failure, release it. */
astra_status alignment_copy(astra_alignment *made, const astra_alignment *from, astra_error *error);

/* Marks the views whose misfit says that they do not belong, and gives how many. */
astra_status mark_stray_views(const astra_alignment *alignment, bool *marks, int64_t *count,
                              astra_error *error);

/* The rest is shared by the parts of align_views. */

/* The check; the last fit of a scan that is much wider, or is so and has few rows; and the look at
 * every view. */
static const trial_size CHECK_TRIAL = {64, 96, 113, 256}, FINE_TRIAL = {128, 160, 209, 512},
                        THIN_FINE_TRIAL = {256, 32, 417, 256}, THIN_TRIAL = {48, 16, 0, 16};

/* What could be fitted to these views, in this mode. */
freedom freedom_of(const trial_views *views, const scan_pose *pose, astra_align mode);

/* rivals.c: geometries that no small step reaches. */

/* A level parallel beam gives a mirror image instead, which no scan can show. */
static inline bool shows_sense(const astra_orbit *orbit) {
    return orbit->beam != ASTRA_BEAM_PARALLEL || orbit->lamino_angle != 0;
}

/* Reverses the pose, with the centre that suits that, if the views then fit far better. */
astra_status try_reversing(trial_runner *runner, const trial_views *views,
                           const trial_views *coarse, scan_pose *pose, astra_align mode,
                           astra_error *error);
/* Adds each axis' doubtful shifts to the pose, with the sign that predicts held-out views clearly
 * better than none, if one does. */
astra_status try_doubtful_shifts(trial_runner *runner, const trial_views *views, scan_pose *pose,
                                 const double *shifts, astra_error *error);
/* `excess` is the least that the pose could be brought to, on `views`. */
astra_status try_transposing(trial_runner *runner, const trial_views *views,
                             const trial_views *coarse, const scan_pose *pose, astra_align mode,
                             double excess, bool shakes, bool *is_better, astra_error *error);
/* Gives align_result's cone_focal_length. */
astra_status try_cones(trial_runner *runner, const trial_views *views, const trial_views *coarse,
                       const scan_pose *given, astra_align mode, double excess,
                       double *focal_length, astra_error *error);

/* each_view.c */

/* Finds the shifts of the views that a trial has not taken. */
astra_status match_other_views(trial_runner *runner, trial *fitted, freedom allowed,
                               astra_error *error);
/* Fills in each view's misfit. It goes on with `solved` if that has all the views, and else
 * releases it and solves a thin band of them all. */
astra_status measure_each_view(trial_runner *runner, trial *solved, double *misfits,
                               astra_error *error);
