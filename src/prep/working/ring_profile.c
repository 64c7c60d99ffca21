#include "prep/working/ring_profile.h"

#include "base/math/median.h"
#include "base/math/sort.h"

enum { BAND = 1 << (RING_LAGS - 1), LONE_REACH = 6 };

/* In voxels. What is much broader than this is left to the sample. */
static const double BROADEST_RING = 18;

/* A rise of this many times the usual one is an edge of the sample that is centred on the axis. */
static const double EDGE_RISE = 4.5;

/* Normal equations, as [radius][its diagonal, and then its links to the next radii]. */
typedef struct profile_fit {
    int64_t radii;
    double (*bands)[BAND + 1], *pulls;
    double *trust;           /* in the step from each radius to the next, which is 0 at an edge */
    double *sizes, *medians; /* to work in */
    double *usual[RISE_LINES];
    float *sorted; /* to work in too */
} profile_fit;

/* The lines of ring_rise_step, for one lag. */
typedef struct lag_rises {
    const float *values, *doubts, *discords;
    int64_t lag, count;
    bool has_two_arcs;
} lag_rises;

static double radius_at(lag_rises r, int64_t i) {
    return fabs((double)i - (double)(r.count - 1) / 2);
}

/* Stripes that are alike draw rings that fade as the root of their radius. */
static double fading_at(lag_rises r, int64_t i) {
    return 1 / sqrt(radius_at(r, i) + 3);
}

/* From 0 at `low` to 1 at `high`. No verdict here is sudden, so that rounding cannot turn one. */
static double ramp(double value, double low, double high) {
    return fmin(fmax((value - low) / (high - low), 0), 1);
}

/* Gives standard deviations, as they would be without the fading. */
static void measure_spread(const profile_fit *f, lag_rises r, const float *line, int window,
                           double *spread) {
    for (int64_t i = 0; i < r.count; ++i)
        f->sizes[i] = 1.48 * fabsf(line[i]) / fading_at(r, i);
    running_median(f->sizes, r.count, (int)min64(window, (r.count - 1) | 1), spread);
}

static void measure_usual(const profile_fit *f, lag_rises r, const float *line, double *usual) {
    measure_spread(f, r, line, WIDEST_RUNNING_MEDIAN, usual);
    for (int64_t i = 0; i < r.count; ++i)
        usual[i] = usual[i] * fading_at(r, i) + 1e-12;
}

static double calmest_of(const profile_fit *f, lag_rises r, const float *line) {
    measure_spread(f, r, line, 7, f->medians);
    for (int64_t i = 0; i < r.count; ++i)
        f->sorted[i] = (float)f->medians[i];
    sort_floats(f->sorted, r.count);
    return f->sorted[r.count / 20];
}

/* A detector's stripes are all over it, and those of one arc are not those of the other. So what is
 * far rougher than its calmest stretch is the sample, and so is what the arcs have in common. */
static double roughest_ring(const profile_fit *f, lag_rises r) {
    const double by_stretch = 3 * calmest_of(f, r, r.values);
    for (int64_t i = 0; i < r.count; ++i)
        f->sorted[i] = r.values[i] + r.values[r.count - 1 - i];
    return r.has_two_arcs ? fmin(by_stretch, 4 * calmest_of(f, r, f->sorted)) : by_stretch;
}

/* But a speck of dust stands alone. All its sectors agree; unlike the sample's surface, it falls as
 * much as it rises; and unlike the wall of a tube, it has no mirror image in the other arc. Near
 * the axis, a grain would pass for one. This leaves their rises in `sizes`. */
static void find_lone_rings(const profile_fit *f, lag_rises r) {
    for (int64_t i = 0; i < r.count; ++i) {
        const double own = fabsf(r.values[i]) + 1e-20,
                     spread = r.doubts[i] * sqrt(RING_SECTORS) + 1e-20;
        double mirrored = 0, net = 0, gross = 1e-20;
        for (int k = -2; k <= 2; ++k)
            mirrored = fmax(mirrored, fabsf(r.values[clamped(r.count - 1 - i + k, r.count)]));
        for (int k = -LONE_REACH; k <= LONE_REACH; ++k) {
            net += r.values[clamped(i + k, r.count)];
            gross += fabsf(r.values[clamped(i + k, r.count)]);
        }
        f->sizes[i] = own * ramp(own / spread, 1, 2) * ramp(fabs(net) / gross, 0.5, 0.25) *
                      ramp(mirrored / own, 0.6, 0.3) * ramp(radius_at(r, i), 8, 14);
    }
}

static double lone_ring_near(const profile_fit *f, lag_rises r, int64_t i) {
    double largest = 0;
    for (int k = -LONE_REACH; k <= LONE_REACH; ++k)
        largest = fmax(largest, f->sizes[clamped(i + k, r.count)]);
    return largest;
}

