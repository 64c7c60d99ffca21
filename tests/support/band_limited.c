#include "band_limited.h"

#include <complex.h>

enum { RAYS = 0, MIDDLE = 3, U = 6, V = 9 };

/* A point's shadow is  origin + slope . index,  in columns or in rows. */
typedef struct shadow_map {
    double origin, slope[3];
} shadow_map;

static double triple(const double *a, const double *b, const double *c) {
    return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* By Cramer's rule. */
static shadow_map map_of(const double *view, astra_grid g, int own, int other, int64_t pixels) {
    const double voxel[] = {g.voxel_x, g.voxel_y, g.voxel_z},
                 first[] = {g.center_x - g.voxel_x * (double)(g.nx - 1) / 2 - view[MIDDLE],
                            g.center_y - g.voxel_y * (double)(g.ny - 1) / 2 - view[MIDDLE + 1],
                            g.center_z - g.voxel_z * (double)(g.nz - 1) / 2 - view[MIDDLE + 2]},
                 whole = triple(view + own, view + other, view + RAYS);
    shadow_map map = {triple(first, view + other, view + RAYS) / whole + (double)(pixels - 1) / 2};
    for (int axis = 0; axis < 3; ++axis) {
        double step[3] = {0};
        step[axis] = voxel[axis];
        map.slope[axis] = triple(step, view + other, view + RAYS) / whole;
    }
    return map;
}

static double hat_response(double cycles) {
    return cycles == 0 ? 1 : pow(sin(M_PI * cycles) / (M_PI * cycles), 2);
}

/* As docs/methods.md gives it. */
static double band(double f) {
    const double t = fmin(fmax((17.0 / 32 - fabs(f)) * 16, 0), 1);
    return t * t * (3 - 2 * t) * (1 + 0.55 * f * f);
}

/* So long that no copy of a shadow comes within 150 pixels of the detector. It is odd, unlike any
 * of the library's. */
static int period_of(shadow_map map, astra_grid g, int64_t pixels) {
    const double reach = fabs(map.origin - (double)pixels / 2) + fabs(map.slope[0]) * (double)g.nx +
                         fabs(map.slope[1]) * (double)g.ny + fabs(map.slope[2]) * (double)g.nz;
    return (int)(reach + (double)pixels / 2 + 150) | 1;
}

static double complex wave(double cycles) {
    return cexp(-2 * M_PI * I * cycles);
}

static double complex spectrum_at(const float *volume, astra_grid g, const double cycles[3]) {
    const double complex x = wave(cycles[0]), y = wave(cycles[1]), z = wave(cycles[2]);
    double complex sum = 0;
    for (int64_t k = g.nz - 1; k >= 0; --k) {
        double complex slice = 0;
        for (int64_t j = g.ny - 1; j >= 0; --j) {
            double complex line = 0;
            for (int64_t i = g.nx - 1; i >= 0; --i)
                line = line * x + volume[(k * g.ny + j) * g.nx + i];
            slice = slice * y + line;
        }
        sum = sum * z + slice;
    }
    return sum;
}

/* The rays step along the axis that they run closest to, and interpolate along the others. */
static double joseph_response(const double *view, astra_grid g, const double cycles[3]) {
    const double steps[] = {fabs(view[0] / g.voxel_x), fabs(view[1] / g.voxel_y),
                            fabs(view[2] / g.voxel_z)};
    const int along = steps[2] > fmax(steps[0], steps[1]) ? 2 : steps[1] > steps[0];
    return hat_response(cycles[(along + 1) % 3]) * hat_response(cycles[(along + 2) % 3]) *
           g.voxel_x * g.voxel_y * g.voxel_z * hypot(hypot(view[0], view[1]), view[2]) /
           fabs(triple(view + U, view + V, view + RAYS));
}

/* A flat scene has one row, and so no frequencies down it. */
static void project_view(scene s, int64_t index, astra_grid g, const float *volume, double *rays) {
    const double *view = s.vectors[index];
    const shadow_map across = map_of(view, g, U, V, s.columns),
                     down = s.flat ? (shadow_map){0} : map_of(view, g, V, U, s.rows);
    const int wide = period_of(across, g, s.columns),
              tall = s.flat ? 1 : period_of(down, g, s.rows);
    double complex *line = zeros(s.columns, sizeof *line);
    for (int m = 0; m < 0.54 * tall; ++m) {
        const double v = (double)m / tall;
        memset(line, 0, sizeof *line * (size_t)s.columns);
        for (int k = (int)(-0.54 * wide); k < 0.54 * wide; ++k) {
            const double u = (double)k / wide;
            double cycles[3];
            for (int axis = 0; axis < 3; ++axis)
                cycles[axis] = u * across.slope[axis] + v * down.slope[axis];
            double complex term = spectrum_at(volume, g, cycles) *
                                  joseph_response(view, g, cycles) * band(u) *
                                  wave(u * across.origin) / wide;
            const double complex step = wave(-u);
            for (int64_t c = 0; c < s.columns; ++c, term *= step)
                line[c] += term;
        }
        for (int64_t row = 0; row < s.rows; ++row) {
            const double complex factor =
                (m ? 2 : 1) * band(v) * wave(v * (down.origin - (double)row)) / tall;
            for (int64_t c = 0; c < s.columns; ++c)
                rays[(row * s.views + index) * s.columns + c] += creal(line[c] * factor);
        }
    }
}

double *band_limited_forward(scene s, astra_grid grid, const float *volume) {
    double *rays = zeros(count_in(scene_shape(s)), sizeof *rays);
    const int64_t apart = s.flat ? s.rows : 1;
    if (s.flat) {
        s.rows = grid.nz = 1;
        grid.voxel_z = s.vectors[0][V + 2];
    }
    for (int64_t row = 0; row < apart; ++row)
        for (int64_t view = 0; view < s.views; ++view)
            project_view(s, view, grid, volume + row * grid.ny * grid.nx,
                         rays + row * s.views * s.columns);
    return rays;
}
