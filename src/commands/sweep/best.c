/* Which score decides, and which point wins by it. */
#include "commands/sweep/results.h"

static const result_column SCORE_COLUMN[] = {[ASTRA_SCORE_TRUTH] = COLUMN_TRUTH,
                                             [ASTRA_SCORE_HOLDOUT] = COLUMN_HOLDOUT,
                                             [ASTRA_SCORE_ENTROPY] = COLUMN_ENTROPY,
                                             [ASTRA_SCORE_SHARPNESS] = COLUMN_SHARPNESS,
                                             [ASTRA_SCORE_RESIDUAL] = COLUMN_RESIDUAL};

const char *astra_score_name(astra_score score) {
    return score > ASTRA_SCORE_AUTO && score <= ASTRA_SCORE_RESIDUAL
               ? COLUMN_NAMES[SCORE_COLUMN[score]]
               : NULL;
}

/* The first that changes the views themselves, or NULL. */
static const char *varied_correction(const sweep_grid *grid) {
    for (int i = 0; i < grid->count; ++i)
        if (option_has(grid->axes[i].option, CHANGES_VIEWS))
            return grid->axes[i].option->name;
    return NULL;
}

static void warn_of_ends(const sweep *of, int64_t best) {
    for (const sweep_axis *axis = of->grid.axes; axis < of->grid.axes + of->grid.count; ++axis)
        if (axis_is_at_end(axis, best))
            WARN(&of->log.observer,
                 "the best --%s, %s, is at the end of its range; a better one may lie beyond",
                 axis->option->name, axis_value(axis, best));
}

/* In a full turn, a wrong centre makes opposite views disagree, which the residual shows. It also
 * blurs the noise, or on an offset scan empties more of the picture, which entropy would reward. */
static astra_score usual_score(const sweep_results *results) {
    const sweep *of = results->of;
    if (results->has[COLUMN_TRUTH])
        return ASTRA_SCORE_TRUTH;
    const char *option = varied_correction(&of->grid);
    if (option)
        WARN(&of->log.observer,
             "no score but --truth can compare values of --%s, and the others favour the smoothest "
             "picture; choose by the page",
             option);
    if (results->has[COLUMN_HOLDOUT])
        return ASTRA_SCORE_HOLDOUT;
    if (option)
        return ASTRA_SCORE_ENTROPY;
    if (sweep_grid_count(&of->grid, ALIGNS) < of->grid.count)
        WARN(&of->log.observer,
             "the best point is the one of least entropy, which suits the geometry but else "
             "favours the smoothest picture; look at the page, or add --holdout");
    else if (of->has_opposites && !isnan(results->points[0].numbers[COLUMN_RESIDUAL]))
        return ASTRA_SCORE_RESIDUAL;
    return ASTRA_SCORE_ENTROPY;
}

void sweep_find_best(sweep_results *results, astra_sweep_report *report) {
    const sweep *of = results->of;
    astra_score score = of->options.best_by;
    if (score == ASTRA_SCORE_AUTO || !results->has[SCORE_COLUMN[score]])
        score = usual_score(results);
    const result_column column = results->best_by = SCORE_COLUMN[score];
    const double sign = score == ASTRA_SCORE_SHARPNESS ? -1 : 1;
    results->best = 0;
    for (int64_t row = 0; row < of->grid.points; ++row)
        if (or_else(sign * results->points[row].numbers[column], INFINITY) <
            or_else(sign * results->points[results->best].numbers[column], INFINITY))
            results->best = row;
    warn_of_ends(of, results->best);
    report->best = results->best;
    report->best_by = score;
    report->best_score = results->points[results->best].numbers[column];
    sweep_grid_flags(&of->grid, results->best, report->best_flags, sizeof report->best_flags);
}
