/* The gather for a stack of too few slices to fill a vector. It takes one slice, and its SIMD lanes
 * run along a row of outputs. Neighbours there read neighbouring elements, so lanes.h can pick them
 * from a window of the line. A parallel beam is taken as a fan whose source is infinitely far. */
#include "cpu/projectors/gather.h"
#include "cpu/projectors/lanes.h"
#include "geometry/rays/fan_map.h"

/* Lines whose windows stay in the L1 cache while the tile's rows pass over them. */
enum { RUN = 96, IN_ROW = TILE_COLUMNS / LANES };

/* A window begins this many elements early, so that rounding cannot put a position before it. */
static const float ROUNDING = 1e-3F;

/* Past either end of a line, a whole window lies in its ghosts. */
INLINE const float *window_of(const float *line, int elements, int64_t first) {
    return line + max64(min64(first, elements), -THIN_GHOSTS);
}

/* line[index] in each lane, for indices that are too far apart for a window. */
static floats fetch(const float *line, int elements, ints index) {
    floats values;
    for (int lane = 0; lane < LANES; ++lane)
        values[lane] = *window_of(line, elements, index[lane]);
    return values;
}

/* Where a vector of rays crosses the planes. */
typedef struct rays {
    double start[LANES], per_plane[LANES];
} rays;

static rays rays_of(const projection_plan *plan, int row, int first_column) {
    rays made;
    for (int lane = 0; lane < LANES; ++lane) {
        track at = {-1, 0};
        if (plan->family == FAMILY_PARALLEL_STACK) {
            const view_map *map = &plan->parallel.forward[row];
            at = (track){(double)view_position(map, first_column + lane, 0) / FIXED_ONE,
                         (double)map->per_plane / FIXED_ONE};
        } else if (first_column < plan->sheets[row].columns.end &&
                   first_column + LANES > plan->sheets[row].columns.first) {
            const sheet *own = &plan->sheets[row];
            at = sheet_column_at(own, sheet_clamp(own, first_column + lane)).line;
        }
        made.start[lane] = at.start;
        made.per_plane[lane] = at.per_plane;
    }
    return made;
}

typedef struct extent {
    double low, high;
} extent;

INLINE extent extent_at(const rays *r, int plane) {
    double low = INFINITY, high = -INFINITY;
#pragma omp simd reduction(min : low) reduction(max : high)
    for (int lane = 0; lane < LANES; ++lane) {
        const double position = r->start[lane] + plane * r->per_plane[lane];
        low = position < low ? position : low;
        high = position > high ? position : high;
    }
    return (extent){low, high};
}

static floats sum_far_rays(const rays *r, const staged *in, int_range planes) {
    floats sum = {0};
    for (int plane = planes.first; plane < planes.end; ++plane)
        for (int lane = 0; lane < LANES; ++lane) {
            const double position = r->start[lane] + plane * r->per_plane[lane],
                         below = floor(position);
            const float *pair = window_of(staged_at(in, plane, 0), in->elements, (int64_t)below);
            sum[lane] += pair[0] + (float)(position - below) * (pair[1] - pair[0]);
        }
    return sum;
}

INLINE floats sum_near_rays(cursor c, ints drift, const staged *in, int_range planes,
                            const bool wide) {
    floats sum = {0};
    const float *line = staged_at(in, planes.first, 0);
    const ptrdiff_t pitch = staged_at(in, 1, 0) - staged_at(in, 0, 0);
    for (int plane = planes.first; plane < planes.end; ++plane, line += pitch, c.lanes += drift) {
        const spots at = cursor_next(&c);
        const float *window = window_of(line, in->elements, at.window);
        const floats low = pick(window, at.index, wide), high = pick(window + 1, at.index, wide);
        sum += low + (at.past - 1) * (high - low);
    }
    return sum;
}

