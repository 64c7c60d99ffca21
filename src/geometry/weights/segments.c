#include "geometry/weights/segments.h"

#include "base/math/quick.h"
#include "base/threads.h"

/* What a helix's segments turn through beyond the least that they need, so that weights vary gently
 * along a row, where the ramp filter would sharpen a step; and the most that they take to fade. */
static const double SPARE_TURN = 15 * M_PI / 180, WIDEST_FEATHER = M_PI / 3;

static double half_fan(const astra_geometry *g, const coverage *seen) {
    return g->divergent ? fmax(-seen->low_edge, seen->high_edge) : 0;
}

/* The share of the detector's height at the axis that it spans on the source's side of the view. */
static double near_share(const astra_geometry *g, const coverage *seen) {
    return 1 - sin(half_fan(g, seen));
}

/* The middle of that span, for a view whose middle ray passes the axis at `height`. */
static double near_height(const astra_geometry *g, const coverage *seen, double height) {
    const double aim = g->divergent ? view_height(g, 0) - g->vectors[0].source.z : 0;
    return height - aim * (1 - near_share(g, seen));
}

static double needed_turn(const astra_geometry *g, const coverage *seen) {
    return detector_is_offset(g, seen) ? 2 * M_PI : M_PI + 2 * half_fan(g, seen);
}

static astra_status pick_range(const astra_geometry *g, astra_range views, astra_geometry **made,
                               astra_error *error) {
    astra_geometry some = *g;
    some.vectors += views.first;
    return geometry_pick(&some, NULL, count_of(views), made, error);
}

static astra_status weighting_of_helix(const astra_geometry *g, const coverage *seen,
                                       astra_weighting *weighting, astra_error *error) {
    const double pitch = fabs(seen->climb.rise) * 2 * M_PI / g->field_height,
                 steepest = 2 * M_PI / needed_turn(g, seen) * pow(cos(half_fan(g, seen)), 2);
    REQUIRE(pitch <= 1.001 * steepest, error,
            "the helix climbs %.3g heights of the view in a turn, which leaves parts of the volume "
            "unseen from some sides; FBP needs %.3g or less, so use --algorithm tv",
            pitch, steepest);
    double widest = 0;
    for (int64_t view = 1; view < g->views; ++view)
        widest = fmax(widest, fabs(turn_to_view(g, view)));
    const double step = seen->climb.turning / (double)(g->views - 1);
    *weighting = (astra_weighting){ASTRA_REDUNDANCY_HELIX,
                                   .is_uneven = widest > 1.25 * step,
                                   .is_offset = detector_is_offset(g, seen),
                                   .widest_step = widest,
                                   .arc = seen->climb.turning + step,
                                   .needed_arc = needed_turn(g, seen),
                                   .pitch = pitch};
    return ASTRA_OK;
}

/* The height of the nearest circle on one side, -1 or 1, of this one's; infinite if it has none. */
static double neighbour_of(const astra_geometry *g, int64_t circle, double side) {
    double nearest = INFINITY;
    for (int64_t first = 0; first < g->views; first = circle_end(g, first)) {
        const double away = side * (view_height(g, first) - view_height(g, circle));
        if (away > 0 || (away == 0 && side * (double)(first - circle) > 0))
            nearest = fmin(nearest, away);
    }
    return view_height(g, circle) + side * nearest;
}

/* That of the circle with the shortest arc. */
static astra_status weighting_of_circles(const astra_geometry *g, const coverage *seen,
                                         astra_weighting *weighting, astra_error *error) {
    for (int64_t first = 0; first < g->views; first = circle_end(g, first)) {
        OWNED(astra_geometry_destroy) astra_geometry *circle = NULL;
        astra_weighting own;
        TRY(pick_range(g, (astra_range){first, circle_end(g, first)}, &circle, error));
        TRY(weighting_of_circle(circle, &own, error));
        *weighting = first == 0 || own.arc < weighting->arc ? own : *weighting;
        const double above = neighbour_of(g, first, 1) - view_height(g, first);
        REQUIRE(isinf(above) || above <= g->field_height + g->pixel_height, error,
                "two of the circles are %g apart, and a view is only %g high, so no ray meets what "
                "lies between; reconstruct each on its own, with --views",
                above, g->field_height);
    }
    weighting->circles = seen->climb.circles;
    return ASTRA_OK;
}

