/* A cylinder of grains: the cells of a centroidal Voronoi tessellation, each with its own
 * attenuation. Voxels only serve to find the sites, so the faces are true planes. */
#include "base/size.h"
#include "simulate/phantom.h"

#include <astra_c/analysis.h>
#include <stdlib.h>

enum { VOXELS_IN_GRAIN = 300, PHASES = 12 };
static const double TOLERANCE = 0.1;

static double squared_gap(vec3 a, vec3 b) {
    const vec3 gap = vec3_step(a, -1, b);
    return vec3_dot(gap, gap);
}

static chord chord_in_cylinder(const phantom *self, ray_line ray) {
    const vec3 scale = {self->radius, self->radius, INFINITY};
    chord inside =
        chord_in_unit_ball(vec3_divide(ray.point, scale), vec3_divide(ray.direction, scale), 0);
    if (ray.direction.z == 0)
        return fabs(ray.point.z) <= self->half_height ? inside : (chord){0};
    const double middle = -ray.point.z / ray.direction.z,
                 half = self->half_height / fabs(ray.direction.z);
    return (chord){fmax(inside.first, middle - half), fmin(inside.last, middle + half)};
}

static int grain_at(const phantom *self, vec3 at) {
    int nearest = 0;
    double least = INFINITY;
    for (int i = 0; i < self->count; ++i) {
        const double gap = squared_gap(self->particles[i].middle, at);
        nearest = gap < least ? i : nearest;
        least = gap < least ? gap : least;
    }
    return nearest;
}

/* Cuts a chord short where it leaves its grain, and gives the next; or -1. No site can take a point
 * that is less than half as far from the grain's own. */
static int leave_grain(const phantom *self, int grain, ray_line ray, chord *within) {
    const vec3 site = self->particles[grain].middle;
    int next = -1;
    for (int rank = 1; rank < self->count; ++rank) {
        const int other = self->by_distance[grain * self->count + rank];
        const vec3 normal = vec3_step(self->particles[other].middle, -1, site);
        if (vec3_dot(normal, normal) >
            4 * squared_gap(vec3_step(ray.point, within->last, ray.direction), site))
            break;
        const double speed = vec3_dot(normal, ray.direction),
                     way = vec3_dot(normal, vec3_step(vec3_step(site, 0.5, normal), -1, ray.point));
        if (speed > 0 && way < within->last * speed) {
            within->last = way / speed;
            next = other;
        }
    }
    within->last = fmax(within->last, within->first);
    return next;
}

static int trace_grains(const phantom *self, ray_line ray, chord chords[MOST_OBJECTS]) {
    chord rest = chord_in_cylinder(self, ray);
    if (!(rest.first < rest.last))
        return 0;
    int count = 0;
    for (int grain = grain_at(self, vec3_step(ray.point, rest.first, ray.direction));
         grain >= 0 && count < MOST_OBJECTS; ++count) {
        chords[count] = (chord){rest.first, rest.last, self->particles[grain].attenuation};
        grain = leave_grain(self, grain, ray, &chords[count]);
        rest.first = chords[count].last;
    }
    return count;
}

typedef struct viewpoint {
    const particle *all;
    vec3 from;
} viewpoint;

static int compare_distances(const void *left, const void *right, void *user) {
    const viewpoint *view = user;
    const double a = squared_gap(view->all[*(const uint16_t *)left].middle, view->from),
                 b = squared_gap(view->all[*(const uint16_t *)right].middle, view->from);
    return (a > b) - (a < b);
}

static astra_status rank_neighbours(phantom *self, astra_error *error) {
    ALLOCATE(self->by_distance, (int64_t)self->count * self->count, error);
    for (int64_t grain = 0; grain < self->count; ++grain) {
        uint16_t *own = self->by_distance + grain * self->count;
        for (int i = 0; i < self->count; ++i)
            own[i] = (uint16_t)i;
        qsort_r(own, (size_t)self->count, sizeof *own, compare_distances,
                &(viewpoint){self->particles, self->particles[grain].middle});
    }
    return ASTRA_OK;
}

/* Each grain takes the phase that it finds furthest away, so that its neighbours seldom share it.
 */
static void pick_attenuations(phantom *self, double middle) {
    int phases[MOST_OBJECTS];
    for (int grain = 0; grain < self->count; ++grain) {
        unsigned unseen = (1U << PHASES) - 1;
        for (int rank = 1; rank < self->count && (unseen & (unseen - 1)); ++rank) {
            const int other = self->by_distance[grain * self->count + rank];
            unseen &= other < grain ? ~(1U << phases[other]) : ~0U;
        }
        phases[grain] = __builtin_ctz(unseen);
        self->particles[grain].attenuation = middle * (0.5 + phases[grain] / (PHASES - 1.0));
    }
}

typedef struct mould {
    astra_context *context;
    astra_array *density;
    float *voxels;
} mould;

static astra_status find_sites(phantom *self, mould *m, const astra_progress *progress,
                               astra_error *error) {
    const double area = M_PI * self->radius * self->radius / self->count / VOXELS_IN_GRAIN,
                 side = fmax(cbrt(area * 2 * self->half_height), sqrt(area));
    const int64_t across = (int64_t)ceil(2 * self->radius / side);
    const astra_shape shape = {max64(llround(2 * self->half_height / side), 1), across, across};
    const double spacing[] = {2 * self->half_height / (double)shape.slices,
                              2 * self->radius / (double)across, 2 * self->radius / (double)across},
                 middle = (double)(across - 1) / 2;
    ALLOCATE(m->voxels, shape.slices * across * across, error);
    for (int64_t i = 0; i < shape.slices * across * across; ++i) {
        const int64_t y = i / across % across, x = i % across;
        m->voxels[i] = (float)(hypot((double)y - middle, (double)x - middle) <= middle + 0.5);
    }
    TRY(astra_context_create(&(astra_context_options){ASTRA_DEVICE_CPU}, &m->context, error));
    TRY(astra_array_wrap(m->context, ASTRA_VOLUME, shape, (astra_memory){m->voxels}, &m->density,
                         error));
    astra_cell_options options = astra_cell_defaults();
    options.sites = self->count;
    options.tolerance = TOLERANCE;
    double sites[MOST_OBJECTS][3];
    TRY(astra_find_cells(m->density, spacing, &options, NULL, sites[0], NULL, NULL, progress,
                         error));
    for (int i = 0; i < self->count; ++i)
        self->particles[i].middle =
            (vec3){(sites[i][2] - middle) * spacing[2], (sites[i][1] - middle) * spacing[1],
                   (sites[i][0] - (double)(shape.slices - 1) / 2) * spacing[0]};
    return ASTRA_OK;
}

astra_status grow_grains(phantom *self, double attenuation, const astra_progress *progress,
                         astra_error *error) {
    mould m = {0};
    const astra_status status = find_sites(self, &m, progress, error);
    astra_array_destroy(m.density);
    astra_context_destroy(m.context);
    free(m.voxels);
    TRY(status);
    TRY(rank_neighbours(self, error));
    pick_attenuations(self, attenuation);
    self->trace = trace_grains;
    return ASTRA_OK;
}
