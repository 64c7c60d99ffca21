/* A sample's outline, from the rays that graze it; and the beam's hardening, from those that cross
 * it. */
#include "base/math/normal.h"
#include "calibrate/artefacts/trial_slices.h"
#include "calibrate/check.h"

/* A ray, seen from above: the points whose distance along `normal` is `beside`. */
typedef struct level_line {
    double normal[2], beside;
} level_line;

static level_line line_at(const sampler *s, const astra_geometry *g, int64_t row, int64_t view,
                          double column) {
    const ray_line ray =
        geometry_ray(g, view, (double)(s->rows.first + row * s->rows.step), column);
    const vec3 d = ray.direction, u = g->vectors[view].per_column;
    const double scale = copysign(1 / hypot(d.x, d.y), d.y * u.x - d.x * u.y);
    return (level_line){{scale * d.y, -scale * d.x},
                        scale * (d.y * ray.point.x - d.x * ray.point.y)};
}

/* The column at which a line's shadow begins, from its low side or its high; or NaN. Just inside a
 * round surface, the square of a chord grows evenly; on a coarse detector, for few pixels. */
static double edge_of(const float *line, int64_t columns, int side, double threshold) {
    const int half = columns < 256 ? 1 : 2, fitted = 2 * half + 1;
    const float *from = side ? line + columns - 1 : line;
    const int64_t inward = side ? -1 : 1;
    int64_t first = 0, run = 0;
    for (; first + run < columns && run < 3; first += run == 0)
        if (from[(first + run) * inward] > threshold) {
            ++run;
        } else {
            first += run;
            run = 0;
        }
    if (first == 0 || first + fitted > columns)
        return NAN;
    double mean = 0, slope = 0;
    for (int k = 0; k < fitted; ++k) {
        const double squared = pow(from[(first + k) * inward], 2);
        mean += squared / fitted;
        slope += (k - half) * squared * 3 / (half * (half + 1) * fitted);
    }
    const double depth =
        (double)first +
        fmin(fmax(half - mean / fmax(slope, 1e-30), -1 - 0.005 * (double)columns), 0.5);
    return side ? (double)columns - 1 - depth : depth;
}

/* Each view's outermost ray on each side is a tangent. */
static astra_status fit_disc(const sampler *s, double threshold, sample_disc *disc,
                             astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *g = NULL;
    TRY(acquisition_make_geometry(&s->chain.acquisition, false, &g, error));
    normal_equations tangents = {3};
    double squares = 0, found = 0;
    for (int64_t i = 0; i < 2 * g->views; ++i) {
        const int side = (int)(i % 2);
        const double outward = side ? 1 : -1;
        level_line outermost = {.beside = -outward * INFINITY};
        for (int64_t row = 0; row < s->rows.count; ++row) {
            const level_line own =
                line_at(s, g, row, i / 2,
                        edge_of(sampled_line(s, row, i / 2), g->columns, side, threshold));
            outermost = outward * own.beside > outward * outermost.beside ? own : outermost;
        }
        if (isinf(outermost.beside))
            continue;
        normal_add(&tangents, (double[]){outermost.normal[0], outermost.normal[1], outward},
                   outermost.beside, 1);
        squares += outermost.beside * outermost.beside;
        ++found;
    }
    REQUIRE(found >= fmax(0.5 * (double)g->views, 3), error,
            "--support disc needs air beside the sample, which most views lack; leave it out");
    const normal_equations given = tangents;
    for (int k = 0; k < 2; ++k)
        tangents.matrix[k][k] += 1e-9 * given.matrix[2][2];
    normal_solve(&tangents);
    for (int k = 0; k < 3; ++k)
        squares -= tangents.right[k] * given.right[k];
    *disc = (sample_disc){tangents.right[0], tangents.right[1], tangents.right[2],
                          sqrt(fmax(squares, 0) / given.matrix[2][2])};
    REQUIRE(
        disc->doubt < fmax(0.01 * disc->radius, 0.7 * g->pixel_width), error,
        "--support disc: the sample's outline is not round, as its edges miss the best circle by "
        "%.3g pixels; take --support auto, or check the centre",
        disc->doubt / g->pixel_width);
    NOTE(s->scan->observer, "the sample is a disc of radius %.5g about (%.4g, %.4g)", disc->radius,
         disc->x, disc->y);
    return ASTRA_OK;
}

