#include "calibrate/align/matching.h"

#include "base/math/quick.h"

#include <omp.h>

enum {
    LONGEST_REACH = 64, /* of the ramp filter, in bins */
    BLOCK = 32,         /* columns that are filtered together, in registers */
    PATCHES = 4,        /* along each side of a view, whose pulls give the variance */
    SCRATCH_FRAMES = MOTIONS + 2
};

/* A view fades in over this many bins from the detector's edge, where its bins are lopsided. */
static const float FADE_MARGIN = 0.75F, FADE_WIDTH = 2;
enum { FEWEST_FADED_ROWS = 12 };

/* Binning and the resampling's B-spline together, as a Gaussian's variance in bins. */
static double blur_variance(void) {
    return BIN_BLUR * BIN_BLUR + 1.0 / 3;
}

/* At `f` cycles a bin. The ramp levels off where the views are too sparse to overlap. */
static double filter_response(double f, double diameter, double directions) {
    return M_PI / directions * f * (0.6 + 0.4 * cos(2 * M_PI * f)) /
           hypot(1, M_PI * f * diameter / directions);
}

static astra_status make_kernel(view_matcher *self, double directions, astra_error *error) {
    enum { FREQUENCIES = 512 };
    const double diameter = (double)self->geometry.grid.nx;
    const int64_t reach = self->reach = min64(self->views->bins.across.count, LONGEST_REACH);
    double taps[LONGEST_REACH + 1] = {0}, sum = 0, noise = 0;
    for (int i = 0; i < FREQUENCIES; ++i) {
        const double f = (i + 0.5) / (2 * FREQUENCIES),
                     response = filter_response(f, diameter, directions) / FREQUENCIES;
        for (int64_t lag = 1; lag <= reach; ++lag)
            taps[lag] += response * cos(2 * M_PI * f * (double)lag);
        noise += response * exp(-4 * M_PI * M_PI * blur_variance() * f * f);
    }
    self->noise_cost = noise * pow(self->views->noise, 2) / sqrt(4 * M_PI * blur_variance());
    ALLOCATE(self->kernel, 2 * (reach + BLOCK) + 1, error);
    float *middle = self->kernel + reach + BLOCK;
    for (int64_t lag = 1; lag <= reach; ++lag)
        sum += 2 * (middle[lag] = middle[-lag] = (float)taps[lag]);
    /* A view's mean counts a little, or the volume would not learn its own. */
    *middle = (float)(0.5 / (directions * diameter) - sum);
    return ASTRA_OK;
}

/* Compilers keep sums in registers only if they are given as vectors. */
typedef float quad
    __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));

static void filter_frame(const view_matcher *self, const float *in, float *out) {
    const int64_t columns = self->views->bins.across.count, reach = self->reach;
    const float *middle = self->kernel + reach + BLOCK;
    for (int64_t row = 0; row < self->views->bins.up.count; ++row, in += columns, out += columns)
        for (int64_t first = 0; first < columns; first += BLOCK) {
            const int64_t end = min64(first + BLOCK + reach, columns);
            quad sums[BLOCK / 4] = {{0}};
            for (int64_t c = max64(first - reach, 0); c < end; ++c)
#pragma GCC unroll 8
                for (int i = 0; i < BLOCK / 4; ++i)
                    sums[i] += in[c] * ((const quad *)(middle + first - c))[i];
            memcpy(out + first, sums, sizeof(float) * (size_t)min64(BLOCK, columns - first));
        }
}

static float *scratch_frame(const view_matcher *self, int index) {
    return self->scratch + (int64_t)(omp_get_thread_num() * SCRATCH_FRAMES + index) *
                               binning_pixels(self->views->bins);
}

static double dot(const float *a, const float *b, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; ++i)
        sum += (double)a[i] * b[i];
    return sum;
}

