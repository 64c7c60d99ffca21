/* A beam that changes over the views, as the detector's edges show it. Matter at the edges changes
 * them too, as it turns, and a steady level may be a bath. Neither may be subtracted. */
#include "base/math/sort.h"
#include "calibrate/check.h"
#include "geometry/coverage.h"

#include <stdlib.h>

/* A change matters from this share of the sample's attenuation; but not below the least, which is
 * no more than flats are good for, and always above the most. */
static const double SHARE_THAT_MATTERS = 0.01, LEAST_CHANGE = 0.003, MOST_IGNORED = 0.01;

/* No beam changes by this much attenuation. Such values were scaled, and may be anything. */
static const double MOST_CHANGE = 20;

/* Scatter and an imperfect flat make parts of a real view's air differ by up to this much. */
static const double UNEVEN_AIR = 0.03;

/* One value for each view. */
typedef struct beam_series {
    int64_t views;
    double *level;     /* of the clearest edges */
    double *sides[2];  /* the level of each alone */
    double *mass;      /* the mean of the whole view */
    double noise;      /* of a level */
    double edge_noise; /* of one edge of one row */
    double peak;       /* of the mean view, above that level */
} beam_series;

/* Matter only adds, so the lowest values are the beam's; all within their noise are averaged. */
static double clearest_of(float *edges, int64_t count, double noise, int64_t *averaged) {
    sort_floats(edges, count);
    const double low = edges[count / 8];
    double sum = 0;
    *averaged = 0;
    for (int64_t i = 0; i < count; ++i)
        if (fabs(edges[i] - low) <= 5 * noise) {
            sum += edges[i];
            ++*averaged;
        }
    return sum / (double)*averaged;
}

/* A row that is blind all over has been filled with zeros. So is a computed one of air. */
static int64_t list_seeing_rows(const sampler *self, int64_t rows[SAMPLE_ROWS]) {
    int64_t count = 0;
    for (int64_t row = 0; row < self->rows.count; ++row) {
        const float *value = sampled_line(self, row, 0), *end = sampled_line(self, row + 1, 0);
        while (value < end && *value == 0)
            ++value;
        if (value < end)
            rows[count++] = row;
    }
    return count;
}

/* Where the clearest edges are brighter than the flats, the rest of the air may be less so. The
 * level is raised to that of the usual edge, but never into matter. `sums` are over the views. */
static void take_usual_air(beam_series *s, float *sums, int64_t count) {
    double clearest = 0;
    for (int64_t view = 0; view < s->views; ++view)
        clearest += s->level[view];
    sort_floats(sums, count);
    while (count > 1 && sums[count - 1] > clearest + UNEVEN_AIR * (double)s->views)
        --count;
    const double rise = fmax(fmin(sums[count / 2], 0) - clearest, 0) / (double)s->views;
    for (int64_t view = 0; view < s->views; ++view)
        s->level[view] += rise;
}

static void measure_edges(const sampler *self, const int64_t *rows, int64_t count, beam_series *s) {
    const int64_t columns = self->chain.acquisition.columns;
    const double noise = s->edge_noise = usual_noise(self) / sqrt((double)edge_width(columns));
    double variance = 0, peak = 0;
    float sums[2 * SAMPLE_ROWS] = {0};
#pragma omp parallel for num_threads(self->scan->request->threads)
    for (int64_t view = 0; view < s->views; ++view)
        for (int64_t i = 0; i < count; ++i)
            s->mass[view] +=
                mean_of_columns(sampled_line(self, rows[i], view), (astra_range){0, columns}) /
                (double)count;
    for (int64_t view = 0; view < s->views; ++view) {
        float edges[2 * SAMPLE_ROWS];
        int64_t averaged = 0;
        for (int side = 0; side < 2; ++side) {
            for (int64_t i = side * count; i < (side + 1) * count; ++i)
                sums[i] += edges[i] = (float)mean_of_columns(
                    sampled_line(self, rows[i % count], view), edge_columns(columns, side));
            s->sides[side][view] = clearest_of(edges + side * count, count, noise, &averaged);
        }
        s->level[view] = clearest_of(edges, 2 * count, noise, &averaged);
        variance += noise * noise / (double)averaged;
        peak += s->mass[view] - s->level[view];
    }
    take_usual_air(s, sums, 2 * count);
    s->noise = sqrt(variance / (double)s->views);
    s->peak = 2 * peak / (double)s->views;
}

/* A row's noise is overestimated where fine detail fills it. The level's second differences from
 * view to view bound it too. */
static astra_status bound_noise(beam_series *s, astra_error *error) {
    enum { FEWEST_VIEWS = 16 };
    const int64_t count = s->views - 2;
    if (s->views < FEWEST_VIEWS)
        return ASTRA_OK;
    float *second_differences = NULL;
    ALLOCATE(second_differences, count, error);
    for (int64_t i = 0; i < count; ++i)
        second_differences[i] = (float)fabs(s->level[i] - 2 * s->level[i + 1] + s->level[i + 2]);
    sort_floats(second_differences, count);
    s->noise = fmin(s->noise, 1.5 * second_differences[count / 2] / (0.6745 * sqrt(6)));
    free(second_differences);
    return ASTRA_OK;
}

