/* Phantoms whose line integrals are formulas: ellipsoids, balls that touch, or the grains of a
 * Voronoi tessellation. */
#pragma once

#include "geometry/geometry.h"

#include <astra_c/simulate.h>

enum { MOST_ELLIPSOIDS = 12, MOST_OBJECTS = 1000 };

/* A ball, or a grain with its site, which has no radius. */
typedef struct particle {
    vec3 middle;
    double radius, attenuation;
} particle;

/* The part of a ray within one object, in steps of its direction. */
typedef struct chord {
    double first, last, attenuation;
} chord;

typedef struct phantom phantom;
struct phantom {
    /* Gives how many there are. */
    int (*trace)(const phantom *self, ray_line ray, chord chords[MOST_OBJECTS]);
    int count;
    struct ellipsoid {
        double attenuation;
        vec3 middle, axes[3]; /* each is a direction divided by the radius along it */
    } parts[MOST_ELLIPSOIDS];
    double radius, half_height; /* of the cylinder that particles lie in */
    particle *particles;
    uint16_t *by_distance; /* for each grain, all of them, from itself outward */
};

static inline bool has_particles(astra_phantom which) {
    return which == ASTRA_PHANTOM_BALLS || which == ASTRA_PHANTOM_GRAINS;
}

/* Scaled to a grid. In a stack it may reach past the first slice and the last. Even after a
 * failure, release it; a zeroed one is fine. */
astra_status phantom_fit(phantom *made, astra_phantom which, int particles, const astra_grid *grid,
                         bool is_stack, const astra_progress *progress, astra_error *error);
void phantom_release(phantom *self);

double phantom_integral(const phantom *self, ray_line ray);

/* Adds the attenuation along x, from `first` on, averaged over each step. */
void phantom_sample(const phantom *self, vec3 first, double step, int64_t count, double *values);

/* The parts of phantom_fit, which fill its cylinder with particles of about this attenuation. */
astra_status pack_balls(phantom *self, double attenuation, const astra_progress *progress,
                        astra_error *error);
astra_status grow_grains(phantom *self, double attenuation, const astra_progress *progress,
                         astra_error *error);

/* The chord of the ray with this point and direction, in the ball of radius 1 about 0; empty if it
 * misses. */
chord chord_in_unit_ball(vec3 point, vec3 direction, double attenuation);