static astra_status weighting_of(const astra_geometry *g, const coverage *seen,
                                 astra_weighting *weighting, astra_error *error) {
    return seen->climb.kind == CLIMB_HELIX     ? weighting_of_helix(g, seen, weighting, error)
           : seen->climb.kind == CLIMB_CIRCLES ? weighting_of_circles(g, seen, weighting, error)
                                               : weighting_of_circle(g, weighting, error);
}

astra_status astra_fbp_weighting(const astra_geometry *geometry, astra_weighting *weighting,
                                 astra_error *error) {
    REQUIRE_GIVEN(geometry, error);
    REQUIRE_GIVEN(weighting, error);
    coverage seen;
    TRY(coverage_measure(geometry, &seen, error));
    return weighting_of(geometry, &seen, weighting, error);
}

/* Two circles fade over the heights that both see from all sides, or over a few rows. */
static void meet_neighbour(const segment_list *self, int64_t circle, double side, double *border,
                           double *fade) {
    const astra_geometry *g = self->geometry;
    const double own = view_height(g, circle), other = neighbour_of(g, circle, side),
                 apart = fabs(other - own),
                 shared = g->field_height * near_share(g, &self->seen) - apart;
    *border = near_height(g, &self->seen, (own + other) / 2);
    *fade = isinf(other) ? 1 : fmin(fmax(shared, 4 * g->pixel_height), apart);
}

static astra_status cut_circles(segment_list *self, astra_error *error) {
    const astra_geometry *g = self->geometry;
    ALLOCATE(self->items, self->seen.climb.circles, error);
    for (int64_t first = 0; first < g->views; first = circle_end(g, first)) {
        segment *own = &self->items[self->count++];
        own->views = (astra_range){first, circle_end(g, first)};
        meet_neighbour(self, first, -1, &own->low, &own->low_fade);
        meet_neighbour(self, first, 1, &own->high, &own->high_fade);
    }
    return ASTRA_OK;
}

/* In rows. A thinner one is seen whole by more views, but each ray is filtered for more of them. */
static double slab_rows(const astra_geometry *g, double spare_height) {
    enum { BRICK_SLICES = 32 };
    const double rows = g->field_height / g->pixel_height,
                 thick = fmax(fmin(rows / 8, spare_height / g->pixel_height), fmax(rows / 16, 4));
    return thick > BRICK_SLICES ? BRICK_SLICES * floor(thick / BRICK_SLICES) : floor(thick);
}

/* At the helix's ends it takes views that are further off, to have enough. */
static void choose_views(const segment_list *self, double turn, double least, segment *own) {
    const climb *path = &self->seen.climb;
    const int64_t views = self->geometry->views;
    const double half_step = path->turning / (double)(views - 1) / 2,
                 end = path->turning + half_step,
                 middle = ((own->low + own->high) / 2 -
                           near_height(self->geometry, &self->seen, path->start)) /
                          path->rise;
    own->first_turn = fmax(fmin(middle - turn / 2, end - least), -half_step);
    own->last_turn = fmin(fmax(middle + turn / 2, least - half_step), end);
    for (int64_t view = 0; view < views; ++view) {
        own->views.first += self->turns[view] <= own->first_turn;
        own->views.end += self->turns[view] < own->last_turn;
    }
}

static astra_status cut_helix(segment_list *self, astra_error *error) {
    const astra_geometry *g = self->geometry;
    const climb *path = &self->seen.climb;
    const double least = needed_turn(g, &self->seen) + SPARE_TURN,
                 whole = g->field_height * near_share(g, &self->seen),
                 thickness = g->pixel_height * slab_rows(g, whole - fabs(path->rise) * least),
                 fade = thickness / 4, stride = thickness - fade,
                 turn = fmax((whole - stride) / fabs(path->rise), least),
                 bottom = path->low - g->field_height;
    self->feather =
        fmin(fmin(turn, path->turning) - (self->is_offset ? 2 : 1) * M_PI, WIDEST_FEATHER);
    self->count = (int64_t)ceil((path->high + g->field_height - bottom) / stride);
    ALLOCATE(self->items, self->count, error);
    for (int64_t i = 0; i < self->count; ++i) {
        const double low = bottom + (double)i * stride;
        self->items[i] = (segment){{0}, low, low + stride, fade, fade};
        choose_views(self, turn, least, &self->items[i]);
    }
    return ASTRA_OK;
}

