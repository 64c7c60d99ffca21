/* What the detector's edges show: air, or a sample wider than the view. */
#include "backend/order.h"
#include "geometry/redundancy.h"
#include "pipeline/survey.h"

#include <stdlib.h>

enum { EDGE_GROUPS = 16, MOST_AIR = 32, BAND = 256 };

/* Shares of the mean view's peak: where the sample ends, and what shows that it leaves an edge. */
static const double FAINTEST_SAMPLE = 0.1, CUT_OFF = 0.15;

/* Attenuations at an edge: what flats may be off by, and what is too much to ignore beside even a
 * dense sample. */
static const double CLEAR_AIR = 0.02, SURE_MATTER = 0.1;

/* Over the views, and the rows that are marked, or all for NULL. Free its values. */
static astra_status mean_view(const sampler *self, const bool *rows, profile *mean,
                              astra_error *error) {
    const int64_t columns = self->feed.rig.columns, views = self->feed.rig.views;
    *mean = (profile){NULL, 0, columns};
    ALLOCATE(mean->values, columns, error);
    int64_t lines = 0;
    for (int64_t row = 0; row < self->rows.count; ++row) {
        if (rows && !rows[row])
            continue;
        lines += views;
#pragma omp parallel for num_threads(self->from->io_threads)
        for (int64_t first = 0; first < columns; first += BAND)
            for (int64_t view = 0; view < views; ++view)
                for (int64_t c = first; c < min64(first + BAND, columns); ++c)
                    mean->values[c] += sampled_line(self, row, view)[c];
    }
    for (int64_t c = 0; c < columns; ++c) {
        mean->values[c] /= (double)lines;
        mean->peak = fmax(mean->peak, mean->values[c]);
    }
    return ASTRA_OK;
}

astra_status measure_shadow(const sampler *self, astra_error *error) {
    profile mean;
    TRY(mean_view(self, NULL, &mean, error));
    astra_range *shadow = &self->from->seen.shadow;
    *shadow = (astra_range){mean.columns, 0};
    for (int64_t c = 0; c < mean.columns; ++c)
        if (mean.peak > 0 && mean.values[c] > FAINTEST_SAMPLE * mean.peak)
            *shadow = (astra_range){min64(shadow->first, c), c + 1};
    free(mean.values);
    return ASTRA_OK;
}

/* The mean of `count` columns, from the one that lies `depth` in from the low side or the high. */
static double mean_near_edge(profile mean, int side, int64_t depth, int64_t count) {
    double sum = 0;
    for (int64_t i = depth; i < depth + count; ++i)
        sum += mean.values[side ? mean.columns - 1 - i : i];
    return sum / (double)count;
}

/* With drift, air is not at zero. It is the lowest level, and stays there for a while. */
int64_t depth_of_air(profile mean, int side) {
    const int64_t width = edge_width(mean.columns);
    const double lowest =
                     fmin(mean_near_edge(mean, 0, 0, width), mean_near_edge(mean, 1, 0, width)),
                 own = mean_near_edge(mean, side, 0, width), rise = mean.peak - lowest;
    int64_t depth = 0;
    while (depth + width <= mean.columns / 2 && own < lowest + 0.05 * rise &&
           mean_near_edge(mean, side, depth, width) < own + 0.02 * rise)
        depth += width;
    return depth >= 2 * width ? depth : 0;
}

astra_status find_air(const sampler *self, astra_error *error) {
    scan *from = self->from;
    profile mean;
    TRY(mean_view(self, NULL, &mean, error));
    for (int side = 0; side < 2; ++side) {
        /* The inner half may hold the sample's faint rim, or in other rows the sample. */
        const int64_t used = min64(depth_of_air(mean, side) / 2, MOST_AIR);
        const bool is_low = (side == 0) != self->feed.rig.across.is_flipped;
        from->air[side] =
            is_low ? (astra_range){0, used} : (astra_range){mean.columns - used, mean.columns};
    }
    free(mean.values);
    REQUIRE(count_of(from->air[0]) + count_of(from->air[1]) > 0, error,
            "--beam-drift needs air beside the sample, and neither edge of %s shows any; name some "
            "with --air-columns, or leave it out",
            from->file.path);
    return ASTRA_OK;
}

