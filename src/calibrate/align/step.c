/* The Gauss-Newton step of a pose, with the volume held still. */
#include "calibrate/align/matching.h"

/* Central differences understate a slope, so a whole step would overshoot. */
static const double STEP_SHARE = 0.85;

/* The share of a usual view's curvature that holds back a shift which a view hardly shows. */
static const double DAMPING = 0.005;

/* A view's equations, once its own shifts have been eliminated from all the others. */
typedef struct view_equations {
    double row[MOTIONS][MOTIONS + 1];
} view_equations;

static bool is_own(freedom allowed, int motion) {
    return motion != TILT && allowed & (motion == ACROSS ? FREE_COLUMN_SHIFTS : FREE_ROW_SHIFTS);
}

static bool is_shared(freedom allowed, int motion) {
    return motion != UP && !is_own(allowed, motion) &&
           allowed & (motion == TILT ? FREE_TILT : FREE_CENTER);
}

static void eliminate(view_equations *e, int k) {
    const double scale = e->row[k][k] > 0 ? 1 / e->row[k][k] : 0;
    for (int j = 0; j <= MOTIONS; ++j)
        e->row[k][j] *= scale;
    for (int i = 0; i < MOTIONS; ++i) {
        const double factor = i == k ? 0 : e->row[i][k];
        for (int j = 0; j <= MOTIONS; ++j)
            e->row[i][j] -= factor * e->row[k][j];
    }
}

static double damping_of(const view_matcher *self) {
    double sum = 0;
    for (int64_t i = 0; i < self->views->count; ++i)
        sum += self->matches[i].curvature[ACROSS][ACROSS] + self->matches[i].curvature[UP][UP];
    return DAMPING * sum / (double)self->views->count;
}

static view_equations equations_of(const view_match *match, freedom allowed, double damping) {
    view_equations e;
    for (int m = 0; m < MOTIONS; ++m) {
        memcpy(e.row[m], match->curvature[m], sizeof match->curvature[m]);
        e.row[m][m] += is_own(allowed, m) ? damping : 0;
        e.row[m][MOTIONS] = match->pull[m];
    }
    for (int m = 0; m < MOTIONS; ++m)
        if (is_own(allowed, m))
            eliminate(&e, m);
    return e;
}

shared_step matcher_shared_step(const view_matcher *self, freedom allowed) {
    const double damping = damping_of(self);
    view_equations all = {0};
    shared_step step = {0};
    for (int64_t i = 0; i < self->views->count; ++i) {
        const view_equations e = equations_of(&self->matches[i], allowed, damping);
        for (int m = 0; m < MOTIONS; ++m) {
            const double weight = is_shared(allowed, m) ? self->matches[i].weight : 0;
            for (int n = 0; n <= MOTIONS; ++n)
                all.row[m][n] += n == MOTIONS || is_shared(allowed, n) ? weight * e.row[m][n] : 0;
            step.pull_variance[m] += weight * weight * self->matches[i].pull_variance[m];
        }
    }
    for (int m = 0; m < MOTIONS; ++m) {
        step.pull[m] = all.row[m][MOTIONS];
        step.curvature[m] = all.row[m][m];
    }
    for (int m = 0; m < MOTIONS; ++m)
        eliminate(&all, m);
    for (int m = 0; m < MOTIONS; ++m)
        step.motion[m] = all.row[m][MOTIONS];
    return step;
}

void bin_motions(binning bins, double sizes[MOTIONS]) {
    sizes[ACROSS] = bins.across.width;
    sizes[UP] = bins.up.width;
    sizes[TILT] = 2 / (double)max64(bins.across.count, bins.up.count);
}

/* The slopes say nothing of what lies more than a bin away. */
static double limited(double motion, double bin) {
    return fmin(fmax(STEP_SHARE * motion, -bin), bin);
}

double matcher_step(view_matcher *self, freedom allowed) {
    const shared_step shared = matcher_shared_step(self, allowed);
    const double damping = damping_of(self), *motion = shared.motion;
    double bin[MOTIONS], squares = 0;
    bin_motions(self->views->bins, bin);
    scan_pose *pose = self->pose;
    pose->orbit.center += limited(motion[ACROSS], bin[ACROSS]);
    pose->orbit.detector_tilt += limited(motion[TILT], bin[TILT]);
    for (int64_t i = 0; i < self->views->count; ++i) {
        const view_equations e = equations_of(&self->matches[i], allowed, damping);
        for (int m = ACROSS; m <= UP; ++m) {
            const double *row = e.row[m],
                         own =
                             row[MOTIONS] - row[ACROSS] * motion[ACROSS] - row[TILT] * motion[TILT],
                         moved = is_own(allowed, m) ? limited(own, bin[m]) : 0;
            pose->shifts[2 * self->views->views[i] + m] += moved;
            squares += pow(moved / bin[m], 2) / (double)self->views->count;
        }
    }
    matcher_follow_pose(self);
    return sqrt(squares + pow(motion[ACROSS] / bin[ACROSS], 2) + pow(motion[TILT] / bin[TILT], 2));
}

shift_evidence matcher_shift_evidence(const view_matcher *self, int axis) {
    const double damping = damping_of(self), count = (double)self->views->count;
    shift_evidence found = {0};
    for (const view_match *match = self->matches; match < self->matches + self->views->count;
         ++match) {
        const double curvature = match->curvature[axis][axis] + damping;
        if (!(curvature > 0 && match->cost > 0))
            continue;
        found.size += pow(match->pull[axis] / curvature, 2) / count;
        found.uncertainty += match->pull_variance[axis] / (curvature * curvature) / count;
        found.share += fmin(pow(match->pull[axis], 2) / curvature / match->cost, 1) / count;
        found.chance += match->pull_variance[axis] / curvature / match->cost / count;
    }
    return (shift_evidence){sqrt(found.size), sqrt(found.uncertainty), found.share, found.chance};
}
