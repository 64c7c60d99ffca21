/* How wide a sample is that runs off the view, and the padding that makes up for it. */
#include "backend/order.h"
#include "calibrate/check.h"
#include "geometry/weights/redundancy.h"

/* Where an acquisition's axis falls, and how far each side of its detector is from there. */
typedef struct axis_place {
    double column, reach[2];
    int covered; /* the side of an offset detector that opposite views make up for, or -1 */
    bool is_circle, is_laminography;
} axis_place;

static astra_status place_axis(const acquisition_geometry *acquisition, axis_place *axis,
                               astra_error *error) {
    OWNED(astra_geometry_destroy) astra_geometry *geometry = NULL;
    TRY(acquisition_make_geometry(acquisition, true, &geometry, error));
    coverage seen;
    astra_weighting weighting;
    TRY(coverage_measure(geometry, &seen, error));
    TRY(weighting_or_none(geometry, &weighting, error));
    const double last = (double)acquisition->columns - 1,
                 column = acquisition_has_vectors(acquisition)
                              ? seen.axis_column
                              : acquisition_orbit(acquisition).center;
    const bool is_on_detector = column >= -0.5 && column <= last + 0.5;
    axis->column = is_on_detector ? column : last / 2;
    axis->reach[0] = axis->column + 0.5;
    axis->reach[1] = last + 0.5 - axis->column;
    axis->covered = weighting.redundancy == ASTRA_REDUNDANCY_OFFSET_DETECTOR
                        ? axis->reach[1] < axis->reach[0]
                        : -1;
    axis->is_circle = (seen.is_circle || seen.climb.kind) && is_on_detector;
    axis->is_laminography = seen.is_laminography;
    return ASTRA_OK;
}

astra_status pad_views(scan_calibration *calibration, astra_error *error) {
    open_scan *scan = &calibration->scan;
    const double ratio = calibration->pad;
    if (ratio == 1)
        return ASTRA_OK;
    const acquisition_geometry unbinned = scan_unbinned(scan);
    axis_place as_checked, axis;
    TRY(place_axis(&unbinned, &as_checked, error));
    TRY(place_axis(&scan->acquisition, &axis, error));
    REQUIRE(axis.is_circle || !acquisition_has_vectors(&scan->acquisition), error,
            "--pad needs an axis on the detector, which these vectors do not give; leave it out");
    framing across = scan->acquisition.across;
    const double radius = calibration->fitted.sample_radius =
        ratio * fmax(axis.reach[0], axis.reach[1]);
    const int64_t before = as_checked.covered == 0 ? 0 : (int64_t)ceil(radius - axis.reach[0]);
    across.before += before;
    across.after += as_checked.covered == 1 ? 0 : (int64_t)ceil(radius - axis.reach[1]);
    calibration->fitted.axis_column = axis.column + (double)before;
    scan->acquisition = acquisition_framed(&scan->acquisition, scan->acquisition.up, across);
    NOTE(scan->observer,
         "views padded to %" PRId64 " columns, for a sample %g times as wide as the view%s",
         scan->acquisition.columns, ratio,
         isnan(scan->request->pad) ? "; --pad 1 turns that off" : "");
    return ASTRA_OK;
}

/* A cylinder's profile is p^2 = A (1 - k t^2), where k = 1 / R^2; and a tube's is the same with -k,
 * nearly. Gives k from a line through some columns, which are counted in from one side. */
static double fit_curvature(profile cut, int side, double axis, astra_range depths) {
    const double count = (double)count_of(depths);
    double x = 0, y = 0, xx = 0, xy = 0;
    for (int64_t i = depths.first; i < depths.end; ++i) {
        const int64_t c = clamped(side ? cut.columns - 1 - i : i, cut.columns);
        const double t2 = pow((double)c - axis, 2), p2 = pow(cut.values[c], 2);
        x += t2 / count;
        y += p2 / count;
        xx += t2 * t2 / count;
        xy += t2 * p2 / count;
    }
    const double slope = (xy - x * y) / (xx - x * x);
    return y > slope * x ? -slope / (y - slope * x) : NAN;
}

