/* How noisy a volume is.
 *
 * It is estimated from how far voxels stand out from both of their neighbours three columns
 * away, which an edge does not do. */
#include "analysis/stages.h"
#include "base/math/random.h"
#include "base/math/sort.h"

#include <math.h>

enum { SAMPLED_LINES = 256, SAMPLED_COLUMNS = 1024, NOISE_LAG = 3 };

/* For white noise, the upper quartile of those heights, in deviations. */
static const double QUARTILE_OF_NOISE = 0.924;

/* Noise zigzags, while an edge only climbs. So this takes the height by which a voxel stands out
 * from both of its neighbours, or 0. It skips two voxels on each side, since a reconstruction's
 * noise is smooth over about that, and it skips what is flat, such as a masked corner. */
static int64_t add_zigzags(const float *line, int64_t columns, float *heights) {
    int64_t count = 0;
    for (int64_t x = NOISE_LAG; x + NOISE_LAG < columns; ++x) {
        const float before = line[x] - line[x - NOISE_LAG], after = line[x] - line[x + NOISE_LAG];
        if (fabsf(before) + fabsf(after) > 0)
            heights[count++] = (before > 0) == (after > 0) ? fminf(fabsf(before), fabsf(after)) : 0;
    }
    return count;
}

astra_status estimate_noise(workspace *work, span values, double *noise) {
    OWNED(free) float *heights = NULL;
    ALLOCATE(heights, (int64_t)SAMPLED_LINES * SAMPLED_COLUMNS, work->error);
    const int64_t lines = values.slices * values.lines,
                  columns = min64(values.columns, SAMPLED_COLUMNS),
                  step = lines / SAMPLED_LINES + 1;
    int64_t count = 0;
    for (int64_t first = 0; first < lines; first += step) {
        const uint64_t luck = random_bits((uint64_t)first) >> 1;
        const int64_t i = min64(first + (int64_t)luck % step, lines - 1);
        float line[SAMPLED_COLUMNS];
        TRY(workspace_copy(work, line,
                           span_at(&values, i / values.lines, i % values.lines,
                                   (int64_t)(luck >> 32) % (values.columns - columns + 1)),
                           columns * (int64_t)sizeof *line));
        count += add_zigzags(line, columns, heights + count);
    }
    sort_floats(heights, count);
    *noise = count > 0 ? heights[3 * count / 4] / QUARTILE_OF_NOISE : 0;
    return ASTRA_OK;
}
