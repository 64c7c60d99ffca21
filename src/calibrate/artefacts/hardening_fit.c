/* Fits beam hardening with no spectrum. It reconstructs the first few powers of some rows,
 * without any dense parts, and takes the mix in which voxels of one material differ least. A
 * sample that is not round is corrected only as far as that makes the views agree on its mass. */
#include "calibrate/artefacts/hardening_fit.h"

#include "base/math/normal.h"
#include "base/math/sort.h"

enum { POWERS = FITTED_POWERS, FREE = POWERS - 1, FEWEST_VOXELS = 150 };

typedef struct fitter {
    trial_slices *trial;
    const slice_regions *regions;
    int64_t rays, voxels;
    double deepest;  /* the attenuation of the thickest paths, as measured */
    double mean;     /* of the even voxels, likewise */
    float *sinogram; /* to work in */

    /* With this scatter taken out, the attenuation over `limit` goes from 0 to 1. */
    double scatter, limit;
    float *powers[POWERS]; /* the slices of its powers, each scaled to a mean of 1 */
    double means[POWERS];  /* that they had */

    /* The first power's slices, with these shares of each other's in place of as much of it. */
    double shares[FREE];
    float *mix;
} fitter;

static void fitter_release(fitter *self) {
    for (int k = 0; k < POWERS; ++k)
        free(self->powers[k]);
    free(self->sinogram);
    free(self->mix);
}

static double mean_of_even(const fitter *self, const float *slices) {
    double sum = 0;
    for (int64_t i = 0; i < self->voxels; ++i)
        sum += self->regions->is_even[i] ? slices[i] : 0;
    return sum / (double)self->regions->count;
}

static astra_status reconstruct_powers(fitter *self, double scatter, astra_error *error) {
    self->scatter = scatter;
    self->limit = without_scatter((float)self->deepest, (float)scatter);
    for (int k = 0; k < POWERS; ++k) {
        for (int64_t i = 0; i < self->rays; ++i) {
            const float first =
                without_scatter(self->trial->sinogram[i], (float)scatter) / (float)self->limit;
            self->sinogram[i] = k ? first * self->sinogram[i] : first;
        }
        TRY(trial_slices_reconstruct(self->trial, self->sinogram, self->powers[k], error));
        regions_smooth(self->regions, self->powers[k], self->mix);
        self->means[k] = mean_of_even(self, self->powers[k]);
        for (int64_t i = 0; i < self->voxels; ++i)
            self->powers[k][i] /= (float)self->means[k];
    }
    return ASTRA_OK;
}

static void make_mix(const fitter *self) {
    const float *first = self->powers[0];
    memcpy(self->mix, first, sizeof *first * (size_t)self->voxels);
    for (int k = 0; k < FREE; ++k)
        for (int64_t i = 0; i < self->voxels; ++i)
            self->mix[i] += (float)self->shares[k] * (self->powers[k + 1][i] - first[i]);
}

/* One step of reweighted least squares. A pair that differs far more than most lies in two
 * materials, and hardly counts. */
static void flatten(fitter *self, int64_t apart) {
    /* The higher powers are nearly alike, so each is held back until the slices ask for it. */
    static const double RESTRAINT[FREE] = {1e-4, 3e-4, 3e-3};
    const double usual = regions_usual_step(self->regions, self->mix, apart) + 1e-4;
    normal_equations equations = {FREE};
    double total = 1;
    for (voxel_pair pair = {0}; regions_next_pair(self->regions, apart, &pair);) {
        const double step = (self->mix[pair.to] - self->mix[pair.from]) / (3 * usual),
                     weight = 1 / ((1 + step * step) * (1 + step * step)),
                     first = self->powers[0][pair.to] - self->powers[0][pair.from];
        double terms[FREE];
        for (int k = 0; k < FREE; ++k)
            terms[k] = self->powers[k + 1][pair.to] - self->powers[k + 1][pair.from] - first;
        normal_add(&equations, terms, -first, weight);
        total += weight;
    }
    for (int k = 0; k < FREE; ++k)
        equations.matrix[k][k] += 100 * RESTRAINT[k] * total * usual * usual;
    normal_solve(&equations);
    memcpy(self->shares, equations.right, sizeof self->shares);
    make_mix(self);
}

/* Near voxels are surely of one material, but far ones show the curve through the noise. Gives how
 * uneven the mix is left. */
static double fit_shares(fitter *self) {
    const int64_t far = regions_long_way(self->regions);
    memset(self->shares, 0, sizeof self->shares);
    make_mix(self);
    for (int64_t apart = max64(far / 8, 2); apart < far; apart *= 2)
        flatten(self, apart);
    for (int round = 0; round < 4; ++round)
        flatten(self, far);
    return regions_usual_step(self->regions, self->mix, far);
}