/* The windows follow a straight line that lies just below all the rays. */
static floats sum_rays(const rays *r, const staged *in, int_range planes) {
    const extent from = extent_at(r, planes.first), to = extent_at(r, planes.end);
    if ((from.high <= -1 && to.high <= -1) || (from.low >= in->elements && to.low >= in->elements))
        return (floats){0};
    const double spread = fmax(from.high - from.low, to.high - to.low) + 1 + 2 * ROUNDING,
                 lowest = from.low - ROUNDING,
                 slope = (to.low - from.low) / (planes.end - planes.first);
    if (spread >= WIDEST_STEP * LANES)
        return sum_far_rays(r, in, planes);
    cursor c = {fixed_of(lowest), fixed_of(slope)};
    ints drift;
    for (int lane = 0; lane < LANES; ++lane) {
        const double first = r->start[lane] + planes.first * r->per_plane[lane];
        c.lanes[lane] = (int)((first - lowest) * (1 << MANTISSA_BITS));
        drift[lane] = (int)rint((r->per_plane[lane] - slope) * (1 << MANTISSA_BITS));
    }
    return spread < LANES ? sum_near_rays(c, drift, in, planes, false)
                          : sum_near_rays(c, drift, in, planes, true);
}

static void gather_rays(const tile *outputs, const staged *in, floats *sums) {
    rays all[TILE_ROWS * IN_ROW];
    const int count = outputs->rows * IN_ROW;
    for (int i = 0; i < count; ++i)
        all[i] = rays_of(outputs->plan, outputs->first_row + i / IN_ROW,
                         outputs->first_column + i % IN_ROW * LANES);
    for (int first = 0; first < in->lines; first += RUN)
        for (int i = 0; i < count; ++i)
            sums[i] +=
                sum_rays(&all[i], in, (int_range){first, (int)min64(first + RUN, in->lines)});
}

/* Going back, this many rows of a vector of voxels share a window. */
enum { BLOCK_ROWS = 4, BLOCKS = TILE_ROWS / BLOCK_ROWS };

/* One view, as a tile sees it. Voxels past its last column and row repeat those, as they might lie
 * behind the source. */
typedef struct tile_view {
    fan_map map;
    const float *line;
    int elements, last_column, last_row;
    /* Bounds, in columns: on the reach of a voxel's weights, on the width of a block's shadow, and
     * on the place of the tile's. */
    float reach, spread, lowest, highest;
} tile_view;

INLINE float column_at(const fan_map *map, float x, float y) {
    return fan_spot_of(map, x, y, false).column;
}

INLINE void bound_shadows(tile_view *v, const bool joseph) {
    const fan_map *map = &v->map;
    float depth = INFINITY, per_x = 0, per_y = 0;
    v->lowest = INFINITY;
    v->highest = -INFINITY;
    for (int corner = 0; corner < 4; ++corner) {
        const fan_spot spot = fan_spot_of(map, (float)(corner & 1 ? v->last_column : 0),
                                          (float)(corner & 2 ? v->last_row : 0), false);
        per_x = larger(per_x, fabsf(map->shadow_per_x - spot.column * map->depth_per_x));
        per_y = larger(per_y, fabsf(map->shadow_per_y - spot.column * map->depth_per_y));
        depth = smaller(depth, spot.depth);
        v->lowest = smaller(v->lowest, spot.column);
        v->highest = larger(v->highest, spot.column);
    }
    const float least_depth = depth - larger(fabsf(map->depth_per_x), fabsf(map->depth_per_y));
    v->reach = joseph ? larger(per_x, per_y) / least_depth : 1;
    v->spread = (per_x * (LANES - 1) + per_y * (BLOCK_ROWS - 1)) / depth;
}

/* A vector of voxels' share of the view. With Joseph's model each ray has been divided by its
 * fan_steepness, which leaves one division for all the taps. The window begins at `first_tap`, and
 * is `span` vectors long; with 0 there is none. */
INLINE floats weigh_view(const tile_view *v, floats x, float y, int first_tap, const int taps,
                         const int span, const bool joseph) {
    const fan_map *map = &v->map;
    const floats depth = map->depth + x * map->depth_per_x + y * map->depth_per_y,
                 per_depth = 1 / depth,
                 column = (map->shadow + x * map->shadow_per_x + y * map->shadow_per_y) * per_depth,
                 tap = round_down(column + (1 - v->reach));
    const ints index = __builtin_convertvector(tap, ints) - first_tap;
    const int first = map->column + first_tap;
    floats values[2], sum = {0}, apart = (column - tap) * depth,
                      steep_x = map->shadow_per_x - tap * map->depth_per_x,
                      steep_y = map->shadow_per_y - tap * map->depth_per_y;
    for (int t = 0; t < taps; ++t) {
        if (span)
            values[t % 2] = pick(window_of(v->line, v->elements, first + t), index, span > 1);
        else
            values[t % 2] = fetch(v->line, v->elements, index + (first + t));
        sum += values[t % 2] *
               at_least_zero(largest(magnitude(steep_x), magnitude(steep_y)) - magnitude(apart));
        apart -= depth;
        steep_x -= map->depth_per_x;
        steep_y -= map->depth_per_y;
    }
    if (joseph)
        return sum;
    return (values[0] + (column - tap) * (values[1] - values[0])) * (per_depth * per_depth);
}

