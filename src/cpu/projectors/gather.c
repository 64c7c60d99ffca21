/* sums[row][column][lane] += sum over lines and taps of hat(position - tap) * in[line][tap][lane]
 *
 * Every slice has the same weights, so the SIMD lanes run across slices and each weight serves up
 * to 64 of them. Lines go in short runs. A run's inputs stay in the L1 cache while the tile's rows
 * pass over them, and an output stays in registers for the whole run. The bound is the cache's
 * bandwidth: two vector loads for each two multiply-adds. */
#include "cpu/projectors/gather.h"

#include "geometry/rays/fan_map.h"

#if defined(__AVX512F__)
enum { VECTOR_LANES = 16 };
#elif defined(__AVX2__)
enum { VECTOR_LANES = 8 };
#else
enum { VECTOR_LANES = 4 };
#endif

enum { RUN = 8 };

typedef float vector __attribute__((vector_size(VECTOR_LANES * sizeof(float)), may_alias));

/* For a run of lines and a row of outputs: the first of two taps, and the weights of both. */
typedef struct taps {
    const float *line[RUN];
    int offset[RUN][TILE_COLUMNS];
    float left[RUN][TILE_COLUMNS], right[RUN][TILE_COLUMNS];
    int lines;
} taps;

static inline float hat(float distance) {
    const float weight = 1 - fabsf(distance);
    return weight > 0 ? weight : 0;
}

/* Where the ghosts stand in for a pair of taps that is off the line. */
static inline int pair_offset(int tap, int elements, int lanes) {
    return (tap < -CPU_GHOSTS ? -CPU_GHOSTS : (tap > elements ? elements : tap)) * lanes;
}

/* Appends one line's taps, `shift` elements on from the two around each position. A line that all
 * of the outputs miss is left out. */
static inline void add_line(taps *run, const staged *in, int line, const view_map *map, fixed start,
                            int shift) {
    const int from = fixed_floor(start) + shift;
    const int to = fixed_floor(start + (TILE_COLUMNS - 1) * map->per_column) + shift;
    if ((from < -CPU_GHOSTS && to < -CPU_GHOSTS) || (from > in->elements && to > in->elements))
        return;
    const float fraction = fixed_to_float(start & UINT32_MAX);
    const float step = fixed_to_float(map->per_column), sharpness = map->sharpness;
    const int slot = run->lines++, elements = in->elements, lanes = in->lanes;
    run->line[slot] = staged_at(in, line, 0);
#pragma omp simd
    for (int c = 0; c < TILE_COLUMNS; ++c) {
        const float position = fraction + (float)c * step;
        const int below = (int)position - (position < 0);
        const float distance = position - (float)(below + shift);
        run->offset[slot][c] = pair_offset(from + below, elements, lanes);
        run->left[slot][c] = hat(distance * sharpness);
        run->right[slot][c] = hat((distance - 1) * sharpness);
    }
}

/* `vectors` is a constant at each call, so the sums live in registers. Two FMAs are in flight on
 * each of eight of them; narrower groups take several columns at once to keep it so. */
static inline __attribute__((always_inline)) void accumulate(const taps *run, vector *sums,
                                                             const int vectors) {
    const int together = vectors >= 8 ? 1 : 8 / vectors;
    for (int first = 0; first < TILE_COLUMNS;
         first += together, sums += (ptrdiff_t)together * vectors) {
        vector sum[MAX_LANES / 4];
#pragma GCC unroll 16
        for (int i = 0; i < together * vectors; ++i)
            sum[i] = sums[i];
        for (int slot = 0; slot < run->lines; ++slot) {
#pragma GCC unroll 16
            for (int i = 0; i < together * vectors; ++i) {
                const int c = first + i / vectors, v = i % vectors;
                const vector *in = (const vector *)(run->line[slot] + run->offset[slot][c]);
                sum[i] += run->left[slot][c] * in[v];
                sum[i] += run->right[slot][c] * in[vectors + v];
            }
        }
#pragma GCC unroll 16
        for (int i = 0; i < together * vectors; ++i)
            sums[i] = sum[i];
    }
}

/* Adds the run to row `r` of a tile's sums, and empties it. */
static void flush(taps *run, float *sums, int r, int lanes) {
    vector *row = (vector *)(sums + (ptrdiff_t)r * TILE_COLUMNS * lanes);
    if (run->lines == 0)
        return;
    if (lanes == 64)
        accumulate(run, row, 64 / VECTOR_LANES);
    else if (lanes == 32)
        accumulate(run, row, 32 / VECTOR_LANES);
    else if (lanes == 16)
        accumulate(run, row, 16 / VECTOR_LANES);
    else
        accumulate(run, row, VECTOR_LANES == 4 ? 2 : 1);
    run->lines = 0;
}

static void gather_parallel(const tile *outputs, const staged *in, taps *run, float *sums) {
    const parallel_maps *maps = &outputs->plan->parallel;
    const int pairs = outputs->forward ? 1 : maps->tap_pairs;
    for (int first = 0; first < in->lines; first += RUN) {
        const int end = (int)min64(first + RUN, in->lines);
        for (int r = 0; r < outputs->rows; ++r) {
            const int row = outputs->first_row + r;
            for (int shift = 1 - pairs; shift < pairs; shift += 2) {
                for (int line = first; line < end; ++line) {
                    const view_map *map =
                        outputs->forward ? &maps->forward[row] : &maps->back[line];
                    const int plane = outputs->forward ? line : row;
                    add_line(run, in, line, map, view_position(map, outputs->first_column, plane),
                             shift);
                }
                flush(run, sums, r, in->lanes);
            }
        }
    }
}