/* From the trial's pixels to the bins that measured them. */
static homography to_bins(const view_matcher *self, int64_t index) {
    const scan_pose *pose = self->pose;
    const binning bins = self->views->bins;
    const double *shift = pose->shifts + 2 * self->views->views[index];
    const double c = cos(pose->orbit.detector_tilt), s = sin(pose->orbit.detector_tilt),
                 column = self->geometry.center, row = pose_center_row(pose);
    const homography moved = {{{c, s, pose->orbit.center + shift[0] - c * column - s * row},
                               {-s, c, row + shift[1] + s * column - c * row},
                               {0, 0, 1}}},
                     binned = {{{1 / bins.across.width, 0, bin_at(bins.across, 0)},
                                {0, 1 / bins.up.width, bin_at(bins.up, 0)},
                                {0, 0, 1}}};
    return homography_then(homography_then(self->geometry.to_source[index], moved), binned);
}

/* The four bins about a place, with the weights of a cubic B-spline. That smooths alike wherever
 * the place lies between them, so no pose can lower its cost by blurring the noise. */
static inline void spline_taps(float place, int count, int bins[4], float weights[4]) {
    const float inside = smaller(larger(place, 0), (float)(count - 1));
    const int left = (int)inside;
    const float t = inside - (float)left, u = 1 - t;
    weights[0] = u * u * u / 6;
    weights[1] = 2.0F / 3 - t * t * (1 - t / 2);
    weights[3] = t * t * t / 6;
    weights[2] = 1 - weights[0] - weights[1] - weights[3];
    bins[0] = left > 0 ? left - 1 : 0;
    bins[1] = left;
    bins[2] = left + 1 < count ? left + 1 : left;
    bins[3] = left + 2 < count ? left + 2 : count - 1;
}

static inline float fade_at(float place, int count, float margin, float width) {
    return smooth_step((smaller(place, (float)(count - 1) - place) - margin) / width);
}

static void resample_view(const view_matcher *self, int64_t index) {
    const int rows = (int)self->views->bins.up.count, columns = (int)self->views->bins.across.count;
    const homography map = to_bins(self, index);
    const float *frame = binned_frame(self->views, index);
    const bool fades_rows = rows >= FEWEST_FADED_ROWS;
    const bool is_level = self->geometry.geometry->planar ||
                          (!self->pose->vectors && self->pose->orbit.lamino_angle == 0);
    int64_t at = index * rows * columns;
    for (int row = 0; row < rows; ++row) {
        float least = 1;
        for (int c = 0; c < columns; ++c, ++at) {
            const double scale = 1 / (map.m[2][0] * c + map.m[2][1] * row + map.m[2][2]);
            const float x = (float)((map.m[0][0] * c + map.m[0][1] * row + map.m[0][2]) * scale),
                        y = (float)((map.m[1][0] * c + map.m[1][1] * row + map.m[1][2]) * scale);
            int across[4], up[4];
            float a[4], b[4], sum = 0;
            spline_taps(x, columns, across, a);
            spline_taps(y, rows, up, b);
            for (int i = 0; i < 4; ++i) {
                const float *line = frame + (int64_t)up[i] * columns;
                sum += b[i] * (a[0] * line[across[0]] + a[1] * line[across[1]] +
                               a[2] * line[across[2]] + a[3] * line[across[3]]);
            }
            self->upright[at] = sum;
            const float inside =
                fades_rows ? fade_at(y, rows, FADE_MARGIN, FADE_WIDTH) : fade_at(y, rows, -1, 1);
            least = smaller(least, inside);
            self->fades[at] = scale > 0 ? fade_at(x, columns, FADE_MARGIN, FADE_WIDTH) *
                                              fade_at((float)c, columns, -1, FADE_WIDTH) *
                                              (is_level ? 1 : inside)
                                        : 0;
        }
        self->row_weights[index * rows + row] = is_level ? least : 1;
    }
}

void matcher_follow_pose(view_matcher *self) {
#pragma omp parallel for num_threads(self->threads)
    for (int64_t index = 0; index < self->views->count; ++index)
        resample_view(self, index);
}

astra_status matcher_plan(view_matcher *made, const binned_views *views, scan_pose *pose,
                          double width, int threads, astra_error *error) {
    *made = (view_matcher){views, pose, .threads = threads};
    return trial_geometry_make(&made->geometry, pose, binned_list(views), views->bins, width,
                               error);
}

