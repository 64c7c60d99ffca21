/* Smoothing spreads a small object out and lowers it, so Otsu's cut through the smoothed values
 * takes in far more than the object. Here the smoothed values only rank the voxels. The cut is the
 * one whose two classes fit the values as they were measured best, by least squares. */
#include "analysis/stages.h"
#include "analysis/steps/filter_steps.h"

#include <math.h>

/* So many of the lesser class are enough to place the cut. */
enum { ENOUGH_VOXELS = 1 << 22 };

/* A cut that would change that class by less is left where Otsu's method has it. */
static const double LEAST_CHANGE = 0.05;

typedef struct level_totals {
    wide_word counts[LEVELS], sums[LEVELS];
} level_totals;

astra_status fit_outline(workspace *work, span values, span smoothed, const histogram *counts,
                         extremes range, double *threshold) {
    const double upper = histogram_part(counts, *threshold).upper_share,
                 all = (double)counts->total, lesser = all * fmin(upper, 1 - upper),
                 far = upper < 0.5 ? counts->high : counts->low, mean = histogram_mean(counts);
    if (lesser == 0 || far == *threshold)
        return ASTRA_OK;
    const int64_t line_step = (int64_t)(lesser / ENOUGH_VOXELS) | 1;
    const double per_level = LEVELS / (far - *threshold),
                 scale = fixed_point_scale((double)work->voxels * (range.high - range.low));
    level_totals *there = NULL, found;
    RESERVE_ZEROS(work, there, 1);
    WORK(work, level_sums, work->shape,
         {values, smoothed, line_step, *threshold, per_level, mean, scale, there->counts,
          there->sums});
    TRY(workspace_copy(work, &found, there, sizeof found));
    DROP(work, there);
    double count = 0, sum = 0, best = 0, best_count = 0;
    int best_level = 0;
    for (int level = LEVELS - 1; level >= 0; --level) {
        count += (double)found.counts[level] * (double)line_step;
        sum += (double)(int64_t)found.sums[level];
        const double between = count > 0 && count < all ? sum * sum / (count * (all - count)) : 0;
        if (between >= best) {
            best = between;
            best_count = count;
            best_level = level;
        }
    }
    if (best_count < (1 - LEAST_CHANGE) * count)
        *threshold += best_level / per_level;
    return ASTRA_OK;
}
