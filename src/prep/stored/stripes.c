/* The constants were tuned on discs, pebbles and tubes, on the axis and off it, with and without
 * noise, for the least ring that is left plus harm that is done. */
#include "prep/stored/stripes.h"

#include "base/math/median.h"
#include "prep/stored/rings_steps.h"

enum { TREND_WINDOW = 15, USUAL_WINDOW = 41, ROUNDS = 8, FEWEST_COLUMNS = 8 };

/* Changes of attenuation below this are rounding. */
static const double NOTHING = 1e-5;

static double square(double value) {
    return value * value;
}

static void widen(const float *values, int64_t count, double *wide) {
    for (int64_t i = 0; i < count; ++i)
        wide[i] = values[i];
}

static bool is_still(float activity, double usual) {
    return usual > fmax(8 * activity, 10 * NOTHING);
}

/* The air beside a sample that nearly fills the view is as still as a stuck column, but it reaches
 * the detector's edge. */
static astra_range between_air(const float *activity, const double *usual, int64_t columns) {
    int64_t first = 0, end = columns;
    while (first < end && is_still(activity[first], usual[first]))
        ++first;
    while (end > first && is_still(activity[end - 1], usual[end - 1]))
        --end;
    return (astra_range){first > 1 ? first : 0, end < columns - 1 ? end : columns};
}

bool stripes_find_dead(const float *measures, int64_t columns, double *work, float *live) {
    const float *activity = measures + MEASURE_ACTIVITY * columns,
                *erratic = measures + MEASURE_ERRATIC * columns;
    double *usual_activity = work + columns, *usual_doubt = work + 2 * columns;
    widen(activity, columns, work);
    running_median(work, columns, USUAL_WINDOW, usual_activity);
    widen(measures + MEASURE_DOUBT * columns, columns, work);
    running_median(work, columns, USUAL_WINDOW, usual_doubt);

    float *before = live, *after = live + columns, last = -1;
    bool any = false;
    const astra_range inner = between_air(activity, usual_activity, columns);
    for (int64_t c = 0; c < columns; ++c) {
        const bool is_stuck = c >= inner.first && c < inner.end &&
                              is_still(activity[c], usual_activity[c]),
                   flickers = activity[c] > fmax(5 * usual_activity[c], 0.02),
                   strays = erratic[c] > fmax(10 * usual_doubt[c], 0.01);
        const bool is_dead = columns >= FEWEST_COLUMNS && (is_stuck || flickers || strays);
        before[c] = last = is_dead ? last : (float)c;
        any |= is_dead;
    }
    const bool none_lives = last < 0;
    for (int64_t c = columns - 1; c >= 0; --c) {
        after[c] = last = before[c] == (float)c || none_lives ? (float)c : last;
        before[c] = before[c] < 0 ? last : before[c];
    }
    return any;
}

/* `curvatures` and what goes with them are for the `count` columns that have two neighbours, so
 * curvature i is that of offsets i, i + 1 and i + 2. */
typedef struct row_fit {
    int64_t count;
    const float *doubts;
    double *curvatures, *trend, *misfit;
    double *offsets, *freedom;
    double *weights, *diagonal, *first_band, *second_band;
} row_fit;

static double second_difference_in(const double *offsets, int64_t i) {
    return offsets[i] - 2 * offsets[i + 1] + offsets[i + 2];
}

/* What the offsets leave of the curvatures: the sample's smooth curvature, and the rest. */
static void split_curvatures(const row_fit *f, bool finds_trend) {
    for (int64_t i = 0; i < f->count; ++i)
        f->misfit[i] = f->curvatures[i] - second_difference_in(f->offsets, i);
    if (finds_trend)
        running_median(f->misfit, f->count, TREND_WINDOW, f->trend);
    for (int64_t i = 0; i < f->count; ++i)
        f->misfit[i] -= f->trend[i];
}

static double misfit_at(const row_fit *f, int64_t i) {
    return i >= 0 && i < f->count ? f->misfit[i] : 0;
}

/* The spread of the offsets if every column had one. Their third differences have 20 times its
 * variance, and a normal spread is 1.48 median deviations. */
static double usual_offset(const row_fit *f) {
    for (int64_t i = 0; i < f->count - 1; ++i)
        f->weights[i] = fabs(f->curvatures[i + 1] - f->curvatures[i]);
    return 1.48 * median_of(f->weights, f->count - 1) / sqrt(20);
}

/* The height of a clean step after offset i + 1, or 0. It curves its two sides equally and nothing
 * else, which the rounded edge of a sample does not. */
static double step_at(const row_fit *f, int64_t i, double least) {
    const double below = f->misfit[i], above = -f->misfit[i + 1], height = (below + above) / 2;
    const double blemish =
        fmax(fabs(below - above), fmax(fabs(misfit_at(f, i - 1)), fabs(misfit_at(f, i + 2))));
    return fabs(height) > fmax(least, 2 * blemish) ? height : 0;
}

/* A wide stripe is a step that is soon taken back. */
static void fit_wide(const row_fit *f, double usual) {
    const double least = 10 * fmax(usual, 10 * NOTHING);
    const int64_t widest = max64(16, f->count / 10), steps = f->count - 1;
    for (int64_t i = 0; i < steps; ++i) {
        const double rise = step_at(f, i, least);
        for (int64_t k = i + 3; rise != 0 && k < min64(steps, i + widest + 1); ++k) {
            const double fall = -step_at(f, k, least), height = (rise + fall) / 2;
            if (fabs(rise - fall) < 0.4 * fabs(height)) {
                for (int64_t c = i + 2; c < k + 2; ++c)
                    f->offsets[c] = height;
                i = k + 1;
                break;
            }
        }
    }
}