typedef struct moments {
    double low, high, mean, variance;
} moments;

/* The moments of a - b; or of a alone, where b is NULL. */
static moments moments_of(const double *a, const double *b, int64_t count) {
    moments m = {INFINITY, -INFINITY};
    for (int pass = 0; pass < 2; ++pass)
        for (int64_t i = 0; i < count; ++i) {
            const double value = a[i] - (b ? b[i] : 0);
            m.low = fmin(m.low, value);
            m.high = fmax(m.high, value);
            *(pass ? &m.variance : &m.mean) +=
                (pass ? pow(value - m.mean, 2) : value) / (double)count;
        }
    return m;
}

/* A sample has one mass in every view. Where a plate covers both edges, and they are taken for air,
 * its mass would vanish just as their level rises. */
static bool would_lose_mass(const beam_series *s) {
    const double level = moments_of(s->level, NULL, s->views).variance,
                 before = moments_of(s->mass, NULL, s->views).variance,
                 after = moments_of(s->mass, s->level, s->views).variance,
                 covariance = (before - after - level) / 2;
    return after > before && covariance < -0.5 * sqrt(after * level);
}

/* What matter adds is smooth in the angle, and comes round to where it began. */
static astra_status is_rough_in_angle(const sampler *self, const beam_series *s, double period,
                                      bool *is_rough, astra_error *error) {
    enum { FEWEST_VIEWS = 32 };
    OWNED(free) double *azimuths = NULL;
    OWNED(free) sorted_view *sorted = NULL;
    TRY(sampled_azimuths(self, &azimuths, error));
    TRY(angles_sort(azimuths, s->views, period, &sorted, error));
    double second_differences = 0;
    for (int64_t i = 0; i < s->views; ++i) {
        const sorted_view a = sorted[i], b = sorted[(i + 1) % s->views],
                          c = sorted[(i + 2) % s->views];
        if (fmod(c.angle - a.angle + period, period) < 5 * period / (double)s->views)
            second_differences +=
                pow(s->level[a.view] - 2 * s->level[b.view] + s->level[c.view], 2) -
                6 * s->noise * s->noise;
    }
    const moments level = moments_of(s->level, NULL, s->views);
    *is_rough =
        s->views >= FEWEST_VIEWS && second_differences > 0.5 * pow(level.high - level.low, 2);
    return ASTRA_OK;
}

static astra_status is_of_beam(const sampler *self, const beam_series *s, bool has_air,
                               bool *is_beam, astra_error *error) {
    const moments level = moments_of(s->level, NULL, s->views),
                  sides = moments_of(s->sides[0], s->sides[1], s->views);
    *is_beam = has_air && !would_lose_mass(s);
    coverage seen;
    TRY(acquisition_coverage(&self->chain.acquisition, &seen, error));
    /* An offset detector has one side in the sample, and does not see all of its mass. */
    const bool is_one_sided = sides.low > 0 || sides.high < 0,
               are_alike = sides.variance - 4 * s->noise * s->noise < 0.1 * level.variance;
    if (*is_beam || !seen.is_circle || !(has_air ? is_one_sided && seen.is_full_turn : are_alike))
        return ASTRA_OK;
    return is_rough_in_angle(self, s, seen.arc > 1.05 * M_PI ? 2 * M_PI : M_PI, is_beam, error);
}

/* `peak` is the sample's, which a signal's change is told as a share of. */
static astra_status take_levels(sampler *self, const double *levels, double peak,
                                astra_error *error) {
    open_scan *scan = self->scan;
    const int64_t views = self->chain.acquisition.views;
    const moments level = moments_of(levels, NULL, views);
    const double most = fmax(level.high, -level.low);
    const bool is_signal = scan->kind == ASTRA_INPUT_SIGNAL;
    if (most > MOST_CHANGE && !is_signal)
        return ASTRA_OK;
    const char *what = is_signal ? "pedestal" : "beam";
    const double percent = 100 * fabs(is_signal ? most / peak : expm1(-most));
    if (scan->request->no_beam_drift)
        WARN(scan->observer,
             "the %s changed by up to %.3g%%, which skews the values; leave out --no-beam-drift",
             what, percent);
    if (scan->request->no_beam_drift || scan->file.was_checked) {
        self->keeps_drift = true;
        self->kept_drift = fmax(level.high, 0);
        return ASTRA_OK;
    }
    fitted_corrections *fitted = &self->calibration->fitted;
    ALLOCATE(fitted->beam_levels, scan->file.views, error);
    for (int64_t view = 0; view < views; ++view)
        fitted->beam_levels[scan->file.stacks[STACK_VIEWS].frames[view].time] = (float)levels[view];
    scan->cures |= cure_bit(ASTRA_CURE_BEAM_DRIFT);
    NOTE(scan->observer,
         "the %s changed by up to %.3g%%, so each view is levelled; --no-beam-drift turns that off",
         what, percent);
    return sampler_take(self, self->rows, false, error);
}

