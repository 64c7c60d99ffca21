#include "calibrate/align/pose.h"

astra_status pose_copy(scan_pose *made, const scan_pose *from, astra_error *error) {
    double *shifts = NULL;
    ALLOCATE(shifts, 2 * from->orbit.views, error);
    if (from->shifts)
        memcpy(shifts, from->shifts, 2 * sizeof *shifts * (size_t)from->orbit.views);
    free(made->shifts);
    *made = *from;
    made->shifts = shifts;
    return ASTRA_OK;
}

void pose_release(scan_pose *self) {
    free(self->shifts);
    self->shifts = NULL;
}

astra_status pose_geometry(const scan_pose *self, const int64_t *views, int64_t count,
                           astra_geometry **made, astra_error *error) {
    if (self->vectors)
        return geometry_pick(self->vectors, views, count, made, error);
    OWNED(free) double *angles = NULL;
    ALLOCATE(angles, count, error);
    for (int64_t i = 0; i < count; ++i)
        angles[i] = pose_angle(self, views ? views[i] : i);
    astra_orbit orbit = self->orbit;
    orbit.views = count;
    orbit.angles = angles;
    orbit.detector_tilt = 0;
    if (orbit.beam == ASTRA_BEAM_PARALLEL && orbit.lamino_angle == 0)
        orbit.row_shift = 0; /* which makes it a stack */
    return astra_geometry_create_orbit(&orbit, made, error);
}

enum { ALONG_CENTER, ALONG_Z, ALONG_X, ALONG_Y, MODES };

/* How a view's shadow shifts when the centre moves, or the sample along each axis. */
static void modes_of(const scan_pose *self, int64_t view, double modes[MODES][2]) {
    const double a = pose_angle(self, view), rise = sin(self->orbit.lamino_angle),
                 c = cos(self->orbit.detector_tilt), s = sin(self->orbit.detector_tilt);
    const double upright[MODES][2] = {
        [ALONG_Z] = {0, 1}, {cos(a), rise * sin(a)}, {sin(a), -rise * cos(a)}};
    for (int m = 0; m < MODES; ++m) {
        modes[m][0] = c * upright[m][0] + s * upright[m][1];
        modes[m][1] = c * upright[m][1] - s * upright[m][0];
    }
    modes[ALONG_CENTER][0] = 1;
}

/* Gauss-Jordan elimination of normal equations. A mode that the others explain gets 0. */
static void solve_modes(double system[MODES][MODES + 1], double least_pivot) {
    for (int k = 0; k < MODES; ++k) {
        const double scale = system[k][k] > least_pivot ? 1 / system[k][k] : 0;
        for (int j = 0; j <= MODES; ++j)
            system[k][j] *= scale;
        for (int i = 0; i < MODES; ++i)
            for (int j = MODES; j >= k && i != k; --j)
                system[i][j] -= system[i][k] * system[k][j];
    }
}

void pose_fix_origin(scan_pose *self, const scan_pose *start, const int64_t *views, int64_t count) {
    double system[MODES][MODES + 1] = {{0}}, modes[MODES][2];
    for (int64_t i = 0; i < 2 * count; ++i) {
        const int64_t view = views ? views[i / 2] : i / 2, axis = i % 2, at = 2 * view + axis;
        modes_of(self, view, modes);
        for (int m = 0; m < MODES; ++m) {
            for (int n = 0; n < MODES; ++n)
                system[m][n] += modes[m][axis] * modes[n][axis];
            system[m][MODES] += modes[m][axis] * (self->shifts[at] - start->shifts[at]);
        }
    }
    solve_modes(system, 1e-6 * (double)count);
    for (int64_t i = 0; i < count; ++i) {
        const int64_t view = views ? views[i] : i;
        modes_of(self, view, modes);
        for (int m = 0; m < 2 * MODES; ++m)
            self->shifts[2 * view + m % 2] -= system[m / 2][MODES] * modes[m / 2][m % 2];
    }
    self->orbit.center += system[ALONG_CENTER][MODES];
}