/* It keeps the sample's mean. Its slope at zero is too uncertain to scale it by. */
static hardening_curve curve_of(const fitter *self) {
    hardening_curve curve = {{0}, self->scatter, self->limit};
    double first = 1;
    for (int k = 0; k < FREE; ++k)
        first -= self->shares[k];
    for (int k = 0; k < POWERS; ++k)
        curve.factors[k] = (k ? self->shares[k - 1] : first) * self->mean / self->means[k] /
                           pow(self->limit, k + 1);
    return curve;
}

/* Hardening and scatter take the more attenuation away, the thicker the path. */
static bool is_physical(const hardening_curve *curve, double deepest) {
    enum { POINTS = 15 };
    const hardening_step step = hardening_step_of(curve);
    float values[POINTS + 1] = {0};
    bool rises = true;
    for (int i = 1; i <= POINTS; ++i) {
        values[i] = linearised(&step, (float)(deepest * i / POINTS));
        rises &= values[i] - values[i - 1] > 0.1 * deepest / POINTS;
    }
    return rises && values[POINTS] > 3 * values[POINTS / 3];
}

/* The mean step between far voxels of the mix, each of which counts up to `most`. */
static double unevenness_of(const fitter *self, double most) {
    const int64_t far = regions_long_way(self->regions);
    double sum = 0;
    int64_t count = 1;
    for (voxel_pair pair = {0}; regions_next_pair(self->regions, far, &pair); ++count)
        sum += fmin(fabsf(self->mix[pair.to] - self->mix[pair.from]), most);
    return sum / (double)count;
}

/* Scatter is nearly a polynomial too, so more of it is taken only while that does better. */
static astra_status try_scatter(fitter *self, double usual_step, astra_error *error) {
    static const double SHARES_OF_DARKEST[] = {0.3, 0.5, 0.62, 0.72, 0.8};
    double best = 0, least = 0.99 * unevenness_of(self, 4 * usual_step);
    for (int i = 0; i < COUNT_OF(SHARES_OF_DARKEST); ++i) {
        TRY(reconstruct_powers(self, SHARES_OF_DARKEST[i] * exp(-self->deepest), error));
        (void)fit_shares(self);
        const double left = unevenness_of(self, 4 * usual_step);
        const hardening_curve curve = curve_of(self);
        if (!(left < least) || !is_physical(&curve, self->deepest))
            break;
        least = left;
        best = self->scatter;
    }
    TRY(reconstruct_powers(self, best, error));
    (void)fit_shares(self);
    return ASTRA_OK;
}

/* What each view holds beyond the projection of its own slice, less the mean of that. It is zero
 * for true line integrals. `sinogram` is lost. */
static astra_status excess_mass(const fitter *self, const bool *is_matter, float *sinogram,
                                double *excess, astra_error *error) {
    const astra_shape rays = self->trial->rays;
    float *slices = self->powers[1];
    TRY(trial_slices_reconstruct(self->trial, sinogram, slices, error));
    for (int64_t i = 0; i < self->voxels; ++i)
        slices[i] = is_matter[i] ? slices[i] : 0;
    for (int64_t i = 0; i < self->rays; ++i)
        excess[i / rays.columns] += sinogram[i];
    TRY(trial_slices_project(self->trial, slices, sinogram, error));
    for (int64_t i = 0; i < self->rays; ++i)
        excess[i / rays.columns] -= sinogram[i];
    for (double *row = excess; row < excess + rays.slices * rays.lines; row += rays.lines) {
        double mean = 0;
        for (int64_t view = 0; view < rays.lines; ++view)
            mean += row[view] / (double)rays.lines;
        for (int64_t view = 0; view < rays.lines; ++view)
            row[view] -= mean;
    }
    return ASTRA_OK;
}

