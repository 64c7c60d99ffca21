/* Geometries that no small step from the given one reaches. */
#include "calibrate/align/align.h"

/* The share of the held-out error that the other sense of rotation may leave, to be taken; and that
 * a cone may, for a run to be refused in its favour. */
static const double FAR_BETTER = 0.5, BEYOND_DOUBT = 0.3;

/* Of views that nothing explains, some geometry always fits best. So a new scanner must miss them
 * by under 15%. */
static const double EXPLAINS = 0.15 * 0.15;

/* The other sense is not worth a fit if it leaves this many times the error without one. */
static const double HOPELESS = 3;

/* The share of the error beyond noise that transposed frames may leave, on coarse views and on the
 * others. A round sample is its own transpose, so only its detail can decide. The first
 * is enough where the sums of the lines leave no doubt. */
static const double PROMISING = 0.7, DECISIVE = 0.35;

/* The share of the error beyond noise that recorded shifts must save. They have only a sign to
 * choose, so chance saves next to nothing. */
static const double RECORDED_GAIN = 0.02;

/* Each rival is given the same chance to mend its axis and its shifts. */
static astra_status do_best(trial_runner *runner, const trial_views *views, scan_pose *pose,
                            astra_align mode, assessment *found, astra_error *error) {
    TRY(fit_jointly(runner, views, pose, freedom_of(views, pose, mode), error));
    return assess(runner, views, pose, found, error);
}

/* Both senses of rotation, each at its best. */
typedef struct senses {
    scan_pose poses[2]; /* the given one first */
    assessment found[2];
} senses;

static void senses_release(senses *self) {
    pose_release(&self->poses[0]);
    pose_release(&self->poses[1]);
}

static astra_status senses_begin(senses *made, const scan_pose *given, astra_error *error) {
    TRY(pose_copy(&made->poses[0], given, error));
    TRY(pose_copy(&made->poses[1], given, error));
    made->poses[1].is_reversed = !given->is_reversed;
    made->found[1].excess = INFINITY;
    return ASTRA_OK;
}

static astra_status senses_fit(senses *self, trial_runner *runner, const trial_views *views,
                               astra_align mode, astra_error *error) {
    for (int i = 0; i <= shows_sense(&self->poses[0].orbit); ++i)
        TRY(do_best(runner, views, &self->poses[i], mode, &self->found[i], error));
    return ASTRA_OK;
}

/* In coarse bins, shifts can stand in for much of a short scan's wrong sense. */
astra_status try_reversing(trial_runner *runner, const trial_views *views,
                           const trial_views *coarse, scan_pose *pose, astra_align mode,
                           astra_error *error) {
    SCOPED(senses_release) senses both = {0};
    const assessment *found = both.found;
    TRY(senses_begin(&both, pose, error));
    for (int i = 0; i < 2; ++i)
        TRY(assess(runner, coarse, &both.poses[i], &both.found[i], error));
    if (found[1].excess > HOPELESS * found[0].excess)
        return ASTRA_OK;
    TRY(senses_fit(&both, runner, coarse, mode, error));
    if (found[1].excess < found[0].excess && found[1].excess > FAR_BETTER * found[0].excess)
        TRY(senses_fit(&both, runner, views, mode, error));
    if (found[1].excess <= FAR_BETTER * found[0].excess) {
        pose->is_reversed = both.poses[1].is_reversed;
        pose->orbit.center = both.poses[1].orbit.center;
    }
    return ASTRA_OK;
}

static void add_shifts(scan_pose *pose, const double *shifts, int axis, double factor) {
    for (int64_t view = 0; view < pose->orbit.views; ++view)
        pose->shifts[2 * view + axis] += factor * shifts[2 * view + axis];
}

astra_status try_doubtful_shifts(trial_runner *runner, const trial_views *views, scan_pose *pose,
                                 const double *shifts, astra_error *error) {
    assessment best, found;
    TRY(assess(runner, views, pose, &best, error));
    SCOPED(pose_release) scan_pose moved = {0};
    for (int axis = ACROSS; axis <= UP; ++axis) {
        int chosen = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            TRY(pose_copy(&moved, pose, error));
            add_shifts(&moved, shifts, axis, sign);
            TRY(assess(runner, views, &moved, &found, error));
            if (found.error < best.error - (chosen ? 0 : RECORDED_GAIN) * best.excess) {
                best = found;
                chosen = sign;
            }
        }
        add_shifts(pose, shifts, axis, chosen);
    }
    return ASTRA_OK;
}

/* Of the mean view, if the sample fits in it. */
static double likely_center(const trial_views *views) {
    const binned_views *binned = &views->binned;
    const bin_axis across = binned->bins.across;
    double mass = 0, moment = 0;
    for (int64_t i = 0; i < binned->count * binning_pixels(binned->bins); ++i) {
        mass += fabsf(binned->values[i]);
        moment += fabsf(binned->values[i]) * (double)(i % across.count);
    }
    return views->width == 1 && mass > 0 ? bin_position(across, moment / mass) : across.middle;
}

/* How much the sums of the rows, or of the columns, change from view to view, once any `shifts` are
 * undone. White noise gives both the same, and a change of the beam counts for neither. */
