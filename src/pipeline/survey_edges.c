/* What the detector's edges show: air, a beam that drifts, or a sample wider than the view. */
#include "backend/order.h"
#include "geometry/redundancy.h"
#include "pipeline/survey.h"

#include <stdlib.h>

enum { EDGE_GROUPS = 16, MOST_AIR = 32, BAND = 256 };

/* Shares of the mean view's peak: where the sample ends, and what shows that it leaves an edge. */
static const double FAINTEST_SAMPLE = 0.1, CUT_OFF = 0.15;

/* The attenuation that air may have, through drift, before it shows. */
static const double CLEAR_AIR = 0.05;

typedef struct profile {
    double *values, peak;
    int64_t columns;
} profile;

/* Over the rows and the views. Free its values. */
static astra_status mean_view(const sampler *self, profile *mean, astra_error *error) {
    const int64_t columns = self->feed.rig.columns, lines = self->rows.count * self->feed.rig.views;
    *mean = (profile){NULL, 0, columns};
    ALLOCATE(mean->values, columns, error);
#pragma omp parallel for num_threads(self->from->io_threads)
    for (int64_t first = 0; first < columns; first += BAND)
        for (int64_t line = 0; line < lines; ++line)
            for (int64_t c = first; c < min64(first + BAND, columns); ++c)
                mean->values[c] += self->sinogram[line * columns + c];
    for (int64_t c = 0; c < columns; ++c) {
        mean->values[c] /= (double)lines;
        mean->peak = fmax(mean->peak, mean->values[c]);
    }
    return ASTRA_OK;
}

astra_status measure_shadow(const sampler *self, astra_error *error) {
    profile mean;
    TRY(mean_view(self, &mean, error));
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

static int64_t edge_width(int64_t columns) {
    return min64(max64(columns / 32, 1), 8);
}

/* How many columns of an edge are air. With drift, air is not at zero. It is the lowest level, and
 * stays there for a while. */
static int64_t depth_of_air(profile mean, int side) {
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
    TRY(mean_view(self, &mean, error));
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

/* The least and the most that an edge shows, over groups of views. */
typedef struct levels {
    double low, high;
} levels;

static levels levels_at_edge(const sampler *self, int side) {
    const int64_t views = self->feed.rig.views, columns = self->feed.rig.columns,
                  width = edge_width(columns), groups = min64(views, EDGE_GROUPS);
    levels found = {INFINITY, -INFINITY};
    for (int64_t group = 0; group < groups; ++group) {
        double sum = 0, squares = 0, count = 0;
        for (int64_t row = 0; row < self->rows.count; ++row)
            for (int64_t view = group * views / groups; view < (group + 1) * views / groups; ++view)
                for (int64_t i = 0; i < width; ++i) {
                    const double p = self->sinogram[(row * views + view) * columns +
                                                    (side ? columns - 1 - i : i)];
                    sum += p;
                    squares += p * p;
                    ++count;
                }
        /* Only what noise cannot explain counts. */
        const double mean = sum / count,
                     noise = 3 * sqrt(fmax(squares / count - mean * mean, 0) / count);
        found = (levels){fmin(found.low, mean + noise), fmax(found.high, mean - noise)};
    }
    return found;
}

/* A cylinder's profile is p^2 = A (R^2 - t^2), so a line through an edge's quarter of p^2 against
 * t^2 meets zero at R^2. */
static double radius_from_edge(profile mean, int side, double center) {
    const int64_t count = max64(mean.columns / 4, 2);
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

static double reach_of(astra_orbit orbit, int side) {
    return side ? (double)orbit.columns - 0.5 - orbit.center : orbit.center + 0.5;
}

/* The side of an offset detector that opposite views make up for, or -1. */
static astra_status find_covered_side(const rig *stage, int *side, astra_error *error) {
    astra_geometry *geometry = NULL;
    TRY(rig_geometry(stage, true, &geometry, error));
    const astra_orbit orbit = rig_orbit(stage);
    astra_weighting weighting;
    const astra_status status = weighting_or_none(geometry, &weighting, error);
    astra_geometry_destroy(geometry);
    *side = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR
                ? reach_of(orbit, 1) < reach_of(orbit, 0)
                : -1;
    return status;
}

astra_status scan_pad(scan *from, astra_error *error) {
    if (from->settings->pad == 1)
        return ASTRA_OK;
    const rig surveyed = scan_surveyed_rig(from);
    int covered = -1;
    TRY(find_covered_side(&surveyed, &covered, error));
    const astra_orbit orbit = rig_orbit(&from->rig);
    framing across = from->rig.across;
    from->sample_radius = from->settings->pad * fmax(reach_of(orbit, 0), reach_of(orbit, 1));
    across.before = covered == 0 ? 0 : (int64_t)ceil(from->sample_radius - reach_of(orbit, 0));
    across.after = covered == 1 ? 0 : (int64_t)ceil(from->sample_radius - reach_of(orbit, 1));
    from->rig = rig_framed(&from->rig, from->rig.up, across);
    NOTE(from->observer,
         "views padded to %" PRId64 " columns, for a sample %g times as wide as the view",
         from->rig.columns, from->settings->pad);
    return ASTRA_OK;
}

static void judge_edges(const sampler *self, profile mean, int covered) {
    scan *from = self->from;
    astra_settings *s = from->settings;
    const astra_orbit orbit = rig_orbit(&self->feed.rig);
    const bool is_physical = s->input_kind != ASTRA_INPUT_ATTENUATION;
    const double reach = fmax(reach_of(orbit, 0), reach_of(orbit, 1));
    double darkest_cut = 0, radius = 0, drift = INFINITY;
    for (int side = 0; side < 2; ++side) {
        const levels edge = levels_at_edge(self, side);
        const bool is_cut = edge.high > fmax(CUT_OFF * mean.peak, is_physical ? CLEAR_AIR : 0) &&
                            depth_of_air(mean, side) == 0;
        drift = fmin(drift, fmax(edge.high, -edge.low));
        if (is_cut && side != covered) {
            darkest_cut = fmax(darkest_cut, edge.high);
            radius = fmax(radius, or_else(radius_from_edge(mean, side, orbit.center), 2 * reach));
        }
    }
    if (isnan(s->pad))
        s->pad = darkest_cut > 0
                     ? round(100 * fmin(fmax(radius / reach, 1.1), WIDEST_PAD / 2.0)) / 100
                     : 1;
    if (self->has_lost_beam)
        return;
    /* A plate in laminography is always wider than the view. */
    if (darkest_cut > 0 && s->pad == 1 && !from->file.was_padded && orbit.lamino_angle == 0)
        WARN(from->observer,
             "the sample is truncated: an edge of the detector shows an attenuation of %.2g, "
             "against a peak of %.2g, which skews all values; add --pad auto%s",
             darkest_cut, mean.peak, s->beam_drift ? "" : ", or if that edge is air, --beam-drift");
    else if (darkest_cut == 0 && is_physical && !s->beam_drift && drift > CLEAR_AIR)
        WARN(from->observer,
             "the beam drifted, or the flats had another exposure: air in the views differs from "
             "them by up to %.0f%%; add --beam-drift",
             100 * -expm1(-drift));
}

astra_status check_edges(const sampler *self, astra_error *error) {
    int covered = -1;
    TRY(find_covered_side(&self->feed.rig, &covered, error));
    profile mean;
    TRY(mean_view(self, &mean, error));
    judge_edges(self, mean, covered);
    free(mean.values);
    return scan_pad(self->from, error);
}