/* The variance of a rise over that of a usual one. Sectors that disagree by more than is usual
 * share a grain, which does not average out, least of all near the axis, where it fills most. */
static double doubt_at(const profile_fit *f, lag_rises r, int64_t i) {
    const double of_grain = fmax(r.doubts[i] - f->usual[RISE_DOUBT][i], 0) * fading_at(r, i);
    return (pow(r.doubts[i], 2) + 300 * pow(of_grain, 2)) / pow(f->usual[RISE_VALUE][i], 2);
}

static double trust_at(const profile_fit *f, lag_rises r, int64_t i) {
    return ramp(fabsf(r.values[i]) / f->usual[RISE_VALUE][i], 4 * EDGE_RISE / 3, EDGE_RISE);
}

static void add_rises(const profile_fit *f, lag_rises r) {
    double *usual = f->usual[RISE_VALUE], *shares = f->usual[RISE_DISCORD];
    measure_usual(f, r, r.values, usual);
    measure_usual(f, r, r.doubts, f->usual[RISE_DOUBT]);
    measure_usual(f, r, r.discords, f->usual[RISE_DISCORD]);
    const double roughest = roughest_ring(f, r);
    find_lone_rings(f, r);
    for (int64_t i = 0; i < r.count; ++i) {
        const double lone = lone_ring_near(f, r, i) / 2;
        /* As much as the halves of the arc differ, they also share by chance. */
        shares[i] = fmax(1 - 3 * pow(f->usual[RISE_DISCORD][i] / fmax(usual[i], lone), 2), 0);
        usual[i] = fmax(fmin(usual[i], roughest * fading_at(r, i) + 1e-12), lone);
        f->trust[i] = r.lag == 1 ? trust_at(f, r, i) : f->trust[i];
    }
    for (int64_t i = 0; i < r.count; ++i) {
        double trust = trust_at(f, r, i);
        for (int64_t k = max64(i - 1, 0); k <= min64(i + r.lag, f->radii - 2); ++k)
            trust = fmin(trust, f->trust[k]);
        const double doubt = doubt_at(f, r, i), weight = trust / (1 + 10 * doubt),
                     pull = weight * shares[i] * r.values[i] / (1 + 0.3 * doubt);
        f->bands[i][0] += weight;
        f->bands[i + r.lag][0] += weight;
        f->bands[i][r.lag] -= weight;
        f->pulls[i] -= pull;
        f->pulls[i + r.lag] += pull;
    }
}

/* Leaves the solution in `pulls`. */
static void solve_bands(const profile_fit *f) {
    for (int64_t i = 0; i < f->radii; ++i)
        for (int k = 1; k <= BAND && i + k < f->radii; ++k) {
            const double factor = f->bands[i][k] / f->bands[i][0];
            for (int j = k; j <= BAND; ++j)
                f->bands[i + k][j - k] -= factor * f->bands[i][j];
            f->pulls[i + k] -= factor * f->pulls[i];
        }
    for (int64_t i = f->radii - 1; i >= 0; --i) {
        for (int k = 1; k <= BAND && i + k < f->radii; ++k)
            f->pulls[i] -= f->bands[i][k] * f->pulls[i + k];
        f->pulls[i] /= f->bands[i][0];
    }
}

void ring_profile_fit(const float *rises, int64_t radii, bool has_two_arcs, double *work,
                      float *rings) {
    /* It undoes the blur of the bins, and of three linear interpolations. */
    static const double SHARPENING = 0.35;
    memset(work, 0, sizeof *work * PROFILE_WORK * (size_t)radii);
    const profile_fit f = {radii,
                           (double(*)[BAND + 1])(work + 7 * radii),
                           work,
                           work + radii,
                           work + 2 * radii,
                           work + 3 * radii,
                           {work + 4 * radii, work + 5 * radii, work + 6 * radii},
                           rings};
    for (int64_t index = 0; index < RING_LAGS; ++index) {
        const int64_t lag = ring_lag(index);
        for (int64_t i = 0; i < radii; ++i)
            f.bands[i][0] += pow((double)lag / BROADEST_RING, 2);
        const float *lines = rises + RISE_LINES * index * radii;
        add_rises(&f, (lag_rises){lines + RISE_VALUE * radii, lines + RISE_DOUBT * radii,
                                  lines + RISE_DISCORD * radii, lag, radii - lag, has_two_arcs});
    }
    solve_bands(&f);
    for (int64_t i = 0; i < radii; ++i)
        rings[i] =
            (float)(f.pulls[i] + SHARPENING * (2 * f.pulls[i] - f.pulls[clamped(i - 1, radii)] -
                                               f.pulls[clamped(i + 1, radii)]));
}