astra_status find_support(const sampler *self, astra_error *error) {
    const astra_support support = self->scan->request->support;
    scan_findings *seen = &self->calibration->seen;
    if (!support)
        return ASTRA_OK;
    const double peak = sampled_peak(self), noise = usual_noise(self);
    seen->air_threshold = 4 * noise + peak / 200;
    return support == ASTRA_SUPPORT_DISC
               ? fit_disc(self, fmax(0.06 * peak, 5 * noise), &seen->disc, error)
               : ASTRA_OK;
}

typedef struct disc_ray {
    float measured, chord; /* the second as a share of the diameter */
} disc_ray;

/* Holes only take from a ray, so those that cross none lie along the upper edge of all. It is found
 * by trusting less and less the rays that fall short of the curve, and in the end any that are far
 * from it. Gives the share that are near. */
static double fit_upper_edge(const disc_ray *rays, int64_t count, double *factors) {
    enum { ROUNDS = 16 };
    static const double WIDEST = 0.1, NARROWEST = 0.006;
    double near = 0;
    for (int round = -1; round < ROUNDS; ++round) {
        const double width = WIDEST * pow(NARROWEST / WIDEST, round / (ROUNDS - 1.0));
        normal_equations curve = {2};
        near = 0;
        for (const disc_ray *ray = rays; ray < rays + count; ++ray) {
            const double p = ray->measured,
                         lack = round < 0
                                    ? 0
                                    : (ray->chord - (factors[0] + factors[1] * p) * p) / width,
                         weight = pow(1 + lack * lack * (lack > 0 ? 1 : 1.0 / 64), -3);
            normal_add(&curve, (double[]){p, p * p}, ray->chord, weight);
            near += (fabs(lack) < 2) / (double)count;
        }
        normal_solve(&curve);
        memcpy(factors, curve.right, 2 * sizeof *factors);
    }
    return near;
}

astra_status fit_hardening_to_disc(const sampler *self, hardening_curve *curve,
                                   astra_error *error) {
    enum { MOST_RAYS = 200000 };
    static const double SHORTEST_CHORD = 0.15, LEAST_NEAR = 0.1, LEAST_BEND = 0.02;
    const sample_disc disc = self->calibration->seen.disc;
    OWNED(astra_geometry_destroy) astra_geometry *g = NULL;
    OWNED(free) disc_ray *rays = NULL;
    TRY(acquisition_make_geometry(&self->chain.acquisition, false, &g, error));
    ALLOCATE(rays, MOST_RAYS, error);
    const int64_t all = count_values(chain_shape(&self->chain, self->rows.count));
    int64_t count = 0;
    double sum = 0, squares = 0, deepest = 0, factors[2] = {0};
    for (int64_t i = 0; i < all; i += ceil_div(all, MOST_RAYS) | 1) {
        const level_line ray = line_at(self, g, i / g->columns / g->views,
                                       i / g->columns % g->views, (double)(i % g->columns));
        const double beside = (ray.beside - ray.normal[0] * disc.x - ray.normal[1] * disc.y) /
                              disc.radius,
                     chord = sqrt(fmax(1 - beside * beside, 0)), p = self->sinogram[i];
        if (chord < SHORTEST_CHORD || p < self->calibration->seen.air_threshold)
            continue;
        rays[count++] = (disc_ray){(float)p, (float)chord};
        sum += p;
        squares += p * p;
        deepest = fmax(deepest, p);
    }
    const double near = fit_upper_edge(rays, count, factors),
                 keeps_mean = sum / (factors[0] * sum + factors[1] * squares);
    if (near > LEAST_NEAR && factors[0] > 0 && factors[1] * deepest > LEAST_BEND * factors[0])
        *curve =
            (hardening_curve){{rounded(keeps_mean * factors[0]), rounded(keeps_mean * factors[1])},
                              0,
                              rounded(deepest)};
    return ASTRA_OK;
}