/* The most that a row's edge shows in a group of views, beyond what noise could explain. The flats'
 * share of that noise is the same in every view, so no number of views averages it out. */
static double level_at_edge(const sampler *self, int64_t row, int side) {
    const int64_t views = self->feed.rig.views, groups = min64(views, EDGE_GROUPS);
    const astra_range edge = edge_columns(self->feed.rig.columns, side);
    const int64_t flats = self->from->file.stacks[STACK_FLATS].count;
    const double noise = sampled_noise(self, row), of_flats = flats ? 0.5 / (double)(flats + 1) : 0;
    double most = -INFINITY;
    for (int64_t group = 0; group < groups; ++group) {
        const astra_range own = {group * views / groups, (group + 1) * views / groups};
        double sum = 0;
        for (int64_t view = own.first; view < own.end; ++view)
            sum += mean_of_columns(sampled_line(self, row, view), edge);
        most = fmax(most,
                    sum / (double)count_of(own) -
                        5 * noise *
                            sqrt((1 / (double)count_of(own) + of_flats) / (double)count_of(edge)));
    }
    return most;
}

/* The attenuation at an edge from which it is taken for matter. */
static double least_matter(const scan *from, double peak) {
    return kind_is_linear(from->settings->input_kind)
               ? CUT_OFF * peak
               : fmin(fmax(CUT_OFF * peak, CLEAR_AIR), SURE_MATTER);
}

astra_status find_truncation(sampler *self, astra_error *error) {
    profile all;
    TRY(mean_view(self, NULL, &all, error));
    free(all.values);
    const double least = least_matter(self->from, all.peak);
    for (int side = 0; side < 2; ++side) {
        bool is_cut[SAMPLE_ROWS], any = false;
        for (int64_t row = 0; row < self->rows.count; ++row)
            any |= is_cut[row] = level_at_edge(self, row, side) > least + self->kept_drift;
        if (any)
            TRY(mean_view(self, is_cut, &self->cut[side], error));
    }
    return ASTRA_OK;
}

/* A cylinder's profile is p^2 = A (R^2 - t^2), so a line through an edge's quarter of p^2 against
 * t^2 meets zero at R^2. Around a bath, what lies in it is left out. */
static double radius_from_edge(profile mean, int side, double center) {
    const int64_t quarter = max64(mean.columns / 4, 2),
                  count = min64(given_or(depth_of_air(mean, side), quarter), quarter);
    double x = 0, y = 0, xx = 0, xy = 0;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t c = clamped(side ? mean.columns - 1 - i : i, mean.columns);
        const double t2 = pow((double)c - center, 2), p2 = pow(mean.values[c], 2);
        x += t2 / (double)count;
        y += p2 / (double)count;
        xx += t2 * t2 / (double)count;
        xy += t2 * p2 / (double)count;
    }
    const double slope = (xy - x * y) / (xx - x * x);
    return slope < 0 ? sqrt(x - y / slope) : NAN;
}

/* Where a rig's axis falls, and how far each side of its detector is from there. */
typedef struct axis_place {
    double column, reach[2];
    int covered; /* the side of an offset detector that opposite views make up for, or -1 */
    bool is_circle, is_laminography;
} axis_place;

static astra_status place_axis(const rig *stage, axis_place *axis, astra_error *error) {
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(stage, true, &geometry, error));
    coverage seen;
    astra_weighting weighting;
    astra_status status = coverage_measure(geometry, &seen, error);
    if (status == ASTRA_OK)
        status = weighting_or_none(geometry, &weighting, error);
    astra_geometry_destroy(geometry);
    TRY(status);
    const double last = (double)stage->columns - 1,
                 column = rig_has_vectors(stage) ? seen.axis_column : rig_orbit(stage).center;
    const bool is_on_detector = column >= -0.5 && column <= last + 0.5;
    axis->column = is_on_detector ? column : last / 2;
    axis->reach[0] = axis->column + 0.5;
    axis->reach[1] = last + 0.5 - axis->column;
    axis->covered = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR
                        ? axis->reach[1] < axis->reach[0]
                        : -1;
    axis->is_circle = seen.is_circle && is_on_detector;
    axis->is_laminography = seen.is_laminography;
    return ASTRA_OK;
}