static astra_status judge(sampler *self, const beam_series *s, astra_error *error) {
    open_scan *scan = self->scan;
    const moments level = moments_of(s->level, NULL, s->views);
    const double share = SHARE_THAT_MATTERS * fabs(s->peak),
                 matters = kind_is_linear(scan->kind)
                               ? share
                               : fmin(fmax(share, LEAST_CHANGE), MOST_IGNORED);
    /* The lowest level may be matter, unless it is that of air or brighter. */
    const double lowest = level.low + 2 * s->noise,
                 steady = lowest > matters + 3 * s->noise ? lowest : 0,
                 change = sqrt(fmax(level.variance - s->noise * s->noise, 0)),
                 least = fmax(matters, 2 * s->noise);
    bool is_beam = level.mean < -least - s->edge_noise && change < least && level.high < 0;
    if (change >= least)
        TRY(is_of_beam(self, s, steady == 0, &is_beam, error));
    if (!is_beam || least == 0)
        return ASTRA_OK;
    for (int64_t view = 0; view < s->views; ++view)
        s->level[view] -= steady;
    return take_levels(self, s->level, s->peak, error);
}

astra_status level_beam(sampler *self, astra_error *error) {
    enum { FEWEST_COLUMNS = 16 };
    int64_t rows[SAMPLE_ROWS];
    const int64_t count = list_seeing_rows(self, rows), views = self->chain.acquisition.views;
    if (count == 0 || self->chain.acquisition.columns < FEWEST_COLUMNS)
        return ASTRA_OK;
    OWNED(free) double *room = NULL;
    ALLOCATE(room, 4 * views, error);
    beam_series series = {views, room, {room + views, room + 2 * views}, room + 3 * views};
    measure_edges(self, rows, count, &series);
    TRY(bound_noise(&series, error));
    return judge(self, &series, error);
}

/* What a view has more than another in each block of these columns, over all the rows; the other is
 * mirrored about their middle if it looks the opposite way. */
static moments excess_of(const sampler *self, int64_t view, int64_t other, astra_range columns,
                         bool is_opposite) {
    double excess[BLOCKS] = {0};
    for (int64_t i = 0; i < BLOCKS * self->rows.count; ++i) {
        const astra_range own = block_of(count_of(columns), (int)(i % BLOCKS)),
                          here = {columns.first + own.first, columns.first + own.end},
                          mirrored = {columns.end - own.end, columns.end - own.first};
        excess[i % BLOCKS] += (mean_of_columns(sampled_line(self, i / BLOCKS, view), here) -
                               mean_of_columns(sampled_line(self, i / BLOCKS, other),
                                               is_opposite ? mirrored : here)) /
                              (double)self->rows.count;
    }
    return moments_of(excess, NULL, BLOCKS);
}

/* A turn ends with the rays that it began with, and so does half a turn in a level parallel beam.
 * If they have all changed alike, the beam has, and it is taken to have done so evenly. */
astra_status level_beam_by_ends(sampler *self, astra_error *error) {
    enum { FEWEST_VIEWS = 32 };
    const acquisition_geometry *acquisition = &self->chain.acquisition;
    const astra_orbit orbit = acquisition_orbit(acquisition);
    const int64_t last = acquisition->views - 1, twice = llround(2 * orbit.center);
    if (acquisition->views < FEWEST_VIEWS || kind_is_linear(self->scan->kind))
        return ASTRA_OK;
    const double arc = fabs(acquisition->angles[last] - acquisition->angles[0]),
                 step = arc / (double)last;
    const bool is_half = fabs(arc - M_PI) < 1.5 * step && orbit.beam == ASTRA_BEAM_PARALLEL &&
                         orbit.lamino_angle == 0 && orbit.detector_tilt == 0;
    const astra_range all = {0, acquisition->columns},
                      columns = is_half
                                    ? overlap_of(all, (astra_range){twice - all.end + 1, twice + 1})
                                    : all;
    if (!(is_half || fabs(arc - 2 * M_PI) < 1.5 * step) || count_of(columns) < BLOCKS)
        return ASTRA_OK;
    const moments ends = excess_of(self, last, 0, columns, is_half);
    const double by_turning = fmax(fabs(excess_of(self, 1, 0, columns, false).mean),
                                   fabs(excess_of(self, last, last - 1, columns, false).mean));
    if (fabs(ends.mean) < fmax(2 * MOST_IGNORED, 4 * by_turning + sqrt(ends.variance)))
        return ASTRA_OK;
    OWNED(free) double *levels = NULL;
    ALLOCATE(levels, acquisition->views, error);
    for (int64_t view = 0; view <= last; ++view)
        levels[view] = ends.mean * (double)view / (double)last;
    return take_levels(self, levels, 1, error);
}
