#include "geometry/rays/plan.h"

#include <stdlib.h>

/* Views whose middle rays are within about this many slices read the same part of the volume. */
enum { CLOSE_SLICES = 32 };

static sheet sheet_of(const view_rays *view, bool divergent, int kind) {
    const plane_axes common = in_plane_axes(view->common, kind),
                     first = in_plane_axes(view->first, kind),
                     step = in_plane_axes(view->per_column, kind);
    const double rise = view->per_row.z;
    if (divergent)
        return (sheet){
            .across = {common.line * first.plane - common.plane * first.line, first.line},
            .across_per_column = {common.line * step.plane - common.plane * step.line, step.line},
            .rise = {-common.plane * rise, rise},
            .toward = first.plane,
            .toward_per_column = step.plane,
            .level_z = view->common.z,
            .level_row = -view->first.z / rise};
    const double slope = common.line / common.plane;
    return (sheet){.across = {first.line - first.plane * slope, slope},
                   .across_per_column = {step.line - step.plane * slope, 0},
                   .rise = {rise, 0},
                   .toward = 1,
                   .level_z = view->first.z};
}

/* The kind of plane that a column's rays step through, and which way. */
static int heading_of(const projection_plan *plan, int view, int column) {
    vec3 direction = ray_direction(&plan->views[view], &plan->beam, 0, column);
    direction.z = 0;
    const int kind = plane_kind_of(direction);
    return kind + UPRIGHT_KINDS * (in_plane_axes(direction, kind).plane < 0);
}

/* A view spans less than a half turn, so a heading that it leaves never comes back. */
static int end_of_heading(const projection_plan *plan, int view, int first) {
    int inside = first, end = (int)plan->sinogram.columns;
    while (end - inside > 1) {
        const int middle = inside + (end - inside) / 2;
        if (heading_of(plan, view, middle) == heading_of(plan, view, first))
            inside = middle;
        else
            end = middle;
    }
    return end;
}

/* Where a view's middle ray comes closest to the volume's axis. */
static double height_of(const projection_plan *plan, int view) {
    const view_rays *rays = &plan->views[view];
    const vec3 pixel = view_pixel(rays, (double)plan->sinogram.slices / 2,
                                  (double)plan->sinogram.columns / 2),
               from = plan->beam.divergent ? rays->common : pixel,
               way = plan->beam.divergent ? pixel : rays->common;
    return from.z + way.z *
                        (((double)plan->volume.columns / 2 - from.x) * way.x +
                         ((double)plan->volume.lines / 2 - from.y) * way.y) /
                        (way.x * way.x + way.y * way.y);
}

static int compare_sheets(const void *left, const void *right) {
    double keys[2][4];
    for (int i = 0; i < 2; ++i) {
        const sheet *s = i ? right : left;
        keys[i][0] = s->level;
        const double way = s->toward + s->columns.first * s->toward_per_column < 0 ? -1 : 1;
        keys[i][1] = way;
        /* Of column 0. It rises with the view's angle, whichever columns the sheet has. */
        keys[i][2] = atan2(way * s->across.per_plane, way * s->toward);
        keys[i][3] = s->view;
    }
    for (int k = 0; k < 4; ++k)
        if (keys[0][k] != keys[1][k])
            return keys[0][k] < keys[1][k] ? -1 : 1;
    return 0;
}

astra_status plan_sheets(projection_plan *plan, astra_error *error) {
    enum { MOST_HEADINGS = 3 };
    ALLOCATE(plan->sheets, MOST_HEADINGS * plan->sinogram.lines, error);
    /* Levels are centred on a view, so that an orbit that wobbles has just one. */
    const double usual_height = height_of(plan, 0);
    int count = 0;
    for (int kind = 0; kind < UPRIGHT_KINDS; ++kind) {
        const int start = count;
        for (int view = 0; view < plan->sinogram.lines; ++view)
            for (int first = 0, end = 0; first < plan->sinogram.columns; first = end) {
                end = end_of_heading(plan, view, first);
                if (heading_of(plan, view, first) % UPRIGHT_KINDS != kind)
                    continue;
                sheet *s = &plan->sheets[count++];
                *s = sheet_of(&plan->views[view], plan->beam.divergent, kind);
                s->columns = (int_range){first, end};
                s->view = view;
                s->level = (int)round(
                    clamp_position((height_of(plan, view) - usual_height) / CLOSE_SLICES));
            }
        qsort(plan->sheets + start, (size_t)(count - start), sizeof(sheet), compare_sheets);
        plan->sheet_start[kind + 1] = count;
    }
    return ASTRA_OK;
}
