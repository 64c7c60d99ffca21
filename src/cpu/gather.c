/* sums[row][column][lane] += sum over lines and taps of hat(position - tap) * in[line][tap][lane]
 *
 * Every slice has the same weights, so the SIMD lanes run across slices and each weight serves up
 * to 64 of them. Lines go in short runs. A run's inputs stay in the L1 cache while the tile's rows
 * pass over them, and an output stays in registers for the whole run. The bound is the cache's
 * bandwidth: two vector loads for each two multiply-adds. */
#include "cpu/gather.h"

#include <math.h>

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

/* Appends one line's taps, `shift` elements on from the two around each position. A line that all
 * of the outputs miss is left out. */
static inline void add_line(taps *run, const staged *in, int line, const view_map *map, fixed start,
                            int shift) {
    const int from = fixed_floor(start) + shift;
    const int to = fixed_floor(start + (TILE_COLUMNS - 1) * map->per_column) + shift;
    if ((from < -GHOSTS && to < -GHOSTS) || (from > in->elements && to > in->elements))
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
        const int tap = from + below < -GHOSTS ? -GHOSTS : from + below;
        run->offset[slot][c] = (tap > elements ? elements : tap) * lanes;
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

static void accumulate_any(const taps *run, float *sums, int lanes) {
    if (lanes == 64)
        accumulate(run, (vector *)sums, 64 / VECTOR_LANES);
    else if (lanes == 32)
        accumulate(run, (vector *)sums, 32 / VECTOR_LANES);
    else if (lanes == 16)
        accumulate(run, (vector *)sums, 16 / VECTOR_LANES);
    else
        accumulate(run, (vector *)sums, VECTOR_LANES == 4 ? 2 : 1);
}

void GATHER(const tile *outputs, const staged *in, float *sums) {
    taps run;
    for (int first = 0; first < in->lines; first += RUN) {
        const int end = (int)min64(first + RUN, in->lines);
        for (int r = 0; r < outputs->rows; ++r) {
            const int row = outputs->first_row + r;
            for (int shift = 1 - outputs->tap_pairs; shift < outputs->tap_pairs; shift += 2) {
                run.lines = 0;
                for (int line = first; line < end; ++line) {
                    const view_map *map = &outputs->maps[outputs->forward ? row : line];
                    const int plane = outputs->forward ? line : row;
                    add_line(&run, in, line, map, view_position(map, outputs->first_column, plane),
                             shift);
                }
                if (run.lines)
                    accumulate_any(&run, sums + (ptrdiff_t)r * TILE_COLUMNS * in->lanes, in->lanes);
            }
        }
    }
}