/* How much of the curve makes the views agree best, or NaN where they cannot tell. */
static astra_status ask_views(const fitter *self, const float *slices, const hardening_curve *curve,
                              double *share, astra_error *error) {
    /* A beam that was levelled still varies by about this share of the sample's mass. */
    static const double FAINTEST = 1e-3;
    const int64_t lines = self->trial->rays.slices * self->trial->rays.lines;
    const float *measured = self->trial->sinogram;
    const hardening_step step = hardening_step_of(curve);
    OWNED(free) bool *is_matter = NULL;
    ALLOCATE(is_matter, self->voxels, error);
    for (int64_t i = 0; i < self->voxels; ++i)
        is_matter[i] = slices[i] > 0.1 * self->regions->level;
    TRY(marks_dilate(is_matter, self->trial->voxels, 2, false, error));
    double of_scan[TRIAL_SLICES * TRIAL_VIEWS] = {0}, of_cure[TRIAL_SLICES * TRIAL_VIEWS] = {0};
    memcpy(self->sinogram, measured, sizeof *measured * (size_t)self->rays);
    TRY(excess_mass(self, is_matter, self->sinogram, of_scan, error));
    double mass = 0, scan_squared = 0, product = 0, cure_squared = 0;
    for (int64_t i = 0; i < self->rays; ++i) {
        self->sinogram[i] = linearised(&step, measured[i]) - measured[i];
        mass += measured[i] / (double)lines;
    }
    TRY(excess_mass(self, is_matter, self->sinogram, of_cure, error));
    for (int64_t i = 0; i < lines; ++i) {
        scan_squared += of_scan[i] * of_scan[i];
        product += of_scan[i] * of_cure[i];
        cure_squared += of_cure[i] * of_cure[i];
    }
    const double best = -product / cure_squared, left_squared = scan_squared + best * product;
    const bool is_clear =
        cure_squared > (double)lines * pow(FAINTEST * mass, 2) && left_squared < cure_squared / 12;
    /* Noise and streaks are in both, and so call for less than none. */
    *share = is_clear && best > -0.25 ? best : NAN;
    return ASTRA_OK;
}

/* The spread of what the mix changes, over the voxels of about the usual value. */
static double cupping_of(const fitter *self, const float *slices) {
    float *sorted = self->sinogram;
    int64_t taken = 0;
    for (int64_t i = 0; i < self->voxels && taken < self->rays; i += 13)
        if (self->regions->is_even[i] && fabs(slices[i] / self->regions->level - 1) < 0.25)
            sorted[taken++] = self->powers[0][i] - self->mix[i];
    sort_floats(sorted, taken);
    return taken ? sorted[taken - 1 - taken / 100] - sorted[taken / 100] : 0;
}

static astra_status fitter_open(fitter *self, astra_error *error) {
    ALLOCATE(self->sinogram, self->rays, error);
    ALLOCATE(self->mix, self->voxels, error);
    for (int k = 0; k < POWERS; ++k)
        ALLOCATE(self->powers[k], self->voxels, error);
    int64_t taken = 0;
    for (int64_t i = 0; i < self->rays; i += 17)
        self->sinogram[taken++] = self->trial->sinogram[i];
    sort_floats(self->sinogram, taken);
    self->deepest = self->sinogram[taken - 1 - taken / 500];
    return ASTRA_OK;
}

astra_status hardening_fit_to(hardening_fit *made, trial_slices *trial, const float *slices,
                              const slice_regions *regions, astra_error *error) {
    /* A curve must take out this much cupping; and unless the views confirm it, leave no more than
     * this of the unevenness. */
    static const double LEAST_CUPPING = 0.01, MOST_LEFT = 0.85;
    SCOPED(fitter_release)
    fitter self = {trial, regions, count_values(trial->rays), count_values(trial->voxels)};
    *made = (hardening_fit){0};
    TRY(fitter_open(&self, error));
    if (regions->count < FEWEST_VOXELS || !(self.deepest > 0))
        return ASTRA_OK;
    made->verdict = HARDENING_ABSENT;
    self.mean = mean_of_even(&self, slices);
    TRY(reconstruct_powers(&self, 0, error));
    const double before = regions_usual_step(regions, self.powers[0], regions_long_way(regions)),
                 after = fit_shares(&self);
    const double cupping = cupping_of(&self, slices);
    if (!(cupping >= LEAST_CUPPING))
        return ASTRA_OK;
    TRY(try_scatter(&self, after, error));
    hardening_curve curve = curve_of(&self);
    if (!is_physical(&curve, self.deepest))
        return ASTRA_OK;
    double agreed = NAN;
    TRY(ask_views(&self, slices, &curve, &agreed, error));

    if (isnan(agreed) && !(after < MOST_LEFT * before))
        return ASTRA_OK;

    /* In a sample of several materials, no one curve makes the views agree exactly. */
    const double share = agreed < 0.6 ? agreed : 1;
    for (int k = 0; k < POWERS; ++k)
        curve.factors[k] = rounded(share * curve.factors[k] + (k ? 0 : 1 - share));
    curve.scatter = rounded(share * curve.scatter);
    curve.limit = rounded(curve.limit);
    *made = share < 0.2 ? (hardening_fit){HARDENING_REFUTED, .cupping = cupping}
                        : (hardening_fit){isnan(agreed) ? HARDENING_PLAUSIBLE : HARDENING_CONFIRMED,
                                          curve, share * cupping};
    return ASTRA_OK;
}
