#include "geometry/climb.h"

#include "geometry/angles.h"

enum { FEWEST_VIEWS = 8 };
static const double WIDEST_STEP = 45 * M_PI / 180;

double view_height(const astra_geometry *g, int64_t view) {
    const ray_line ray = geometry_ray(g, view, g->middle_row, (double)(g->columns - 1) / 2);
    const vec3 level = {ray.direction.x, ray.direction.y, 0};
    return ray.point.z - ray.direction.z * vec3_dot(ray.point, level) / vec3_dot(level, level);
}

double turn_to_view(const astra_geometry *g, int64_t view) {
    const vec3 a = g->vectors[view - 1].source, b = g->vectors[view].source;
    return atan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y);
}

/* A parallel beam's views may drift by some rows, and still be on one circle. */
int64_t circle_end(const astra_geometry *g, int64_t first) {
    const double jump = fmax(height_slack(g), g->divergent ? 0 : g->field_height / 4);
    int64_t end = first + 1;
    while (end < g->views && fabs(view_height(g, end) - view_height(g, end - 1)) <= jump)
        ++end;
    return end;
}

/* Or 0, unless each is level. */
static int64_t count_circles(const astra_geometry *g) {
    int64_t count = 0;
    for (int64_t first = 0, end = 0; first < g->views; first = end, ++count) {
        end = circle_end(g, first);
        bool is_level = end - first >= FEWEST_VIEWS;
        for (int64_t view = first; view < end; ++view)
            is_level &= fabs(view_height(g, view) - view_height(g, first)) <= height_slack(g);
        if (!is_level)
            return 0;
    }
    return count;
}

static bool turns_one_way(const astra_geometry *g) {
    double forth = 0, back = 0;
    for (int64_t view = 1; view < g->views; ++view) {
        forth = fmax(forth, turn_to_view(g, view));
        back = fmax(back, -turn_to_view(g, view));
    }
    return fmin(forth, back) < 1e-5 && fmax(forth, back) <= WIDEST_STEP;
}

/* Fits a line to the heights, and gives how far they stray from it. */
static double fit_helix(const astra_geometry *g, climb *path) {
    double turned = 0, sum = 0, squares = 0, heights = 0, products = 0, farthest = 0;
    for (int64_t view = 0; view < g->views; ++view) {
        turned += view ? fabs(turn_to_view(g, view)) : 0;
        sum += turned;
        squares += turned * turned;
        heights += view_height(g, view);
        products += turned * view_height(g, view);
    }
    const double count = (double)g->views;
    path->turning = turned;
    path->rise = (count * products - sum * heights) / (count * squares - sum * sum);
    path->start = (heights - path->rise * sum) / count;
    turned = 0;
    for (int64_t view = 0; view < g->views; ++view) {
        turned += view ? fabs(turn_to_view(g, view)) : 0;
        farthest = fmax(farthest, fabs(view_height(g, view) - path->start - path->rise * turned));
    }
    return farthest;
}

climb climb_of(const astra_geometry *g) {
    climb path = {CLIMB_NONE, INFINITY, -INFINITY};
    for (int64_t view = 0; view < g->views && !g->planar; ++view) {
        path.low = fmin(path.low, view_height(g, view));
        path.high = fmax(path.high, view_height(g, view));
    }
    if (!(path.high - path.low > height_slack(g)) || g->views < FEWEST_VIEWS)
        return (climb){CLIMB_NONE};
    if ((path.circles = count_circles(g)) > 1)
        path.kind = CLIMB_CIRCLES;
    else if (turns_one_way(g) && fit_helix(g, &path) <= height_slack(g) && path.turning > M_PI_2 &&
             fabs(path.rise) * path.turning > height_slack(g))
        path.kind = CLIMB_HELIX;
    return path.kind ? path : (climb){CLIMB_NONE};
}

double climb_length(const climb *path, const astra_geometry *g) {
    const double feed = path->kind == CLIMB_HELIX ? fabs(path->rise) * 2 * M_PI : 0;
    return path->high - path->low + fmax(g->field_height - feed, 0);
}
