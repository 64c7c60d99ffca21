/* A heap of balls. Each is put against an earlier one, as near to the middle as it is found to fit.
 */
#include "base/math/random.h"
#include "base/progress.h"
#include "simulate/phantom.h"

enum { PLACES_TRIED = 2000 };

/* Radii vary by this share each way. While the balls do not fit, all of them shrink. */
static const double SPREAD = 0.25, FIRST_PACKING = 0.5, SHRINKING = 0.96;

static int trace_balls(const phantom *self, ray_line ray, chord chords[MOST_OBJECTS]) {
    const double speed = vec3_dot(ray.direction, ray.direction);
    int count = 0;
    for (const particle *ball = self->particles; ball < self->particles + self->count; ++ball) {
        const vec3 from = vec3_step(ray.point, -1, ball->middle),
                   miss = vec3_cross(from, ray.direction);
        if (vec3_dot(miss, miss) < speed * ball->radius * ball->radius)
            chords[count++] =
                chord_in_unit_ball(vec3_scale(1 / ball->radius, from),
                                   vec3_scale(1 / ball->radius, ray.direction), ball->attenuation);
    }
    return count;
}

static bool overlaps(const particle *ball, const particle *first, const particle *end) {
    for (const particle *other = end - 1; other >= first; --other) {
        const vec3 gap = vec3_step(ball->middle, -1, other->middle);
        const double reach = (ball->radius + other->radius) * (1 - 1e-9);
        if (vec3_dot(gap, gap) < reach * reach)
            return true;
    }
    return false;
}

/* Where the cylinder is lower than a ball, that lies in its middle plane. */
static bool place_ball(const phantom *self, particle *ball, uint64_t *luck) {
    const double top = fmax(self->half_height - ball->radius, 0);
    double nearest = self->radius - ball->radius;
    bool is_placed = false;
    for (int i = 0; i < PLACES_TRIED; ++i) {
        const particle *host =
            self->particles + random_bits(++*luck) % (uint64_t)(ball - self->particles);
        const double reach = host->radius + ball->radius, turn = 2 * M_PI * random_share(++*luck),
                     z = fmin(fmax(host->middle.z + reach * (2 * random_share(++*luck) - 1), -top),
                              top),
                     across = sqrt(reach * reach - (z - host->middle.z) * (z - host->middle.z));
        particle trial = *ball;
        trial.middle =
            (vec3){host->middle.x + across * cos(turn), host->middle.y + across * sin(turn), z};
        const double out = hypot(trial.middle.x, trial.middle.y);
        if (out <= nearest && !overlaps(&trial, self->particles, ball)) {
            *ball = trial;
            nearest = out;
            is_placed = true;
        }
    }
    return is_placed;
}

astra_status pack_balls(phantom *self, double attenuation, const astra_progress *progress,
                        astra_error *error) {
    const double area = FIRST_PACKING * self->radius * self->radius / self->count;
    double radius = fmin(fmax(cbrt(1.5 * area * self->half_height), sqrt(area)), self->radius / 2);
    uint64_t luck = 0;
    for (int placed = 0; placed < self->count;) {
        TRY(progress_report(progress, 0, error));
        particle *ball = self->particles + placed;
        *ball =
            (particle){{0}, radius * (1 + SPREAD * (2 * random_share(++luck) - 1)), attenuation};
        placed = placed == 0 || place_ball(self, ball, &luck) ? placed + 1 : 0;
        radius *= placed ? 1 : SHRINKING;
    }
    self->trace = trace_balls;
    return ASTRA_OK;
}