astra_status matcher_allocate(view_matcher *self, double directions, astra_error *error) {
    const int64_t views = self->views->count, pixels = binning_pixels(self->views->bins);
    ALLOCATE(self->matches, views, error);
    ALLOCATE(self->upright, views * pixels, error);
    ALLOCATE(self->fades, views * pixels, error);
    ALLOCATE(self->row_weights, views * self->views->bins.up.count, error);
    ALLOCATE(self->scratch, pixels * SCRATCH_FRAMES * self->threads, error);
    TRY(make_kernel(self, directions, error));
    matcher_follow_pose(self);
    return ASTRA_OK;
}

void matcher_release(view_matcher *self) {
    trial_geometry_release(&self->geometry);
    free(self->matches);
    free(self->upright);
    free(self->fades);
    free(self->row_weights);
    free(self->row_sum_steps);
    free(self->kernel);
    free(self->scratch);
    *self = (view_matcher){0};
}

double matcher_bytes(binning bins, int64_t views, int threads) {
    return (double)(binning_pixels(bins) * (2 * views + (int64_t)SCRATCH_FRAMES * threads)) *
               sizeof(float) +
           (double)views * (sizeof(view_match) + sizeof(homography) + sizeof(view_vectors) +
                            (double)bins.up.count * sizeof(row_sum_step));
}

/* The faded difference of a reprojection, or of none, and its view; and that once filtered. */
static void filter_residual(const view_matcher *self, int64_t index, const span *reprojections,
                            float *residual, float *filtered) {
    const binning bins = self->views->bins;
    const int64_t columns = bins.across.count;
    for (int64_t row = 0; row < bins.up.count; ++row) {
        const int64_t at = index * binning_pixels(bins) + row * columns;
        const float *line = reprojections ? span_at(reprojections, row, index, 0) : NULL;
        for (int64_t c = 0; c < columns; ++c)
            residual[row * columns + c] =
                self->fades[at + c] * ((line ? line[c] : 0) - self->upright[at + c]);
    }
    filter_frame(self, residual, filtered);
}

/* Gives the sum in which all rows count alike. */
static double dot_by_bands(const view_matcher *self, int64_t index, const float *a, const float *b,
                           double bands[ASTRA_MISFIT_BANDS]) {
    const int64_t rows = self->views->bins.up.count, columns = self->views->bins.across.count;
    double sum = 0;
    memset(bands, 0, sizeof *bands * ASTRA_MISFIT_BANDS);
    for (int64_t row = 0; row < rows; ++row) {
        const double product = dot(a + row * columns, b + row * columns, columns);
        bands[row * ASTRA_MISFIT_BANDS / rows] += self->row_weights[index * rows + row] * product;
        sum += product;
    }
    return sum;
}

static void weigh_rows(const view_matcher *self, int64_t index, float *frame) {
    const int64_t rows = self->views->bins.up.count, columns = self->views->bins.across.count;
    for (int64_t row = 0; row < rows; ++row) {
        const float weight = self->row_weights[index * rows + row];
        for (int64_t c = 0; c < columns && weight < 1; ++c)
            frame[row * columns + c] *= weight;
    }
}

void matcher_measure_views(view_matcher *self) {
    const binning bins = self->views->bins;
#pragma omp parallel for num_threads(self->threads)
    for (int64_t index = 0; index < self->views->count; ++index) {
        view_match *match = &self->matches[index];
        float *residual = scratch_frame(self, 0), *filtered = scratch_frame(self, 1);
        const float *fades = self->fades + index * binning_pixels(bins);
        filter_residual(self, index, NULL, residual, filtered);
        dot_by_bands(self, index, residual, filtered, match->signal);
        dot_by_bands(self, index, fades, fades, match->noise);
        for (int band = 0; band < ASTRA_MISFIT_BANDS; ++band)
            match->noise[band] *= self->noise_cost;
    }
}

void matcher_measure_costs(view_matcher *self, span reprojections) {
    const binning bins = self->views->bins;
#pragma omp parallel for num_threads(self->threads)
    for (int64_t index = 0; index < self->views->count; ++index) {
        view_match *match = &self->matches[index];
        float *residual = scratch_frame(self, 0), *filtered = scratch_frame(self, 1);
        const float *fades = self->fades + index * binning_pixels(bins);
        filter_residual(self, index, &reprojections, residual, filtered);
        match->descended_cost = dot_by_bands(self, index, residual, filtered, match->band_costs);
        match->cost = sum_of_bands(match->band_costs);
        for (int64_t row = 0; row < bins.up.count; ++row) {
            float *line = span_at(&reprojections, row, index, 0);
            for (int64_t c = 0, at = row * bins.across.count; c < bins.across.count; ++c, ++at)
                line[c] = (float)match->weight * fades[at] * filtered[at];
        }
    }
}