/* A block's shadow is lowest at one of its corners. */
INLINE void add_view(const tile_view v, floats *sums, const int taps, const int span,
                     const bool joseph) {
    for (int first = 0; first < TILE_COLUMNS; first += LANES) {
        const float last_x = (float)v.last_column, last_y = (float)v.last_row,
                    left = smaller((float)first, last_x),
                    right = smaller((float)(first + LANES - 1), last_x);
        int first_taps[BLOCKS];
#pragma omp simd
        for (int block = 0; block < BLOCKS; ++block) {
            const float top = smaller((float)(block * BLOCK_ROWS), last_y),
                        bottom = smaller(top + (BLOCK_ROWS - 1), last_y),
                        lowest = smaller(
                            smaller(column_at(&v.map, left, top), column_at(&v.map, right, top)),
                            smaller(column_at(&v.map, left, bottom),
                                    column_at(&v.map, right, bottom)));
            first_taps[block] = (int)floorf(lowest + (1 - v.reach) - ROUNDING);
        }
        floats x;
        for (int lane = 0; lane < LANES; ++lane)
            x[lane] = smaller((float)(first + lane), last_x);
        for (int block = 0; block * BLOCK_ROWS <= v.last_row; ++block) {
            floats shares[BLOCK_ROWS];
#pragma GCC unroll 4
            for (int r = 0; r < BLOCK_ROWS; ++r)
                shares[r] = weigh_view(&v, x, smaller((float)(block * BLOCK_ROWS + r), last_y),
                                       first_taps[block], taps, span, joseph);
            for (int r = 0; r < BLOCK_ROWS; ++r)
                sums[(block * BLOCK_ROWS + r) * IN_ROW + first / LANES] += shares[r];
        }
    }
}

INLINE void gather_voxels(const tile *outputs, const staged *in, floats *sums, const bool joseph) {
    const projection_plan *plan = outputs->plan;
    const int columns = (int)min64(plan->volume.columns - outputs->first_column, TILE_COLUMNS);
    for (int view = 0; view < in->lines; ++view) {
        tile_view v = {fan_map_at(&plan->views[view], 1 / plan->nearest_depth,
                                  outputs->first_column, outputs->first_row),
                       staged_at(in, view, 0), in->elements, columns - 1, outputs->rows - 1};
        bound_shadows(&v, joseph);
        if (v.highest + v.reach < (float)(-1 - v.map.column) ||
            v.lowest - v.reach > (float)(in->elements - v.map.column))
            continue;
        const float *soon = staged_at(in, (int)min64(view + 2, in->lines - 1), 0);
        for (int c = -32; c <= 32; c += 16)
            __builtin_prefetch(window_of(soon, in->elements, v.map.column + c));
        const int taps = joseph ? (int)ceilf(2 * v.reach) : 2;
        if (v.spread + 1 + 2 * ROUNDING >= WIDEST_STEP * LANES)
            add_view(v, sums, taps, 0, joseph);
        else if (taps <= 2 && v.spread + 1 + 2 * ROUNDING < LANES)
            add_view(v, sums, 2, 1, joseph);
        else if (taps <= 2)
            add_view(v, sums, 2, 2, joseph);
        else if (taps == 3)
            add_view(v, sums, 3, 2, joseph);
        else
            add_view(v, sums, taps, 2, joseph);
    }
}

void GATHER_THIN(const tile *outputs, const staged *in, float *sums) {
    if (outputs->forward)
        gather_rays(outputs, in, (floats *)sums);
    else if (outputs->plan->model == MODEL_JOSEPH)
        gather_voxels(outputs, in, (floats *)sums, true);
    else
        gather_voxels(outputs, in, (floats *)sums, false);
}
