/* In an upright view the detector's columns stand along z, and its rows are level. A column's rays
 * then lie above one another. They all cross a plane between the same two lines of voxels, and at
 * evenly spaced heights, so a kernel finds its weights across once for a whole column. A circular
 * cone is upright, and so is a helix; a fan is the case of one row.
 *
 * A sheet is a run of a view's columns whose rays step through the same kind of plane. At plane p,
 *
 *     the line of column c is     (across + c across_per_column) / (toward + c toward_per_column)
 *     the height of row r is      level_z + (r - level_row) rise / (toward + c toward_per_column)
 *
 * where `across`, `across_per_column` and `rise` are tracks, taken at p. */
#pragma once

#include "geometry/view_rays.h"

typedef struct sheet {
    track across, across_per_column, rise;
    double toward, toward_per_column;
    double level_z, level_row;
    int_range columns;
    int view;
    int level; /* sheets of one level pass the volume at about the same height */
} sheet;

/* One column's rays. */
typedef struct sheet_column {
    track line, slices_per_row;
} sheet_column;

SHARED_INLINE sheet_column sheet_column_at(const sheet *s, int column) {
    const double scale = 1 / (s->toward + column * s->toward_per_column);
    const sheet_column rays = {
        {clamp_position((s->across.start + column * s->across_per_column.start) * scale),
         (s->across.per_plane + column * s->across_per_column.per_plane) * scale},
        {s->rise.start * scale, s->rise.per_plane * scale}};
    return rays;
}

/* The nearest column to `column` that the sheet has. */
SHARED_INLINE int sheet_clamp(const sheet *s, int column) {
    return column < s->columns.first ? s->columns.first
                                     : (column < s->columns.end ? column : s->columns.end - 1);
}

/* The columns whose rays cross `plane` between two lines, which are at most one outside
 * the grid. */
SHARED_INLINE int_range sheet_columns_between(const sheet *s, int plane, int low, int high) {
    const double across = track_at(s->across, plane),
                 per_column = track_at(s->across_per_column, plane);
    const double a = (low * s->toward - across) / (per_column - low * s->toward_per_column),
                 b = (high * s->toward - across) / (per_column - high * s->toward_per_column);
    const int first = (int)floor(clamp_position(a < b ? a : b)) + 1,
              end = (int)ceil(clamp_position(a < b ? b : a));
    const int_range met = {first > s->columns.first ? first : s->columns.first,
                           end < s->columns.end ? end : s->columns.end};
    return met;
}

/* What forward projection and FDK's backprojection both add to a run of outputs: two neighbouring
 * lines of the input, mixed, and then interpolated at  start + output * step. */
typedef struct blend {
    int line;
    float left, right;
    double start, step;
} blend;

SHARED_INLINE blend blend_at(double position, float weight, double start, double step) {
    const double line = floor(position);
    const float right = weight * (float)(position - line);
    const blend made = {(int)line, weight - right, right, start, step};
    return made;
}

/* For a detector column, from one plane. */
SHARED_INLINE blend blend_of_plane(const sheet *s, const sheet_column *rays, int plane) {
    const double step = track_at(rays->slices_per_row, plane);
    return blend_at(track_at(rays->line, plane), 1, s->level_z - s->level_row * step, step);
}

/* For the voxels above (x, y), from one view. */
SHARED_INLINE blend blend_of_view(const view_rays *view, int x, int y) {
    const vec3 foot = vec3_of(x, y, 0);
    const double scale = 1 / form_at(&view->depth, foot);
    return blend_at(form_at(&view->column, foot) * scale, (float)scale * (float)scale,
                    form_at(&view->row, foot) * scale, view->row.slope.z * scale);
}
