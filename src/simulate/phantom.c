#include "simulate/phantom.h"

#include "base/size.h"
#include "geometry/angles.h"

#include <stdlib.h>

/* Lengths are fractions of half the grid's width, or in z of half its height, and attenuation is
 * per that half width. It adds where shapes overlap. A list ends with a shape of none. */
typedef struct shape {
    double attenuation;
    double x, y, z;
    double radius_x, radius_y, radius_z;
    double turn; /* about z, in degrees */
} shape;

// clang-format off
static const shape PEBBLE[] = {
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
static const shape DISC[] = {{1.28, 0, 0, 0, 0.625, 0.625, INFINITY, 0}, {0}};
static const shape BALL[] = {{1.28, 0, 0, 0, 0.625, 0.625, 0.625, 0}, {0}};
static const shape MARKERS[] = {
    {2,  0.45,  0.10, -0.3, 0.10, 0.10, 0.6, 0},
    {4, -0.20,  0.50,  0.0, 0.08, 0.08, 0.6, 0},
    {6, -0.30, -0.25,  0.4, 0.06, 0.06, 0.6, 0},
    {0},
};
// clang-format on

static const shape *const PHANTOMS[] = {[ASTRA_PHANTOM_PEBBLE] = PEBBLE,
                                        [ASTRA_PHANTOM_DISC] = DISC,
                                        [ASTRA_PHANTOM_MARKERS] = MARKERS,
                                        [ASTRA_PHANTOM_BALL] = BALL};

/* Where slices are coupled, the whole sample must lie in the grid, and in every view. */
static const double COUPLED_HEIGHT = 0.6;

/* The radius of the particles' cylinder, and their attenuation, as in a shape. */
static const double CYLINDER = 0.85, BALL_ATTENUATION = 2, GRAIN_ATTENUATION = 1;

chord chord_in_unit_ball(vec3 point, vec3 direction, double attenuation) {
    const vec3 miss = vec3_cross(point, direction);
    const double speed = vec3_dot(direction, direction), inside = speed - vec3_dot(miss, miss);
    if (!(inside > 0))
        return (chord){0};
    const double middle = -vec3_dot(point, direction) / speed, half = sqrt(inside) / speed;
    return (chord){middle - half, middle + half, attenuation};
}

static vec3 along_axes(const struct ellipsoid *e, vec3 v) {
    return (vec3){vec3_dot(e->axes[0], v), vec3_dot(e->axes[1], v), vec3_dot(e->axes[2], v)};
}

static int trace_ellipsoids(const phantom *self, ray_line ray, chord chords[MOST_OBJECTS]) {
    for (int i = 0; i < self->count; ++i) {
        const struct ellipsoid *e = &self->parts[i];
        chords[i] = chord_in_unit_ball(along_axes(e, vec3_step(ray.point, -1, e->middle)),
                                       along_axes(e, ray.direction), e->attenuation);
    }
    return self->count;
}

astra_status phantom_fit(phantom *made, astra_phantom which, int particles, const astra_grid *grid,
                         bool is_stack, const astra_progress *progress, astra_error *error) {
    const double half_width = (double)grid->nx * grid->voxel_x / 2;
    const double half_height = which == ASTRA_PHANTOM_BALL ? half_width
                                                           : (double)grid->nz * grid->voxel_z / 2 *
                                                                 (is_stack ? 1 : COUPLED_HEIGHT);
    *made = (phantom){trace_ellipsoids, particles, .radius = CYLINDER * half_width,
                      .half_height = half_height};
    if (has_particles(which)) {
        ALLOCATE(made->particles, particles, error);
        return which == ASTRA_PHANTOM_BALLS
                   ? pack_balls(made, BALL_ATTENUATION / half_width, progress, error)
                   : grow_grains(made, GRAIN_ATTENUATION / half_width, progress, error);
    }
    for (const shape *s = PHANTOMS[which]; s->attenuation != 0; ++s) {
        const double cosine = cos(s->turn * DEGREE) / half_width,
                     sine = sin(s->turn * DEGREE) / half_width;
        made->parts[made->count++] =
            (struct ellipsoid){s->attenuation / half_width,
                               {s->x * half_width, s->y * half_width, s->z * half_height},
                               {{cosine / s->radius_x, sine / s->radius_x},
                                {-sine / s->radius_y, cosine / s->radius_y},
                                {0, 0, 1 / (s->radius_z * half_height)}}};
    }
    return ASTRA_OK;
}

void phantom_release(phantom *self) {
    free(self->particles);
    free(self->by_distance);
}

double phantom_integral(const phantom *self, ray_line ray) {
    chord chords[MOST_OBJECTS];
    const chord *end = chords + self->trace(self, ray, chords);
    double sum = 0;
    for (const chord *c = chords; c < end; ++c)
        sum += c->attenuation * (c->last - c->first);
    return sum * vec3_length(ray.direction);
}

void phantom_sample(const phantom *self, vec3 first, double step, int64_t count, double *values) {
    chord chords[MOST_OBJECTS];
    const chord *end = chords + self->trace(self, (ray_line){first, {step, 0, 0}}, chords);
    for (const chord *c = chords; c < end; ++c)
        for (int64_t i = max64(llround(c->first), 0); i <= min64(llround(c->last), count - 1); ++i)
            values[i] += c->attenuation *
                         fmax(fmin(c->last, (double)i + 0.5) - fmax(c->first, (double)i - 0.5), 0);
}