astra_status scan_pad(scan *from, astra_error *error) {
    const double ratio = from->settings->pad;
    if (ratio == 1)
        return ASTRA_OK;
    const rig surveyed = scan_surveyed_rig(from);
    axis_place unbinned, axis;
    TRY(place_axis(&surveyed, &unbinned, error));
    TRY(place_axis(&from->rig, &axis, error));
    REQUIRE(axis.is_circle || !rig_has_vectors(&from->rig), error,
            "--pad needs an axis on the detector, which these vectors do not give; leave it out");
    framing across = from->rig.across;
    const double radius = from->sample_radius = ratio * fmax(axis.reach[0], axis.reach[1]);
    across.before = unbinned.covered == 0 ? 0 : (int64_t)ceil(radius - axis.reach[0]);
    across.after = unbinned.covered == 1 ? 0 : (int64_t)ceil(radius - axis.reach[1]);
    from->axis_column = axis.column + (double)across.before;
    from->rig = rig_framed(&from->rig, from->rig.up, across);
    NOTE(from->observer,
         "views padded to %" PRId64 " columns, for a sample %g times as wide as the view%s",
         from->rig.columns, ratio, from->pads_unasked ? "; --pad 1 turns that off" : "");
    return ASTRA_OK;
}

/* A solver can only explain padding with room for a cylinder, which a plate is not. */
static bool can_use_padding(const astra_settings *s, axis_place axis) {
    return axis.is_circle &&
           (s->algorithm == ASTRA_ALGORITHM_FBP ||
            (s->extend_volume != ASTRA_TOGGLE_OFF && !masks_circle(s) && !axis.is_laminography));
}

astra_status settle_padding(scan *from, const profile cut[2], astra_error *error) {
    astra_settings *s = from->settings;
    const rig surveyed = scan_surveyed_rig(from);
    axis_place axis;
    TRY(place_axis(&surveyed, &axis, error));
    const double reach = fmax(axis.reach[0], axis.reach[1]);
    double radius = 0, level = 0;
    bool is_level = true;
    for (int side = 0; side < 2 && !from->file.was_padded; ++side) {
        if (!cut[side].values || side == axis.covered)
            continue;
        radius = fmax(radius, or_else(radius_from_edge(cut[side], side, axis.column), 2 * reach));
        const double own = mean_near_edge(cut[side], side, 0, edge_width(surveyed.columns));
        level = fmax(level, own);
        is_level &=
            depth_of_air(cut[side], side) > 0 && own > least_matter(from, cut[side].peak) / 2;
    }
    const double ratio = round(100 * fmin(fmax(radius / reach, 1.1), WIDEST_PAD / 2.0)) / 100;
    from->seen.width_ratio = radius > 0 ? ratio : 0;
    if (radius > 0 && is_level && !s->beam_drift && !axis.is_laminography)
        WARN(from->observer,
             "the detector's edges show a level attenuation of %.2g, which is kept as matter, such "
             "as a bath; if it is air, and the flats had another exposure, add --beam-drift",
             level);
    else if (radius > 0 && s->pad == 1 && !from->pads_unasked &&
             s->algorithm == ASTRA_ALGORITHM_FBP)
        WARN(from->observer, "the sample is truncated, which skews all values; leave out --pad 1");
    if (s->pad == ASTRA_AUTO || isnan(s->pad))
        s->pad = radius > 0 && (s->pad == ASTRA_AUTO || can_use_padding(s, axis)) ? ratio : 1;
    from->cures |= s->pad > 1 && from->pads_unasked ? cure_bit(ASTRA_CURE_PAD) : 0;
    return scan_pad(from, error);
}