/* A row of a fan's rays, each with a slope of its own. */
typedef struct fan_rays {
    double start[TILE_COLUMNS], per_plane[TILE_COLUMNS];
} fan_rays;

static inline void add_fan_plane(taps *run, const staged *in, int plane, const fan_rays *rays) {
    const int elements = in->elements, lanes = in->lanes, last = TILE_COLUMNS - 1;
    const double from = rays->start[0] + plane * rays->per_plane[0],
                 to = rays->start[last] + plane * rays->per_plane[last];
    if ((from <= -1 && to <= -1) || (from >= elements && to >= elements))
        return;
    const int slot = run->lines++;
    run->line[slot] = staged_at(in, plane, 0);
#pragma omp simd
    for (int c = 0; c < TILE_COLUMNS; ++c) {
        const double position = rays->start[c] + plane * rays->per_plane[c],
                     below = floor(position);
        run->offset[slot][c] = pair_offset((int)below, elements, lanes);
        run->right[slot][c] = (float)(position - below);
        run->left[slot][c] = 1 - run->right[slot][c];
    }
}

static void gather_fan_rays(const tile *outputs, const staged *in, taps *run, float *sums) {
    const sheet *sheets = outputs->plan->sheets + outputs->first_row;
    fan_rays rays[TILE_ROWS];
    for (int r = 0; r < outputs->rows; ++r) {
        const bool in_sheet = outputs->first_column < sheets[r].columns.end &&
                              outputs->first_column + TILE_COLUMNS > sheets[r].columns.first;
        for (int c = 0; c < TILE_COLUMNS; ++c) {
            const int column = sheet_clamp(&sheets[r], outputs->first_column + c);
            const track line = in_sheet ? sheet_column_at(&sheets[r], column).line : (track){-1, 0};
            rays[r].start[c] = line.start;
            rays[r].per_plane[c] = line.per_plane;
        }
    }
    for (int first = 0; first < in->lines; first += RUN)
        for (int r = 0; r < outputs->rows; ++r) {
            for (int plane = first; plane < min64(first + RUN, in->lines); ++plane)
                add_fan_plane(run, in, plane, &rays[r]);
            flush(run, sums, r, in->lanes);
        }
}

/* Appends pair `pair` of each voxel's taps, and returns whether any has more. Outputs past
 * `last_column` repeat it, as they might lie behind the source. */
static inline __attribute__((always_inline)) bool add_fan_view(taps *run, const staged *in,
                                                               int view, fan_map map, int r,
                                                               int last_column, int pair,
                                                               const bool joseph) {
    const int slot = run->lines++, elements = in->elements, lanes = in->lanes;
    run->line[slot] = staged_at(in, view, 0);
    int more = 0;
#pragma omp simd reduction(| : more)
    for (int c = 0; c < TILE_COLUMNS; ++c) {
        const fan_spot spot =
            fan_spot_of(&map, (float)(c < last_column ? c : last_column), (float)r, joseph);
        const float tap = floorf(spot.column - spot.reach) + (float)(2 * pair + 1);
        run->offset[slot][c] = pair_offset(map.column + (int)tap, elements, lanes);
        run->left[slot][c] = fan_weight(&map, spot, tap, joseph);
        run->right[slot][c] = fan_weight(&map, spot, tap + 1, joseph);
        more |= tap + 2 < spot.column + spot.reach;
    }
    return more;
}

static void gather_fan_voxels(const tile *outputs, const staged *in, taps *run, float *sums) {
    const projection_plan *plan = outputs->plan;
    const int last_column = (int)plan->volume.columns - 1 - outputs->first_column;
    for (int first = 0; first < in->lines; first += RUN) {
        const int views = (int)min64(RUN, in->lines - first);
        fan_map maps[RUN];
        for (int k = 0; k < views; ++k)
            maps[k] = fan_map_at(&plan->views[first + k], 1 / plan->nearest_depth,
                                 outputs->first_column, outputs->first_row);
        for (int r = 0; r < outputs->rows; ++r) {
            for (int k = 0; k < views; ++k)
                for (int pair = 0, more = true; more; ++pair) {
                    more = plan->model == MODEL_JOSEPH ? add_fan_view(run, in, first + k, maps[k],
                                                                      r, last_column, pair, true)
                                                       : add_fan_view(run, in, first + k, maps[k],
                                                                      r, last_column, pair, false);
                    if (run->lines == RUN)
                        flush(run, sums, r, in->lanes);
                }
            flush(run, sums, r, in->lanes);
        }
    }
}

void GATHER(const tile *outputs, const staged *in, float *sums) {
    taps run;
    run.lines = 0;
    if (outputs->plan->family == FAMILY_PARALLEL_STACK)
        gather_parallel(outputs, in, &run, sums);
    else if (outputs->forward)
        gather_fan_rays(outputs, in, &run, sums);
    else
        gather_fan_voxels(outputs, in, &run, sums);
}
