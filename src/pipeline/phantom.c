#include "pipeline/phantom.h"

#include "geometry/angles.h"

/* Attenuations add where ellipsoids overlap. A list ends with one of no attenuation. */
typedef struct ellipsoid {
    double attenuation;
    double x, y, z;
    double radius_x, radius_y, radius_z;
    double turn; /* about z, in degrees */
} ellipsoid;

// clang-format off
static const ellipsoid PEBBLE[] = {
    { 1.4,  0.00,  0.00,  0.0, 0.82,  0.66,  1.3,  20}, /* crust */
    {-0.5,  0.01,  0.00,  0.0, 0.77,  0.60,  1.2,  20},
    {-0.9, -0.35, -0.20,  0.1, 0.17,  0.10,  0.6, -30}, /* pores */
    {-0.9,  0.42,  0.28, -0.2, 0.08,  0.08,  0.7,   0},
    {-0.9,  0.10, -0.36,  0.0, 0.22,  0.012, 0.8,  25}, /* a crack */
    { 0.1,  0.12,  0.08,  0.0, 0.20,  0.14,  0.8,  60}, /* a faint inclusion */
    { 0.9, -0.20,  0.28,  0.0, 0.06,  0.06,  0.7,   0}, /* grains */
    { 0.9, -0.34,  0.22,  0.0, 0.035, 0.035, 0.5,   0},
    { 0.9, -0.44,  0.16,  0.0, 0.02,  0.02,  0.4,   0},
    { 0.9, -0.51,  0.11,  0.0, 0.012, 0.012, 0.3,   0},
    { 0.6,  0.50, -0.05,  0.3, 0.10,  0.05,  0.6,  80},
    {0},
};
static const ellipsoid DISC[] = {{1.28, 0, 0, 0, 0.625, 0.625, INFINITY, 0}, {0}};
static const ellipsoid MARKERS[] = {
    {2,  0.45,  0.10, -0.3, 0.10, 0.10, 0.6, 0},
    {4, -0.20,  0.50,  0.0, 0.08, 0.08, 0.6, 0},
    {6, -0.30, -0.25,  0.4, 0.06, 0.06, 0.6, 0},
    {0},
};
// clang-format on

static const ellipsoid *const PHANTOMS[] = {[ASTRA_PHANTOM_PEBBLE] = PEBBLE,
                                            [ASTRA_PHANTOM_DISC] = DISC,
                                            [ASTRA_PHANTOM_MARKERS] = MARKERS};

/* The square of the size of the ellipse at height z, against that of the one at the equator. */
static double cut_at(const ellipsoid *e, double z) {
    return 1 - pow((z - e->z) / e->radius_z, 2);
}

void phantom_project(astra_phantom phantom, double z, double angle, sampling along,
                     double *values) {
    for (const ellipsoid *e = PHANTOMS[phantom]; e->attenuation != 0; ++e) {
        const double turned = angle - e->turn * DEGREE;
        const double shadow = pow(e->radius_x * cos(turned), 2) + pow(e->radius_y * sin(turned), 2);
        const double middle = e->x * cos(angle) + e->y * sin(angle), reach = shadow * cut_at(e, z);
        const double scale = 2 * e->attenuation * e->radius_x * e->radius_y / shadow;
        for (int64_t i = 0; i < along.count; ++i) {
            const double t = along.start + (double)i * along.step - middle;
            if (t * t < reach)
                values[i] += scale * sqrt(reach - t * t);
        }
    }
}

void phantom_sample(astra_phantom phantom, double z, double y, sampling along, double *values) {
    for (const ellipsoid *e = PHANTOMS[phantom]; e->attenuation != 0; ++e) {
        /* The chord is where a dx^2 + 2 b dx + c < 0. */
        const double cosine = cos(e->turn * DEGREE), sine = sin(e->turn * DEGREE), dy = y - e->y;
        const double u = 1 / pow(e->radius_x, 2), v = 1 / pow(e->radius_y, 2);
        const double a = u * cosine * cosine + v * sine * sine, b = (u - v) * cosine * sine * dy;
        const double c = (u * sine * sine + v * cosine * cosine) * dy * dy - cut_at(e, z);
        if (b * b <= a * c)
            continue;
        const double middle = (e->x - b / a - along.start) / along.step;
        const double half = sqrt(b * b - a * c) / a / along.step;
        for (int64_t i = 0; i < along.count; ++i) {
            const double covered =
                fmin(middle + half, (double)i + 0.5) - fmax(middle - half, (double)i - 0.5);
            values[i] += e->attenuation * fmax(covered, 0);
        }
    }
}