static astra_status sweep_view(const void *user, int64_t view, int thread, astra_error *error) {
    const segment_list *self = user;
    const astra_geometry *g = self->geometry;
    const int64_t before = max64(view - 1, 0), after = min64(view + 1, g->views - 1);
    const double arc = (self->turns[after] - self->turns[before]) / (double)(after - before);
    for (int64_t c = 0; c < g->columns; ++c)
        self->sweeps[view * g->columns + c] = (float)(arc * ray_sweep(g, view, c));
    return ASTRA_OK;
}

static astra_status measure_helix(segment_list *self, int threads, astra_error *error) {
    const astra_geometry *g = self->geometry;
    ALLOCATE(self->turns, g->views, error);
    ALLOCATE(self->columns, g->columns, error);
    ALLOCATE(self->sweeps, g->views * g->columns, error);
    double signed_turn = 0;
    for (int64_t view = 1; view < g->views; ++view) {
        signed_turn += turn_to_view(g, view);
        self->turns[view] = self->turns[view - 1] + fabs(turn_to_view(g, view));
    }
    self->is_offset = detector_is_offset(g, &self->seen);
    for (int64_t c = 0; c < g->columns; ++c) {
        const double lateral = ray_lateral(g, g->views / 2, (double)c);
        self->columns[c] = (struct helix_column){
            (float)(M_PI + (g->divergent ? copysign(2, signed_turn) * lateral : 0)),
            self->is_offset ? (float)edge_trust(&self->seen, lateral) : 1,
            self->is_offset ? (float)edge_trust(&self->seen, -lateral) : 1};
    }
    return tasks_run(threads, g->views, sweep_view, self, NULL, error);
}

astra_status segments_init(segment_list *made, const astra_geometry *geometry, int threads,
                           astra_error *error) {
    *made = (segment_list){geometry};
    TRY(coverage_measure(geometry, &made->seen, error));
    TRY(weighting_of(geometry, &made->seen, &(astra_weighting){0}, error));
    if (made->seen.climb.kind == CLIMB_CIRCLES)
        return cut_circles(made, error);
    TRY(measure_helix(made, threads, error));
    return cut_helix(made, error);
}

void segments_release(segment_list *self) {
    free(self->items);
    free(self->turns);
    free(self->columns);
    free(self->sweeps);
}

/* The views of a segment, with angles from its first. */
typedef struct helix_window {
    const segment_list *all;
    const segment *own;
    float length, steepness;
    float *weights;
} helix_window;

static inline float trust_at(const helix_window *w, float turn) {
    return smooth_step(turn * w->steepness) * smooth_step((w->length - turn) * w->steepness);
}

/* A ray's share is its trust over that of all the rays on its line, which are whole turns from it
 * or from its opposite. */
static astra_status weigh_view(const void *user, int64_t line, int thread, astra_error *error) {
    const float whole_turn = (float)(2 * M_PI);
    const helix_window *w = user;
    const int64_t view = w->own->views.first + line, columns = w->all->geometry->columns;
    const struct helix_column *of = w->all->columns;
    const float turn = (float)(w->all->turns[view] - w->own->first_turn), own = trust_at(w, turn),
                first = fmodf(turn, whole_turn) - whole_turn,
                *sweeps = w->all->sweeps + view * columns;
    float *weights = w->weights + line * columns, same_side = 0;
    for (int k = 0; first + (float)k * whole_turn < w->length; ++k) {
        const float at = first + (float)k * whole_turn;
        same_side += trust_at(w, at);
        for (int64_t c = 0; c < columns; ++c)
            weights[c] += trust_at(w, at + of[c].to_opposite);
    }
    for (int64_t c = 0; c < columns; ++c)
        weights[c] = sweeps[c] * own * of[c].trust /
                     (same_side * of[c].trust + weights[c] * of[c].opposite_trust + 1e-30F);
    return ASTRA_OK;
}

astra_status segment_weights(const segment_list *all, const segment *own, int threads,
                             ray_weights *weights, astra_error *error) {
    if (all->seen.climb.kind == CLIMB_CIRCLES) {
        OWNED(astra_geometry_destroy) astra_geometry *circle = NULL;
        TRY(pick_range(all->geometry, own->views, &circle, error));
        return redundancy_weights(circle, threads, weights, error);
    }
    weights->columns = all->geometry->columns;
    ALLOCATE(weights->values, count_of(own->views) * weights->columns, error);
    const helix_window window = {all, own, (float)(own->last_turn - own->first_turn),
                                 (float)(1 / fmax(all->feather, SPARE_TURN)), weights->values};
    return tasks_run(threads, count_of(own->views), weigh_view, &window, NULL, error);
}