static astra_status change_of_sums(const binned_views *views, const double *shifts, bool of_rows,
                                   double *change, astra_error *error) {
    const bin_axis axis = of_rows ? views->bins.up : views->bins.across;
    const int64_t columns = views->bins.across.count, lines = axis.count;
    OWNED(free) double *mean = NULL;
    ALLOCATE(mean, 2 * lines + 1, error);
    double *sums = mean + lines;
    *change = 0;
    for (int64_t view = 0; view < views->count; ++view) {
        const double shift = shifts ? shifts[2 * views->views[view] + of_rows] / axis.width : 0;
        double all = 0;
        memset(sums, 0, sizeof *sums * (size_t)lines);
        for (int64_t i = 0; i < binning_pixels(views->bins); ++i) {
            sums[of_rows ? i / columns : i % columns] += binned_frame(views, view)[i];
            all += binned_frame(views, view)[i];
        }
        for (int64_t line = 0; line < lines; ++line) {
            const double place = fmin(fmax((double)line + shift, 0), (double)(lines - 1)),
                         *near = sums + (int64_t)place,
                         sum = near[0] + fmod(place, 1) * (near[1] - near[0]) - all / (double)lines,
                         step = sum - mean[line];
            mean[line] += step / (double)(view + 1);
            *change += step * (sum - mean[line]);
        }
    }
    return ASTRA_OK;
}

/* The change of the rows' sums over that of the columns', with the pose's shifts or without. */
static astra_status compare_sums(const binned_views *views, const scan_pose *pose, double *ratio,
                                 astra_error *error) {
    double changes[2][2];
    for (int i = 0; i < 4; ++i)
        TRY(change_of_sums(views, i / 2 ? pose->shifts : NULL, i % 2, &changes[i / 2][i % 2],
                           error));
    *ratio = fmax(changes[0][1] / changes[0][0], changes[1][1] / changes[1][0]);
    return ASTRA_OK;
}

/* A turning sample keeps the sum of each line across its axis. That must speak for the change too,
 * since dark or faulty columns fit no volume, but as rows would fit any. Views that shake
 * change all their sums. */
astra_status try_transposing(trial_runner *runner, const trial_views *views,
                             const trial_views *coarse, const scan_pose *pose, astra_align mode,
                             double excess, bool shakes, bool *is_better, astra_error *error) {
    double ratio = 0;
    *is_better = false;
    TRY(compare_sums(&views->binned, pose, &ratio, error));
    const bool is_plain = ratio > 10;
    if (!(ratio > (shakes ? 0.5 : 1.5)) || views->binned.bins.up.count < FEWEST_BINS ||
        pose->orbit.beam == ASTRA_BEAM_FAN)
        return ASTRA_OK;
    SCOPED(trial_views_release) trial_views turned = {0};
    SCOPED(senses_release) senses both = {0};
    TRY(trial_views_transpose(&turned, coarse, error));
    scan_pose start = {pose->orbit};
    start.orbit.rows = pose->orbit.columns;
    start.orbit.columns = pose->orbit.rows;
    start.orbit.center = likely_center(&turned);
    start.orbit.row_shift = start.orbit.detector_tilt = 0;
    assessment as_they_lie, found;
    TRY(assess(runner, coarse, pose, &as_they_lie, error));
    TRY(senses_begin(&both, &start, error));
    TRY(senses_fit(&both, runner, &turned, mode, error));
    const int better = both.found[1].excess < both.found[0].excess;
    if (!is_plain && !(both.found[better].excess < PROMISING * as_they_lie.excess))
        return ASTRA_OK;
    trial_views_release(&turned);
    TRY(trial_views_transpose(&turned, views, error));
    TRY(do_best(runner, &turned, &both.poses[better], mode, &found, error));
    *is_better = found.excess < fmin((is_plain ? PROMISING : DECISIVE) * excess, EXPLAINS);
    return ASTRA_OK;
}

/* Each cone starts from the given pose, since what was fitted may only have stood in for it. */
astra_status try_cones(trial_runner *runner, const trial_views *views, const trial_views *coarse,
                       const scan_pose *given, astra_align mode, double excess,
                       double *focal_length, astra_error *error) {
    enum { CONES = 5 };
    assessment best, found;
    scan_pose chosen = *given;
    TRY(assess(runner, coarse, given, &best, error));
    best.excess *= 0.9;
    for (int i = 0; i < 2 * CONES; ++i) {
        const int rung = i / 2;
        scan_pose cone = *given;
        cone.is_reversed = i % 2;
        cone.orbit.beam = ASTRA_BEAM_CONE;
        cone.orbit.source_distance =
            (double)cone.orbit.columns * pow(1.7, rung) * cone.orbit.pixel_size;
        TRY(assess(runner, coarse, &cone, &found, error));
        chosen = found.excess < best.excess ? cone : chosen;
        best = found.excess < best.excess ? found : best;
    }
    if (chosen.orbit.beam != ASTRA_BEAM_CONE)
        return ASTRA_OK;
    SCOPED(pose_release) scan_pose fitted = {0};
    TRY(pose_copy(&fitted, &chosen, error));
    TRY(fit_jointly(runner, coarse, &fitted, freedom_of(coarse, &fitted, mode), error));
    TRY(assess(runner, views, &fitted, &found, error));
    if (found.excess < fmin(BEYOND_DOUBT * excess, EXPLAINS))
        *focal_length = fitted.orbit.source_distance / fitted.orbit.pixel_size;
    return ASTRA_OK;
}