/* Minimises  sum weight (curvature - trend - that of the offsets)^2 + sum offset^2 / freedom,  by
 * the factors L D L' of its five bands. */
static void solve_offsets(const row_fit *f, double least_freedom) {
    const int64_t columns = f->count + 2;
    double *x = f->offsets, *d = f->diagonal, *near = f->first_band, *far = f->second_band;
    for (int64_t c = 0; c < columns; ++c) {
        d[c] = 1 / (least_freedom + f->freedom[c]);
        x[c] = near[c] = far[c] = 0;
    }
    for (int64_t i = 0; i < f->count; ++i) {
        const double w = f->weights[i], pull = w * (f->curvatures[i] - f->trend[i]);
        d[i] += w, d[i + 1] += 4 * w, d[i + 2] += w;
        near[i] -= 2 * w, near[i + 1] -= 2 * w, far[i] = w;
        x[i] += pull, x[i + 1] -= 2 * pull, x[i + 2] += pull;
    }
    for (int64_t c = 0; c < columns; ++c) {
        d[c] = 1 / d[c];
        if (c + 1 < columns) {
            d[c + 1] -= near[c] * d[c] * near[c];
            near[c + 1] -= near[c] * d[c] * far[c];
            x[c + 1] -= near[c] * d[c] * x[c];
        }
        if (c + 2 < columns) {
            d[c + 2] -= far[c] * d[c] * far[c];
            x[c + 2] -= far[c] * d[c] * x[c];
        }
    }
    for (int64_t c = columns - 1; c >= 0; --c)
        x[c] = d[c] * (x[c] - (c + 1 < columns ? near[c] * x[c + 1] : 0) -
                       (c + 2 < columns ? far[c] * x[c + 2] : 0));
}

/* A stripe curves against a neighbour, and has curvature on both sides. An edge has air, or the
 * sample's smooth inside, on one. */
static double first_freedom(const row_fit *f, int64_t i) {
    const double own = misfit_at(f, i), left = misfit_at(f, i - 1), right = misfit_at(f, i + 1);
    const double sides = fmin(fmax(fabs(left), fabs(misfit_at(f, i - 2))),
                              fmax(fabs(right), fabs(misfit_at(f, i + 2))));
    return own * left < 0 || own * right < 0 ? square(fmin(fabs(own), sides / 2)) / 3 : 0;
}

/* Both the offsets and the sample's sharp curvatures are mostly small and now and then large. So
 * least squares are reweighted: what came out large is let be larger. */
static void fit_narrow(const row_fit *f, double usual) {
    const int64_t columns = f->count + 2;
    split_curvatures(f, true);
    for (int64_t c = 0; c < columns; ++c)
        f->freedom[c] = first_freedom(f, c - 1);
    /* Stripes that the scintillator has blurred are larger than their curvatures show. */
    double found_variance = 0;
    for (int round = 0; round < ROUNDS; ++round) {
        /* At first, most of the misfit is stripes. */
        const double share = round == 0 ? 0.018 : 0.2;
        for (int64_t i = 0; i < f->count; ++i) {
            const double sharp = square(f->misfit[i]) +
                                 (square(misfit_at(f, i - 1)) + square(misfit_at(f, i + 1))) / 2;
            f->weights[i] = 1 / (0.1 * square(f->doubts[i]) + share * sharp + square(NOTHING));
        }
        solve_offsets(f, fmax(square(usual + NOTHING), found_variance));
        if (round == ROUNDS - 1)
            return;
        for (int64_t c = 0; c < columns; ++c) {
            f->diagonal[c] = square(f->offsets[c]);
            f->freedom[c] = 0.3 * f->diagonal[c];
        }
        if (round % 2 == 0)
            found_variance = 2.8 * median_of(f->diagonal, columns);
        split_curvatures(f, round % 2 == 0);
    }
}

void stripes_find_offsets(const float *measures, int64_t columns, bool only_wide, double *work,
                          float *offsets) {
    memset(offsets, 0, sizeof *offsets * (size_t)columns);
    if (columns < FEWEST_COLUMNS)
        return;
    memset(work, 0, sizeof *work * STRIPE_WORK * (size_t)columns);
    const row_fit f = {columns - 2,
                       measures + MEASURE_DOUBT * columns + 1,
                       work,
                       work + columns,
                       work + 2 * columns,
                       work + 3 * columns,
                       work + 4 * columns,
                       work + 5 * columns,
                       work + 6 * columns,
                       work + 7 * columns,
                       work + 8 * columns};
    widen(measures + MEASURE_CURVATURE * columns + 1, f.count, f.curvatures);
    const double usual = usual_offset(&f);
    split_curvatures(&f, true);
    fit_wide(&f, usual);
    for (int64_t c = 0; c < columns; ++c) {
        if (c < f.count)
            f.curvatures[c] -= second_difference_in(f.offsets, c);
        offsets[c] = (float)f.offsets[c];
        f.offsets[c] = 0;
    }
    if (!only_wide)
        fit_narrow(&f, usual);
    for (int64_t c = 0; c < columns; ++c)
        offsets[c] += (float)f.offsets[c];
}