/* How each motion changes the faded view, from the reprojection's slopes, which have less noise
 * than the view's. The homography is taken to be a mere scaling. */
static void find_slopes(const view_matcher *self, int64_t index, const span *reprojections,
                        float *const slopes[MOTIONS]) {
    const binning bins = self->views->bins;
    const int64_t columns = bins.across.count, rows = bins.up.count;
    const float *fades = self->fades + index * rows * columns;
    const float per_column = (float)(0.5 / bins.across.width),
                per_row = (float)(0.5 / bins.up.width),
                first = (float)(bin_position(bins.across, 0) - self->geometry.center);
    for (int64_t row = 0, at = 0; row < rows; ++row) {
        const float *line = span_at(reprojections, row, index, 0),
                    *below = span_at(reprojections, max64(row - 1, 0), index, 0),
                    *above = span_at(reprojections, min64(row + 1, rows - 1), index, 0);
        const float height =
            (float)(bin_position(bins.up, (double)row) - pose_center_row(self->pose));
        for (int64_t c = 0; c < columns; ++c, ++at) {
            slopes[ACROSS][at] =
                fades[at] * per_column * (line[min64(c + 1, columns - 1)] - line[max64(c - 1, 0)]);
            slopes[UP][at] = fades[at] * per_row * (above[c] - below[c]);
            slopes[TILT][at] = slopes[ACROSS][at] * height -
                               slopes[UP][at] * (first + (float)c * (float)bins.across.width);
        }
    }
}

static void measure_pull(binning bins, const float *slope, const float *filtered, double *pull,
                         double *variance) {
    const int64_t columns = bins.across.count;
    double patches[PATCHES][PATCHES] = {{0}}, sum = 0, squares = 0;
    for (int64_t row = 0; row < bins.up.count; ++row)
        for (int part = 0; part < PATCHES; ++part) {
            const int64_t first = part * columns / PATCHES, at = row * columns + first;
            patches[row * PATCHES / bins.up.count][part] +=
                dot(slope + at, filtered + at, (part + 1) * columns / PATCHES - first);
        }
    for (int i = 0; i < PATCHES * PATCHES; ++i) {
        sum += patches[i / PATCHES][i % PATCHES];
        squares += pow(patches[i / PATCHES][i % PATCHES], 2);
    }
    *pull = sum;
    *variance = squares - sum * sum / (PATCHES * PATCHES);
}

void matcher_measure_pulls(view_matcher *self, span reprojections, bool with_curvature) {
    const binning bins = self->views->bins;
#pragma omp parallel for num_threads(self->threads)
    for (int64_t index = 0; index < self->views->count; ++index) {
        view_match *match = &self->matches[index];
        float *const slopes[] = {scratch_frame(self, ACROSS), scratch_frame(self, UP),
                                 scratch_frame(self, TILT)},
                     *filtered = scratch_frame(self, MOTIONS + 1);
        filter_residual(self, index, &reprojections, scratch_frame(self, MOTIONS), filtered);
        weigh_rows(self, index, filtered);
        find_slopes(self, index, &reprojections, slopes);
        for (int m = 0; m < MOTIONS; ++m)
            measure_pull(bins, slopes[m], filtered, &match->pull[m], &match->pull_variance[m]);
        for (int m = 0; m < MOTIONS && with_curvature; ++m) {
            filter_frame(self, slopes[m], filtered);
            weigh_rows(self, index, filtered);
            for (int n = 0; n < MOTIONS; ++n)
                match->curvature[m][n] = dot(slopes[n], filtered, binning_pixels(bins));
        }
        if (self->row_sum_steps)
            row_sums_measure(self, index, scratch_frame(self, MOTIONS), slopes);
    }
    if (self->row_sum_steps)
        row_sums_add_pulls(self, with_curvature);
}