/* In widths of the view, from the outer quarter of each side that is cut off; around a bath,
 * without what lies in it. An uneven sample gives other values in that quarter's two halves. The
 * further they scatter, the more the estimate gives way to a width that does little harm whatever
 * the truth. */
static double estimate_ratio(const profile cut[2], axis_place axis) {
    /* The prior on the curvature k, with the radius in half widths of the detector: a sample 1.9
     * times as wide as the view, and seldom beyond 1.4 to 4. */
    static const double USUAL = 0.28, USUAL_VARIANCE = 0.15 * 0.15;
    const double unit = pow(fmax(axis.reach[0], axis.reach[1]), 2);
    double halves[4], mean = 0, variance = 0;
    int count = 0;
    for (int side = 0; side < 2; ++side) {
        if (!cut[side].values || side == axis.covered)
            continue;
        const int64_t quarter = max64(cut[side].columns / 4, 4),
                      depth = min64(given_or(depth_of_air(cut[side], side), quarter), quarter);
        const astra_range parts[] = {{0, depth}, {0, depth / 2}, {depth / 2, depth}};
        mean += or_else(unit * fit_curvature(cut[side], side, axis.column, parts[0]), USUAL);
        for (int i = 1; i <= 2; ++i)
            halves[count++] =
                or_else(unit * fit_curvature(cut[side], side, axis.column, parts[i]), 1);
    }
    if (count == 0)
        return 0;
    mean /= count / 2.0;
    for (int i = 0; i < count; ++i)
        variance += 0.5 * pow(halves[i] - mean, 2) / count;
    const double k = (fabs(mean) * USUAL_VARIANCE + USUAL * variance) / (USUAL_VARIANCE + variance);
    return round(100 * fmin(fmax(1 / sqrt(k), 1.1), WIDEST_PAD / 2.0)) / 100;
}

/* A solver can only explain padding with room for a cylinder, which a plate is not. */
static bool can_use_padding(const astra_settings *s, axis_place axis) {
    return axis.is_circle &&
           (!method_iterates(method_of(s->algorithm)) ||
            (s->extend_volume != ASTRA_TOGGLE_OFF && !masks_circle(s) && !axis.is_laminography));
}

astra_status resolve_padding(const sampler *self, astra_error *error) {
    scan_calibration *calibration = self->calibration;
    open_scan *scan = self->scan;
    const profile *cut = self->cut;
    const astra_settings *s = scan->request;
    const acquisition_geometry unbinned = scan_unbinned(scan);
    axis_place axis;
    TRY(place_axis(&unbinned, &axis, error));
    const double ratio = calibration->seen.width_ratio =
        scan->file.was_padded ? 0 : estimate_ratio(cut, axis);
    double level = 0;
    bool is_level = true;
    for (int side = 0; side < 2; ++side) {
        if (!cut[side].values || side == axis.covered)
            continue;
        const double own = mean_near_edge(cut[side], side, 0, edge_width(unbinned.columns));
        level = fmax(level, own);
        is_level &=
            depth_of_air(cut[side], side) > 0 && own > least_matter(scan, cut[side].peak) / 2;
    }
    if (ratio > 0 && is_level && !s->beam_drift && !axis.is_laminography)
        WARN(scan->observer,
             "the detector's edges show a level attenuation of %.2g, which is kept as matter, such "
             "as a bath; if it is air, and the flats had another exposure, add --beam-drift",
             level);
    else if (ratio > 0 && s->pad == 1 && !method_iterates(method_of(s->algorithm)))
        WARN(scan->observer, "the sample is truncated, which skews all values; leave out --pad 1");
    const bool may_pad =
        s->pad == ASTRA_AUTO || (!self->terms->pads_only_if_asked && can_use_padding(s, axis));
    if (s->pad == ASTRA_AUTO || isnan(s->pad))
        calibration->pad = ratio > 0 && may_pad ? ratio : 1;
    scan->cures |= calibration->pad > 1 && isnan(s->pad) ? cure_bit(ASTRA_CURE_PAD) : 0;
    return pad_views(calibration, error);
}
